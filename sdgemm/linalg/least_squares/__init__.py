"""The public function `lstsq`. It sums the normal equations exactly on the device, and solves them on the host."""

from math import inf
from typing import Any, NamedTuple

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

    Parameters
    ----------
    a : (m, n) real array, of float64, float32 or a narrower type
        Its rows are observations. It may be memory-mapped, a table, a store, a Dask array or on a GPU.
    b : (m,) or (m, k) real array
        One right-hand side, or k of them. Its type need not be a's.
    weights : (m,) real array, optional
        They are 0 or more. A row of weight 0 does not count, whatever it holds.
    ridge : float
        It is 0 or more, and applies to every coefficient.
    device, memory_limit, progress
        They are `sdgemm`'s, and govern the passes over the rows. The n x n stage runs on the host.

    Returns
    -------
    x : (n,) or (n, k) float64 array, of the inputs' kind
        It has the labels of a's and b's columns, if they are pandas or xarray objects.
    residuals : (1,) or (k,) float64 array
        Σ w (a @ x - b)² at the unrounded x, without the ridge term. As in numpy, it is empty if m = n, unless there is
        a ridge.

    Raises
    ------
    numpy.linalg.LinAlgError
        If a column of a depends on the earlier ones to working precision, or if m < n with no ridge.
    ValueError
        For NaN or Inf, a negative weight or ridge, or shapes that do not match.

    Examples
    --------
    >>> x, residuals = lstsq([[1, 0], [1, 1], [1, 2]], [1, 2, 6])
    >>> x.tolist(), residuals.tolist()
    ([0.5, 2.5], [1.5])
    """
    given = {"a": a, "b": b} | ({} if weights is None else {"weights": weights})
    options, ridge = Options(outputs="cd", memory_limit=memory_limit, progress=progress), _checked_ridge(ridge)
    if any_is_dask(*given.values()):
        from .cluster import lazy_fit

        return LeastSquares(*lazy_fit(given, ridge, options, device))
    labels = {name: columns_of(given[name]).labels for name in ("a", "b")}
    sums, shapes = sum_rows(given, options, device, labels)
    x, residuals = (like(values, a, device) for values in fit(sums, shapes, ridge, labels["a"]))
    return LeastSquares(labelled(x, a, b), residuals)


@standard_arithmetic()
def _checked_ridge(ridge: Any) -> float:
    value = scalar("ridge", ridge)[0]
    if not isinstance(value, float) or not 0 <= value < inf:
        raise ValueError(f"ridge is {ridge!r}. Pass a finite real number, 0 or more.")
    return value
