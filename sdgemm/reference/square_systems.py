"""The reference for `linalg.solve`, which takes one right-hand side at a time. See docs/reference/linalg.md."""

from __future__ import annotations  # so that help() shows the names of types, and not their expansions

from itertools import count

import numpy as np
from numpy.linalg import LinAlgError
from numpy.typing import NDArray

from ..core.arithmetic import DOUBLE_PRODUCT
from ..core.array_types import Float64Array, RealArray
from ..core.refinement import (
    CORRECTION_BITS,
    EXPONENT_OF_ZERO,
    GRADED_CORRECTION_BITS,
    LEAST_ERROR,
    LEVELS,
    MATRIX_EXPONENT,
    RIGHT_SIDE_EXPONENT,
    SINGULAR_CONDITION,
    SUSPECT_CONDITION,
    TOLERANCE,
    WIDEST_RIGHT_SIDE,
)
from .factorisations import Doubles, lu
from .fused import _sum_and_error, fma
from .least_squares import lstsq
from .products import as_operand, sdgemm
from .solves import trsv

_SINGULAR = "a is singular to working precision."


@np.errstate(all="ignore")
def solve(a: RealArray, b: RealArray) -> Float64Array:
    """Return the solution that `sdgemm.linalg.solve` must give, or raise an error where it must.

    Parameters
    ----------
    a : ndarray or nested list of shape (n, n)
        A real matrix. It must be finite, and so must `b`.
    b : ndarray or nested list of shape (n,) or (n, k)
        A real right-hand side, or one in each column.

    Returns
    -------
    ndarray of shape (n,) or (n, k)
        The x for which `a @ x = b`, in float64.

    Raises
    ------
    numpy.linalg.LinAlgError
        `a` is singular to working precision, or x is beyond the range of float64.

    Examples
    --------
    >>> from sdgemm import reference
    >>> reference.solve([[2, 1], [1, 2]], [1, 0]).tolist() == [2 / 3, -1 / 3]
    True
    """
    matrix, known = as_operand(a, "a").astype(np.float64), as_operand(b, "b").astype(np.float64)
    x = np.empty(known.shape)
    if len(matrix):
        system = _System(matrix)
        for column in np.ndindex(known.shape[1:]):
            solution = system.solve(known[:, *column])
            x[:, *column] = lstsq(matrix, known[:, *column])[0] if solution is None else solution
    if not np.isfinite(x).all():
        raise LinAlgError("x needs more than the range of float64.")
    return x


def _probe(size: int) -> Doubles:
    def element(mixed: int) -> int:
        for _ in range(3):
            mixed = mixed * 0x9E3779B97F4A7C15 % 2**64
            mixed ^= mixed >> 32
        return (mixed - (mixed >> 63 << 64)) >> 11

    return np.ldexp([float(element(i + 1)) for i in range(size)], RIGHT_SIDE_EXPONENT - 51)


