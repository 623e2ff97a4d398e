"""The public functions sum and mean. They hand Dask arrays to cluster/sums.py, and all others to sum_routines.py."""

from __future__ import annotations  # so that help() shows the names of types, and not their expansions

from collections.abc import Hashable
from typing import Any, Literal, TypeAlias, Unpack, get_args, overload

import numpy as np

from ..arrays import any_is_dask, common_kind, kind_of_type
from ..calls.call import call, from_numpy
from ..calls.options import Options
from ..contractions import scalar_array
from ..core.array_types import (
    AnyArray,
    ArrayT,
    DataArray,
    DeviceLike,
    Float64Result,
    HostArray,
    Keywords,
    LibraryArray,
    RealArray,
    RealNumber,
)
from ..core.errors import check_choice
from .named_axes import axes_of_weights, numbered_axes, with_kept_labels
from .sum_routines import SumOrMean

MissingTerms = Literal["propagate", "skip"]
Axes = Hashable | list[Any] | None
_Real: TypeAlias = RealArray | RealNumber
_Weights: TypeAlias = AnyArray | RealNumber | None
_NUMBER = int | float | np.number | np.bool_


class _SumKeywords(Keywords, total=False):
    missing: MissingTerms


@overload
def sum(
    x: _Real, axis: None = None, *, weights: _Real | None = None, **keywords: Unpack[_SumKeywords]
) -> np.float64: ...
@overload
def sum(
    x: _Real, axis: Axes = None, *, weights: _Real | None = None, **keywords: Unpack[_SumKeywords]
) -> Float64Result: ...
@overload
def sum(
    x: DataArray[ArrayT], axis: Axes = None, *, weights: _Weights = None, **keywords: Unpack[_SumKeywords]
) -> ArrayT: ...
@overload
def sum(
    x: HostArray | RealNumber, axis: Axes = None, *, weights: _Weights = None, **keywords: Unpack[_SumKeywords]
) -> Any: ...
@overload
def sum(
    x: LibraryArray[ArrayT], axis: Axes = None, *, weights: _Weights = None, **keywords: Unpack[_SumKeywords]
) -> ArrayT: ...
def sum(
    x: AnyArray | RealNumber,
    axis: Axes = None,
    *,
    weights: _Weights = None,
    missing: MissingTerms = "propagate",
    device: DeviceLike | None = None,
    memory_limit: int | None = None,
    progress: bool = False,
) -> Any:
    """Return the sum of `x`, or of `weights * x`, over some axes, in float64.

    The bits depend only on the values and their indices, and not on the device, the memory order or Dask's chunks.
    No float64 copy of `x` is made, and a sum of no terms is 0. `from sdgemm import *` leaves this function out, so that
    it does not hide Python's own.

    Parameters
    ----------
    x : array of any shape
        Real floats of up to 64 bits, integers that float64 holds, or bool. It may be nested lists, a table, a store, or
        an array of any library that `sdgemm.matmul` takes.
    axis : int, a dimension's name, or a tuple or list of those, optional
        The axes to sum over, in any order. The default is all of them, and `()` is none. The names are xarray's
        dimensions, or pandas' "index" and "columns".
    weights : array or number, optional
        Real numbers that broadcast to the shape of `x`, whatever `axis` is, so those of a matrix's rows are
        `w[:, None]`. If both are xarray arrays, dimensions are paired by name, and a pandas Series goes with the axis
        of a DataFrame that has its labels. A term of weight 0 is left out, even if it is NaN or Inf.
    missing : {"propagate", "skip"}, default "propagate"
        With "propagate", a NaN in `x` makes its sum NaN. With "skip", it is left out along with its weight.
    device : str, Device, or pyopencl device or queue, optional
        Where to compute: "cpu", "gpu", or one of `sdgemm.devices()` or its `id`. The default is where the arrays are,
        else the device that `SDGEMM_DEVICE` names, else the one that should be fastest.
    memory_limit : int, optional
        The most bytes of working memory to use, beyond the inputs and outputs. It changes no bit of the result.
    progress : bool, default False
        Whether to show a progress bar on stderr. It is refused with Dask arrays.

    Returns
    -------
    float64 array
        The sums, in the shape of `x` without those axes, of its library and on its device. pandas and xarray data keep
        the labels of the other axes, and other tables and stores give a numpy array. A numpy or pandas result with no
        axes is a numpy scalar. The result is lazy if Dask backs either argument.

    Raises
    ------
    TypeError
        If the data is complex, masked or not numeric, or the arrays are from libraries that cannot be mixed.
    ValueError
        If an axis does not exist or is named twice, the weights do not fit the shape or the labels of `x`, or float64
        would round an integer.
    MemoryError
        If a result, or the smallest piece of work, does not fit.
    DeviceError
        If there is no usable device, or the device fails.

    Examples
    --------
    A float32 sum would lose the 1.

    >>> import numpy as np
    >>> import sdgemm
    >>> sdgemm.sum(np.array([1e8, 1, -1e8], np.float32))
    np.float64(1.0)
    >>> sdgemm.sum([[1, 2], [3, np.nan]], axis=0, missing="skip")
    array([4., 2.])
    """
    return _sum_or_mean(False, x, axis, weights, missing, device, memory_limit, progress)


