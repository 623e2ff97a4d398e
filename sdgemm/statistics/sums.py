"""The public functions sum and mean. They hand Dask arrays to cluster/sums.py, and all others to sum_routines.py."""

from collections.abc import Hashable
from typing import Any, Literal, get_args

import numpy as np

from ..arrays import any_is_dask, common_kind, kind_of_type
from ..calls.call import call, from_numpy
from ..calls.options import Options
from ..contractions import scalar_array
from ..core.errors import check_choice
from .named_axes import axes_of_weights, numbered_axes, with_kept_labels
from .sum_routines import SumOrMean

MissingTerms = Literal["propagate", "skip"]
Axes = Hashable | list[Any] | None
_NUMBER = int | float | np.number | np.bool_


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

    Args:
        x: An array of any shape, of real floats of up to 64 bits, integers that float64 holds, or bool. It may be a
            table, a store, a Dask array or on a device.
        axis: An integer, a dimension's name, or a tuple of those in any order. None is all axes, and ``()`` is none.
        weights: Real numbers that broadcast to x's shape. If both are xarray arrays, dimensions are paired by name,
            and a pandas Series goes with the axis of a DataFrame that has its labels. A term of weight 0 is left out,
            even if it is NaN or Inf.
        missing: "propagate" lets a NaN in x make its sum NaN, and "skip" leaves it out along with its weight.
        device, memory_limit, progress: As for `sdgemm`.

    Returns:
        A float64 array of x's shape without those axes, of x's kind and in its place. It keeps pandas' and xarray's
        labels, and is lazy if an argument is Dask's. A sum of no terms is 0.

    Raises:
        ValueError: An axis does not exist or is named twice, or the weights do not fit x's shape or its labels.
        TypeError, MemoryError, DeviceError: As for `sdgemm`. Complex data is refused.

    >>> sum([[1, 2], [3, float("nan")]], 0, missing="skip")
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

    Args:
        x, axis: As for `sum`.
        weights: They go with x as in `sum`, and need not add up to 1. Without them, each term has weight 1.
        missing: "propagate" lets a NaN in x make its mean NaN, and "skip" leaves it out along with its weight.
        device, memory_limit, progress: As for `sdgemm`.

    Returns:
        A float64 array as for `sum`. It is NaN where the total weight is 0, as it is where there are no terms.

    Raises:
        ValueError: An axis does not exist or is named twice, or the weights do not fit x's shape or its labels.
        TypeError, MemoryError, DeviceError: As for `sdgemm`. Complex data is refused.

    >>> mean([[1, 5], [3, float("nan")]], 1, weights=[3, 1], missing="skip")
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
    if isinstance(weights, _NUMBER) and common_kind({"x": given["x"]}) != "numpy":  # A number goes with any kind.
        given["weights"] = from_numpy(scalar_array("weights", weights, options.mode), x, device)
    return with_kept_labels(call(routine, given, options, device)[0], x, axes)


def _unwrapped(argument: Any) -> Any:
    """Return a number as an array with no axes, and an xarray array that Dask backs as that Dask array."""
    if isinstance(argument, _NUMBER):
        return np.asarray(argument)
    if kind_of_type(type(argument)) == "xarray" and argument.chunks is not None and any_is_dask(argument.data):
        return argument.data
    return argument
