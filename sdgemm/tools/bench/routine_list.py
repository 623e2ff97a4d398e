"""Lists the benchmarks of routines other than the plain product, each with its peer and its speed target."""

from collections.abc import Iterator
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np

from ... import blas, cov, gram, int8_gemm, matmul, sdgemm, sqdist
from .cases import Case
from .comparison import Comparison
from .inputs import NARROW_FLOATS, as_complex, as_int8, far_from_origin, float64_vector, symmetric, well_conditioned
from .model import model_rows
from .searches import searches
from .solvers import solvers
from .statistics import finished_statistics


def routines(suite: str, kind: str) -> list[Comparison]:
    """Return the comparisons of the named suite, for a device whose `kind` is "cpu" or "gpu"."""
    lists = {"routines": _statistics, "blas": _blas_on_cpu if kind == "cpu" else _blas_on_gpu, "types": _types}
    lists |= {"nearest": searches, "linalg": solvers, "model": model_rows}
    return list(lists[suite](kind == "cpu")) if suite in lists else []


def _torch() -> Any:
    return import_module("torch")


def _wide(x: Any) -> Any:
    return x.astype(np.float64) if isinstance(x, np.ndarray) else x.double()


def _rounded(cd: Any) -> tuple[Any, Any]:
    return cd, cd.astype(np.float32) if isinstance(cd, np.ndarray) else cd.float()


def _own(on_cpu: bool) -> str | None:
    """Return the `device=` argument for a peer that is itself a call of sdgemm."""
    return "cpu" if on_cpu else None


# fmt: off
def _statistics(on_cpu: bool) -> Iterator[Comparison]:
    tall, pairs = Case(2**20, 1, 256), Case(4096, 4096, 768, transposes="nt")
    yield Comparison(
        "gram, 2^20 x 256", tall, lambda x, _, device: gram(x, device=device),
        "convert, XᵀX", lambda x, _: (copy := _wide(x)).T @ copy, 1.5, share=128,
    )
    yield Comparison(
        "cov, 2^20 x 256", tall, lambda x, _, device: cov(x, device=device),
        "convert, cov", lambda x, _: (np if on_cpu else _torch()).cov(_wide(x).T), 1.5, share=128,
    )
    yield from finished_statistics(on_cpu)
    yield Comparison(
        "gram, 8192 x 4096", Case(8192, 1, 4096), lambda x, _, device: gram(x, device=device),
        "sdgemm's matmul(x.T, x)", lambda x, _: matmul(x.T, x, device=_own(on_cpu)), 1.67, share=2048,
    )
    if not on_cpu or find_spec("sklearn"):
        yield Comparison(
            "sqdist, 4096 x 4096 of 768", pairs, _distances,
            "scikit-learn" if on_cpu else "convert, torch.cdist",
            _scikit_distances if on_cpu else lambda a, b: _torch().cdist(_wide(a), _wide(b.T)),
            1.0, tolerance=2e-7, peer_power=1 if on_cpu else 2,
        )
    yield Comparison(
        "sqdist, the same plus 10⁴", Case(4096, 4096, 768, transposes="nt", reshape=far_from_origin), _distances,
        "sdgemm's sqdist of the centred data", lambda a, b: _distances(a, b, _own(on_cpu)),
        0.75, tolerance=2e-7, peer_operands=lambda x: x - 10_000,
    )


def _distances(a: Any, b: Any, device: Any) -> Any:
    return sqdist(a, b.T, device=device)


def _scikit_distances(a: Any, b: Any) -> Any:
    return import_module("sklearn.metrics").euclidean_distances(a, b.T, squared=True)


