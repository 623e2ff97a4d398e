"""The Recorder, in which a routine writes down its work. Recording touches no array, and runs nothing."""

from collections.abc import Callable, Iterator
from math import prod
from typing import Any, NamedTuple

from ..core.arithmetic import round_up
from ..core.device import Device
from ..core.errors import LimitError
from ..core.kernel_spec import KernelSpec
from ..core.layout import ALIGNMENT, ITEM_SIZES, row_major
from ..core.triangle import EVERYTHING, Triangle
from .kernel_operation import KernelOperation
from .kernels import CONVERT, FILL
from .operation import Operation
from .options import Options, ScalarFacts
from .placement import Demand
from .views import View, part

# Slot 0 of a call is null. Its arguments follow, and then its new arrays. The others count from the end: its working
# memory is -1, and its loops' cursors are -2, -3 and so on.
WORK_SLOT = -1


class Cursor(NamedTuple):
    """A slot whose address moves through an array as a loop turns."""

    slot: int
    start: View
    stride: int  # in bytes, from one turn to the next


class Loop(NamedTuple):
    """Operations that are repeated, so that the size of a prepared call need not grow with its arrays."""

    turns: int
    cursors: list[Cursor]
    body: list["Operation | Loop"]


class Recorder:
    """Gives a routine its arguments as Views, makes its results and temporaries, and lists its operations."""

    def __init__(
        self,
        views: dict[str, View],
        options: Options,
        scalar_facts: tuple[ScalarFacts, ScalarFacts],
        choose_device: Callable[[Demand], Device],
        on_host: bool = True,
        immutable: bool = False,
    ) -> None:
        self.views, self.options, self.scalar_facts = views, options, scalar_facts
        self.immutable = immutable  # No argument can be written into, as with JAX.
        self.memory_limit = options.memory_limit  # what is left of the caller's limit
        self.work: list[Operation | Loop] = []
        self.new_arrays: list[tuple[tuple[int, ...], str]] = []
        self.temporary_bytes = 0
        self.used_slots: set[int] = set()
        self.written_slots: set[int] = set()
        self.cursor_targets: dict[int, int] = {}  # for each cursor's slot, that of the array through which it moves
        self.device: Device | None = None  # the one device of all its operations, if the routine has asked for that
        self.has_resident_memory = False  # The arguments are on the host, but the temporaries are on that device.
        self._choose_device, self.on_host = choose_device, on_host

    def new(self, shape: tuple[int, ...], dtype: str) -> View:
        """Return a new row-major result, of the arguments' kind."""
        self.new_arrays.append((shape, dtype))
        return View(row_major(dtype, shape), len(self.views) + len(self.new_arrays))

    def temporary(self, shape: tuple[int, ...], dtype: str, counted: bool = True) -> View:
        """Return a row-major array in working memory. If a routine returns one, the caller gets a numpy copy.

        Such a result need not be `counted` against the memory limit.
        """
        layout = row_major(dtype, shape)._replace(resident=self.has_resident_memory)
        view = View(layout, WORK_SLOT, self.temporary_bytes)
        size = round_up(prod(shape) * ITEM_SIZES[dtype], ALIGNMENT)
        self.temporary_bytes += size
        self.spend(size * counted)
        return view

    def spend(self, size: int) -> None:
        """Take that many bytes from the memory limit, or raise a LimitError."""
        if self.memory_limit is not None:
            if size >= self.memory_limit:
                raise LimitError(size + 1 - self.memory_limit)
            self.memory_limit -= size

    def add(self, operation: Operation) -> None:
        self.work.append(operation)
        for index, view in enumerate(operation.views):
            if view:
                slot = self.cursor_targets.get(view.slot, view.slot)
                self.used_slots.add(slot)
                if index in operation.written:
                    self.written_slots.add(slot)

    def launch(self, spec: KernelSpec, triangle: Triangle = EVERYTHING, /, **arguments: Any) -> None:
        """Record a kernel that is not a product. The keywords are its parameters, its variants and its arrays.

        An array is a View. One that is None or is left out reaches the kernel as ABSENT. Nothing runs if any axis has
        length 0, so a routine must itself fill the result of a sum with no terms.
        """
        values = {name: arguments.pop(name) for name in (*spec.parameters, *spec.variants)}
        assert arguments.keys() <= spec.arrays.keys()
        operation = KernelOperation(spec, arguments, values, triangle)
        if all(operation.shape):
            self.add(operation)

    def convert(self, source: View, target: View, triangle: Triangle = EVERYTHING) -> None:
        """Record a copy of a vector or a matrix, into floats or complex numbers of either width."""
        self.launch(CONVERT, triangle, source=source, result=target)

    def fill(self, target: View, value: float, triangle: Triangle = EVERYTHING) -> None:
        self.launch(FILL, triangle, result=target, value=value)

    def use_one_device(self, demand: Demand) -> Device:
        """Choose one device for all of the call's work, keep its temporaries there, and return it.

        Without this, each operation on host arrays gets its own device, and temporaries stay on the host.
        """
        assert not self.work
        assert not self.temporary_bytes
        self.device = device = self._choose_device(demand)
        self.has_resident_memory = self.on_host and not (device.is_native and device.shares_host_memory)
        return device

    def is_in_reach(self, view: View) -> bool:
        """Return whether the call's one device can use a view where it lies, with no staging."""
        layout = view.layout
        return layout.resident if self.has_resident_memory else layout.aligned and not layout.swapped

    def in_blocks(self, size: int, *views: View) -> Iterator[list[View]]:
        """Record the body of a `for` loop for each block of `size` rows of the views, which it gets as a list.

        The body itself runs at most twice: once for all the whole blocks, and once for a shorter last one.
        """
        turns, rest = divmod(views[0].shape[0], size)
        blocks = [part(view, slice(size)) for view in views]
        if turns == 1:
            yield blocks
        elif turns:
            cursors = [self._cursor(view, size) for view in views]
            outer, self.work = self.work, []
            yield [block._replace(slot=cursor.slot, offset=0) for block, cursor in zip(blocks, cursors, strict=True)]
            self.work = [*outer, Loop(turns, cursors, self.work)]
        if rest:
            yield [part(view, slice(turns * size, None)) for view in views]

    def _cursor(self, view: View, rows: int) -> Cursor:
        slot = WORK_SLOT - 1 - len(self.cursor_targets)
        self.cursor_targets[slot] = self.cursor_targets.get(view.slot, view.slot)
        return Cursor(slot, view, rows * view.layout.strides[0])
