"""The operation that runs a kernel other than a product: it matches views to the kernel's axes, and plans blocks."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import prod

from ..core.arithmetic import ceil_div, round_up
from ..core.kernel_spec import KernelSpec, Values
from ..core.layout import compact_bytes
from ..core.triangle import Triangle
from .operation import Operation
from .placement import Demand
from .plan import MOST_ITEMS, Access, Footprint, Plan, Site, Step
from .views import View

_Axis = tuple[int, tuple[int, ...]]  # its length, and each array's stride along it


class KernelOperation(Operation):
    """An operation that runs one kernel other than a product.

    Its axes are any batch axes, and then the kernel's own. Views broadcast against each other by numpy's rules.
    """

    def __init__(self, spec: KernelSpec, views: Mapping[str, View | None], values: Values, triangle: Triangle) -> None:
        self.spec, self.values, self.triangle = spec, values, triangle
        self.views = tuple(views.get(name) for name in spec.arrays)
        self.written = range(len(spec.reads), len(self.views))
        own = [self._axis(name) for name in spec.axes.split()]
        axes = _merged_batch(self._batch_axes(), len(spec.batch_axes.split()), len(self.views)) + own
        self.shape = tuple(length for length, _ in axes)
        self.arrays = tuple(
            view and view.layout.operand([strides[index] for _, strides in axes])
            for index, view in enumerate(self.views)
        )

    def _axis(self, name: str) -> _Axis:
        """Return one of the kernel's own axes."""
        return self._joined(
            [axes.index(name) - len(axes) if name in axes else None for axes in self.spec.arrays.values()]
        )

    def _batch_axes(self) -> list[_Axis]:
        """Return the axes that views have before those that the kernel names for them."""
        named = [len(axes) for axes in self.spec.arrays.values()]
        count = max(len(view.shape) - own for view, own in zip(self.views, named, strict=True) if view)
        return [self._joined([-own - before for own in named]) for before in range(count, 0, -1)]

    def _joined(self, positions: Sequence[int | None]) -> _Axis:
        """Return the axis that lies at these positions in the views, counted from their last axes."""
        found = [
            (view.shape[at], view.layout.broadcast_strides[at]) if view and at and -at <= len(view.shape) else (1, 0)
            for view, at in zip(self.views, positions, strict=True)
        ]
        (length,) = {length for length, _ in found} - {1} or {1}
        return length, tuple(stride for _, stride in found)

    def demand(self) -> Demand:
        flops = 2 * prod(self.shape) if self.spec.slowness else 0
        return Demand(flops, sum(compact_bytes(self.shape, array) for array in self.arrays))

    def plan(self, site: Site, is_dry_run: bool) -> "KernelPlan":
        """Halve the block until it fits in memory and runs for a short time."""
        names, limit = self.spec.all_axes, site.default_limit() if site.memory_limit is None else site.memory_limit
        unnamed = len(self.shape) - len(names)
        is_whole = [False] * unnamed + [name in self.spec.whole.split() for name in names]
        block = (1,) * unnamed + self.shape[unnamed:]
        while True:
            footprint = Footprint.of(site, block, self.arrays, 0, self._has_independent_blocks(block))
            items = prod(length for length, whole in zip(block, is_whole, strict=True) if not whole)
            is_short = items <= MOST_ITEMS and site.is_short(2 * self.spec.slowness * prod(block), block, self.arrays)
            smaller = self._halved(block, is_whole)
            if footprint.fits(site, limit) and (is_short or smaller == block):
                return KernelPlan(site.device, self.shape, self.arrays, block, footprint, self)
            if smaller == block:
                raise footprint.refusal(site, limit)
            block = smaller

    def _has_independent_blocks(self, block: tuple[int, ...]) -> bool:
        """Return whether there are several blocks, no two of which write the same elements."""
        cut = [axis for axis, length in enumerate(block) if length < self.shape[axis]]
        return bool(cut) and all(x.strides[axis] for index in self.written if (x := self.arrays[index]) for axis in cut)

    def _halved(self, block: tuple[int, ...], is_whole: list[bool]) -> tuple[int, ...]:
        """Return the block with a batch axis halved, or else its longest other axis that can be cut."""
        own = self.spec.axes.split()
        batch = len(block) - len(own)
        multiples = [1] * batch + [self.spec.cut_multiples.get(name, 1) for name in own]
        axes = [axis for axis, length in enumerate(block) if length > multiples[axis] and not is_whole[axis]]
        if not axes:
            return block
        axis = axes[0] if axes[0] < batch else max(axes, key=block.__getitem__)
        half = ceil_div(block[axis], 2)
        half = round_up(round_up(half, 128) if half > 256 else half, multiples[axis])
        return (*block[:axis], half, *block[axis + 1 :])


def _merged_batch(axes: list[_Axis], least: int, arrays: int) -> list[_Axis]:
    """Merge neighbouring axes where every array's strides allow. Return at least `least` axes, the longest last."""
    merged: list[_Axis] = []
    for length, strides in axes:
        if merged and merged[-1][1] == tuple(length * stride for stride in strides):
            merged[-1] = merged[-1][0] * length, strides
        elif length != 1:
            merged.append((length, strides))
    *outer, innermost = merged or [(1, (0,) * arrays)]
    padding = [(1, (0,) * arrays)] * (least - len(outer) - 1)
    return [*padding, *sorted(outer), innermost] if merged or least else []


@dataclass(frozen=True, eq=False)
class KernelPlan(Plan):
    operation: KernelOperation

    def make_steps(self) -> Iterator[Step]:
        spec, whole_triangle = self.operation.spec, self.operation.triangle
        named = slice(-len(spec.all_axes), None)
        write = Access.to_write(whole_triangle)
        uses = [Access.READ] * len(spec.reads) + [write] * len(spec.writes) + [Access.UPDATE] * len(spec.updates)
        access = tuple(use if array else Access.NONE for use, array in zip(uses, self.arrays, strict=True))
        for start, shape, offsets in self.blocks():
            triangle = whole_triangle
            if triangle.sign:
                row, column = (spec.all_axes.index(name) - len(spec.all_axes) for name in ("row", "column"))
                triangle = triangle.seen_from(start[row], start[column])
                if not triangle.meets(shape[row], shape[column]):
                    yield Step(start, shape, offsets, access, ())
                    continue
            arrays = [
                array and array._replace(strides=self.strides_for_kernels(index, shape)[named])
                for index, array in enumerate(self.arrays)
            ]
            launch = spec.launch(self.device, shape[named], arrays, self.operation.values, triangle)
            yield Step(start, shape, offsets, access, (launch,))
