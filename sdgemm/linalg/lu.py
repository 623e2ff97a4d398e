"""The LU factorisation of an equilibrated matrix, with the two steps that refinement takes: solving and subtracting."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..blas.solves import solve_in_place
from ..calls.call import call
from ..calls.options import Options
from ..calls.recorder import Recorder
from ..calls.routine import Routine
from ..calls.views import View, part, transposed
from ..core.arithmetic import DOUBLE_PRODUCT, ceil_div, round_up
from ..core.refinement import PANEL_COLUMNS
from ..gemm.forms import AFTER, UNIT_BEFORE, Factor
from ..gemm.functions import matmul
from ..gemm.operation import multiply
from .host import Doubles, check_finite
from .kernels import BAND_ROWS, EQUILIBRATE, EXPONENTS, LU_PANEL, RESIDUAL, STRIP_ROWS

_OPTIONS = Options()


class Factorised:
    """A square matrix, scaled by powers of two and factorised. Its methods take one system in each row."""

    def __init__(self, matrix: Doubles, cpu: Any, progress: bool = False) -> None:
        self.matrix, self.cpu = matrix, cpu
        self.row_exponents, of_strips = self._call(_Exponents(), a=matrix)
        if self.row_exponents.max() > 1023:
            check_finite("a", matrix)
        self.column_exponents = of_strips.max(axis=0)
        self._factors, self._packed, self._order = self._call(
            _Factorise(_is_lower_triangle(matrix)),
            Options(progress=progress),
            a=matrix,
            of_rows=self.row_exponents,
            of_columns=self.column_exponents,
        )
        self.pivots = self._factors.diagonal()

    def _call(self, routine: Routine, options: Options = _OPTIONS, **given: Any) -> list[Any]:
        return call(routine, given, options, self.cpu)

    def solve(self, right_sides: Doubles) -> Doubles:
        """Return the scaled matrix's solutions in working precision. Any padding of the right sides is ignored."""
        solutions: Doubles = self._call(_Substitute(), a=self._factors, b=right_sides.take(self._order, axis=1))[0]
        return solutions

    def as_residuals(self, right_sides: Doubles, levels: int) -> Doubles:
        """Return the residuals of solutions that are 0, laid out for `subtract`."""
        count, bands = len(right_sides), len(self._packed)
        padded, residuals = np.zeros((count, bands * BAND_ROWS)), np.zeros((count, bands, levels, BAND_ROWS))
        padded[:, : len(self._order)] = right_sides
        residuals[:, :, 0] = padded.reshape(count, bands, BAND_ROWS)
        return residuals

    def subtract(self, residuals: Doubles, corrections: Doubles) -> tuple[Doubles, Doubles, Doubles]:
        """Return the residuals after these corrections, their padded roundings, and each one's largest loss."""
        after, rounded, lost = self._call(_Subtract(), packed=self._packed, correction=corrections, before=residuals)
        return after, rounded.reshape(len(after), -1), lost.max(axis=(1, 2))

    def sizes_of_terms(self, solution: Doubles) -> Doubles:
        """Return |matrix| |solution|, for one solution of the scaled matrix."""
        return np.asarray(matmul(abs(solution), abs(self._packed), device=self.cpu)).reshape(1, -1)[:, : solution.size]

    def rows_without(self, columns: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """Return, for each set of columns, which rows of the matrix are 0 in all of them."""
        return np.asarray(matmul(columns, self._pattern.T, device=self.cpu) == 0)

    @cached_property
    def _pattern(self) -> NDArray[np.bool_]:
        return np.asarray(self.matrix != 0)


def _is_lower_triangle(matrix: Doubles) -> bool:
    return not any(row[i + 1 :].any() for i, row in enumerate(matrix))


@dataclass(frozen=True)
class _Exponents(Routine):
    def record(self, recorder: Recorder) -> list[View]:
        size = recorder.views["a"].shape[0]
        of_rows, of_columns = recorder.new((size,), "int32"), recorder.new((ceil_div(size, STRIP_ROWS), size), "int32")
        recorder.launch(EXPONENTS, matrix=recorder.views["a"], of_rows=of_rows, of_columns=of_columns)
        return [of_rows, of_columns]


@dataclass(frozen=True)
class _Factorise(Routine):
    """Gives L and U in one matrix, the scaled matrix in bands, and the order in which the pivoting took its rows."""

    keeps_rows: bool  # Swapping a triangle's rows would fill it in, and could make it singular.
    activity = "Factorising"

    def record(self, recorder: Recorder) -> list[View]:
        matrix, of_rows, of_columns = recorder.views.values()
        size = matrix.shape[0]
        factors = recorder.new(matrix.shape, "float64")
        packed = recorder.new((ceil_div(size, BAND_ROWS), size, BAND_ROWS), "float64")
        order = recorder.new((size,), "int32")
        scratch = recorder.temporary((round_up(size, PANEL_COLUMNS) * PANEL_COLUMNS,), "float64")
        recorder.launch(
            EQUILIBRATE,
            matrix=matrix,
            of_rows=of_rows,
            of_columns=of_columns,
            scaled=factors,
            packed=packed,
            order=order,
        )

        def by_halves(first: int, end: int) -> None:
            if end - first <= PANEL_COLUMNS:
                rows = part(factors, slice(first, None))
                places = None if self.keeps_rows else part(order, slice(first, None))
                recorder.launch(LU_PANEL, matrix=rows, order=places, scratch=scratch, first=first, width=end - first)
                return
            middle = first + round_up((end - first) // 2, PANEL_COLUMNS)
            left, right, below = slice(first, middle), slice(middle, end), slice(middle, None)
            by_halves(first, middle)
            upper = part(factors, left, right)
            solve_in_place(recorder, Factor(part(factors, left, left), form=UNIT_BEFORE), upper, None)
            lower, rest = part(factors, below, left), part(factors, below, right)
            multiply(recorder, Factor(lower), Factor(upper), rest, mode=DOUBLE_PRODUCT, scalars=(-1.0, 1.0))
            by_halves(middle, end)

        by_halves(0, size)
        return [factors, packed, order]


@dataclass(frozen=True)
class _Substitute(Routine):
    def record(self, recorder: Recorder) -> list[View]:
        factors, right_sides = recorder.views.values()
        solutions = recorder.new(right_sides.shape, "float64")
        recorder.convert(right_sides, solutions)
        for form in (UNIT_BEFORE, AFTER):
            solve_in_place(recorder, Factor(factors, form=form), transposed(solutions), None)
        return [solutions]


@dataclass(frozen=True)
class _Subtract(Routine):
    def record(self, recorder: Recorder) -> list[View]:
        count, bands, _, lanes = shape = recorder.views["before"].shape
        after = recorder.new(shape, "float64")
        rounded, lost = (recorder.new((count, bands, lanes), "float64") for _ in range(2))
        recorder.launch(RESIDUAL, **recorder.views, after=after, rounded=rounded, lost=lost)
        return [after, rounded, lost]
