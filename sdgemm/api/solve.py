"""Triangular solves, by halves: solve for the first half, take it out of the second, and solve for that.

Nearly all the work is then in products, whose one operand is the unknowns, in float64.
"""

from collections.abc import Callable, Iterator
from typing import Any

from ..arrays.base import View
from ..core.arithmetic import DOUBLE_FACTOR, round_up
from ..core.layout import ITEM_SIZES
from ..core.structure import AFTER, BEFORE, PLAIN, UNIT_AFTER, UNIT_BEFORE
from ..execution.progress import tracked
from ..paths.elementwise import SOLVE_ROWS, Solve
from .call import Call, Product
from .site import Factor, Options
from .views import as_columns, part, transposed

_MOST_UNKNOWN_BYTES = 48 << 20  # held at once, where the caller wants no CD to hold them


def solve(
    inputs: dict[str, Any], alpha: Any, c: Any, options: Options, compose: Callable[..., Product]
) -> tuple[Any, Any]:
    """The arguments are those of the triangular product that the solve undoes."""
    call = Call(inputs, alpha, 0.0, None, c, options, compose)
    with call:
        call.detach_overwritten_inputs()
        left, right, *_ = compose(*call.views.values())
        on_left = left.form != PLAIN
        matrix, known = (left, right.view) if on_left else (right._replace(view=transposed(right.view)), left.view)

        def columns(view: View) -> View:
            """With one system in each column."""
            return as_columns(view, 1) if len(view.layout.shape) == 1 else view if on_left else transposed(view)

        results = call.results()
        cd, c = (view and columns(view) for view in results)
        size, count = columns(known).layout.shape
        step, room = max(1, count), None
        if cd is None:
            wide = call.problem.result_types[0]
            budget = _MOST_UNKNOWN_BYTES if call.memory_limit is None else call.memory_limit // 2
            step = max(1, min(count, budget // (ITEM_SIZES[wide] * max(1, size))))
            room = call.temporary((size, step), wide)
        for first in range(0, count, step):
            cut = slice(None), slice(first, first + step)
            unknowns = cd or part(room, slice(None), slice(count - first))  # type: ignore[arg-type]
            call.convert(part(columns(known), *cut), unknowns, call.alpha)
            if call.alpha != 0:
                _solve_in_place(call, matrix, unknowns, c and part(c, *cut))
            elif c:
                call.convert(unknowns, part(c, *cut))
        return call.deliver(*results)


def _solve_in_place(call: Call, matrix: Factor, x: View, c: View | None) -> None:
    size, upper = x.layout.shape[0], matrix.form in (AFTER, UNIT_AFTER)
    diagonal_form = UNIT_BEFORE if matrix.form in (UNIT_AFTER, UNIT_BEFORE) else BEFORE

    def rows(indices: range) -> slice:
        """An upper triangle is solved from its last row up."""
        return slice(size - indices.stop, size - indices.start) if upper else slice(indices.start, indices.stop)

    work = list(_halves(range(size)))
    for target, solved in tracked(work, len(work), "Solving") if call.options.progress else work:
        here, there = rows(target), rows(solved)
        block = part(matrix.view, here, there)
        if target != solved:
            factors = Factor(block, conjugate=matrix.conjugate), Factor(part(x, there))
            call.product(*factors, part(x, here), mode=DOUBLE_FACTOR, alpha=-1.0, beta=1.0)
            continue
        order = slice(None, None, -1 if upper else 1)
        lower, unknowns = Factor(part(block, order, order), diagonal_form, matrix.conjugate), part(part(x, here), order)
        rounded = c and part(part(c, here), order)
        call.product(lower, Factor(unknowns), unknowns, c=rounded, mode=DOUBLE_FACTOR, beta=1.0, step=Solve())


def _halves(indices: range) -> Iterator[tuple[range, range]]:
    """Rows to update, and the solved rows to update them by. Where the two are the same, they are to be solved."""
    if len(indices) > SOLVE_ROWS:
        middle = round_up(len(indices) // 2, SOLVE_ROWS)
        yield from _halves(indices[:middle])
        yield indices[middle:], indices[:middle]
        yield from _halves(indices[middle:])
    elif indices:
        yield indices, indices
