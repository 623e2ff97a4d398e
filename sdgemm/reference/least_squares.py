"""Restates `linalg.lstsq`, whose results are the exact ones correctly rounded, in rational arithmetic."""

from __future__ import annotations  # so that help() shows the names of types, and not their expansions

from fractions import Fraction
from math import inf
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.array_types import Float64Array, RealArray


def _exact(values: Any) -> NDArray[np.object_]:
    return np.asarray(np.frompyfunc(Fraction, 1, 1)(np.asarray(values, np.float64)))


def _nearest(value: Fraction) -> float:
    try:
        return float(value) + 0.0
    except OverflowError:
        return inf if value > 0 else -inf


def lstsq(
    a: RealArray, b: RealArray, *, weights: RealArray | None = None, ridge: float = 0.0
) -> tuple[Float64Array, Float64Array]:
    """Return the fit that `sdgemm.linalg.lstsq` must give, by Gaussian elimination in rational numbers.

    Parameters
    ----------
    a : ndarray or nested list of shape (m, n)
        A real matrix whose rows are observations. Rows that count must be finite.
    b : ndarray or nested list of shape (m,) or (m, k)
        A real right-hand side, or one in each column.
    weights : ndarray or list of shape (m,), optional
        A weight of 0 or more for each row. A row of weight 0 does not count.
    ridge : float, default 0.0
        The factor of the penalty |x|².

    Returns
    -------
    x : ndarray of shape (n,) or (n, k)
        The exact solution, rounded once to float64.
    residuals : ndarray of shape (1,), (k,) or (0,)
        Each right-hand side's weighted sum of squared residuals, rounded once to float64. It is empty if m = n and
        there is no ridge.

    Raises
    ------
    numpy.linalg.LinAlgError
        The columns are exactly dependent. The library also refuses columns that are nearly so.

    Examples
    --------
    >>> from sdgemm import reference
    >>> x, residuals = reference.lstsq([[1], [1], [1]], [0, 0, 1])
    >>> x.item() == 1 / 3, residuals.item() == 2 / 3
    (True, True)
    """
    matrix, known = np.asarray(a), np.asarray(b)
    (m, n), sides = matrix.shape, known.shape[1:]
    w = _exact(np.ones(m) if weights is None else weights)
    counts = w != 0
    matrix, known, w = _exact(matrix[counts]), _exact((known if sides else known[:, None])[counts]), w[counts, None]
    system = (w * matrix).T @ np.hstack([matrix, known])
    system[range(n), range(n)] += Fraction(ridge)
    for column in range(n):  # This is Gauss-Jordan elimination, which needs no pivoting in a Gram matrix.
        if not system[column, column]:
            raise np.linalg.LinAlgError(f"a's column {column} is a combination of the columns before it.")
        row = system[column] / system[column, column]
        system -= system[:, column, None] * row
        system[column] = row
    x = system[:, n:]
    residuals = (w * (matrix @ x - known) ** 2).sum(axis=0)[: None if m > n or ridge else 0]
    x, residuals = (np.frompyfunc(_nearest, 1, 1)(exact).astype(np.float64) for exact in (x, residuals))
    return x.reshape(n, *sides), residuals
