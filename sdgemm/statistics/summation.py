"""Records the sums over some axes of an array, in the order that docs/reference/sums.md fixes, and in bounded memory.

The axes are summed one at a time, the last first, and a summed axis stays in its place with length 1. An array of sums
has one more axis in front: its first plane has the sums of the weighted terms, and its second, if a mean needs one, the
sums of the weights.
"""

from collections.abc import Iterator, Sequence
from math import prod
from typing import NamedTuple

from ..calls.placement import Demand
from ..calls.recorder import Recorder
from ..calls.views import View, part, restrided
from ..core.arithmetic import GROUP, SEGMENT, ceil_div, round_up
from ..core.layout import ALIGNMENT, compact, compact_bytes
from .kernels import FORMULAS, SUM_RUNS

_MOST_TERMS = 1 << 28  # in one launch, which then lasts well under a second
_CACHED_ROOM = 16 << 20  # the default room on a CPU that reads its data in place, where less memory is faster
_ROOM = 256 << 20  # the default room elsewhere
_LEAST_ROOM = 16 << 10
_STAGED_COPIES = 3  # A block that is staged can be in so many places at once (calls/plan.py).
_ENOUGH_LINES = 8  # So many lines fill a vector.


class Terms(NamedTuple):
    """What is to be added up. The weights have x's shape."""

    x: View
    weights: View | None = None
    skips_nan: bool = False

    @property
    def views(self) -> list[View]:
        return [self.x, self.weights] if self.weights else [self.x]

    def of(self, views: Sequence[View]) -> "Terms":
        """Return the like terms of other views, which stand for this object's `views`."""
        return Terms(views[0], views[1] if self.weights else None, self.skips_nan)


