"""The reference for `gram`, `cov` and `corr`."""

from __future__ import annotations  # so that help() shows the names of types, and not their expansions

from typing import Any, NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from ..arrays.rule import as_array
from ..core.arithmetic import DOUBLE_PRODUCT, SEGMENT
from ..core.array_types import Float64Array, RealArray
from ..core.choices import Missing, Mode
from ..core.errors import check_choice
from .products import as_operand, fused_sums, is_wide, sdgemm
from .recomputation import recomputed

_CONSTANT = -1.0  # the mark of a constant column, in place of its sum of squared deviations
_DOUBTFUL = np.inf  # the mark of a value that may have lost digits, so that its results are computed again


@np.errstate(all="ignore")
def gram(
    x: RealArray, y: RealArray | None = None, *, weights: RealArray | None = None, mode: Mode = DOUBLE_PRODUCT
) -> Float64Array:
    """Return the Gram matrix that `sdgemm.gram` must give.

    Parameters
    ----------
    x : ndarray or nested list of shape (n, p) or (n,)
        Real data, with one observation in each row.
    y : ndarray or nested list of shape (n, q) or (n,), optional
        Other columns of the same observations. The default is `x`.
    weights : ndarray or list of shape (n,), optional
        A factor for each row's terms, which the library takes only in double-product.
    mode : {"double-product", "float-product", "float-block", "correctly-rounded"}, default "double-product"
        The arithmetic of the products and their sums.

    Returns
    -------
    ndarray of shape (p, q)
        `x.T @ y` in float64. An input that is a vector has no axis in it.

    Raises
    ------
    ValueError
        The numbers of rows do not fit, the mode is unknown, or a list or an integer array holds a number that would be
        rounded.

    Examples
    --------
    >>> from sdgemm import reference
    >>> reference.gram([[4096, 1], [1, 1]]).tolist()
    [[16777217.0, 4097.0], [4097.0, 2.0]]
    """
    x, y = as_array("x", x, mode), None if y is None else as_array("y", y, mode)
    left, right = _as_matrix(x), _as_matrix(x if y is None else y)
    if weights is not None:
        left = np.asarray(weights, np.float64)[:, None] * left
    elif not (is_wide(x) or (y is not None and is_wide(y))):
        left, right = left.astype(np.float32), right.astype(np.float32)
    sums = sdgemm(left.T, right, mode=mode)[0]
    return _without_vector_axes(_mirrored(sums) if y is None else sums, x, y)


def cov(
    x: RealArray,
    y: RealArray | None = None,
    *,
    ddof: int = 1,
    weights: RealArray | None = None,
    missing: Missing = "propagate",
) -> Float64Array:
    """Return the covariances that `sdgemm.cov` must give.

    Parameters
    ----------
    x : ndarray or nested list of shape (n, p) or (n,)
        Real data, with one observation in each row.
    y : ndarray or nested list of shape (n, q) or (n,), optional
        Other columns of the same observations. The default is `x`.
    ddof : int, default 1
        The divisor is `n - ddof`, or with weights w, `sum(w) - ddof * sum(w**2) / sum(w)`.
    weights : ndarray or list of shape (n,), optional
        A weight for each row. One that is negative or not finite makes every result NaN.
    missing : {"propagate", "pairwise"}, default "propagate"
        Whether a NaN makes its column's results NaN, or each pair of columns uses the rows in which both are present.

    Returns
    -------
    ndarray of shape (p, q)
        The covariance of each column of `x` with each of `y`, in float64. An input that is a vector has no axis in it.

    Raises
    ------
    ValueError
        `missing` is not one of its choices, or an input holds an integer that float64 would round.

    Examples
    --------
    A large common offset does no harm.

    >>> from sdgemm import reference
    >>> reference.cov([[1.7e9], [1.7e9 + 1], [1.7e9 + 2]])
    array([[1.]])
    """
    return _without_vector_axes(_statistic(x, y, weights, missing, ddof), x, y)


