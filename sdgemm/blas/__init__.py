"""The BLAS routines, with float64 sums. Each returns a `Result`.

Operands are float32 or complex64. In double-product, and in the solves, they may also be float64 or complex128.
Lists and integers are read as `sdgemm` reads them.

`side` is "left" or "right", and says on which side of the product A stands. `uplo` is "upper" or "lower", and `diag`
is "non-unit" or "unit". `trans` is "n", "t" or "c", for which op(A) is A, its transpose or its conjugate transpose.
The other triangle of a symmetric or triangular matrix, and a unit diagonal, take no part, whatever they hold. Inputs
are never overwritten.

All take `sdgemm`'s keywords `c`, `outputs`, `device`, `memory_limit` and `progress`. All but the solves also take
`mode`, which here defaults to "double-product", and `path`.
"""

from typing import Any, TypedDict, Unpack

from ..calls.call import call
from ..calls.options import Options
from ..core.choices import Diag, Mode, Outputs, Side, Trans, Uplo
from ..gemm.functions import Result
from ..gemm.routine import Product
from .products import Gemm, Gemv, Symm, Symv, Syr2k, Syrk, Trmm, Trmv
from .solves import Trsm, Trsv

__all__ = ["gemm", "gemv", "symm", "symv", "syr2k", "syrk", "trmm", "trmv", "trsm", "trsv"]


class _SolveKeywords(TypedDict, total=False):
    c: Any
    outputs: Outputs
    device: Any
    memory_limit: int | None
    progress: bool


class _Keywords(_SolveKeywords, total=False):
    mode: Mode
    path: str | None


def _call(routine: Product, given: dict[str, Any], alpha: Any, beta: Any, cd: Any, keywords: Any) -> Result:
    """Check the names of a routine's keywords, and run it."""
    allowed = (_SolveKeywords if isinstance(routine, Trsm) else _Keywords).__annotations__
    if unknown := keywords.keys() - allowed.keys():
        raise TypeError(f"This routine has no keyword {min(unknown)!r}. It takes {', '.join(allowed)}.")
    outputs = {"cd": cd, "c": keywords.pop("c", None)}
    given |= {name: array for name, array in outputs.items() if array is not None}
    device = keywords.pop("device", None)
    return Result(*call(routine, given, Options(**keywords), device, (alpha, beta)))


# fmt: off
def gemm(
    a: Any, b: Any, alpha: complex = 1.0, beta: complex = 0.0, cd: Any = None,
    *, trans_a: Trans = "n", trans_b: Trans = "n", **keywords: Unpack[_Keywords],
) -> Result:
    """Compute alpha * op(A) @ op(B) + beta * CD. Leading dimensions broadcast, as in `sdgemm`."""
    return _call(Gemm.of(trans_a, trans_b), {"a": a, "b": b}, alpha, beta, cd, keywords)


def symm(
    a: Any, b: Any, alpha: complex = 1.0, beta: complex = 0.0, cd: Any = None,
    *, side: Side = "left", uplo: Uplo = "upper", **keywords: Unpack[_Keywords],
) -> Result:
    """Compute alpha * A @ B + beta * CD, where A is symmetric and is given by its triangle `uplo`.

    With side="right", the product is B @ A.
    """
    return _call(Symm.of(side, uplo), {"a": a, "b": b}, alpha, beta, cd, keywords)


def syrk(
    a: Any, alpha: complex = 1.0, beta: complex = 0.0, cd: Any = None,
    *, uplo: Uplo = "upper", trans: Trans = "n", **keywords: Unpack[_Keywords],
) -> Result:
    """Compute the triangle `uplo` of alpha * A @ Aᵀ + beta * CD.

    With `trans`, the product is op(A) @ A. The other triangle of a new array is 0.
    """
    return _call(Syrk.of(uplo, trans), {"a": a}, alpha, beta, cd, keywords)


def syr2k(
    a: Any, b: Any, alpha: complex = 1.0, beta: complex = 0.0, cd: Any = None,
    *, uplo: Uplo = "upper", trans: Trans = "n", **keywords: Unpack[_Keywords],
) -> Result:
    """Compute the triangle `uplo` of alpha * (A @ Bᵀ + B @ Aᵀ) + beta * CD.

    With `trans`, the products are op(A) @ B + op(B) @ A. The terms of both products go into one sum. The other triangle
    of a new array is 0.
    """
    return _call(Syr2k.of(uplo, trans), {"a": a, "b": b}, alpha, beta, cd, keywords)


def trmm(
    a: Any, b: Any, alpha: complex = 1.0,
    *, side: Side = "left", uplo: Uplo = "upper", trans: Trans = "n", diag: Diag = "non-unit",
    **keywords: Unpack[_Keywords],
) -> Result:
    """Compute alpha * op(A) @ B, or with side="right", alpha * B @ op(A), where A is triangular."""
    return _call(Trmm.of(side, uplo, trans, diag), {"a": a, "b": b}, alpha, 0.0, None, keywords)


def trsm(
    a: Any, b: Any, alpha: complex = 1.0,
    *, side: Side = "left", uplo: Uplo = "upper", trans: Trans = "n", diag: Diag = "non-unit",
    **keywords: Unpack[_SolveKeywords],
) -> Result:
    """Solve op(A) @ X = alpha * B for X, or with side="right", X @ op(A) = alpha * B.

    A is triangular, and is not tested for singularity.
    """
    return _call(Trsm.of(side, uplo, trans, diag), {"a": a, "b": b}, alpha, 0.0, None, keywords)


def gemv(
    a: Any, x: Any, alpha: complex = 1.0, beta: complex = 0.0, cd: Any = None,
    *, trans: Trans = "n", **keywords: Unpack[_Keywords],
) -> Result:
    """Compute alpha * op(A) @ x + beta * CD, for vectors x and CD."""
    return _call(Gemv.of(trans), {"a": a, "x": x}, alpha, beta, cd, keywords)


def symv(
    a: Any, x: Any, alpha: complex = 1.0, beta: complex = 0.0, cd: Any = None,
    *, uplo: Uplo = "upper", **keywords: Unpack[_Keywords],
) -> Result:
    """Compute alpha * A @ x + beta * CD, for vectors x and CD. A is symmetric, and is given by its triangle `uplo`."""
    return _call(Symv.of("left", uplo), {"a": a, "x": x}, alpha, beta, cd, keywords)


def trmv(
    a: Any, x: Any, *, uplo: Uplo = "upper", trans: Trans = "n", diag: Diag = "non-unit", **keywords: Unpack[_Keywords],
) -> Result:
    """Compute op(A) @ x, for a triangular A and a vector x."""
    return _call(Trmv.of("left", uplo, trans, diag), {"a": a, "x": x}, 1.0, 0.0, None, keywords)


def trsv(
    a: Any, x: Any,
    *, uplo: Uplo = "upper", trans: Trans = "n", diag: Diag = "non-unit", **keywords: Unpack[_SolveKeywords],
) -> Result:
    """Solve op(A) @ y = x for the vector y. A is triangular, and is not tested for singularity."""
    return _call(Trsv.of("left", uplo, trans, diag), {"a": a, "x": x}, 1.0, 0.0, None, keywords)
# fmt: on