def _types(on_cpu: bool) -> Iterator[Comparison]:
    size = 2048 if on_cpu else 8192
    integers = Case(size, size, size, reshape=as_int8)
    if not on_cpu or find_spec("torch"):
        yield Comparison(
            f"int8_gemm, {size}³", integers, lambda a, b, device: int8_gemm(a, b, device=device),
            "torch._int_mm", lambda a, b: _torch()._int_mm(a, b), 0.7 if on_cpu else 0.9,
            tolerance=0, peer_operands=lambda x: _torch().as_tensor(x),
        )
    long, square = (8192, 2048) if on_cpu else (16384, 4096)
    for dtype in (*NARROW_FLOATS, "int8"):
        for shape, target in [((square,) * 3, 0.9), ((long, 16, long), 0.9), ((long, 1, long), 1.3)]:
            case = Case(*shape, dtype=dtype)
            yield Comparison(
                case.name, case, _product, "sdgemm's, of float32 copies", lambda a, b: _product(a, b, _own(on_cpu)),
                None if on_cpu else target, tolerance=0,
                peer_operands=lambda x: x.astype(np.float32) if on_cpu else x.float(),
            )
    yield Comparison(
        f"{long} x {long} times a float64 vector", Case(long, 1, long, reshape=float64_vector),
        lambda a, x, device: matmul(a, x, device=device),
        "numpy's a @ x" if on_cpu else "convert, DGEMV", lambda a, x: (a if on_cpu else _wide(a)) @ x, 4,
    )


def _product(a: Any, b: Any, device: Any) -> Any:
    return sdgemm(a, b, mode="double-product", device=device)


def _blas_on_cpu(_: bool) -> Iterator[Comparison]:
    def scipys(name: str) -> Any:
        in_place = {"overwrite_b": True} if name.startswith("tr") else {}
        routine = getattr(import_module("scipy.linalg.blas"), f"d{name}")
        return lambda *operands: _rounded(routine(1.0, *map(_wide, operands[: _operand_count(name)]), **in_place))

    for name in ("symm", "syrk", "syr2k", "trmm", "trsm") if find_spec("scipy") else ():
        case = Case(2048, 2048, 2048, reshape=well_conditioned)
        yield _level_3(name, case, f"convert, D{name.upper()}, round", scipys(name), 0.8)
    yield Comparison(
        "blas.symv, 8192", Case(8192, 1, 8192, reshape=symmetric),
        lambda a, x, device: blas.symv(a, x[:, 0], device=device).cd[:, None],
        "sdgemm's gemv", lambda a, x: blas.gemv(a, x[:, 0], device="cpu").cd[:, None], 0.8, tolerance=0,
    )


def _blas_on_gpu(_: bool) -> Iterator[Comparison]:
    case, baseline = Case(4096, 4096, 4096, reshape=well_conditioned), "convert, DGEMM, round"

    def both_ways(a: Any, b: Any) -> Any:
        half = _wide(a) @ _wide(b).T
        return _rounded(half + half.T)

    def solved(a: Any, b: Any) -> Any:
        return _rounded(_torch().linalg.solve_triangular(_wide(a), _wide(b), upper=True))

    whole = Case(4096, 4096, 4096, reshape=symmetric)
    yield _level_3("symm", whole, baseline, lambda a, b: _rounded(_wide(a) @ _wide(b)), 0.9)
    yield _level_3("syrk", case, baseline, lambda a, _: _rounded((x := _wide(a)) @ x.T), 0.9)
    yield _level_3("syr2k", case, "convert, DGEMM, add the transpose, round", both_ways, 0.9)
    yield _level_3("trmm", case, baseline, lambda a, b: _rounded(_wide(a.triu()) @ _wide(b)), 0.9)
    yield _level_3("trsm", case, "convert, solve_triangular, round", solved, 0.7)
    yield Comparison(
        "complex, 4096³", Case(4096, 4096, 4096, reshape=as_complex), _product,
        "convert, ZGEMM, round", lambda a, b: ((cd := a.cdouble() @ b.cdouble()), cd.cfloat()), 0.9, share=4,
    )
# fmt: on


def _operand_count(name: str) -> int:
    return 1 if name == "syrk" else 2


def _level_3(name: str, case: Case, peer_name: str, peer: Any, target: float) -> Comparison:
    """Return the comparison of the named level-3 BLAS routine with its peer."""

    def ours(*operands: Any, device: Any) -> Any:
        return getattr(blas, name)(*operands[: _operand_count(name)], device=device)

    share = 1 if name in ("symm", "syr2k") else 0.5
    return Comparison(f"blas.{name}, {case.m}", case, ours, peer_name, peer, target, share, upper="r" in name[2:])