class _Room(NamedTuple):
    """The working memory that a part of the work may use. Parts that run one after another share it."""

    start: int
    size: int

    def halved(self) -> "_Room":
        return _Room(self.start, max(_LEAST_ROOM, self.size // 2))


def summed_shape(shape: Sequence[int], axes: Sequence[int]) -> tuple[int, ...]:
    """Return the shape with length 1 for each of these axes."""
    return tuple(1 if axis in axes else length for axis, length in enumerate(shape))


def count_planes(is_mean: bool, is_weighted: bool, skips_nan: bool) -> int:
    """Return 2 if the weights must be added up beside the terms, and otherwise 1."""
    return 2 if is_mean and (is_weighted or skips_nan) else 1


class Summation:
    """Records one routine's sums. No array that it is given is empty, and `axes` always ascend."""

    def __init__(self, recorder: Recorder, terms: Terms) -> None:
        self._recorder = recorder
        device = recorder.use_one_device(Demand(2 * prod(terms.x.shape), sum(map(_bytes, terms.views))))
        size = _CACHED_ROOM if device.kind == "cpu" and not self._staged_bytes(terms) else _ROOM
        size = min(size, device.max_allocation // 2, device.memory // 16)
        if recorder.memory_limit is not None:
            size = max(_LEAST_ROOM, recorder.memory_limit // 2)
        self._room = _Room(0, size)
        # The temporaries lie in one array, which grows as they need more of it.
        self._memory, self._reserved = recorder.temporary((0,), "float64"), 0

    def sums(self, terms: Terms, axes: Sequence[int], sums: View, earlier: View | None = None) -> None:
        """Record the sums. With `earlier`, there is one axis, and the terms continue one segment from those sums."""
        if earlier:
            self._add_runs(terms, axes[0], SEGMENT, sums, earlier)
        else:
            self._in_parts(terms, axes, sums, self._room)

    def means(self, terms: Terms, axes: Sequence[int], means: View) -> None:
        """Record the means, into a row-major array of the shape that `summed_shape` gives."""
        planes = count_planes(True, bool(terms.weights), terms.skips_nan)
        axis = next((axis for axis, length in enumerate(means.shape) if length > 1), None)
        most = self._room.size // 2 // (8 * planes)
        if axis is not None and prod(means.shape) > most:
            size = max(1, most // prod(means.shape[axis + 1 :]))
            for *views, block in self._blocks(axis, size, *terms.views, means):
                self.means(terms.of(views), axes, block)
            return
        sums, room = self._take((planes, *means.shape), None, self._room)
        self._in_parts(terms, axes, sums, room.halved())
        if planes == 2:
            total = _flat(_plane(sums, 1))
        else:
            total, _ = self._take((1,), None, room)
            self._recorder.fill(total, prod(terms.x.shape[axis] for axis in axes))
        self._recorder.launch(FORMULAS["Mean"], sum=_flat(_plane(sums, 0)), total=total, result=_flat(means))

    def _in_parts(self, terms: Terms, axes: Sequence[int], sums: View, room: _Room) -> None:
        """Record the sums. If they need too much room, cut the axis along which x's elements lie furthest apart."""
        shape, strides = terms.x.shape, terms.x.layout.strides
        if len(axes) > 1 and shape[axes[0]] == 1:
            self._in_parts(terms, axes[1:], sums, room)
            return
        cuttable = [axis for axis, length in enumerate(shape) if length > 1 and axis not in axes]
        # Of the summed axes only the first can be cut, and its parts need room for their own sums.
        if shape[axes[0]] > 1 and (not cuttable or _bytes(sums) <= room.size // 2):
            cuttable.append(axes[0])
        if not cuttable or self._fits(terms, axes, sums, room):
            self._at_once(terms, axes, sums, room)
        elif (axis := max(cuttable, key=lambda axis: abs(strides[axis]))) == axes[0]:
            self._in_turn(terms, axes, sums, room)
        else:
            size = self._longest(terms, axes, sums, room, axis)
            for *views, block in self._blocks(axis - len(shape), size, *terms.views, sums):
                self._in_parts(terms.of(views), axes, block, room)

    def _in_turn(self, terms: Terms, axes: Sequence[int], sums: View, room: _Room) -> None:
        """Cut the first summed axis into blocks, and add each to the sums of those before it."""
        axis, length = axes[0], terms.x.shape[axes[0]]
        self._clear(sums)
        if length > SEGMENT:  # Each block gives one of the sums that the last step of the order adds up.
            size = SEGMENT
            while size * GROUP < length:
                size *= GROUP
        else:
            size = min(self._longest(terms, axes, sums, room.halved(), axis), length - 1)
        for views in self._blocks(axis, size, *terms.views):
            block, inner = terms.of(views), axes if length > SEGMENT else axes[1:]
            if inner:
                partial, rest = self._take((sums.shape[0], *summed_shape(block.x.shape, inner)), block.x, room)
                self._in_parts(block, inner, partial, rest.halved())
                self._add_runs(Terms(partial), axis + 1, SEGMENT, _one_plane(sums), _one_plane(sums))
            else:
                self._add_runs(block, axis, SEGMENT, sums, sums)

    def _at_once(self, terms: Terms, axes: Sequence[int], sums: View, room: _Room) -> None:
        """Record one launch for each step of the order."""
        x, steps = terms.x, list(_steps(terms.x.shape, axes))
        for number, (axis, run_length, shape) in enumerate(steps, 1):
            target = sums
            if number < len(steps):
                target, room = self._take((sums.shape[0], *shape), x, room)
            if number == 1:
                self._add_runs(terms, axis, run_length, target)
            else:  # Both planes are now plain terms.
                self._add_runs(terms, axis + 1, run_length, _one_plane(target))
            terms = Terms(target)

    def _fits(self, terms: Terms, axes: Sequence[int], sums: View, room: _Room) -> bool:
        """Return whether `_at_once` would keep within the room, and its launches be short."""
        *steps, _ = _steps(terms.x.shape, axes)
        needed = sum(round_up(8 * sums.shape[0] * prod(shape), ALIGNMENT) for *_, shape in steps)
        return prod(terms.x.shape) <= _MOST_TERMS and needed + self._staged_bytes(terms) <= room.size

    def _longest(self, terms: Terms, axes: Sequence[int], sums: View, room: _Room, axis: int) -> int:
        """Return the length of a block along an axis: the whole, halved until it fits or is 1."""
        size = terms.x.shape[axis]
        while size > 1:
            block = terms.of([part(view, *[slice(None)] * axis, slice(size)) for view in terms.views])
            if self._fits(block, axes, sums, room):
                break
            size = ceil_div(size, 2)
        return size

    def _staged_bytes(self, terms: Terms) -> int:
        recorder = self._recorder
        staged = [view for view in terms.views if recorder.on_host and not recorder.is_in_reach(view)]
        return _STAGED_COPIES * sum(map(_bytes, staged))

    def _take(self, shape: tuple[int, ...], like: View | None, room: _Room) -> tuple[View, _Room]:
        """Return a temporary and the room after it. Its planes lie in memory as `like` does, or else row-major."""
        ranks = list(range(len(shape), 0, -1))
        if like:
            distances = [abs(stride) + 1 for stride in like.layout.strides]
            ranks = [max(distances) + 1, *distances]
        strides, size = compact(shape, ranks, 8)
        end = room.start + round_up(size, ALIGNMENT)
        if end > self._reserved:
            self._recorder.temporary((end - self._reserved,), "uint8")
            self._reserved = end
        return restrided(self._memory, shape, strides, room.start), _Room(end, room.size - (end - room.start))

    def _blocks(self, axis: int, size: int, *views: View) -> Iterator[list[View]]:
        """Do what `Recorder.in_blocks` does, along any axis."""
        for blocks in self._recorder.in_blocks(size, *(_swapped_with_first(view, axis) for view in views)):
            yield [_swapped_with_first(block, axis) for block in blocks]

    def _clear(self, sums: View) -> None:
        """Record the filling of an array with +0, which takes the fewest launches in the order of its memory."""
        axes = sorted(zip(sums.layout.strides, sums.shape, strict=True), key=lambda x: (x[1] == 1, x[0]), reverse=True)
        strides, shape = zip(*axes, strict=True)
        self._recorder.fill(restrided(sums, shape, strides), 0.0)

    def _add_runs(self, terms: Terms, axis: int, run_length: int, sums: View, earlier: View | None = None) -> None:
        """Record the kernel that adds up runs of terms along one axis."""
        arrays = dict(zip(("x", "weights"), terms.views, strict=False))
        for prefix, planes in (("", sums), ("earlier_", earlier)):
            for index, name in enumerate(("sums", "totals")[: planes.shape[0] if planes else 0]):
                assert planes
                arrays[prefix + name] = _plane(planes, index)
        self._recorder.launch(
            SUM_RUNS,
            **dict(zip(arrays, _in_lines(list(arrays.values()), axis), strict=True)),
            run_length=run_length,
            is_weighted=bool(terms.weights),
            skips_nan=terms.skips_nan,
        )


def _steps(shape: Sequence[int], axes: Sequence[int]) -> Iterator[tuple[int, int, tuple[int, ...]]]:
    """Yield each step of the order: its axis, how many terms it adds into one, and the shape that it leaves."""
    lengths = list(shape)
    for axis in reversed(axes):
        run_length = SEGMENT
        while run_length == SEGMENT or lengths[axis] > 1:
            lengths[axis] = ceil_div(lengths[axis], run_length)
            yield axis, run_length, tuple(lengths)
            run_length = GROUP


def _in_lines(views: list[View], axis: int) -> list[View]:
    """Return the views with `axis` last, after the others, which are merged where every view's strides allow.

    Just before it comes the axis of the kernel's lines. That is the one along which the first view's elements lie
    closest, unless it is very short.
    """
    others = [
        (length, tuple(view.layout.strides[at] for view in views))
        for at, length in enumerate(views[0].shape)
        if at != axis and length > 1
    ]
    merged: list[tuple[int, tuple[int, ...]]] = []
    for length, strides in sorted(others, key=lambda x: abs(x[1][0]), reverse=True):
        if merged and merged[-1][1] == tuple(length * stride for stride in strides):
            length *= merged.pop()[0]
        merged.append((length, strides))
    merged = merged or [(1, (0,) * len(views))]
    line = max(range(len(merged)), key=lambda at: (min(merged[at][0], _ENOUGH_LINES), at))
    merged.append(merged.pop(line))
    return [
        restrided(
            view,
            (*(length for length, _ in merged), view.shape[axis]),
            (*(strides[index] for _, strides in merged), view.layout.strides[axis]),
        )
        for index, view in enumerate(views)
    ]


def _bytes(view: View) -> int:
    return compact_bytes(view.shape, view.layout.operand(view.layout.strides))


def _plane(sums: View, index: int) -> View:
    return restrided(sums, sums.shape[1:], sums.layout.strides[1:], index * sums.layout.strides[0])


def _one_plane(view: View) -> View:
    """Return an array of sums whose only plane is the view."""
    return restrided(view, (1, *view.shape), (0, *view.layout.strides))


def _flat(view: View) -> View:
    """Return a row-major array of float64 as a vector."""
    return restrided(view, (prod(view.shape),), (8,))


def _swapped_with_first(view: View, axis: int) -> View:
    order = list(range(len(view.shape)))
    order[0], order[axis] = order[axis], order[0]
    return restrided(view, tuple(view.shape[at] for at in order), tuple(view.layout.strides[at] for at in order))
