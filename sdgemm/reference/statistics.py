"""gram, cov and corr."""

from typing import Any, NamedTuple, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..arrays.rule import as_array
from ..core.arithmetic import DOUBLE_PRODUCT
from ..core.choices import Missing
from ..core.errors import check_choice
from .products import as_operand, fused_sums, is_wide, sdgemm

_NO_SPREAD = -1.0  # marks a constant column


@np.errstate(all="ignore")
def gram(
    x: ArrayLike, y: ArrayLike | None = None, *, weights: ArrayLike | None = None, mode: str = DOUBLE_PRODUCT
) -> NDArray[Any]:
    """What `sdgemm.gram` must give."""
    x, y = as_array("x", x, mode), None if y is None else as_array("y", y, mode)
    left, right = as_operand(x), as_operand(x if y is None else y)
    if weights is not None:
        left = np.asarray(weights, np.float64)[:, None] * left
    elif not (is_wide(x) or (y is not None and is_wide(y))):
        left, right = left.astype(np.float32), right.astype(np.float32)
    sums = sdgemm(left.T, right, mode=mode)[0]
    return _mirrored(sums) if y is None else sums


@np.errstate(all="ignore")
def cov(
    x: ArrayLike,
    y: ArrayLike | None = None,
    *,
    ddof: int = 1,
    weights: ArrayLike | None = None,
    missing: str = "propagate",
) -> NDArray[Any]:
    """What `sdgemm.cov` must give."""
    sums = _sums(x, y, weights, missing)
    is_plain = weights is None and missing == "propagate"
    divisor = sums.weight - ddof * (sums.squared_weight / sums.weight)
    products = sums.products if is_plain else sums.corrected
    result = products / divisor
    if not is_plain or is_wide(x) or (y is not None and is_wide(y)):
        result = np.where(sums.has_constant, products - products, result)
    return np.where(divisor > 2.0**-50 * sums.weight, result, np.nan)


@np.errstate(all="ignore")
def corr(
    x: ArrayLike, y: ArrayLike | None = None, *, weights: ArrayLike | None = None, missing: str = "propagate"
) -> NDArray[Any]:
    """What `sdgemm.corr` must give."""
    sums = _sums(x, y, weights, missing)
    xx, yy = sums.spreads
    scale = np.where(xx * yy > 2.0**1000, 2.0**-600, np.where(xx * yy < 2.0**-1000, 2.0**600, 1.0))
    r = np.clip(sums.corrected * scale / np.sqrt((xx * scale) * (yy * scale)), -1, 1)
    r[~((xx > 0) & (yy > 0) & np.isfinite(xx) & np.isfinite(yy))] = np.nan
    if y is None:
        np.fill_diagonal(r, np.where(np.isnan(r.diagonal()), np.nan, 1))
    return np.asarray(r)


class _Sums(NamedTuple):
    """Each broadcasts to the result."""

    products: NDArray[Any]
    corrected: NDArray[Any]
    spreads: list[NDArray[Any]]  # x's and y's, over the pair's rows
    has_constant: NDArray[Any]  # whether either column is constant over all its own rows
    weight: NDArray[Any]
    squared_weight: NDArray[Any]


def _sums(x: ArrayLike, y: ArrayLike | None, weights: ArrayLike | None, missing: str) -> _Sums:
    check_choice("missing", missing, get_args(Missing))
    data = [as_operand(side) for side in ([x] if y is None else [x, y])]
    ones = np.ones((len(data[0]), 1))
    w = ones if weights is None else np.asarray(weights, np.float64)[:, None]

    def dot(left: NDArray[Any], right: NDArray[Any]) -> NDArray[Any]:
        return fused_sums(left.T[:, None], right.T)

    def between(left: NDArray[Any], right: NDArray[Any]) -> NDArray[Any]:
        return _mirrored(dot(left, right)) if y is None else dot(left, right)

    if missing == "pairwise":
        present = [1.0 - np.isnan(side) for side in data]
        counts = [dot(w, p) for p in present]
        means = [dot(w, np.where(p, side, 0)) / count for side, p, count in zip(data, present, counts, strict=True)]
        centred = [np.where(p, side - mean, 0) for side, p, mean in zip(data, present, means, strict=True)]
    else:
        counts = [dot(w, ones)] * len(data)
        centred = [side - dot(w, side) / counts[0] for side in data]

    # From here on, each side's sums and spreads have a row for each of its columns.
    sums = [dot(w, side).T for side in centred]
    spreads = [_spread(dot(w, c * c).T, total, n.T) for c, total, n in zip(centred, sums, counts, strict=True)]
    has_constant = (spreads[0] == _NO_SPREAD) | (spreads[-1].T == _NO_SPREAD)
    weight, squared_weight = counts[0], dot(w, w)
    if missing == "pairwise":
        weight, squared_weight = between(w * present[0], present[-1]), between(w * (w * present[0]), present[-1])
        sums = [dot(w * side, other) for side, other in zip(centred, present[::-1], strict=True)]
        squares = [dot(w * (side * side), other) for side, other in zip(centred, present[::-1], strict=True)]
        spreads = list(map(_spread, squares, sums, (weight, weight.T)))

    products = between(w * centred[0], centred[-1])
    corrected = products - sums[0] * sums[-1].T / weight
    return _Sums(products, corrected, [spreads[0], spreads[-1].T], has_constant, weight, squared_weight)


def _spread(squares: NDArray[Any], sums: NDArray[Any], weight: NDArray[Any]) -> NDArray[Any]:
    spread = squares - sums * sums / weight
    return np.where((spread < 2.0**-38 * squares) & np.isfinite(spread), _NO_SPREAD, spread)


def _mirrored(square: NDArray[Any]) -> NDArray[Any]:
    return np.where(np.tri(len(square), dtype=bool), square.T, square)