class _System:
    def __init__(self, matrix: Doubles) -> None:
        self.pattern = matrix != 0
        exponents = np.where(self.pattern, np.frexp(matrix)[1] - 1, EXPONENT_OF_ZERO)
        self.of_rows = exponents.max(axis=1)
        self.of_columns = (exponents - self.of_rows[:, None]).max(axis=0)
        self.matrix = np.ldexp(matrix, MATRIX_EXPONENT - self.of_rows[:, None] - self.of_columns)
        self.factors, self.order = lu(self.matrix, swaps_rows=bool(np.triu(matrix, 1).any()))

        probe, unit = _probe(len(matrix)), 2.0 ** (RIGHT_SIDE_EXPONENT - MATRIX_EXPONENT)
        solution = self.substitute(probe)
        condition = abs(solution).max() / unit
        if not np.isfinite(condition):
            raise LinAlgError(_SINGULAR)
        if condition > SINGULAR_CONDITION:
            sizes = sdgemm(abs(self.matrix), abs(solution / condition)[:, None], mode=DOUBLE_PRODUCT)[0][:, 0]
            if not abs(self.substitute(sizes * (probe * 2.0**-RIGHT_SIDE_EXPONENT))).max() / unit <= SINGULAR_CONDITION:
                raise LinAlgError(_SINGULAR)
        self.bits = GRADED_CORRECTION_BITS if condition > SINGULAR_CONDITION else CORRECTION_BITS
        magnification = max(1.0, condition) * max(1.0, abs(self.factors.diagonal()).max() * 2.0**-MATRIX_EXPONENT)
        self.error_per_correction = max(1.0, magnification * 2.0**-45)
        self.error_per_loss = max(1.0, condition) * 2.0 ** (-32 - MATRIX_EXPONENT)
        if magnification > SUSPECT_CONDITION:
            self.refine(probe, np.full(len(probe), condition * 2.0**-30 * unit))

    def substitute(self, known: Doubles) -> Doubles:
        return trsv(self.factors, trsv(self.factors, known[self.order], uplo="lower", diag="unit")[0])[0]

    def solve(self, known: Doubles) -> Doubles | None:
        """Return the solution, or None if its coefficients span too wide a range to be confirmed."""
        exponents = np.where(known != 0, np.frexp(known)[1] - self.of_rows, EXPONENT_OF_ZERO)
        top = exponents.max()
        apart = np.where(exponents < top - WIDEST_RIGHT_SIDE, known, 0.0)
        scaled = np.ldexp(known - apart, RIGHT_SIDE_EXPONENT - top - self.of_rows)
        back = top + MATRIX_EXPONENT - RIGHT_SIDE_EXPONENT - self.of_columns
        rest = self.solve(apart) if apart.any() else np.zeros(len(known))
        if rest is None:
            return None
        underflows = np.ldexp(1.0, -1078 - back)
        refined = self.refine(scaled, np.maximum(underflows, LEAST_ERROR))
        x: Doubles = np.ldexp(refined, back) + rest
        is_clear = (underflows >= LEAST_ERROR) | (abs(x) >= np.ldexp(LEAST_ERROR / TOLERANCE, back))
        is_clear |= (refined == 0) & self.are_zero_by_structure(refined == 0, scaled)
        return x if (np.isfinite(x) & (abs(x) >= abs(rest) / 2) & is_clear).all() else None

    def refine(self, known: Doubles, negligible: Doubles) -> Doubles:
        for levels in LEVELS:
            if (x := self.attempt(known, negligible, levels)) is not None:
                return x
        raise LinAlgError(_SINGULAR)

    def attempt(self, known: Doubles, negligible: Doubles, levels: int) -> Doubles | None:
        """Return the solution, or None if it needs a residual of more levels."""
        high, low, *residual = np.zeros((levels + 2, len(known)))
        residual[0], correction = known, self.substitute(known)
        size, lost, limit = abs(correction).max(), 0.0, np.inf
        for step in count(1):
            limit = min(8 * size if step > 1 else 4 * size, limit / 2)
            unit = np.ldexp(1.0, max(np.frexp(size)[1] - self.bits, -1074))
            correction = np.rint(correction / unit) * unit
            lost += self.subtract(residual, correction)
            high, carry = _sum_and_error(high, correction)
            high, low = _sum_and_error(high, low + carry)
            correction = self.substitute(residual[0])
            size = abs(correction).max()
            if not (size <= limit and np.isfinite(size)):
                raise LinAlgError(_SINGULAR)
            if step == 1 and size:
                continue
            to_come, for_good = size * self.error_per_correction, lost * self.error_per_loss
            x, error = high + (low + correction), to_come + for_good
            is_settled, may_be_zero = error <= np.maximum(abs(x) * TOLERANCE, negligible), abs(x) <= 4 * error
            if step > 1 and step.bit_count() == 1 and self.are_zero_by_structure(may_be_zero, known):
                is_settled |= may_be_zero
            if is_settled.all():
                return np.where(may_be_zero, 0.0, x)
            if to_come <= for_good:
                break
        return None

    def are_zero_by_structure(self, chosen: NDArray[np.bool_], known: Doubles) -> bool:
        return bool((~self.pattern[:, ~chosen].any(axis=1) & (known == 0)).sum() >= chosen.sum())

    def subtract(self, residual: list[Doubles], correction: Doubles) -> float:
        """Subtract the matrix times a correction from a residual's levels, and return the largest loss of any row."""
        lost = np.zeros(len(correction))
        for p in np.flatnonzero(correction):
            high = self.matrix[:, p] * -correction[p]
            low = fma(self.matrix[:, p], -correction[p], -high)
            residual[0], high = _sum_and_error(residual[0], high)
            for level in range(1, len(residual) - 1):
                residual[level], high = _sum_and_error(residual[level], high)
                residual[level], low = _sum_and_error(residual[level], low)
            rest = high + low
            residual[-1] = residual[-1] + rest
            lost += np.where(rest != 0, abs(residual[-1]) + abs(rest), 0)
        for _ in residual:
            for level in range(len(residual) - 1, 0, -1):
                residual[level - 1], residual[level] = _sum_and_error(residual[level - 1], residual[level])
        return float(lost.max())