@overload
def mean(
    x: _Real, axis: None = None, *, weights: _Real | None = None, **keywords: Unpack[_SumKeywords]
) -> np.float64: ...
@overload
def mean(
    x: _Real, axis: Axes = None, *, weights: _Real | None = None, **keywords: Unpack[_SumKeywords]
) -> Float64Result: ...
@overload
def mean(
    x: DataArray[ArrayT], axis: Axes = None, *, weights: _Weights = None, **keywords: Unpack[_SumKeywords]
) -> ArrayT: ...
@overload
def mean(
    x: HostArray | RealNumber, axis: Axes = None, *, weights: _Weights = None, **keywords: Unpack[_SumKeywords]
) -> Any: ...
@overload
def mean(
    x: LibraryArray[ArrayT], axis: Axes = None, *, weights: _Weights = None, **keywords: Unpack[_SumKeywords]
) -> ArrayT: ...
def mean(
    x: AnyArray | RealNumber,
    axis: Axes = None,
    *,
    weights: _Weights = None,
    missing: MissingTerms = "propagate",
    device: DeviceLike | None = None,
    memory_limit: int | None = None,
    progress: bool = False,
) -> Any:
    """Return the mean of `x` over some axes, in float64.

    It is the `sum` of the terms that count, divided by their total weight. It is NaN where that total is 0, as it is
    where there are no terms. Like a sum, it has the same bits on any device, in any memory order and in any chunks.

    Parameters
    ----------
    x : array of any shape
        Real floats of up to 64 bits, integers that float64 holds, or bool. It may be nested lists, a table, a store, or
        an array of any library that `sdgemm.matmul` takes.
    axis : int, a dimension's name, or a tuple or list of those, optional
        The axes to average over, in any order. The default is all of them, and `()` is none. The names are xarray's
        dimensions, or pandas' "index" and "columns".
    weights : array or number, optional
        Real numbers that broadcast to the shape of `x`, whatever `axis` is, so those of a matrix's rows are
        `w[:, None]`. If both are xarray arrays, dimensions are paired by name, and a pandas Series goes with the axis
        of a DataFrame that has its labels. A term of weight 0 is left out, even if it is NaN or Inf.
        The weights need not add up to 1.
    missing : {"propagate", "skip"}, default "propagate"
        With "propagate", a NaN in `x` makes its mean NaN. With "skip", it is left out along with its weight.
    device : str, Device, or pyopencl device or queue, optional
        Where to compute: "cpu", "gpu", or one of `sdgemm.devices()` or its `id`. The default is where the arrays are,
        else the device that `SDGEMM_DEVICE` names, else the one that should be fastest.
    memory_limit : int, optional
        The most bytes of working memory to use, beyond the inputs and outputs. It changes no bit of the result.
    progress : bool, default False
        Whether to show a progress bar on stderr. It is refused with Dask arrays.

    Returns
    -------
    float64 array
        The means, in the shape of `x` without those axes, of its library and on its device. pandas and xarray data keep
        the labels of the other axes, and other tables and stores give a numpy array. A numpy or pandas result with no
        axes is a numpy scalar. The result is lazy if Dask backs either argument.

    Raises
    ------
    TypeError
        If the data is complex, masked or not numeric, or the arrays are from libraries that cannot be mixed.
    ValueError
        If an axis does not exist or is named twice, the weights do not fit the shape or the labels of `x`, or float64
        would round an integer.
    MemoryError
        If a result, or the smallest piece of work, does not fit.
    DeviceError
        If there is no usable device, or the device fails.

    Examples
    --------
    The second row's NaN is left out along with its weight.

    >>> import numpy as np
    >>> import sdgemm
    >>> sdgemm.mean([[1, 5], [3, np.nan]], axis=1, weights=[3, 1], missing="skip")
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
