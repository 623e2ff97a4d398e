"""The public function `lstsq`. It sums the normal equations exactly on the device, and solves them on the host."""

from math import inf
from typing import Any, NamedTuple

import numpy as np

from ...arrays import any_is_dask
from ...calls.options import Options, scalar
from ...runtime.native.library import standard_arithmetic
from ...statistics.labels import columns_of, labelled
from ..host import like
from .normal_equations import sum_rows
from .refinement import fit


class LeastSquares(NamedTuple):
    """The result of `lstsq`: the coefficients, and each right-hand side's weighted sum of squared residuals."""

    x: Any
    residuals: Any


LeastSquares.__module__ = "sdgemm.linalg"  # Pickles then refer to the public name.


def lstsq(
    a: Any,
    b: Any,
    *,
    weights: Any = None,
    ridge: float = 0.0,
    device: Any = None,
    memory_limit: int | None = None,
    progress: bool = False,
) -> LeastSquares:
    """Return the x that minimises Σ w (a @ x - b)² + ridge * |x|², correctly rounded to float64.

    Args:
        a: A real matrix of shape (m, n), of float64 or a narrower type, whose rows are observations. It may be
            memory-mapped, a table, a store, a Dask array or on a GPU.
        b: A real vector of shape (m,), or a matrix of shape (m, k) with one right-hand side in each column.
        weights: A vector of shape (m,), each 0 or more. A row of weight 0 does not count, whatever it holds.
        ridge: A number, 0 or more. It applies to every coefficient.
        device, memory_limit, progress: As for `sdgemm`. They govern the passes over the rows, and the n x n stage runs
            on the host.

    Returns:
        ``LeastSquares(x, residuals)``, as float64 arrays of the inputs' kind. x has shape (n,) or (n, k). `residuals`
        has shape (1,) or (k,), and holds Σ w (a @ x - b)² at the unrounded x, without the ridge term. As in numpy, it
        is empty if m = n, unless there is a ridge. With pandas or xarray data, axes of length n and k have the labels
        of a's and b's columns.

    Raises:
        numpy.linalg.LinAlgError: A column depends on the earlier ones to working precision, or m < n with no ridge.
        ValueError: There is a NaN or an Inf, a weight or the ridge is negative, or shapes or labels do not fit.
        TypeError, MemoryError, DeviceError: As for `sdgemm`. Complex data is refused.

    >>> x, residuals = lstsq([[1, 0], [1, 1], [1, 2]], [1, 2, 6])
    >>> x.tolist(), residuals.tolist()
    ([0.5, 2.5], [1.5])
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
