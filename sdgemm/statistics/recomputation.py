"""Records the launches that compute the doubtful results of cov and corr again (kernels/statistics/recompute.cl).

Only the device knows which results are doubtful, so the launches cover every result, and skip those that are sound.
Long columns are cut into pieces, each of which gives one partial sum of the summation order. For each pair of columns,
a piece leaves a summary, which is all that the statistic needs to know of its rows. Later launches join the summaries.
"""

from functools import partial
from itertools import product
from math import isqrt
from typing import NamedTuple

from ..calls.recorder import Recorder
from ..calls.views import View, part, restrided, transposed
from ..core.arithmetic import GROUP, SEGMENT, ceil_div
from ..core.layout import ITEM_SIZES
from ..core.triangle import EVERYTHING, Triangle
from .kernels import RECOMPUTE_FROM_ROWS, RECOMPUTE_FROM_SUMMARIES, SETTLE_INFINITIES, SUMMARY

_MOST_SUMMARY_BYTES = 16 << 20  # the most memory that summaries may take at once
_TALLEST_PIECE = SEGMENT * GROUP**4  # A launch counts rows in 32 bits.
_TALLEST_STAGED_PIECE = SEGMENT * GROUP  # A piece of host arrays may have to be copied to the device whole.
_STAGED_ROW_BYTES = 128  # a row of x, y and the weights, with every copy that staging may make


class Pairs(NamedTuple):
    """The data and the results for each column of x paired with each column of y."""

    x: View
    y: View
    weights: View | None
    results: View  # the results so far, with the doubtful ones marked as +Inf
    triangle: Triangle = EVERYTHING  # the results that are wanted
    doubts: View | None = None  # a number that is 0 only if no result is doubtful

    def of_rows(self, start: int, stop: int) -> "Pairs":
        rows = slice(start, stop)
        return self._replace(
            x=part(self.x, rows), y=part(self.y, rows), weights=self.weights and part(self.weights, rows)
        )


