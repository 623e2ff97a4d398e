"""The reference for the Cholesky and LU factorisations."""

from __future__ import annotations  # so that help() shows the names of types, and not their expansions

import numpy as np
from numpy.typing import NDArray

from ..core.arithmetic import DOUBLE_PRODUCT, SOLVE_ROWS, round_up
from ..core.array_types import Float64Array, RealArray
from ..core.refinement import PANEL_COLUMNS
from .fused import fma
from .products import as_operand, sdgemm
from .solves import trsm

Doubles = NDArray[np.float64]


@np.errstate(all="ignore")
def cholesky(a: RealArray, *, upper: bool = False) -> Float64Array:
    """Return the factor that `sdgemm.linalg.cholesky` must give.

    The matrix is not checked. If it is not positive definite, the factor's diagonal has a 0 or a NaN, where the library
    would raise an error.

    Parameters
    ----------
    a : ndarray or nested list of shape (n, n)
        A real positive definite matrix. Only its lower triangle is read, or with `upper` its upper one.
    upper : bool, default False
        Whether to return U, for which Uᵀ U = A, instead of L, for which L Lᵀ = A.

    Returns
    -------
    ndarray of shape (n, n)
        The factor in float64, with zeros in its other triangle.

    Examples
    --------
    >>> from sdgemm import linalg, reference
    >>> a = [[2, 1], [1, 3]]
    >>> reference.cholesky(a).tobytes() == linalg.cholesky(a).tobytes()
    True
    """
    matrix = as_operand(a, "a").astype(np.float64)
    lower = np.tril(matrix.T if upper else matrix)
    _cholesky_by_halves(lower)
    return np.tril(lower).T.copy() if upper else np.tril(lower)


def _cholesky_by_halves(panel: Doubles) -> None:
    """Factorise some columns in place, from their diagonal down. What lies above the diagonal is spoilt."""
    width = panel.shape[1]
    if width <= SOLVE_ROWS:
        for j in range(width):
            column, rest = panel[j + 1 :, j], panel[j + 1 :, j + 1 :]
            panel[j, j] = np.sqrt(panel[j, j])
            column /= panel[j, j]
            rest[...] = fma(-column[:, None], column[: width - j - 1], rest)
        return
    middle = round_up(width // 2, SOLVE_ROWS)
    left, rest = panel[middle:, :middle], panel[middle:, middle:]
    _cholesky_by_halves(panel[:, :middle])
    rest[...] = sdgemm(left, left[: width - middle].T, -1, 1, rest, mode=DOUBLE_PRODUCT)[0]
    _cholesky_by_halves(rest)


@np.errstate(all="ignore")
def lu(matrix: Doubles, swaps_rows: bool) -> tuple[Doubles, NDArray[np.intp]]:
    """Return L and U in one matrix, and the order in which partial pivoting took the rows."""
    factors, order = matrix.copy(), np.arange(len(matrix))

    def by_halves(first: int, end: int) -> None:
        if end - first <= PANEL_COLUMNS:
            for j in range(first, end):
                swapped = [j, j + int(abs(factors[j:, j]).argmax()) * swaps_rows]
                factors[swapped], order[swapped] = factors[swapped[::-1]], order[swapped[::-1]]
                column, rest = factors[j + 1 :, j], factors[j + 1 :, j + 1 : end]
                column /= factors[j, j] or 1
                rest[...] = fma(-column[:, None], factors[j, j + 1 : end], rest)
            return
        middle = first + round_up((end - first) // 2, PANEL_COLUMNS)
        by_halves(first, middle)
        upper, rest = factors[first:middle, middle:end], factors[middle:, middle:end]
        upper[...] = trsm(factors[first:middle, first:middle], upper, uplo="lower", diag="unit")[0]
        rest[...] = sdgemm(factors[middle:, first:middle], upper, -1, 1, rest, mode=DOUBLE_PRODUCT)[0]
        by_halves(middle, end)

    by_halves(0, len(matrix))
    return factors, order
