"""The public function `lstsq`, and its result."""

from __future__ import annotations  # so that help() shows the names of types, and not their expansions

from math import inf
from typing import Any, Generic, NamedTuple, TypeVar, Unpack, overload

import numpy as np

from ...arrays import any_is_dask
from ...calls.options import Options, scalar
from ...core.array_types import (
    AnyArray,
    ArrayT,
    DeviceLike,
    Float64Array,
    Keywords,
    LibraryArray,
    RealArray,
    RealNumber,
    Table,
)
from ...runtime.native.library import standard_arithmetic
from ...statistics.labels import columns_of, labelled
from ..host import like
from .normal_equations import sum_rows
from .refinement import fit

_X_co = TypeVar("_X_co", covariant=True)
_Residuals_co = TypeVar("_Residuals_co", covariant=True)


class LeastSquares(NamedTuple, Generic[_X_co, _Residuals_co]):
    """The coefficients and the residuals that `lstsq` returns, as a named tuple.

    To a type checker it is generic in the types of both.

    Attributes
    ----------
    x : array of shape (n,) or (n, k)
        The coefficients in float64, with a column for each column of `b` if that is a matrix.
    residuals : array of shape (1,), (k,) or (0,)
        Each right-hand side's weighted sum of squared residuals, in float64. It is taken at the unrounded x, and leaves
        out the ridge term. As in numpy, it is empty if `a` is square, unless there is a ridge.

    Examples
    --------
    >>> import sdgemm
    >>> fit = sdgemm.linalg.lstsq([[1, 0], [1, 1], [1, 2]], [1, 2, 6])
    >>> fit.x.tolist(), fit.residuals.tolist()
    ([0.5, 2.5], [1.5])
    """

    x: _X_co
    residuals: _Residuals_co


LeastSquares.__module__ = "sdgemm.linalg"  # Pickles then refer to the public name.


@overload
def lstsq(
    a: RealArray,
    b: RealArray,
    *,
    weights: RealArray | Table | None = None,
    ridge: RealNumber = 0.0,
    **keywords: Unpack[Keywords],
) -> LeastSquares[Float64Array, Float64Array]: ...
@overload
def lstsq(
    a: RealArray,
    b: Table,
    *,
    weights: RealArray | Table | None = None,
    ridge: RealNumber = 0.0,
    **keywords: Unpack[Keywords],
) -> LeastSquares[Any, Any]: ...
@overload
def lstsq(
    a: Table,
    b: RealArray | Table,
    *,
    weights: RealArray | Table | None = None,
    ridge: RealNumber = 0.0,
    **keywords: Unpack[Keywords],
) -> LeastSquares[Any, Any]: ...
@overload
def lstsq(
    a: LibraryArray[ArrayT],
    b: LibraryArray[ArrayT],
    *,
    weights: AnyArray | None = None,
    ridge: RealNumber = 0.0,
    **keywords: Unpack[Keywords],
) -> LeastSquares[ArrayT, ArrayT]: ...
def lstsq(
    a: AnyArray,
    b: AnyArray,
    *,
    weights: AnyArray | None = None,
    ridge: RealNumber = 0.0,
    device: DeviceLike | None = None,
    memory_limit: int | None = None,
    progress: bool = False,
) -> LeastSquares[Any, Any]:
    """Return the x that minimises `sum(weights * (a @ x - b)**2) + ridge * sum(x**2)`, correctly rounded to float64.

    Each coefficient is the exact solution for the given arrays, rounded once. It therefore has the same bits on every
    device, and for any order or chunking of the rows. The passes over the rows run on `device`, and never copy the data
    whole. The n x n stage runs on the host, outside `memory_limit`.

    Parameters
    ----------
    a : array of shape (m, n)
        A real matrix of float64 or a narrower type, whose rows are observations. It may be memory-mapped, a table, a
        store, a Dask array or on a GPU. Add a column of ones for an intercept.
    b : array of shape (m,) or (m, k)
        A real right-hand side, or one in each column.
    weights : array of shape (m,), optional
        A weight of 0 or more for each row. A row of weight 0 does not count, whatever it holds. Beside Dask arrays,
        this may still be a numpy array, a list or a table's column.
    ridge : float, default 0.0
        The factor of the penalty, 0 or more. It applies to every coefficient, an intercept too.
    device : str, Device, or pyopencl device or queue, optional
        Where to compute: "cpu", "gpu", or one of `sdgemm.devices()` or its `id`. The default is where the arrays are,
        else the device that `SDGEMM_DEVICE` names, else the one that should be fastest.
    memory_limit : int, optional
        The most bytes of working memory to use, beyond the inputs and outputs. It changes no bit of the result.
    progress : bool, default False
        Whether to show a progress bar on stderr. It is refused with Dask arrays.

    Returns
    -------
    LeastSquares
        The coefficients `x`, of shape (n,) or (n, k), and the sums of squared `residuals`. They are float64, of the
        same kind as the inputs and on their device, and are Inf where they pass float64's range. Lists, tables and
        stores give numpy arrays, except that with pandas or xarray data, the axes of length n and k have the labels of
        the columns of `a` and `b`. Dask arrays give lazy results: compute the two together, so that the data is read
        once.

    Raises
    ------
    numpy.linalg.LinAlgError
        There are fewer rows than columns and no ridge, or a column depends on the earlier ones. Columns count as
        dependent from a condition number of about 2e13, after they are weighted and scaled to one length.
    ValueError
        There is a NaN or an Inf, a weight or the ridge is negative, or the shapes or labels do not fit. With Dask, an
        error that depends on the data is raised by `compute`.
    TypeError
        An array is complex or masked, or the arrays are of different kinds.
    MemoryError
        A result, or the smallest piece of work, does not fit.
    DeviceError
        There is no usable device, or it fails.

    Examples
    --------
    Before their columns are scaled, these powers have a condition number of about 1e14. The polynomial's coefficients
    still come back exactly.

    >>> import numpy as np
    >>> import sdgemm
    >>> powers = np.vander(np.arange(21.0), 11, increasing=True)
    >>> x, residuals = sdgemm.linalg.lstsq(powers, powers @ np.arange(11.0))
    >>> x.tolist(), residuals.tolist()
    ([0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0, 9.0, 10.0], [0.0])
    """
    given = {"a": a, "b": b} | ({} if weights is None else {"weights": weights})
    options, ridge = Options(outputs="cd", memory_limit=memory_limit, progress=progress), _checked_ridge(ridge)
    for name, array in given.items():
        if type(array) is not np.ndarray and isinstance(array, np.ma.MaskedArray):  # Zeros alone would change the fit.
            raise TypeError(
                f"{name} is a masked array, whose mask would be ignored. Pass {name}.data, and give a weight of 0 to "
                "each row that has a masked value."
            )
    if any_is_dask(*given.values()):
        from .cluster import lazy_fit

        return LeastSquares(*lazy_fit(given, ridge, options, device))
    labels = {name: columns_of(given[name]).labels for name in ("a", "b")}
    sums, shapes = sum_rows(given, options, device, labels)
    x, residuals = (like(values, a, device) for values in fit(sums, shapes, ridge, labels["a"]))
    if shapes[1][1:] == residuals.shape:  # There is one for each column of a matrix b.
        residuals = labelled(residuals, b)
    return LeastSquares(labelled(x, a, b), residuals)


@standard_arithmetic()
def _checked_ridge(ridge: Any) -> float:
    value = scalar("ridge", ridge)[0]
    if not isinstance(value, float) or not 0 <= value < inf:
        raise ValueError(f"ridge is {ridge!r}. Pass a finite real number, 0 or more.")
    return value
