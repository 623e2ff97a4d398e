"""Records the launches that compute the doubtful results of cov and corr again (kernels/routines/recompute.cl).

Only the device knows which results are doubtful, so the launches cover them all, and pass over the others. Long columns
are cut into pieces, each of which is one group of the order. A piece leaves a summary for each pair of columns.
"""

from itertools import product
from math import isqrt
from typing import NamedTuple

from ...core.arithmetic import DOUBLE_FACTOR, GROUP, SEGMENT, ceil_div
from ...core.launch import split_scalars
from ...core.layout import ITEM_SIZES
from ...core.problem import Operand, Problem
from ...core.structure import EVERYTHING, Triangle
from ...families.statistics import TO_RESULTS, TO_SUMMARIES
from ..recorder import Recorder
from ..views import View, part

SUMMARY = "exact"  # the element type that has room for a summary
_MOST_SUMMARY_BYTES = 16 << 20  # held at once
_TALLEST_PIECE = SEGMENT * GROUP**4  # A launch counts rows in 32 bits.
_TALLEST_STAGED_PIECE = SEGMENT * GROUP
_STAGED_ROW_BYTES = 128  # a row of x, y and the weights, with every copy that staging may make

Strided = tuple[View, tuple[int, ...]]  # an array, and its strides along (pieces, m, n, k)


class Pairs(NamedTuple):
    """Each column of x with each column of y."""

    x: View
    y: View
    weights: View  # one column
    results: View  # so far, with the doubtful ones marked
    triangle: Triangle = EVERYTHING

    def of_rows(self, start: int, stop: int) -> "Pairs":
        x, y, weights = (part(view, slice(start, stop)) for view in (self.x, self.y, self.weights))
        return self._replace(x=x, y=y, weights=weights)


def recompute(
    recorder: Recorder, pairs: Pairs, ddof: int | None, pairwise: bool, is_staged: bool, into: View | None = None
) -> None:
    """Replace the doubtful results, or write their summaries `into` a matrix. `is_staged` allows for host arrays."""
    rows, (m, n), limit = pairs.x.layout.shape[0], pairs.results.layout.shape, recorder.memory_limit
    room = (_MOST_SUMMARY_BYTES if limit is None else min(_MOST_SUMMARY_BYTES, limit // 8)) // ITEM_SIZES[SUMMARY]
    tallest = _TALLEST_PIECE
    if is_staged:
        is_tight = limit is not None and limit < 2 * _STAGED_ROW_BYTES * _TALLEST_STAGED_PIECE
        tallest = SEGMENT if is_tight else _TALLEST_STAGED_PIECE
    height = SEGMENT  # Short pieces give a few pairs the whole device, if there is room for their summaries.
    while height < min(rows, tallest) and m * n * ceil_div(rows, height) > room:
        height *= GROUP
    launcher = _Launcher(recorder, ddof, pairwise)
    if rows <= height or not m * n:
        launcher.of_rows(pairs, into or pairs.results)
        return

    # Each level holds the summaries of pieces of one height. One level is enough if it fits.
    heights, count = [height], ceil_div(rows, height)
    if count > room:
        count = GROUP
        while heights[-1] * GROUP < rows:
            heights.append(heights[-1] * GROUP)
    tile_size = max(1, room // (count * len(heights)))
    width = min(n, max(isqrt(tile_size), tile_size // m))
    depth = min(m, tile_size // width)
    levels = [(height, recorder.temporary((count, depth, width), SUMMARY)) for height in heights]
    for top, left in product(range(0, m, depth), range(0, n, width)):
        down, across = slice(top, top + depth), slice(left, left + width)
        x, y = part(pairs.x, slice(None), down), part(pairs.y, slice(None), across)
        tile = Pairs(x, y, pairs.weights, part(pairs.results, down, across), pairs.triangle.seen_from(top, left))
        if tile.triangle.meets(*tile.results.layout.shape):
            launcher.in_pieces(tile, levels, part(into or pairs.results, down, across))


def join(recorder: Recorder, summaries: View, results: View, target: View, ddof: int | None) -> None:
    """Join summaries of shape (pieces, m, n) into the target: one summary of each doubtful result, or the results."""
    _Launcher(recorder, ddof, False).of_summaries(summaries, results, target, EVERYTHING)


class _Launcher:
    """A target's type says whether it gets results or summaries. The latter may have a first axis for the pieces."""

    def __init__(self, recorder: Recorder, ddof: int | None, pairwise: bool) -> None:
        self._recorder, self._scalars = recorder, split_scalars(-1.0 if ddof is None else float(ddof), float(pairwise))

    def in_pieces(self, pairs: Pairs, levels: list[tuple[int, View]], target: View) -> None:
        """`levels` has each level's height of a piece and its room for summaries, from the lowest up."""
        *lower, (height, room) = levels
        rows, (m, n) = pairs.x.layout.shape[0], pairs.results.layout.shape
        summaries = part(room, slice(ceil_div(rows, height)), slice(m), slice(n))
        whole = 0 if lower else rows // height
        if whole:
            self.of_rows(pairs.of_rows(0, height), summaries, whole)
        for piece in range(whole, ceil_div(rows, height)):
            some, one = pairs.of_rows(piece * height, (piece + 1) * height), part(summaries, slice(piece, piece + 1))
            if lower:
                self.in_pieces(some, lower, one)
            else:
                self.of_rows(some, one)
        self.of_summaries(summaries, pairs.results, target, pairs.triangle)

    def of_rows(self, pairs: Pairs, target: View, pieces: int = 1) -> None:
        """Take the pairs' rows, and as many pieces of the same height after them as make `pieces` in all."""
        height = pairs.x.layout.shape[0]

        def strided(view: View, in_m: bool, in_n: bool) -> Strided:
            down, across = view.layout.strides
            return view, (height * down, across * in_m, across * in_n, down)

        inputs = strided(pairs.x, True, False), strided(pairs.y, False, True), strided(pairs.weights, False, False)
        self._add(inputs, pieces, height, pairs.results, target, pairs.triangle)

    def of_summaries(self, summaries: View, results: View, target: View, triangle: Triangle) -> None:
        between, down, across = summaries.layout.strides
        unread = results, (0, 0, 0, 0)
        inputs = (summaries, (0, down, across, between)), unread, unread
        self._add(inputs, 1, summaries.layout.shape[0], results, target, triangle)

    def _add(
        self, inputs: tuple[Strided, ...], pieces: int, k: int, results: View, target: View, triangle: Triangle
    ) -> None:
        shape = (pieces, *results.layout.shape, k)

        def operand(view: View, strides: tuple[int, ...]) -> Operand:
            dtype, _, _, swapped, aligned, fetched = view.layout
            steps = (stride * (length > 1) for length, stride in zip(shape, strides, strict=True))
            return Operand(dtype, (0, *steps), swapped, aligned, fetched=fetched)

        so_far, written = ((view, (0, *view.layout.strides, 0)[-4:]) for view in (results, target))
        arrays = (*(operand(*x) for x in (*inputs, so_far)), None, operand(*written), None, None)
        self._recorder.add(
            Problem(DOUBLE_FACTOR, (1, *shape), arrays, 1, triangle),
            *(view for view, _ in inputs),
            results,
            None,
            target,
            None,
            scalars=self._scalars,
            step=TO_SUMMARIES if target.layout.dtype == SUMMARY else TO_RESULTS,
        )
