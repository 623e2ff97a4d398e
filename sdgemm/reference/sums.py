"""Restates sum and mean (docs/reference/sums.md) for numpy arrays."""

from __future__ import annotations  # so that help() shows the names of types, and not their expansions

from typing import Any, Literal

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.typing import NDArray

from ..core.arithmetic import GROUP, SEGMENT
from ..core.array_types import Float64Result, RealArray, RealNumber
from ..runtime.native.library import standard_arithmetic
from .fused import fma_in_turn

Doubles = NDArray[np.float64]


@standard_arithmetic()
@np.errstate(all="ignore")
def sum(
    x: RealArray,
    axis: int | tuple[int, ...] | None = None,
    *,
    weights: RealArray | RealNumber | None = None,
    missing: Literal["propagate", "skip"] = "propagate",
) -> Float64Result:
    """Return the sums that `sdgemm.sum` must give.

    Parameters
    ----------
    x : ndarray or nested list of any shape
        Real numbers, which are read as float64.
    axis : int or tuple of int, optional
        The axes to sum over. The default is all of them.
    weights : ndarray or nested list, optional
        A weight for each element, in a shape that broadcasts to that of `x`. An element of weight 0 is left out.
    missing : {"propagate", "skip"}, default "propagate"
        Whether a NaN in `x` makes its sum NaN, or is left out along with its weight.

    Returns
    -------
    ndarray or numpy.float64
        The sums in float64, without the summed axes. If no axis is left, the result is a scalar.

    Raises
    ------
    ValueError
        An axis is repeated or out of range, or the weights do not broadcast.

    Examples
    --------
    A short axis is summed from left to right, so the order of the terms matters.

    >>> from sdgemm import reference
    >>> reference.sum([[2.0**53, 1, 1], [1, 1, 2.0**53]], axis=1).tolist()
    [9007199254740992.0, 9007199254740994.0]
    """
    return _weighted_sums(*_terms(x, weights, missing), axis)[()]


@standard_arithmetic()
@np.errstate(all="ignore")
def mean(
    x: RealArray,
    axis: int | tuple[int, ...] | None = None,
    *,
    weights: RealArray | RealNumber | None = None,
    missing: Literal["propagate", "skip"] = "propagate",
) -> Float64Result:
    """Return the means that `sdgemm.mean` must give.

    Parameters
    ----------
    x : ndarray or nested list of any shape
        Real numbers, which are read as float64.
    axis : int or tuple of int, optional
        The axes to sum over. The default is all of them.
    weights : ndarray or nested list, optional
        A weight for each element, in a shape that broadcasts to that of `x`. An element of weight 0 is left out.
    missing : {"propagate", "skip"}, default "propagate"
        Whether a NaN in `x` makes its mean NaN, or is left out along with its weight.

    Returns
    -------
    ndarray or numpy.float64
        Each weighted sum divided by the sum of its weights, in float64, or NaN where that is 0. If no axis is left, the
        result is a scalar.

    Raises
    ------
    ValueError
        An axis is repeated or out of range, or the weights do not broadcast.

    Examples
    --------
    >>> from sdgemm import reference
    >>> reference.mean([1, 5, float("nan")], weights=[3, 1, 9], missing="skip")
    np.float64(2.0)
    """
    x, weights = _terms(x, weights, missing)
    total = _weighted_sums(np.ones(x.shape), weights, axis)
    return np.where(total == 0, np.nan, _weighted_sums(x, weights, axis) / total)[()]


def _terms(x: Any, weights: Any, missing: str) -> tuple[Doubles, Doubles]:
    """Return x and its weights in float64 and in one shape. Both are 0 for a term that is left out."""
    x = np.asarray(x, np.float64)
    weights = np.broadcast_to(np.asarray(1 if weights is None else weights, np.float64), x.shape)
    is_left_out = (weights == 0) | (np.isnan(x) & (missing == "skip"))
    return np.where(is_left_out, 0.0, x), np.where(is_left_out, 0.0, weights)


def _weighted_sums(x: Doubles, weights: Doubles, axis: Any) -> Doubles:
    axes = range(x.ndim) if axis is None else normalize_axis_tuple(axis, x.ndim)
    shape = [length for at, length in enumerate(x.shape) if at not in axes]
    if not x.size:
        return np.zeros(shape)
    longer = sorted((at for at in axes if x.shape[at] > 1), reverse=True)
    if not longer:
        x, weights, longer = x[None], weights[None], [0]
    for at in longer:
        sums = _sums_of_runs(np.moveaxis(x, at, 0), np.moveaxis(weights, at, 0), SEGMENT)
        while len(sums) > 1:
            sums = _sums_of_runs(sums, np.ones(sums.shape), GROUP)
        x = np.moveaxis(sums, 0, at)
        weights = np.ones(x.shape)
    return x.reshape(shape)


def _sums_of_runs(x: Doubles, weights: Doubles, length: int) -> Doubles:
    """Return the sum of each run of `length` terms along the first axis, taken from left to right."""
    length = min(length, len(x))
    padding = [(0, -len(x) % length)] + [(0, 0)] * (x.ndim - 1)
    x, weights = (np.pad(y, padding).reshape(-1, length, *y.shape[1:]).swapaxes(0, 1) for y in (x, weights))
    if (np.isin(weights, (0, 1)) | (x == 1)).all():  # The products are exact, and `cumsum` adds from left to right.
        return np.asarray(np.cumsum(weights * x, 0)[-1] + 0.0)
    return np.asarray(fma_in_turn(weights, x, np.zeros(x.shape[1:])) + 0.0)
