"""The public functions sum and mean. They hand Dask arrays to cluster/sums.py, and all others to sum_routines.py."""

from collections.abc import Hashable
from typing import Any, Literal, get_args

import numpy as np

from ..arrays import any_is_dask, kind_of_type
from ..calls.call import call
from ..calls.options import Options
from ..core.errors import check_choice
from .named_axes import axes_of_weights, numbered_axes, with_kept_labels
from .sum_routines import SumOrMean

MissingTerms = Literal["propagate", "skip"]
Axes = Hashable | list[Any] | None


def sum(
    x: Any,
    axis: Axes = None,
    *,
    weights: Any = None,
    missing: MissingTerms = "propagate",
    device: Any = None,
    memory_limit: int | None = None,
    progress: bool = False,
) -> Any:
    """Return the sum of `x`, or of ``weights * x``, over some axes, in float64.

    The bits depend only on the values and their indices: not on the device, the memory order or Dask's chunks.

    Parameters
    ----------
    x : array of any shape
        Real floats of up to 64 bits, integers that float64 holds, or bool. It may be a table, a store, a Dask array or
        an array on a device.
    axis : int, dimension name, tuple of those, or None
        The axes to sum over, in any order. None is all of them, and ``()`` is none.
    weights : real array, optional
        It broadcasts to x's shape. If both are xarray arrays, dimensions are paired by name, and a pandas Series goes
        with the axis of a DataFrame that has its labels. A term of weight 0 is left out, even if it is NaN or Inf.
    missing : "propagate" or "skip"
        Whether a NaN in x makes its sum NaN, or is left out along with its weight.
    device, memory_limit, progress
        As in `sdgemm`.

    Returns
    -------
    float64 array of x's shape without those axes
        It is of x's kind and in its place, keeps pandas' and xarray's labels, and is lazy if an argument is Dask's. A
        sum of no terms is 0.

    Raises
    ------
    TypeError
        If an array is complex, or does not hold numbers.
    ValueError
        If an axis does not exist or is named twice, or if the weights do not fit x's shape or its labels.

    Examples
    --------
    >>> import sdgemm
    >>> sdgemm.sum([[1, 2], [3, float("nan")]], 0, missing="skip")
    array([4., 2.])
    """
    return _sum_or_mean(False, x, axis, weights, missing, device, memory_limit, progress)


def mean(
    x: Any,
    axis: Axes = None,
    *,
    weights: Any = None,
    missing: MissingTerms = "propagate",
    device: Any = None,
    memory_limit: int | None = None,
    progress: bool = False,
) -> Any:
    """Return the mean of `x` over some axes, in float64: its `sum`, divided by the total weight of that sum's terms.

    The bits depend only on the values and their indices: not on the device, the memory order or Dask's chunks.

    Parameters
    ----------
    x : array of any shape
        Real floats of up to 64 bits, integers that float64 holds, or bool. It may be a table, a store, a Dask array or
        an array on a device.
    axis : int, dimension name, tuple of those, or None
        The axes to average over, in any order. None is all of them, and ``()`` is none.
    weights : real array, optional
        It goes with x as in `sum`, and need not add up to 1. Without it, each term has weight 1.
    missing : "propagate" or "skip"
        Whether a NaN in x makes its mean NaN, or is left out along with its weight.
    device, memory_limit, progress
        As in `sdgemm`.

    Returns
    -------
    float64 array of x's shape without those axes
        It is of x's kind and in its place, keeps pandas' and xarray's labels, and is lazy if an argument is Dask's. It
        is NaN where the total weight is 0, as it is where there are no terms.

    Raises
    ------
    TypeError
        If an array is complex, or does not hold numbers.
    ValueError
        If an axis does not exist or is named twice, or if the weights do not fit x's shape or its labels.

    Examples
    --------
    >>> import sdgemm
    >>> sdgemm.mean([[1, 5], [3, float("nan")]], 1, weights=[3, 1], missing="skip")
    array([2., 3.])
    """
    return _sum_or_mean(True, x, axis, weights, missing, device, memory_limit, progress)


def _sum_or_mean(
    is_mean: bool, x: Any, axis: Axes, weights: Any, missing: str, device: Any, memory_limit: int | None, progress: bool
) -> Any:
    check_choice("missing", missing, get_args(MissingTerms))
    if type(x) is not np.ndarray and isinstance(x, np.ma.MaskedArray):  # The usual advice would drop whole rows.
        raise TypeError(
            "x is a masked array, whose mask would be ignored. To leave masked values out, pass "
            "numpy.where(x.mask, numpy.nan, x.data) and missing='skip'."
        )
    axes, given, weight_axes = numbered_axes(axis, x), {"x": _unwrapped(x)}, None
    if weights is not None:
        given["weights"], weight_axes = _unwrapped(weights), axes_of_weights(weights, x, axes)
    routine = SumOrMean(is_mean, axes, missing == "skip", weight_axes)
    options = Options(outputs="cd", memory_limit=memory_limit, progress=progress)
    if any_is_dask(*given.values()):
        from .cluster.sums import lazy_sum_or_mean

        return with_kept_labels(lazy_sum_or_mean(routine, given, options, device), x, axes)
    return with_kept_labels(call(routine, given, options, device)[0], x, axes)


def _unwrapped(argument: Any) -> Any:
    """Return a number as an array with no axes, and an xarray array that Dask backs as that Dask array."""
    if isinstance(argument, int | float | np.number | np.bool_):
        return np.asarray(argument)
    if kind_of_type(type(argument)) == "xarray" and argument.chunks is not None and any_is_dask(argument.data):
        return argument.data
    return argument
