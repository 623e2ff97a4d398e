"""The public functions gram, cov and corr. They hand Dask arrays to cluster/, and all others to routines.py."""

from __future__ import annotations  # so that help() shows the names of types, and not their expansions

from typing import Any, TypeAlias, Unpack, get_args, overload

from ..arrays import any_is_dask, open_arrays
from ..calls.call import call, call_on
from ..calls.options import Options, count
from ..core.array_types import (
    AnyArray,
    ArrayT,
    DataArray,
    DataFrame,
    DeviceLike,
    Float64Result,
    HostArray,
    Keywords,
    LibraryArray,
    ModeKeywords,
    RealArray,
)
from ..core.choices import Missing, Mode
from ..core.errors import check_choice
from .labels import labelled
from .routines import Covariance, GramMatrix, refuse_negative_weights

_Labelled: TypeAlias = DataArray[ArrayT] | DataFrame[ArrayT]


class _CovarianceKeywords(Keywords, total=False):
    missing: Missing


@overload
def gram(
    x: RealArray, y: RealArray | None = None, *, weights: AnyArray | None = None, **keywords: Unpack[ModeKeywords]
) -> Float64Result: ...
@overload
def gram(
    x: _Labelled[ArrayT],
    y: _Labelled[ArrayT] | None = None,
    *,
    weights: AnyArray | None = None,
    **keywords: Unpack[ModeKeywords],
) -> ArrayT | Any: ...
@overload
def gram(
    x: HostArray, y: HostArray | None = None, *, weights: AnyArray | None = None, **keywords: Unpack[ModeKeywords]
) -> Any: ...
@overload
def gram(
    x: LibraryArray[ArrayT],
    y: LibraryArray[ArrayT] | None = None,
    *,
    weights: AnyArray | None = None,
    **keywords: Unpack[ModeKeywords],
) -> ArrayT: ...
def gram(
    x: AnyArray,
    y: AnyArray | None = None,
    *,
    weights: AnyArray | None = None,
    mode: Mode = "double-product",
    device: DeviceLike | None = None,
    memory_limit: int | None = None,
    progress: bool = False,
) -> Any:
    """Return the Gram matrix XᵀWY in float64, where W is the diagonal matrix of the rows' weights.

    With no `y` it is XᵀWX, at half the cost. Unweighted, it has the bits of `matmul(x.T, y)`.

    Parameters
    ----------
    x : array of shape (rows, p), or (rows,)
        Real data with a row for each observation, in float32, float64 or a narrower type. It may be nested lists, a
        table, a store, or an array of any library that `sdgemm.matmul` takes. A vector is one column.
    y : array of shape (rows, q), or (rows,), optional
        More columns for the same rows. The default is `x`, and the result is then exactly symmetric.
    weights : array of shape (rows,), optional
        The weight of each row, which may be any real number. It is applied in float64 as the data is read.
    mode : {"double-product", "float-product", "float-block", "correctly-rounded"}, default "double-product"
        The arithmetic, as in `sdgemm.matmul`. Weights and float64 data need "double-product".
    device : str, Device, or pyopencl device or queue, optional
        Where to compute: "cpu", "gpu", or one of `sdgemm.devices()` or its `id`. The default is where the arrays are,
        else the device that `SDGEMM_DEVICE` names, else the one that should be fastest.
    memory_limit : int, optional
        The most bytes of working memory to use, beyond the inputs and outputs. It changes no bit of the result.
    progress : bool, default False
        Whether to show a progress bar on stderr. It is refused with Dask arrays.

    Returns
    -------
    float64 array of shape (p, q)
        The result, of the inputs' library and on their device. An argument that is a vector has no axis in it, so two
        vectors in host memory give a numpy scalar. pandas and xarray data give their own kind of object, labelled by
        the columns. Other tables and stores give a numpy array, and Dask arrays a lazy one.

    Raises
    ------
    TypeError
        If the data is complex, or of a type that the mode cannot take exactly, or the arrays are from libraries that
        cannot be mixed.
    ValueError
        If the arguments differ in the number or the labels of their rows, or weights come with another mode.
    MemoryError
        If a result, or the smallest piece of work, does not fit.
    DeviceError
        If there is no usable device, or the device fails.

    See Also
    --------
    Gram : The same bits, from rows that come in pieces.

    Examples
    --------
    These are the two sides of the normal equations of a weighted straight-line fit.

    >>> import sdgemm
    >>> x, y, weights = [[1, 0], [1, 1], [1, 2]], [1, 3, 5], [1, 1, 2]
    >>> sdgemm.gram(x, weights=weights)
    array([[4., 5.],
           [5., 9.]])
    >>> sdgemm.gram(x, y, weights=weights)
    array([14., 23.])
    """
    given, options = _given(x, y, weights), Options("cd", mode, None, memory_limit, progress)
    if any_is_dask(x, y, weights):
        from . import cluster

        return cluster.gram(given, options, device)
    return labelled(call(GramMatrix(), given, options, device)[0], x, y)


