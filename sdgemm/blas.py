"""The BLAS routines, with float32 or complex64 operands and float64 sums. Each returns a `Result`.

`side` is "left" or "right"; `uplo` "upper" or "lower"; a transpose "n", "t" or "c", which also conjugates; and
`diag` "non-unit" or "unit". The other triangle of a symmetric or triangular matrix, and a unit diagonal, take
no part, whatever they hold. Inputs are never overwritten.

All take `sdgemm`'s keywords `c`, `outputs`, `device`, `memory_limit` and `progress`. All but the solves also take
`mode`, which here defaults to "double-product", and `path`.
"""

from collections.abc import Callable
from typing import Any, TypedDict, Unpack

from .api import flags
from .api.call import Call, Product
from .api.product import Result
from .api.site import Options
from .api.solve import solve
from .arrays.base import View

__all__ = ["gemm", "gemv", "symm", "symv", "syr2k", "syrk", "trmm", "trmv", "trsm", "trsv"]


class _SolveKeywords(TypedDict, total=False):
    c: Any
    outputs: str
    device: Any
    memory_limit: int | None
    progress: bool


class _Keywords(_SolveKeywords, total=False):
    mode: str
    path: str | None


def _options(keywords: Any, allowed: type) -> Options:
    if unknown := keywords.keys() - allowed.__annotations__.keys():
        raise TypeError(f"This routine has no keyword {min(unknown)!r}. It takes {', '.join(allowed.__annotations__)}.")
    return Options(**{name: value for name, value in keywords.items() if name != "c"})


def _multiply(
    inputs: dict[str, Any], alpha: Any, beta: Any, cd: Any, keywords: _Keywords, compose: Callable[..., Product]
) -> Result:
    return Result(*Call(inputs, alpha, beta, cd, keywords.get("c"), _options(keywords, _Keywords), compose).run())


def _triangular(name: str, side: str, uplo: str, trans: str, diag: str) -> Callable[..., Product]:
    flags.check_flags(side=side, uplo=uplo, trans=trans, diag=diag)
    return lambda a, other: flags.triangular(a, name, other, side, uplo, trans, diag)


# fmt: off
def gemm(
    a: Any, b: Any, alpha: complex = 1.0, beta: complex = 0.0, cd: Any = None,
    *, trans_a: str = "n", trans_b: str = "n", **keywords: Unpack[_Keywords],
) -> Result:
    """alpha * op(A) @ op(B) + beta * CD. Leading dimensions broadcast, as in `sdgemm`."""
    flags.check_flags(trans_a=trans_a, trans_b=trans_b)

    def compose(a: View, b: View) -> Product:
        return Product(flags.op(a, trans_a), flags.op(b, trans_b))

    return _multiply({"a": a, "b": b}, alpha, beta, cd, keywords, compose)


def symm(
    a: Any, b: Any, alpha: complex = 1.0, beta: complex = 0.0, cd: Any = None,
    *, side: str = "left", uplo: str = "upper", **keywords: Unpack[_Keywords],
) -> Result:
    """alpha * A @ B + beta * CD, or B @ A, where A is symmetric and `uplo` is its triangle that counts."""
    flags.check_flags(side=side, uplo=uplo)
    return _multiply({"a": a, "b": b}, alpha, beta, cd, keywords, lambda a, b: flags.symmetric(a, "b", b, side, uplo))


def syrk(
    a: Any, alpha: complex = 1.0, beta: complex = 0.0, cd: Any = None,
    *, uplo: str = "upper", trans: str = "n", **keywords: Unpack[_Keywords],
) -> Result:
    """One triangle of alpha * A @ Aᵀ + beta * CD, or with `trans`, of op(A) @ A. The rest of a new array is 0."""
    flags.check_flags(uplo=uplo, trans=trans)
    return _multiply({"a": a}, alpha, beta, cd, keywords, lambda a: flags.rank_k(a, None, uplo, trans))


def syr2k(
    a: Any, b: Any, alpha: complex = 1.0, beta: complex = 0.0, cd: Any = None,
    *, uplo: str = "upper", trans: str = "n", **keywords: Unpack[_Keywords],
) -> Result:
    """As `syrk`, for A @ Bᵀ + B @ Aᵀ, or with `trans`, op(A) @ B + op(B) @ A. The two are one sum."""
    flags.check_flags(uplo=uplo, trans=trans)
    return _multiply({"a": a, "b": b}, alpha, beta, cd, keywords, lambda a, b: flags.rank_k(a, b, uplo, trans))


def trmm(
    a: Any, b: Any, alpha: complex = 1.0,
    *, side: str = "left", uplo: str = "upper", trans: str = "n", diag: str = "non-unit", **keywords: Unpack[_Keywords],
) -> Result:
    """alpha * op(A) @ B, or B @ op(A), where A is triangular."""
    return _multiply({"a": a, "b": b}, alpha, 0.0, None, keywords, _triangular("b", side, uplo, trans, diag))


def trsm(
    a: Any, b: Any, alpha: complex = 1.0,
    *, side: str = "left", uplo: str = "upper", trans: str = "n", diag: str = "non-unit",
    **keywords: Unpack[_SolveKeywords],
) -> Result:
    """The X for which op(A) @ X, or X @ op(A), is alpha * B. A is triangular, and is not tested for singularity."""
    options, compose = _options(keywords, _SolveKeywords), _triangular("b", side, uplo, trans, diag)
    return Result(*solve({"a": a, "b": b}, alpha, keywords.get("c"), options, compose))


def gemv(
    a: Any, x: Any, alpha: complex = 1.0, beta: complex = 0.0, cd: Any = None,
    *, trans: str = "n", **keywords: Unpack[_Keywords],
) -> Result:
    """alpha * op(A) @ x + beta * CD, for vectors x and CD."""
    flags.check_flags(trans=trans)
    return _multiply({"a": a, "x": x}, alpha, beta, cd, keywords, lambda a, x: flags.matrix_vector(a, x, trans))


def symv(
    a: Any, x: Any, alpha: complex = 1.0, beta: complex = 0.0, cd: Any = None,
    *, uplo: str = "upper", **keywords: Unpack[_Keywords],
) -> Result:
    """As `symm`, for vectors x and CD."""
    flags.check_flags(uplo=uplo)
    return _multiply({"a": a, "x": x}, alpha, beta, cd, keywords, lambda a, x: flags.symmetric(a, "x", x, "left", uplo))


def trmv(
    a: Any, x: Any, *, uplo: str = "upper", trans: str = "n", diag: str = "non-unit", **keywords: Unpack[_Keywords],
) -> Result:
    """As `trmm`, for a vector x."""
    return _multiply({"a": a, "x": x}, 1.0, 0.0, None, keywords, _triangular("x", "left", uplo, trans, diag))


def trsv(
    a: Any, x: Any,
    *, uplo: str = "upper", trans: str = "n", diag: str = "non-unit", **keywords: Unpack[_SolveKeywords],
) -> Result:
    """As `trsm`, for a vector x."""
    options, compose = _options(keywords, _SolveKeywords), _triangular("x", "left", uplo, trans, diag)
    return Result(*solve({"a": a, "x": x}, 1.0, keywords.get("c"), options, compose))
# fmt: on