def corr(
    x: RealArray, y: RealArray | None = None, *, weights: RealArray | None = None, missing: Missing = "propagate"
) -> Float64Array:
    """Return the correlations that `sdgemm.corr` must give.

    Parameters
    ----------
    x : ndarray or nested list of shape (n, p) or (n,)
        Real data, with one observation in each row.
    y : ndarray or nested list of shape (n, q) or (n,), optional
        Other columns of the same observations. The default is `x`.
    weights : ndarray or list of shape (n,), optional
        A weight for each row. One that is negative or not finite makes every result NaN.
    missing : {"propagate", "pairwise"}, default "propagate"
        Whether a NaN makes its column's results NaN, or each pair of columns uses the rows in which both are present.

    Returns
    -------
    ndarray of shape (p, q)
        Pearson's correlation of each column of `x` with each of `y`, in float64. An input that is a vector has no axis
        in it.

    Raises
    ------
    ValueError
        `missing` is not one of its choices, or an input holds an integer that float64 would round.

    Examples
    --------
    A constant column has no correlation.

    >>> from sdgemm import reference
    >>> reference.corr([1, 2, 3], [[6, 5], [4, 5], [2, 5]]).tolist()
    [-1.0, nan]
    """
    r = _statistic(x, y, weights, missing, None)
    if y is None:
        np.fill_diagonal(r, np.where(np.isnan(r.diagonal()), np.nan, 1))
    return _without_vector_axes(r, x, y)


@np.errstate(all="ignore")
def _statistic(
    x: RealArray, y: RealArray | None, weights: RealArray | None, missing: str, ddof: int | None
) -> NDArray[Any]:
    """Return the matrix of covariances, or with no `ddof` of correlations."""
    check_choice("missing", missing, get_args(Missing))
    given = [x] if y is None else [x, y]
    data, pairwise, is_weighted = list(map(_as_matrix, given)), missing == "pairwise", weights is not None
    w = np.ones((len(data[0]), 1)) if weights is None else np.asarray(weights, np.float64)[:, None]
    if not (np.isfinite(w) & (w >= 0)).all():
        return np.full((data[0].shape[1], data[-1].shape[1]), np.nan)

    is_corrected = ddof is None or is_weighted or pairwise
    sums = _sums(data, w, pairwise, is_weighted, 2.0**-10 if is_corrected else 1 - 2.0**-30)
    products, (xx, yy) = sums.corrected if is_corrected else sums.products, sums.squared_deviations
    is_doubtful = (xx == _DOUBTFUL) | (yy == _DOUBTFUL)
    if ddof is None:
        scale = np.where(xx * yy > 2.0**1000, 2.0**-600, np.where(xx * yy < 2.0**-1000, 2.0**600, 1.0))
        result = np.clip(products * scale / np.sqrt((xx * scale) * (yy * scale)), -1, 1)
        result[is_doubtful | ~np.isfinite(products)] = _DOUBTFUL
        result[~((xx > 0) & (yy > 0))] = np.nan
    elif not is_corrected and not any(map(is_wide, given)):
        return np.asarray(products / (len(w) - ddof))
    else:
        divisor = sums.weight - ddof * (sums.squared_weight / sums.weight)
        result = np.where((xx == _CONSTANT) | (yy == _CONSTANT), 0.0, products / divisor)
        result = np.where(divisor > 0, np.where(np.isfinite(result), result, _DOUBTFUL), np.nan)
        result[is_doubtful | (is_weighted & ~(abs(divisor) >= 2.0**-10 * sums.weight))] = _DOUBTFUL
        result[np.isnan(xx) | np.isnan(yy)] = np.nan
    for i, j in np.argwhere(result == _DOUBTFUL):
        result[i, j] = recomputed(np.column_stack([data[0][:, i], data[-1][:, j], w]), pairwise, ddof)
    return np.asarray(result)


class _Sums(NamedTuple):
    """The weighted sums from which the results are made. Each broadcasts to the shape of the result."""

    products: NDArray[Any]  # the sums of products of deviations from the rounded means
    corrected: NDArray[Any]  # the same, corrected for the distance from those means to the pair's true ones
    squared_deviations: list[NDArray[Any]]  # x's and y's sums of squared deviations, over the pair's rows
    weight: NDArray[Any]
    squared_weight: NDArray[Any]


