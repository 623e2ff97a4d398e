"""The public functions sqdist and nearest."""

from __future__ import annotations  # so that help() shows the names of types, and not their expansions

from typing import Any, Generic, NamedTuple, TypeVar, Unpack, get_args, overload

import numpy as np
from numpy.typing import NDArray

from ..arrays import any_is_dask
from ..calls.call import call
from ..calls.options import Options, count
from ..core.array_types import (
    AnyArray,
    ArrayT,
    DeviceLike,
    Float64Array,
    HostArray,
    Keywords,
    LibraryArray,
    Output,
    OutputT,
    RealArray,
)
from ..core.choices import Metric
from ..core.errors import check_choice
from .distances import SquaredDistances
from .search import Nearest

_Distances_co = TypeVar("_Distances_co", covariant=True)
_Indices_co = TypeVar("_Indices_co", covariant=True)


@overload
def sqdist(
    x: HostArray, y: HostArray | None = None, *, out: None = None, **keywords: Unpack[Keywords]
) -> Float64Array: ...
@overload
def sqdist(
    x: LibraryArray[ArrayT], y: LibraryArray[ArrayT] | None = None, *, out: None = None, **keywords: Unpack[Keywords]
) -> ArrayT: ...
@overload
def sqdist(x: AnyArray, y: AnyArray | None = None, *, out: OutputT, **keywords: Unpack[Keywords]) -> OutputT: ...
def sqdist(
    x: AnyArray,
    y: AnyArray | None = None,
    *,
    out: Output | None = None,
    device: DeviceLike | None = None,
    memory_limit: int | None = None,
    progress: bool = False,
) -> Any:
    """Return the squared Euclidean distance between each row of `x` and each row of `y`, in float64.

    Every distance is right to 1e-7 of itself, however far the rows are from the origin, and equal rows give exactly 0.

    Parameters
    ----------
    x : array of shape (m, features)
        Rows of float32, or of real numbers that float32 holds exactly. It may be nested lists, a table, a store, or an
        array of any library that `sdgemm.matmul` takes, except Dask.
    y : array of shape (n, features), optional
        Rows likewise. The default is `x`, and the result is then exactly symmetric.
    out : float64 array of shape (m, n), optional
        The array to write into.
    device : str, Device, or pyopencl device or queue, optional
        Where to compute: "cpu", "gpu", or one of `sdgemm.devices()` or its `id`. The default is where the arrays are,
        else the device that `SDGEMM_DEVICE` names, else the one that should be fastest.
    memory_limit : int, optional
        The most bytes of working memory to use, beyond the inputs and outputs. It changes no bit of the result.
    progress : bool, default False
        Whether to show a progress bar on stderr.

    Returns
    -------
    float64 array of shape (m, n)
        `out`, or a new array of the inputs' library and on their device. Lists, tables and stores give a numpy array.

    Raises
    ------
    TypeError
        If the rows are float64 or complex, `out` is not float64, or the arrays are from libraries that cannot be mixed.
    ValueError
        If the rows differ in length or their columns in labels, `out` has the wrong shape, or float32 would round an
        integer or a listed number.
    MemoryError
        If a result, or the smallest piece of work, does not fit.
    DeviceError
        If there is no usable device, or the device fails.

    See Also
    --------
    nearest : The least distances alone, exactly, and without the whole matrix.

    Notes
    -----
    Any large common offset is taken out of the columns, and a matrix product then gives |x|² - 2 x·y + |y|². Pairs that
    are too close for that expansion are summed directly, which is slower.

    Examples
    --------
    In float32, the expansion would lose every digit of these distances.

    >>> import sdgemm
    >>> sdgemm.sqdist([[512695, 0], [512699, 3]])
    array([[ 0., 25.],
           [25.,  0.]])
    """
    given = {"x": x} if y is None else {"x": x, "y": y}
    if out is not None:
        given["out"] = out
    options = Options(memory_limit=memory_limit, progress=progress)
    return call(SquaredDistances(), given, options, device)[0]


class Neighbours(NamedTuple, Generic[_Distances_co, _Indices_co]):
    """The result of `nearest`, as a named tuple that unpacks to `distances, indices`.

    To a type checker it is generic in the types of both, as in `Neighbours[NDArray[np.float64], NDArray[np.int64]]`.

    Attributes
    ----------
    distances : float64 array of shape (m, k), or (k,) for one query
        The metric's value for each neighbour of each query, the best first.
    indices : int64 array of the same shape
        The number of each neighbour's row in the base.

    Examples
    --------
    >>> import sdgemm
    >>> sdgemm.nearest([0, 0], [[3, 4], [1, 0], [0, 2]], k=2)
    Neighbours(distances=array([1., 4.]), indices=array([1, 2]))
    """

    distances: _Distances_co
    indices: _Indices_co