def recompute(
    recorder: Recorder, pairs: Pairs, ddof: int | None, pairwise: bool, is_staged: bool, into: View | None = None
) -> None:
    """Record the launches that replace the doubtful results, or that write their summaries `into` a matrix.

    With no `ddof` the results are correlations. `is_staged` says that the data is in host memory and may have to be
    copied to the device, so that pieces must be short.
    """
    if pairwise and pairs.doubts:
        _settle_infinities(recorder, pairs)
    rows, (m, n), limit = pairs.x.shape[0], pairs.results.shape, recorder.memory_limit
    room = (_MOST_SUMMARY_BYTES if limit is None else min(_MOST_SUMMARY_BYTES, limit // 8)) // ITEM_SIZES[SUMMARY]
    tallest = _TALLEST_PIECE
    if is_staged:
        is_tight = limit is not None and limit < 2 * _STAGED_ROW_BYTES * _TALLEST_STAGED_PIECE
        tallest = SEGMENT if is_tight else _TALLEST_STAGED_PIECE
    # Take the shortest pieces whose summaries fit, since many pieces let even a few pairs fill the device.
    height = SEGMENT
    while height < min(rows, tallest) and m * n * ceil_div(rows, height) > room:
        height *= GROUP
    launcher = _Launcher(recorder, ddof, pairwise)
    if rows <= height or not m * n:
        launcher.of_rows(pairs, into or pairs.results)
        return

    # Each level holds the summaries of pieces of one height. One level is enough if all of a pair's summaries fit.
    heights, count = [height], ceil_div(rows, height)
    if count > room:
        count = GROUP
        while heights[-1] * GROUP < rows:
            heights.append(heights[-1] * GROUP)
    # The results are taken in tiles, each of as many pairs as there is room for.
    tile_size = max(1, room // (count * len(heights)))
    width = min(n, max(isqrt(tile_size), tile_size // m))
    depth = min(m, tile_size // width)
    levels = [(height, recorder.temporary((count, depth, width), SUMMARY)) for height in heights]
    for top, left in product(range(0, m, depth), range(0, n, width)):
        down, across = slice(top, top + depth), slice(left, left + width)
        x, y = part(pairs.x, slice(None), down), part(pairs.y, slice(None), across)
        tile = Pairs(
            x, y, pairs.weights, part(pairs.results, down, across), pairs.triangle.seen_from(top, left), pairs.doubts
        )
        if tile.triangle.meets(*tile.results.shape):
            launcher.in_pieces(tile, levels, part(into or pairs.results, down, across))


def _settle_infinities(recorder: Recorder, pairs: Pairs) -> None:
    """Record the launches that set results to NaN for an Inf in x, and for one in y (statistics/infinities.cl)."""
    x, y, weights, results, triangle, doubts = pairs
    launch = partial(recorder.launch, SETTLE_INFINITIES, weights=weights, doubts=doubts)
    launch(triangle, x=x, y=y, results=results)
    launch(triangle._replace(sign=-triangle.sign), x=y, y=x, results=transposed(results))


def join(recorder: Recorder, summaries: View, results: View, target: View, ddof: int | None) -> None:
    """Record the joining of summaries of shape (pieces, m, n), for each doubtful element of `results`.

    The target gets one summary for each, or the finished results, according to its type.
    """
    _Launcher(recorder, ddof, False).of_summaries(summaries, results, target, EVERYTHING, None)


class _Launcher:
    """Records the launches of the recomputation for one statistic.

    Each method writes to a target, whose type says whether it gets results or summaries. A target for summaries may
    have a first axis for the pieces.
    """

    def __init__(self, recorder: Recorder, ddof: int | None, pairwise: bool) -> None:
        self._recorder = recorder
        self._parameters = {"ddof": ddof or 0, "is_correlation": ddof is None, "skips_nan": pairwise}

    def in_pieces(self, pairs: Pairs, levels: list[tuple[int, View]], target: View) -> None:
        """Record the launches that summarise each piece of the rows, and then join the summaries into the target.

        `levels` has each level's height of a piece and its room for summaries, from the lowest up.
        """
        *lower, (height, room) = levels
        rows, (m, n) = pairs.x.shape[0], pairs.results.shape
        summaries = part(room, slice(ceil_div(rows, height)), slice(m), slice(n))
        whole = 0 if lower else rows // height  # At the lowest level, one launch takes all the whole pieces.
        if whole:
            self.of_rows(pairs, part(summaries, slice(whole)), height)
        for piece in range(whole, ceil_div(rows, height)):
            of_piece = pairs.of_rows(piece * height, (piece + 1) * height)
            summary = part(summaries, slice(piece, piece + 1))
            if lower:
                self.in_pieces(of_piece, lower, summary)
            else:
                self.of_rows(of_piece, summary)
        self.of_summaries(summaries, pairs.results, target, pairs.triangle, pairs.doubts)

    def of_rows(self, pairs: Pairs, target: View, height: int | None = None) -> None:
        """Record the pass over all of the pairs' rows, or over a piece of that height for each matrix of the target."""
        inputs = {"x": pairs.x, "y": pairs.y, "weights": pairs.weights}
        if height:
            inputs = {name: view and _in_pieces(view, target.shape[0], height) for name, view in inputs.items()}
        arrays = {**inputs, "marked": pairs.results, "doubts": pairs.doubts, "target": target}
        self._recorder.launch(
            RECOMPUTE_FROM_ROWS, pairs.triangle, **arrays, **self._parameters, to_summaries=target.dtype == SUMMARY
        )

    def of_summaries(
        self, summaries: View, results: View, target: View, triangle: Triangle, doubts: View | None
    ) -> None:
        """Record the joining of summaries along their first axis."""
        arrays = {"summaries": summaries, "marked": results, "doubts": doubts, "target": target}
        self._recorder.launch(
            RECOMPUTE_FROM_SUMMARIES, triangle, **arrays, **self._parameters, to_summaries=target.dtype == SUMMARY
        )


def _in_pieces(view: View, count: int, height: int) -> View:
    """Return the first `count` pieces of that many rows, along a new first axis."""
    strides = view.layout.strides
    return restrided(view, (count, height, *view.shape[1:]), (height * strides[0], *strides))