def _sums(data: list[NDArray[Any]], w: NDArray[Any], pairwise: bool, is_weighted: bool, least_share: float) -> _Sums:
    """Return the sums for `data`, which holds x and perhaps y, with the column of weights `w`.

    A sum of squared deviations is marked as doubtful if its correction leaves less than `least_share` of it.
    """

    def dot(left: NDArray[Any], right: NDArray[Any]) -> NDArray[Any]:
        return fused_sums(left.T[:, None], right.T)

    def between(left: NDArray[Any], right: NDArray[Any]) -> NDArray[Any]:
        return _mirrored(dot(left, right)) if len(data) == 1 else dot(left, right)

    # Each side's sums and squares have a row for each of its columns.
    if pairwise:
        present = [1.0 - np.isnan(side) for side in data]
        means = [dot(w, np.where(p, side, 0)) / dot(w, p) for side, p in zip(data, present, strict=True)]
        centred = [np.where(p, side - mean, 0) for side, p, mean in zip(data, present, means, strict=True)]
        weight, squared_weight = between(w * present[0], present[-1]), between(w * (w * present[0]), present[-1])
        sums = [dot(w * side, other) for side, other in zip(centred, present[::-1], strict=True)]
        squares = [dot(w * (side * side), other) for side, other in zip(centred, present[::-1], strict=True)]
    else:
        weight, squared_weight = dot(w, np.ones_like(w)), dot(w, w)
        means = [dot(w, side) / weight for side in data]
        centred = [side - mean for side, mean in zip(data, means, strict=True)]
        sums, squares = [dot(w, side).T for side in centred], [dot(w, side * side).T for side in centred]

    squared_deviations = []
    for side, mean, q, total, n in zip(data, means, squares, sums, (weight, weight.T), strict=False):
        columns = zip(side.T, mean[0], strict=True)
        variation = np.array([_variation(*column, w[:, 0], pairwise) for column in columns])[:, None]
        about_mean = q - total * total / n
        rules = [  # The first that applies decides.
            (np.isnan(variation) | (n == 0), np.nan),
            (~np.isfinite(about_mean) | (n < 2.0**-480) | (n > 2.0**480), _DOUBTFUL),
            (((n == 1) & (not is_weighted)) | ((variation == 0) & (about_mean <= 2.0**-38 * q)), _CONSTANT),
            ((q < 2.0**-990 * np.maximum(n, 1 / n)) | (about_mean < least_share * q), _DOUBTFUL),
        ]
        squared_deviations.append(
            np.select([applies for applies, _ in rules], [value for _, value in rules], about_mean)
        )

    products = between(w * centred[0], centred[-1])
    corrected = products - sums[0] * sums[-1].T / weight
    return _Sums(products, corrected, [squared_deviations[0], squared_deviations[-1].T], weight, squared_weight)


def _variation(column: NDArray[Any], mean: float, w: NDArray[Any], pairwise: bool) -> float:
    """Return 0 for a column that looks constant, NaN for one whose results are all NaN, and otherwise 1."""
    counts = (w != 0) & ~(np.isnan(column) & pairwise)
    if not np.isfinite(mean):
        return float(counts.any()) if pairwise or np.isfinite(column[counts]).all() else np.nan
    tolerance = 2.0**-36 * abs(mean) if abs(mean) > 2.0**-200 else 0
    segments = (column[at : at + SEGMENT][counts[at : at + SEGMENT]] for at in range(0, len(column), SEGMENT))
    return float(any(((x != x[:1]) | (abs(x - mean) > tolerance)).any() for x in segments))


def _as_matrix(x: RealArray) -> NDArray[Any]:
    values = as_operand(x)
    return values[:, None] if values.ndim == 1 else values


def _without_vector_axes(matrix: NDArray[Any], x: RealArray, y: RealArray | None) -> NDArray[Any]:
    """Return the result without the axis of each input that was a vector."""
    return matrix.reshape(np.asarray(x).shape[1:] + np.asarray(x if y is None else y).shape[1:])


def _mirrored(square: NDArray[Any]) -> NDArray[Any]:
    """Return a square matrix with its upper triangle copied onto its lower one."""
    return np.where(np.tri(len(square), dtype=bool), square.T, square)