Neighbours.__module__ = "sdgemm"  # Pickles name the public place, which will not move.


@overload
def nearest(
    queries: HostArray,
    base: HostArray | None = None,
    k: int = 1,
    *,
    metric: Metric = "sqeuclidean",
    **keywords: Unpack[Keywords],
) -> Neighbours[Float64Array, NDArray[np.int64]]: ...
@overload
def nearest(
    queries: LibraryArray[ArrayT] | RealArray,
    base: LibraryArray[ArrayT] | RealArray | None = None,
    k: int = 1,
    *,
    metric: Metric = "sqeuclidean",
    **keywords: Unpack[Keywords],
) -> Neighbours[ArrayT, ArrayT]: ...
def nearest(
    queries: AnyArray,
    base: AnyArray | None = None,
    k: int = 1,
    *,
    metric: Metric = "sqeuclidean",
    device: DeviceLike | None = None,
    memory_limit: int | None = None,
    progress: bool = False,
) -> Neighbours[Any, Any]:
    """Return the `k` rows of `base` that are nearest to each row of `queries`.

    The search is exact. Equal values go by the lower index, and NaN comes last, so there is one right answer, which
    every device gives.

    Parameters
    ----------
    queries : array of shape (m, features), or (features,)
        Rows of float32, or of real numbers that float32 holds exactly. It may be nested lists, a table, a store, or an
        array of any library that `sdgemm.matmul` takes. A vector is one query, and needs a `base`.
    base : array of shape (n, features), optional
        The rows to search, likewise. They are read a block at a time, so working memory does not grow with n. By
        default, each query's neighbours are found among the other rows of `queries`. Only its own index is left out, so
        a copy of it is still found.
    k : int, default 1
        The number of neighbours for each query. It is at most n, or with no `base` at most m - 1.
    metric : {"sqeuclidean", "euclidean", "inner-product", "cosine"}, default "sqeuclidean"
        The value of a pair of rows. "sqeuclidean" is the true Σ(x - y)², rounded once. "euclidean" is the rounded
        square root of that, with the same indices. "inner-product" is the true x·y, rounded once, and the greatest is
        the best. "cosine" is `1 - xy / sqrt(xx * yy)`, from three such products, clipped to [0, 2], and is 1 if a row
        is zero.
    device : str, Device, or pyopencl device or queue, optional
        Where to compute: "cpu", "gpu", or one of `sdgemm.devices()` or its `id`. The default is where the arrays are,
        else the device that `SDGEMM_DEVICE` names, else the one that should be fastest.
    memory_limit : int, optional
        The most bytes of working memory to use, beyond the inputs and outputs. It changes no bit of the result.
    progress : bool, default False
        Whether to show a progress bar on stderr. It is refused with Dask arrays.

    Returns
    -------
    Neighbours
        The named tuple `(distances, indices)`, in float64 and int64, with the best neighbour first. Each has shape
        (m, k), or (k,) for a vector, and is of the inputs' library and on their device. Lists, tables and stores give
        numpy arrays. If either input is a Dask array, the results are lazy.

    Raises
    ------
    TypeError
        If the rows are float64 or complex, `k` is not an integer, or the arrays are from libraries that cannot be
        mixed.
    ValueError
        If the rows are empty or differ in length, their columns differ in labels, `k` is below 1 or above the number of
        rows to choose from, or float32 would round an integer or a listed number.
    MemoryError
        If a result, or the smallest piece of work, does not fit.
    DeviceError
        If there is no usable device, or the device fails.

    Examples
    --------
    >>> import sdgemm
    >>> base = [[0, 0], [3, 4], [0, 0], [1, 0]]
    >>> distances, indices = sdgemm.nearest([[3, 3], [0, 0]], base, k=2)
    >>> indices
    array([[1, 3],
           [0, 2]])
    >>> distances
    array([[ 1., 13.],
           [ 0.,  0.]])

    With no base, each row finds its nearest other row, which may be a copy of it.

    >>> sdgemm.nearest(base).indices.ravel()
    array([2, 3, 0, 0])
    """
    if isinstance(base, int):
        raise TypeError(f"base is {base}, not an array. For that many neighbours among the other rows, pass k={base}.")
    check_choice("metric", metric, get_args(Metric))
    routine = Nearest(count("k", k, 1), metric)
    given = {"queries": queries} if base is None else {"queries": queries, "base": base}
    options = Options(memory_limit=memory_limit, progress=progress)
    if any_is_dask(queries, base):
        from .cluster import lazy_nearest

        return Neighbours(*lazy_nearest(routine, given, options, device))
    return Neighbours(*call(routine, given, options, device))
