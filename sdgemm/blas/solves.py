"""Triangular solves, by halves: solve for the first half, subtract its part from the second, and solve for that.

Nearly all the work is then in products, one of whose operands is the unknowns, in float64. Only diagonal blocks of up
to SOLVE_ROWS rows are solved by substitution. For a single real column, one kernel takes the last few halvings too.
"""

from collections.abc import Iterator

from ..calls.recorder import Recorder
from ..calls.routine import COLUMNS, ROWS
from ..calls.views import View, as_columns, part, transposed
from ..core.arithmetic import DOUBLE_PRODUCT, SOLVE_ROWS, round_up
from ..core.layout import ITEM_SIZES
from ..gemm.forms import AFTER, UNIT_AFTER, UNIT_BEFORE, Factor
from ..gemm.operation import multiply
from ..gemm.problem import parts_of, result_types
from .kernels import COLUMN_ROWS, SCALE, SOLVE_COLUMN, SUBSTITUTE
from .products import Trmm

_FOR_PACKING = 1 << 18  # bytes that the products need, once they have more than one column
_MOST_UNKNOWN_BYTES = 48 << 20  # held at once, where the caller wants no CD that could hold them


class Trsm(Trmm):
    """Solves a triangular system. Its flags and arrays are those of Trmm, the product that it inverts."""

    def summed_axes(self) -> list[tuple[int, int]]:
        """The other operand is the product's result here, and so meets the other axis of `a`."""
        return [(ROWS if axis == COLUMNS else COLUMNS, other) for axis, other in super().summed_axes()]

    def record(self, recorder: Recorder) -> tuple[View | None, View | None]:
        (left, right, _), (_, *results) = self.check(recorder)
        on_left = self.side == "left"
        matrix, known = (left, right.view) if on_left else (right._replace(view=transposed(right.view)), left.view)

        def by_columns(view: View) -> View:
            """Return the view as a matrix with one system in each column."""
            return as_columns(view, 1) if len(view.shape) == 1 else view if on_left else transposed(view)

        known, (cd, c) = by_columns(known), (view and by_columns(view) for view in results)
        size, count = known.shape
        at_once, room = max(1, count), cd
        if room is None:
            wide, limit = result_types(parts_of(left, right), DOUBLE_PRODUCT)[0], recorder.memory_limit
            budget = _MOST_UNKNOWN_BYTES if limit is None else (limit - _FOR_PACKING) // 2
            at_once = max(1, min(count, budget // (ITEM_SIZES[wide] * max(1, size))))
            room = recorder.temporary((size, at_once), wide)
        for first in range(0, count, at_once):
            columns = slice(None), slice(first, first + at_once)
            unknowns, rounded = part(room, slice(None), slice(count - first)), c and part(c, *columns)
            if recorder.scalar_facts[0].is_zero:
                for result in filter(None, (unknowns, rounded)):
                    recorder.fill(result, 0.0)
            else:
                recorder.launch(SCALE, source=part(known, *columns), result=unknowns)
                solve_in_place(recorder, matrix, unknowns, rounded)
        return results[0], results[1]


class Trsv(Trsm):
    takes_vectors = True


def solve_in_place(recorder: Recorder, matrix: Factor, x: View, c: View | None) -> None:
    """Record x = matrix⁻¹ x, and its rounding into c."""
    size, is_upper = x.shape[0], matrix.form in (AFTER, UNIT_AFTER)
    # The column kernel needs its whole block of the matrix at once, which a caller's memory limit might not allow.
    is_column = x.shape[1] == 1 and x.dtype == "float64" and recorder.memory_limit is None

    def rows(indices: range) -> slice:
        """Return the rows that are solved in these turns. An upper triangle is solved from its last row up."""
        return slice(size - indices.stop, size - indices.start) if is_upper else slice(indices.start, indices.stop)

    for target, solved in _halves(range(size), COLUMN_ROWS if is_column else SOLVE_ROWS):
        here, there = rows(target), rows(solved)
        block = part(matrix.view, here, there)
        if target != solved:
            factors = Factor(block, conjugate=matrix.conjugate), Factor(part(x, there))
            multiply(recorder, *factors, part(x, here), mode=DOUBLE_PRODUCT, scalars=(-1.0, 1.0))
            continue
        order = slice(None, None, -1 if is_upper else 1)  # Reversing both axes makes an upper triangle a lower one.
        arguments = {
            "matrix": part(block, order, order),
            "unknowns": part(part(x, here), order),
            "rounded": c and part(part(c, here), order),
            "has_unit_diagonal": matrix.form in (UNIT_AFTER, UNIT_BEFORE),
        }
        if is_column:
            recorder.launch(SOLVE_COLUMN, **arguments, is_reversed=is_upper)
        else:
            recorder.launch(SUBSTITUTE, **arguments, is_conjugated=matrix.conjugate, is_complex=x.dtype == "complex128")


def _halves(indices: range, most_rows: int) -> Iterator[tuple[range, range]]:
    """Yield rows to update, with the solved rows to update them by. Where the two are equal, they are to be solved."""
    if len(indices) > most_rows:
        middle = round_up(len(indices) // 2, SOLVE_ROWS)
        yield from _halves(indices[:middle], most_rows)
        yield indices[middle:], indices[:middle]
        yield from _halves(indices[middle:], most_rows)
    elif indices:
        yield indices, indices