@overload
def cov(
    x: RealArray,
    y: RealArray | None = None,
    *,
    ddof: int = 1,
    weights: AnyArray | None = None,
    **keywords: Unpack[_CovarianceKeywords],
) -> Float64Result: ...
@overload
def cov(
    x: _Labelled[ArrayT],
    y: _Labelled[ArrayT] | None = None,
    *,
    ddof: int = 1,
    weights: AnyArray | None = None,
    **keywords: Unpack[_CovarianceKeywords],
) -> ArrayT | Any: ...
@overload
def cov(
    x: HostArray,
    y: HostArray | None = None,
    *,
    ddof: int = 1,
    weights: AnyArray | None = None,
    **keywords: Unpack[_CovarianceKeywords],
) -> Any: ...
@overload
def cov(
    x: LibraryArray[ArrayT],
    y: LibraryArray[ArrayT] | None = None,
    *,
    ddof: int = 1,
    weights: AnyArray | None = None,
    **keywords: Unpack[_CovarianceKeywords],
) -> ArrayT: ...
def cov(
    x: AnyArray,
    y: AnyArray | None = None,
    *,
    ddof: int = 1,
    weights: AnyArray | None = None,
    missing: Missing = "propagate",
    device: DeviceLike | None = None,
    memory_limit: int | None = None,
    progress: bool = False,
) -> Any:
    """Return the covariance of each column of `x` with each column of `y`, in float64.

    Rows are observations, as in pandas, and not as in `numpy.cov`. The means are found in a first pass, and are
    subtracted in float64 as the data is read again, so no centred copy is made. A constant column has covariances of
    exactly 0.

    Parameters
    ----------
    x : array of shape (rows, p), or (rows,)
        Real data with a row for each observation, in float32, float64 or a narrower type. It may be nested lists, a
        table, a store, or an array of any library that `sdgemm.matmul` takes. A vector is one column.
    y : array of shape (rows, q), or (rows,), optional
        More columns for the same rows. The default is `x`, and the result is then exactly symmetric.
    ddof : int, default 1
        What to subtract from the number of rows to get the divisor: 1 for a sample, and 0 for a whole population.
    weights : array of shape (rows,), optional
        The weight of each row, as numpy's `aweights`. A row of weight 0 does not count, whatever it holds, and a weight
        of NaN or Inf makes every result NaN. A negative weight is an error. On a device, for which the call does not
        wait, it makes every result NaN instead.
    missing : {"propagate", "pairwise"}, default "propagate"
        With "propagate", a NaN or Inf makes its column's results NaN. With "pairwise", NaN is a missing value, and each
        pair of columns uses the rows that have both, as in pandas. A pair with no more rows than `ddof` is then NaN.
    device : str, Device, or pyopencl device or queue, optional
        Where to compute: "cpu", "gpu", or one of `sdgemm.devices()` or its `id`. The default is where the arrays are,
        else the device that `SDGEMM_DEVICE` names, else the one that should be fastest.
    memory_limit : int, optional
        The most bytes of working memory to use, beyond the inputs and outputs. It changes no bit of the result.
    progress : bool, default False
        Whether to show a progress bar on stderr. It is refused with Dask arrays.

    Returns
    -------
    float64 array of shape (p, q)
        The result, of the inputs' library and on their device. An argument that is a vector has no axis in it, so two
        vectors in host memory give a numpy scalar. pandas and xarray data give their own kind of object, labelled by
        the columns. Other tables and stores give a numpy array, and Dask arrays a lazy one.

    Raises
    ------
    TypeError
        If the data is complex or not numeric, or the arrays are from libraries that cannot be mixed.
    ValueError
        If the arguments differ in the number or the labels of their rows, `ddof` is negative or not below the number of
        rows, or a weight is negative. Dask arrays raise that last error when the result is computed.
    MemoryError
        If a result, or the smallest piece of work, does not fit.
    DeviceError
        If there is no usable device, or the device fails.

    See Also
    --------
    Moments : The true covariance, rounded once, from float32 rows that come in pieces.

    Examples
    --------
    A large offset does not hide a small spread.

    >>> import numpy as np
    >>> import sdgemm
    >>> sdgemm.cov(np.array([[10001, 10000], [10000, 10001]], np.float32))
    array([[ 0.5, -0.5],
           [-0.5,  0.5]])

    Two vectors give one number, here from the three rows that have both values.

    >>> sdgemm.cov([1, 2, 3, np.nan], [2, 4, 6, 8], missing="pairwise")
    np.float64(2.0)
    """
    return _covariance(_given(x, y, weights), count("ddof", ddof), missing, device, memory_limit, progress)


