"""Solves square systems, and refines each solution until all of it is confirmed. See docs/reference/linalg.md."""

from __future__ import annotations  # so that help() shows the names of types, and not their expansions

from contextlib import suppress
from functools import lru_cache
from itertools import count
from typing import Any, overload

import numpy as np
from numpy.linalg import LinAlgError
from numpy.typing import NDArray

from ..core.array_types import (
    AnyArray,
    ArrayT,
    DeviceLike,
    Float64Array,
    LibraryArray,
    RealArray,
    Table,
)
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
from ..runtime.native.library import standard_arithmetic
from ..statistics.labels import columns_of, labelled
from .host import Doubles, check_finite, host_cpu, like, view_matrices
from .labels import column_name
from .least_squares.function import lstsq
from .lu import Factorised

_MOST_AT_ONCE = 1 << 19  # coefficients that are refined together. This bounds the memory, and affects no bit.


@overload
def solve(a: RealArray, b: RealArray, *, device: DeviceLike | None = None, progress: bool = False) -> Float64Array: ...
@overload
def solve(a: RealArray, b: Table, *, device: DeviceLike | None = None, progress: bool = False) -> Any: ...
@overload
def solve(a: Table, b: RealArray | Table, *, device: DeviceLike | None = None, progress: bool = False) -> Any: ...
@overload
def solve(
    a: LibraryArray[ArrayT], b: LibraryArray[ArrayT], *, device: DeviceLike | None = None, progress: bool = False
) -> ArrayT: ...
def solve(a: AnyArray, b: AnyArray, *, device: DeviceLike | None = None, progress: bool = False) -> Any:
    """Return the x for which `a @ x = b`, with every coefficient right to 15 digits and the same bits everywhere.

    The solution is refined until each coefficient, however small beside the others, is within one unit in the last
    place of the exact one. A coefficient that is exactly zero comes back as 0. If the digits cannot be confirmed, the
    call raises an error. The confirmation rests on an estimate of the condition number, so it is not a proof.

    Parameters
    ----------
    a : array of shape (n, n)
        A real matrix. It may be of float64 or a narrower type, and of any kind that `sdgemm.matmul` takes but Dask's.
    b : array of shape (n,) or (n, k)
        A real right-hand side, or one in each column. A column's solution does not depend on the others.
    device : str, Device, or pyopencl device or queue, optional
        As in `sdgemm.matmul`, but the work always runs on the host's CPU, so only a choice among CPUs has any effect.
        An array on a GPU is copied to the host, and the results are copied back.
    progress : bool, default False
        Whether to show a progress bar on stderr. It covers the factorisation, and not the refinement.

    Returns
    -------
    array of shape (n,) or (n, k)
        The solution in float64, of the same kind as the arguments and on their device. With pandas or xarray data, its
        rows have the labels of the columns of `a`, and its columns those of `b`. Lists, other tables and stores give a
        numpy array.

    Raises
    ------
    numpy.linalg.LinAlgError
        `a` is singular to working precision, which begins at a condition number of about 1e15 after scaling. Or a
        column grows enormously in elimination, or x is beyond the range of float64. The message names the column.
    ValueError
        The shapes or the rows' labels do not fit, or there is a NaN or an Inf.
    TypeError
        An argument is complex or a Dask array, or the two are of different kinds.

    Examples
    --------
    This multiple of the Hilbert matrix has a condition number of 1.6e13, and the solution is still exact.

    >>> import numpy as np
    >>> import sdgemm
    >>> hilbert = 232792560 // (np.arange(10) + np.arange(10)[:, None] + 1)
    >>> sdgemm.linalg.solve(hilbert, hilbert @ [1, 0, -2, 0, 3, 0, 0, 5, 0, 7]).tolist()
    [1.0, 0.0, -2.0, 0.0, 3.0, 0.0, 0.0, 5.0, 0.0, 7.0]
    """
    matrix, known = view_matrices({"a": a, "b": b}, device)
    x = np.empty(known.shape)
    if size := len(matrix):
        with standard_arithmetic(), np.errstate(all="ignore"):
            check_finite("b", known)
            solver = _Solver(Factorised(matrix, host_cpu(device), progress), columns_of(a).labels)
            right_sides, solutions = (y.T if y.ndim == 2 else y[None] for y in (known, x))
            at_once = max(1, _MOST_AT_ONCE // size)
            for first in range(0, len(solutions), at_once):
                solutions[first : first + at_once] = solver.solve(right_sides[first : first + at_once].copy())
    return labelled(like(x, a, device), a, b)


@lru_cache(maxsize=16)
def _probe(size: int) -> Doubles:
    """Return a scaled right-hand side with no pattern, which no singular matrix is likely to have in its range."""
    mixed = np.arange(1, size + 1, dtype=np.uint64)
    for _ in range(3):
        mixed *= np.uint64(0x9E3779B97F4A7C15)
        mixed ^= mixed >> np.uint64(32)
    return np.ldexp((mixed.view(np.int64) >> 11).astype(np.float64), RIGHT_SIDE_EXPONENT - 51)[None]


class _Solver:
    """Refines the solutions of one matrix. Its arrays have one system in each row."""

    def __init__(self, lu: Factorised, labels: Any) -> None:
        self._lu, self._labels, probe = lu, labels, _probe(len(lu.pivots))
        # The probe's solution estimates the norm of the inverse, with the matrix's largest elements taken as 1.
        solution = lu.solve(probe)
        condition = abs(solution).max() * 2.0 ** (MATRIX_EXPONENT - RIGHT_SIDE_EXPONENT)
        if not condition < np.inf:
            raise self._singular()
        if condition > SINGULAR_CONDITION:
            # Bad scaling alone, as of a triangle, does not make it sensitive to relative changes of its elements.
            changes = lu.sizes_of_terms(solution[0] / condition) * (probe * 2.0**-RIGHT_SIDE_EXPONENT)
            if not abs(lu.solve(changes)).max() * 2.0 ** (MATRIX_EXPONENT - RIGHT_SIDE_EXPONENT) <= SINGULAR_CONDITION:
                raise self._singular()
        self._bits = GRADED_CORRECTION_BITS if condition > SINGULAR_CONDITION else CORRECTION_BITS
        # The factors' backward error grows with their pivots, and the condition magnifies it.
        magnification = max(1.0, condition) * max(1.0, abs(lu.pivots).max() * 2.0**-MATRIX_EXPONENT)
        self._error_per_correction = max(1.0, magnification * 2.0**-45)
        # A residual is off by at most 2⁻⁵² times its loss. The estimate is allowed to be 2²⁰ times too low.
        self._error_per_loss = max(1.0, condition) * 2.0 ** (20 - 52 - MATRIX_EXPONENT)
        if magnification > SUSPECT_CONDITION:
            # A singular matrix may have solutions for the caller's right-hand sides, but has none for the probe.
            enough = condition * 2.0 ** (RIGHT_SIDE_EXPONENT - MATRIX_EXPONENT - 30)
            self._refine(probe, np.full(probe.shape, enough))

    def _name(self, column: Any) -> str:
        return column_name(int(column), self._labels)

    def _singular(self) -> LinAlgError:
        sizes = np.nan_to_num(abs(self._lu.pivots), nan=np.inf)
        if sizes.all() and sizes.max() > 2.0 ** (MATRIX_EXPONENT + 40):
            return LinAlgError(
                f"In elimination, {self._name(sizes.argmax())} of a grows so much that no digit can be confirmed. "
                "Make it the first column, or call lstsq."
            )
        return LinAlgError(
            f"a is singular to working precision: {self._name(sizes.argmin())} is, or is nearly, a combination of "
            "the others. Remove it, or call lstsq with a ridge."
        )

    def solve(self, known: Doubles) -> Doubles:
        """Return the solutions of the caller's own systems."""
        x, is_sound = self._scaled_solve(known)
        # Coefficients that span more than float64's range are left to lstsq, which computes in integers.
        if (is_too_wide := ~is_sound.all(axis=1)).any():
            with suppress(LinAlgError):
                x[is_too_wide] = lstsq(self._lu.matrix, known[is_too_wide].T, device=self._lu.cpu).x.T
                is_sound = np.isfinite(x)
        if not is_sound.all():
            raise LinAlgError(
                f"The coefficient of {self._name(np.argwhere(~is_sound)[0, 1])} of a needs more than the range of "
                "float64. Scale b down, or the columns of a so that the coefficients are nearer 1."
            )
        return x

    def _scaled_solve(self, known: Doubles) -> tuple[Doubles, NDArray[np.bool_]]:
        """Scale the systems, refine, and scale back. Return the coefficients, and which of them are confirmed."""
        lu = self._lu
        exponents = np.where(known != 0, np.frexp(known)[1] - lu.row_exponents, EXPONENT_OF_ZERO)
        largest = exponents.max(axis=1, keepdims=True)
        is_apart = (exponents < largest - WIDEST_RIGHT_SIDE) & (known != 0)
        scaled = np.ldexp(np.where(is_apart, 0.0, known), RIGHT_SIDE_EXPONENT - largest - lu.row_exponents)
        back = largest + (MATRIX_EXPONENT - RIGHT_SIDE_EXPONENT) - lu.column_exponents
        underflows = np.ldexp(1.0, -1078 - back)  # An error so small would vanish from the result.
        refined = self._refine(scaled, np.maximum(underflows, LEAST_ERROR))
        rest, is_sound = np.zeros(1), np.ones(1, bool)
        if is_apart.any():
            rest, is_sound = self._scaled_solve(np.where(is_apart, known, 0.0))
        x: Doubles = np.ldexp(refined, back) + rest
        magnitude = abs(x)
        is_sound = is_sound & (magnitude < np.inf) & (magnitude >= abs(rest) / 2)  # Cancellation would lose digits.
        if underflows.min() < LEAST_ERROR:  # Refinement may have ended before the smallest coefficients were right.
            is_clear = (underflows >= LEAST_ERROR) | (magnitude >= np.ldexp(LEAST_ERROR / TOLERANCE, back))
            is_sound &= is_clear | (refined == 0) & self._are_zero_by_structure(refined == 0, scaled)[:, None]
        return x, is_sound

    def _refine(self, right_sides: Doubles, negligible: Doubles) -> Doubles:
        """Return scaled solutions, whose every coefficient is confirmed, or has an error that is negligible."""
        x, waiting = np.empty(right_sides.shape), np.arange(len(right_sides))
        for levels in LEVELS:
            waiting = self._attempt(right_sides, negligible, x, waiting, levels)
            if not len(waiting):
                return x
        raise self._singular()

    def _attempt(
        self, right_sides: Doubles, negligible: Doubles, x: Doubles, systems: NDArray[Any], levels: int
    ) -> NDArray[Any]:
        """Refine these systems into x. Return those for which a residual of `levels` doubles was too short."""
        lu, known, negligible = self._lu, right_sides[systems], negligible[systems]
        residuals, correction = lu.as_residuals(known, levels), lu.solve(known)
        size = abs(correction).max(axis=1)
        high, low, lost, limit = np.zeros(known.shape), np.zeros(known.shape), np.zeros(len(known)), 8 * size
        too_short = [systems[:0]]
        for step in count(1):
            correction = _on_grid(correction, size, self._bits)
            residuals, rounded, newly_lost = lu.subtract(residuals, correction)
            high, carry = _sum_and_error(high, correction)
            high, low = _sum_and_error(high, low + carry)
            correction, lost, limit = lu.solve(rounded), lost + newly_lost, np.minimum(limit / 2, 8 * size)
            size = abs(correction).max(axis=1)
            if not (size <= limit).all() or not size.max() < np.inf:
                raise self._singular()
            to_come, for_good = size * self._error_per_correction, lost * self._error_per_loss
            is_judged = (step > 1) | (size == 0)  # Only a residual of 0 is believed before convergence has been seen.
            if not is_judged.any():
                continue

            best, error = high + (low + correction), (to_come + for_good)[:, None]
            magnitude = abs(best)
            is_settled, may_be_zero = error <= np.maximum(magnitude * TOLERANCE, negligible), magnitude <= 4 * error
            is_done = is_settled.all(axis=1)
            if step > 1 and step.bit_count() == 1 and not is_done.all():
                is_done |= self._are_zero_by_structure(may_be_zero, known) & (is_settled | may_be_zero).all(axis=1)
            is_done &= is_judged
            x[systems[is_done]] = np.where(may_be_zero, 0.0, best)[is_done]
            if is_done.all():
                break
            is_stuck = is_judged & ~is_done & (to_come <= for_good)
            too_short.append(systems[is_stuck])
            if not (goes_on := ~(is_done | is_stuck)).any():
                break
            if not goes_on.all():
                systems, known, negligible, residuals, correction, size, high, low, lost, limit = (
                    y[goes_on]
                    for y in (systems, known, negligible, residuals, correction, size, high, low, lost, limit)
                )
        return np.concatenate(too_short)

    def _are_zero_by_structure(self, chosen: NDArray[np.bool_], known: Doubles) -> NDArray[np.bool_]:
        """Return for each system whether as many equations as it has chosen unknowns hold only those, and equal 0."""
        if not chosen.any():
            return np.zeros(len(chosen), bool)
        equations = self._lu.rows_without(~chosen) & (known == 0)
        return np.asarray(equations.sum(axis=1) >= chosen.sum(axis=1))


def _on_grid(corrections: Doubles, sizes: Doubles, bits: int) -> Doubles:
    """Round each correction to that many bits of its largest element, which keeps exact residuals short."""
    unit = np.ldexp(1.0, np.maximum(np.frexp(sizes)[1] - bits, -1074))[:, None]
    return np.asarray(np.rint(corrections / unit) * unit)


def _sum_and_error(x: Doubles, y: Doubles) -> tuple[Doubles, Doubles]:
    """Return x + y rounded, and the exact error of that rounding, by Knuth's method."""
    total = x + y
    from_y = total - x
    return total, (x - (total - from_y)) + (y - from_y)
