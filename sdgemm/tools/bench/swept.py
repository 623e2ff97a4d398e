"""The routines that the sweep draws: the shapes and forms of each, its peer, its targets, and its definition.

Each gets two operands from a Case: `a` of m x k, and `b` of k x n. A peer takes numpy arrays on a CPU and torch tensors
on a GPU, and first converts them to float64.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ... import Moments, blas, corr, cov, gram, nearest, sdgemm, sqdist
from ...core.arithmetic import CORRECTLY_ROUNDED, DOUBLE_PRODUCT, FLOAT_BLOCK, FLOAT_PRODUCT
from ...core.choices import Mode
from . import inputs
from .cases import Case
from .contenders import BASELINE
from .eigenproblems import draw_eigh
from .factorisations import draw_cholesky, draw_solve
from .inputs import Pair, Reshaper
from .least_squares import draw_lstsq
from .sums import draw_sum_or_mean
from .trial import Trial

_NARROW_TYPES = (*inputs.NARROW_FLOATS, "int16", "int8", "uint8")


class Swept(NamedTuple):
    draw: Callable[[np.random.Generator], Trial]
    targets: tuple[float | None, float] | None  # for the worst case beside the peer: on a GPU, and on a CPU
    needs: str = ""  # a module that its peer on a CPU imports


def _library(x: Any) -> Any:
    return np if isinstance(x, np.ndarray) else import_module("torch")


def _wide(x: Any) -> Any:
    if isinstance(x, np.ndarray):
        return x.astype(np.result_type(x.dtype, np.float64) if x.dtype.kind in "fc" else np.float64, copy=False)
    return x.cdouble() if x.is_complex() else x.double()


def _rounded(cd: Any) -> tuple[Any, Any]:
    if isinstance(cd, np.ndarray):
        return cd, cd.astype(np.complex64 if cd.dtype.kind == "c" else np.float32)
    return cd, cd.cfloat() if cd.is_complex() else cd.float()


def _length(random: np.random.Generator, least: float = 0, most: float = 20) -> int:
    """Return a length whose binary logarithm is uniform between those two."""
    return int(2 ** random.uniform(least, most))


def _layouts(random: np.random.Generator) -> str:
    return "".join(random.choice(list("nt"), 2))


def _product(mode: Mode, operands: str, random: np.random.Generator) -> Trial:
    """Draw a product, whose `operands` are "real", "complex" or "float64"."""
    m, n, k, batch = (_length(random) for _ in range(4))
    is_batch, is_narrow = random.random(2) < (0.25, 0.5 if operands == "real" else 0)
    dtype = str(random.choice(_NARROW_TYPES)) if is_narrow else "float32"
    case = Case(m, n, k, batch if is_batch else 1, _layouts(random), dtype=dtype)
    wide = str(random.choice(["a", "b", "a and b"]))
    prepare: dict[str, Reshaper] = {
        "complex": inputs.with_imaginary_parts,
        "float64": partial(inputs.in_float64, wide.split()),
    }
    return Trial(
        case,
        f"float64 {wide}" if operands == "float64" else "",
        partial(sdgemm, mode=mode),
        BASELINE,
        lambda a, b: _rounded(_wide(a) @ _wide(b)),
        lambda a, b, column, i, j: (column[i], _wide(a[i]) * b[:, j]),
        prepare.get(operands),
        tolerance=1e-6 if mode in (FLOAT_PRODUCT, FLOAT_BLOCK) else 1e-11,
        share=4 if operands == "complex" else 1,
        data="" if is_narrow else "aB",
    )


def _scipy(name: str, *operands: Any, **flags: Any) -> Any:
    return getattr(import_module("scipy.linalg.blas"), f"d{name}")(1.0, *map(_wide, operands), **flags)


def _with_square(name: str, random: np.random.Generator, columns: int = 0) -> Trial:
    """Draw symm, trmm or trsm, with the upper triangle of a square matrix on the left."""
    size = _length(random, 4, 13)
    case = Case(size, columns or _length(random, 0, 16), size, transposes=_layouts(random))

    def peer(a: Any, b: Any) -> Any:
        if isinstance(a, np.ndarray):
            return _rounded(_scipy(name, a, b, **({} if name == "symm" else {"overwrite_b": True})))
        if name == "trsm":
            return _rounded(_library(a).linalg.solve_triangular(_wide(a), _wide(b), upper=True))
        return _rounded(_wide(a if name == "symm" else a.triu()) @ _wide(b))

    def definition(a: Any, b: Any, column: Any, i: int, j: int) -> tuple[Any, Any]:
        row = _wide(a[i, 0 if name == "symm" else i :])
        return (b[i, j], row * column[i:]) if name == "trsm" else (column[i], row * b[-len(row) :, j])

    prepare = inputs.symmetric if name == "symm" else inputs.near_identity
    return Trial(case, "", getattr(blas, name), f"convert, {name}, round", peer, definition, prepare, data="b")


def _trsv(random: np.random.Generator) -> Trial:
    def ours(a: Any, x: Any, device: Any) -> Any:
        return blas.trsv(a, x[:, 0], device=device).cd[:, None]

    return replace(_with_square("trsm", random, columns=1), ours=ours)


def _rank_update(name: str, random: np.random.Generator) -> Trial:
    """Draw syrk of a, or syr2k of a and bᵀ."""
    size = _length(random, 0, 13)
    case, count = Case(size, size, _length(random), transposes=_layouts(random)), 1 if name == "syrk" else 2

    def peer(a: Any, b: Any) -> Any:
        if isinstance(a, np.ndarray):
            return _rounded(_scipy(name, *(a, b.T)[:count]))
        return _rounded((x := _wide(a)) @ x.T if count == 1 else (half := _wide(a) @ _wide(b)) + half.T)

    def definition(a: Any, b: Any, column: Any, i: int, j: int) -> tuple[Any, Any]:
        i = min(i, j)
        return column[i], _wide(a[i]) * a[j] if count == 1 else np.append(_wide(a[i]) * b[:, j], _wide(a[j]) * b[:, i])

    def ours(a: Any, b: Any, device: Any) -> Any:
        return getattr(blas, name)(*(a, b.T)[:count], device=device)

    return Trial(case, "", ours, f"convert, {name}, round", peer, definition)


def _observations(random: np.random.Generator, other_columns: int = 1) -> Case:
    """Draw data for the statistics. aᵀ has the observations, usually in rows, and b has their weights or their y."""
    return Case(
        _length(random, 0, 12), other_columns, _length(random, 3, 22), transposes=random.choice(["tn", "tn", "nn"])
    )


def _with_weights(a: NDArray[Any], b: NDArray[Any]) -> Pair:
    return a, abs(b) + np.float32(0.1)


def _gram(random: np.random.Generator) -> Trial:
    form = str(random.choice(["", "weighted", "with y"]))
    case = _observations(random, _length(random, 0, 12) if form == "with y" else 1)

    def ours(a: Any, b: Any, device: Any) -> Any:
        return gram(
            a.T, b if form == "with y" else None, weights=b[:, 0] if form == "weighted" else None, device=device
        )

    def peer(a: Any, b: Any) -> Any:
        x = _wide(a)
        return x @ _wide(b) if form == "with y" else (x * _wide(b[:, 0]) if form else x) @ x.T

    def definition(a: Any, b: Any, column: Any, i: int, j: int) -> tuple[Any, Any]:
        return column[i], _wide(a[i]) * (b[:, j] if form == "with y" else _wide(a[j]) * (b[:, 0] if form else 1))

    columns = case.n if form == "with y" else case.m
    sizes: dict[str, Any] = {"share": columns / case.n, "results": case.m * columns, "data": "A"}
    return Trial(case, form, ours, "convert, multiply", peer, definition, _with_weights, **sizes)


def _covariance_terms(x: Any, y: Any, weights: Any, is_correlation: bool) -> Any:
    x, y = (z - np.average(z, weights=weights) for z in (_wide(x), _wide(y)))
    if is_correlation:
        return x * y / np.sqrt((x @ x) * (y @ y))
    return weights * x * y / (weights.sum() - (weights @ weights) / weights.sum())


def _pairwise_covariance(a: Any, _: Any) -> Any:
    """Return the pairwise covariance by three products, which is far faster than pandas."""
    x = _wide(a)
    present, x = _wide(x == x), _library(x).nan_to_num(x)
    counts, sums = present @ present.T, x @ present.T
    return (x @ x.T - sums * sums.T / counts) / (counts - 1)


def _covariance(random: np.random.Generator) -> Trial:
    form = str(random.choice(["", "weighted", "float64", "corr", "pairwise"]))
    case = _observations(random)

    def ours(a: Any, b: Any, device: Any) -> Any:
        keywords: dict[str, Any] = {"weighted": {"weights": b[:, 0]}, "pairwise": {"missing": "pairwise"}}.get(form, {})
        return (corr if form == "corr" else cov)(a.T, **keywords, device=device)

    def peer(a: Any, b: Any) -> Any:
        if form == "corr":
            return _library(a).corrcoef(_wide(a))
        return _library(a).cov(_wide(a), aweights=_wide(b[:, 0]) if form == "weighted" else None)

    def definition(a: Any, b: Any, column: Any, i: int, j: int) -> tuple[Any, Any]:
        rows = ~np.isnan(a[i]) & ~np.isnan(a[j]) if form == "pairwise" else slice(None)
        weights = _wide(b[:, 0]) if form == "weighted" else np.ones(len(b))
        return column[i], _covariance_terms(a[i, rows], a[j, rows], weights[rows], form == "corr")

    prepare = partial(inputs.in_float64, ["a"]) if form == "float64" else _with_weights
    chosen = _pairwise_covariance if form == "pairwise" else peer
    return Trial(case, form, ours, "convert, cov", chosen, definition, prepare, 1e-8, case.m, case.m**2, "A")


def _moments(random: np.random.Generator) -> Trial:
    case = _observations(random)
    return Trial(
        case,
        "",
        lambda a, _, device: Moments(len(a), device=device).update(a.T).cov(),
        "convert, cov",
        lambda a, _: _library(a).cov(_wide(a)),
        lambda a, b, column, i, j: (column[i], _covariance_terms(a[i], a[j], np.ones(len(b)), False)),
        tolerance=1e-8,
        share=case.m,
        results=case.m**2,
        data="A",
    )


def _distances(random: np.random.Generator) -> Trial:
    def peer(a: Any, b: Any) -> Any:
        if isinstance(a, np.ndarray):
            return import_module("sklearn.metrics").euclidean_distances(_wide(a), _wide(b.T), squared=True)
        return _library(a).cdist(_wide(a), _wide(b.T))

    return Trial(
        Case(_length(random), _length(random), _length(random, 0, 13), transposes="nt"),
        "",
        lambda a, b, device: sqdist(a, b.T, device=device),
        "convert, scikit-learn or torch.cdist",
        peer,
        lambda a, b, column, i, j: (column[i], (_wide(a[i]) - b[:, j]) ** 2),
        tolerance=1e-7,
    )


def _search(random: np.random.Generator) -> Trial:
    """Draw a search. Its peers keep to float32, and so are neither exact nor slowed by copies."""
    case = Case(_length(random), _length(random, 3, 21), _length(random, 1, 11), transposes="nt")
    wanted, is_cosine = min(case.n, int(random.choice([1, 1, 10, 10, 100]))), random.random() < 0.3

    def peer(a: Any, b: Any) -> Any:
        if isinstance(a, np.ndarray):
            metric = "cosine" if is_cosine else "euclidean"
            search = import_module("sklearn.neighbors").NearestNeighbors(metric=metric, algorithm="brute")
            return search.fit(b.T).kneighbors(a, wanted)[0]
        if is_cosine:
            unit = _library(a).nn.functional.normalize
            return (unit(a) @ unit(b.T).T).topk(wanted).values
        return _library(a).cdist(a, b.T).topk(wanted, largest=False).values

    def definition(a: Any, b: Any, column: Any, i: int, j: int) -> tuple[Any, Any]:
        x, base = _wide(a[i]), _wide(b.T)
        if not is_cosine:
            return column[i], np.sort(((base - x) ** 2).sum(1))[j : j + 1]
        lengths = np.sqrt((x @ x) * (base * base).sum(1))
        return column[i], np.array([1, np.sort(-np.where(lengths == 0, 0, base @ x / lengths))[j]])

    def ours(a: Any, b: Any, device: Any) -> Any:
        return nearest(a, b.T, wanted, metric="cosine" if is_cosine else "sqeuclidean", device=device).distances

    form = f"k = {wanted}" + ", cosine" * is_cosine
    return Trial(case, form, ours, "scikit-learn, or torch.cdist and topk", peer, definition)


ROUTINES = {
    DOUBLE_PRODUCT: Swept(partial(_product, DOUBLE_PRODUCT, "real"), (0.8, 0.8)),
    "complex": Swept(partial(_product, DOUBLE_PRODUCT, "complex"), (0.8, 0.8)),
    "float64": Swept(partial(_product, DOUBLE_PRODUCT, "float64"), (0.8, 0.8)),
    CORRECTLY_ROUNDED: Swept(partial(_product, CORRECTLY_ROUNDED, "real"), (0.35, 0.3)),
    FLOAT_PRODUCT: Swept(partial(_product, FLOAT_PRODUCT, "real"), (0.15, 0.4)),
    FLOAT_BLOCK: Swept(partial(_product, FLOAT_BLOCK, "real"), None),
    "symm": Swept(partial(_with_square, "symm"), (0.8, 0.8), "scipy"),
    "trmm": Swept(partial(_with_square, "trmm"), (0.8, 0.8), "scipy"),
    "syrk": Swept(partial(_rank_update, "syrk"), (0.8, 0.8), "scipy"),
    "syr2k": Swept(partial(_rank_update, "syr2k"), (0.8, 0.8), "scipy"),
    "trsm": Swept(partial(_with_square, "trsm"), (0.5, 0.7), "scipy"),
    "trsv": Swept(_trsv, (0.5, 0.7), "scipy"),
    "cholesky": Swept(draw_cholesky, (None, 0.7)),  # A GPU's arrays go to the host.
    "solve": Swept(draw_solve, (None, 0.7)),
    "gram": Swept(_gram, (0.8, 0.8)),
    "cov": Swept(_covariance, (0.8, 0.8)),
    "sqdist": Swept(_distances, (0.8, 0.8), "sklearn"),
    "sum": Swept(draw_sum_or_mean, (None, 1.0)),
    "Moments": Swept(_moments, (0.5, 0.3)),
    "lstsq": Swept(draw_lstsq, (1.0, 1.0)),
    "nearest": Swept(_search, (1.0, 1.0), "sklearn"),
    "eigh": Swept(draw_eigh, (None, 0.5)),  # A GPU's arrays go to the host.
}