@overload
def corr(
    x: RealArray,
    y: RealArray | None = None,
    *,
    weights: AnyArray | None = None,
    **keywords: Unpack[_CovarianceKeywords],
) -> Float64Result: ...
@overload
def corr(
    x: _Labelled[ArrayT],
    y: _Labelled[ArrayT] | None = None,
    *,
    weights: AnyArray | None = None,
    **keywords: Unpack[_CovarianceKeywords],
) -> ArrayT | Any: ...
@overload
def corr(
    x: HostArray,
    y: HostArray | None = None,
    *,
    weights: AnyArray | None = None,
    **keywords: Unpack[_CovarianceKeywords],
) -> Any: ...
@overload
def corr(
    x: LibraryArray[ArrayT],
    y: LibraryArray[ArrayT] | None = None,
    *,
    weights: AnyArray | None = None,
    **keywords: Unpack[_CovarianceKeywords],
) -> ArrayT: ...
def corr(
    x: AnyArray,
    y: AnyArray | None = None,
    *,
    weights: AnyArray | None = None,
    missing: Missing = "propagate",
    device: DeviceLike | None = None,
    memory_limit: int | None = None,
    progress: bool = False,
) -> Any:
    """Return Pearson's correlation of each column of `x` with each column of `y`, in float64.

    Rows are observations. Each result is within [-1, 1], for finite data and weights of any magnitude, or is NaN for a
    constant column. With no `y`, the diagonal is exactly 1 wherever it is not NaN.

    Parameters
    ----------
    x : array of shape (rows, p), or (rows,)
        Real data with a row for each observation, in float32, float64 or a narrower type. It may be nested lists, a
        table, a store, or an array of any library that `sdgemm.matmul` takes. A vector is one column.
    y : array of shape (rows, q), or (rows,), optional
        More columns for the same rows. The default is `x`, and the result is then exactly symmetric.
    weights : array of shape (rows,), optional
        The weight of each row, as numpy's `aweights`. A row of weight 0 does not count, whatever it holds, and a weight
        of NaN or Inf makes every result NaN. A negative weight is an error. On a device, for which the call does not
        wait, it makes every result NaN instead.
    missing : {"propagate", "pairwise"}, default "propagate"
        With "propagate", a NaN or Inf makes its column's results NaN. With "pairwise", NaN is a missing value, and each
        pair of columns uses the rows that have both, as in pandas.
    device : str, Device, or pyopencl device or queue, optional
        Where to compute: "cpu", "gpu", or one of `sdgemm.devices()` or its `id`. The default is where the arrays are,
        else the device that `SDGEMM_DEVICE` names, else the one that should be fastest.
    memory_limit : int, optional
        The most bytes of working memory to use, beyond the inputs and outputs. It changes no bit of the result.
    progress : bool, default False
        Whether to show a progress bar on stderr. It is refused with Dask arrays.

    Returns
    -------
    float64 array of shape (p, q)
        The result, of the inputs' library and on their device. An argument that is a vector has no axis in it, so two
        vectors in host memory give a numpy scalar. pandas and xarray data give their own kind of object, labelled by
        the columns. Other tables and stores give a numpy array, and Dask arrays a lazy one.

    Raises
    ------
    TypeError
        If the data is complex or not numeric, or the arrays are from libraries that cannot be mixed.
    ValueError
        If there are no rows, the arguments differ in the number or the labels of their rows, or a weight is negative.
        Dask arrays raise that last error when the result is computed.
    MemoryError
        If a result, or the smallest piece of work, does not fit.
    DeviceError
        If there is no usable device, or the device fails.

    Examples
    --------
    >>> import numpy as np
    >>> import sdgemm
    >>> x = [[1, 2], [2, np.nan], [3, 0]]
    >>> sdgemm.corr(x)
    array([[ 1., nan],
           [nan, nan]])
    >>> sdgemm.corr(x, missing="pairwise")
    array([[ 1., -1.],
           [-1.,  1.]])
    """
    return _covariance(_given(x, y, weights), None, missing, device, memory_limit, progress)


def _given(x: Any, y: Any, weights: Any) -> dict[str, Any]:
    return {"x": x} | {name: array for name, array in (("y", y), ("weights", weights)) if array is not None}


def _covariance(
    given: dict[str, Any], ddof: int | None, missing: str, device: Any, memory_limit: int | None, progress: bool
) -> Any:
    """Return the covariance, or with no `ddof` the correlation."""
    check_choice("missing", missing, get_args(Missing))
    options, pairwise = Options(outputs="cd", memory_limit=memory_limit, progress=progress), missing == "pairwise"
    if any_is_dask(*given.values()):
        from . import cluster

        return cluster.covariance(given, ddof, pairwise, options, device)
    arrays = open_arrays(given, device, options.mode)
    # A result is doubtful if it may have lost digits (covariance.py). On host arrays, a first call only reports whether
    # there are any, in `marks`. Both that and `weight_findings` are None where there is nothing to report.
    routine = Covariance(ddof, pairwise, "recompute" if arrays.stream else "report")
    result, marks, weight_findings = call_on(arrays, routine, given, options, device)
    if weight_findings is not None:
        refuse_negative_weights(weight_findings.item())
    if marks is not None and marks.item():  # Some results are doubtful.
        del result  # This frees its memory for the second call.
        result = call(Covariance(ddof, pairwise, "recompute on host"), given, options, device)[0]
    return labelled(result, given["x"], given.get("y"))
