"""Arrays are paired by position. Where both have labels along the axes that a routine pairs, those must agree."""

from collections.abc import Iterator, Mapping
from itertools import combinations
from typing import Any

from ..arrays.base import Axis
from .routines import flags
from .routines.distances import squared_distances
from .routines.solve import solve
from .views import View

ROWS, COLUMNS = -2, -1


def check_pairing(routine: tuple[Any, ...], views: dict[str, View], unlike: Mapping[tuple[Axis, Axis], str]) -> None:
    dimensions = {name: len(view.layout.shape) for name, view in views.items()}
    for pair in _paired_axes(routine, dimensions):
        if difference := unlike.get(pair):
            first, second = (_describe(*axis, dimensions[axis[0]]) for axis in pair)
            raise ValueError(f"{first} and {second} have {difference}")


def _describe(name: str, axis: int, dimensions: int) -> str:
    if axis < ROWS:
        return f"{name}'s axis {axis + dimensions}"
    return f"{name}'s {'rows' if axis == ROWS or dimensions == 1 else 'columns'}"


def _paired_axes(routine: tuple[Any, ...], dimensions: dict[str, int]) -> Iterator[tuple[Axis, Axis]]:
    if routine[0] is squared_distances:
        yield ("x", COLUMNS), ("y", COLUMNS)
    elif "a" not in dimensions:  # Every product has an operand `a`. The statistics pair observations.
        yield from combinations(((name, -count) for name, count in dimensions.items()), 2)
    elif other := next((name for name in ("b", "x") if name in dimensions), None):
        is_solve = routine[0] is solve
        for axis, other_axis in _summed_axes(routine[1 if is_solve else 2 :], is_solve):
            yield ("a", max(axis, -dimensions["a"])), (other, max(other_axis, -dimensions[other]))
        yield from ((("a", axis), (other, axis)) for axis in range(-dimensions["a"], ROWS))


def _summed_axes(how: tuple[Any, ...], is_solve: bool) -> list[tuple[int, int]]:
    """Of `a` and of the other operand. `how` has the function that composes the product, and its flags."""

    def turned(axis: int, is_turned: bool) -> int:
        return ROWS + COLUMNS - axis if is_turned else axis

    match how:
        case flags.general, trans_a, trans_b:
            return [(turned(COLUMNS, trans_a != "n"), turned(ROWS, trans_b != "n"))]
        case flags.matrix_vector, trans:
            return [(turned(COLUMNS, trans != "n"), ROWS)]
        case flags.symmetric, _, side, _:
            return [(COLUMNS, ROWS) if side == "left" else (ROWS, COLUMNS)]
        case flags.triangular, _, side, _, trans, _:  # A solve is given the product, and so meets a's other axis.
            axis, other = (COLUMNS, ROWS) if side == "left" else (ROWS, COLUMNS)
            return [(turned(axis, (trans != "n") != is_solve), other)]
        case flags.rank_2k, _, _:
            return [(ROWS, ROWS), (COLUMNS, COLUMNS)]
    return [(COLUMNS, ROWS)]
