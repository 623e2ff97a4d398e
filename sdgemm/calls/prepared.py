"""A prepared call: all that can be settled without the arrays' addresses and the scalars' values."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import cached_property
from math import prod
from typing import Any, NamedTuple

from ..arrays.base import Arrays
from ..core.errors import DeviceError, NothingWrittenError
from ..core.launch import Launch, Scalars
from ..core.layout import ITEM_SIZES
from ..core.memory import AFFORDABLE_BYTES
from ..runtime.base import Address, Bound, Stream
from ..runtime.discovery import runtime
from .guards import Guard
from .operation import Operation
from .plan import FEW_STEPS, Plan, Step
from .progress import progress_bar
from .recorder import WORK_SLOT, Cursor, Loop, Recorder
from .shortcut import Entry, ShortcutMaker
from .staging import resident_memory, run_staged
from .views import View

_Place = tuple[int, int]  # a slot, and an offset in bytes from its start
_NULL: _Place = 0, 0
_BYTES_PER_OPERATION = _BYTES_PER_STEP = 4096  # roughly what it takes to keep one


class _Run(NamedTuple):
    """What differs between the runs of a prepared call."""

    stream: Stream | None
    buffers: list[Any]
    offsets: list[int]
    scalars: Scalars
    advance: Callable[[], object] | None  # moves the progress bar on by one step


class _Planned:
    """An operation's plan, tied to the slots in which the call keeps its arrays."""

    def __init__(self, operation: Operation, plan: Plan, on_host: bool, workspace: _Place, slots: int) -> None:
        self.plan, self._scalars, self._workspace, self._slots = plan, operation.scalars, workspace, slots
        self._places = plan.arranged([(view.slot, view.offset) if view else _NULL for view in operation.views])
        is_on_device = not on_host or all(array.resident for array in plan.arrays if array)
        self.is_in_place = is_on_device or (plan.device.is_native and not any(plan.footprint.staged))
        self.step_count = plan.step_count
        self._kept: list[Bound | None] | None = None

    def bound_steps(self) -> Iterator[Bound | None] | list[Bound | None]:
        """Return each step's launches, laid out for the device's runtime. A step with none gives None."""
        if self.step_count > FEW_STEPS:
            return map(self._bind, self.plan.steps())
        if self._kept is None:
            self._kept = list(map(self._bind, self.plan.make_steps()))
        return self._kept

    def _bind(self, step: Step) -> Bound | None:
        blocks = [(slot, offset + start) for (slot, offset), start in zip(self._places, step.offsets, strict=True)]
        places = (*blocks, self._workspace, _NULL)

        def placed(launch: Launch) -> Launch:
            bindings = tuple((places[index][0], places[index][1] + offset) for index, offset in launch.bindings)
            return launch._replace(bindings=bindings, scalars=launch.scalars or self._scalars)

        if not step.launches:
            return None
        return runtime(self.plan.device.runtime).bind(self.plan.device, list(map(placed, step.launches)), self._slots)

    def run(self, run: _Run) -> None:
        stream, buffers, offsets, scalars, advance = run
        if not self.is_in_place:
            if stream:
                stream.mark().wait()  # Staging has streams of its own, which must find the temporaries ready.
            addresses = [Address(buffers[slot], offsets[slot] + offset) for slot, offset in self._places]
            run_staged(self.plan, addresses, self._scalars or scalars, advance)
            return
        for bound in self.bound_steps():
            if bound:
                bound(stream, buffers, offsets, scalars)
            if advance:
                if stream:
                    stream.mark().wait()
                advance()


class _PlannedLoop:
    def __init__(self, turns: int, cursors: list[Cursor], body: list["_Planned | _PlannedLoop"]) -> None:
        self._turns, self._cursors, self._body = turns, cursors, body
        self.step_count: int = turns * sum(item.step_count for item in body)

    def run(self, run: _Run) -> None:
        for turn in range(self._turns):
            for slot, start, stride in self._cursors:
                run.buffers[slot] = run.buffers[start.slot]
                run.offsets[slot] = run.offsets[start.slot] + start.offset + turn * stride
            for item in self._body:
                item.run(run)


class Prepared:
    """The plans of a routine's operations, with the new arrays to make and the results to return."""

    def __init__(
        self,
        recorder: Recorder,
        results: Sequence[Any],
        plan: Callable[[Operation], Plan],
        guards: list[Guard],
        on_host: bool,
        activity: str,
    ) -> None:
        self.guards = guards
        self._names, self._new_arrays, self._results = (None, *recorder.views), recorder.new_arrays, results
        self._cursors = len(recorder.cursor_targets)
        self._activity = activity if recorder.options.progress else None
        # The device that holds the temporaries of a call on host arrays, if the host does not hold them itself.
        self._resident_device = recorder.device if recorder.has_resident_memory else None
        for result in results:
            if type(result) is View and result.slot == WORK_SLOT:
                assert not self._resident_device, "Such temporaries are gone before the results are read."
            elif type(result) is View:
                assert not result.offset, "A result is a whole array, and not a part of one."
        self._writes_arguments = any(0 < slot < len(self._names) for slot in recorder.written_slots)
        new_slots = range(len(self._names), len(self._names) + len(self._new_arrays))
        self._returns_what_it_made = [type(x) is View and x.slot for x in results] == list(new_slots)
        self._is_large = sum(prod(shape) * ITEM_SIZES[dtype] for shape, dtype in self._new_arrays) > AFFORDABLE_BYTES

        # Working memory starts with the temporaries. Each operation in turn has the rest as its workspace.
        workspace, slots = (WORK_SLOT, recorder.temporary_bytes), new_slots.stop + self._cursors + 1
        self._operations: list[_Planned] = []
        self._work = self._plan_all(recorder.work, lambda x: _Planned(x, plan(x), on_host, workspace, slots))
        self.plans = [x.plan for x in self._operations]
        in_place = [x for x in self._operations if x.is_in_place]
        self.working_bytes = recorder.temporary_bytes + max((x.plan.footprint.workspace for x in in_place), default=0)
        # Roughly the bytes that keeping this object takes.
        self.size = sum(_BYTES_PER_OPERATION + _BYTES_PER_STEP * min(x.step_count, FEW_STEPS) for x in self._operations)
        # Whether the plans took so much of the host's memory, by default, that each run must see if it is free.
        most = max((x.footprint.total for x in self.plans), default=0)
        self.host_bytes = most if on_host and recorder.options.memory_limit is None and most > AFFORDABLE_BYTES else 0

        # Most calls are a fixed list of launches, which is then all that `run` goes through.
        is_plain = not (self._cursors or self._resident_device or self._activity) and in_place == self._operations
        self._is_fixed = is_plain and all(x.step_count <= FEW_STEPS for x in in_place)
        self._bound_launches: list[Bound] | None = None
        self._shortcut_maker = ShortcutMaker.of(recorder, results, self.working_bytes) if on_host else None

    @cached_property
    def shortcut(self) -> Entry | None:
        """The way for the native engine to repeat this call, if there is one. It is known once the call has run."""
        if self._shortcut_maker and self._bound_launches is not None:
            return self._shortcut_maker.entry(self._bound_launches)
        return None

    @property
    def fixed_launches(self) -> list[Bound] | None:
        """The launches that are all of this call's work, if it has such a list. It is known once the call has run."""
        return None if self.host_bytes else self._bound_launches

    def _plan_all(
        self, work: list[Operation | Loop], plan: Callable[[Operation], _Planned]
    ) -> list[_Planned | _PlannedLoop]:
        planned: list[_Planned | _PlannedLoop] = []
        for item in work:
            if isinstance(item, Loop):
                planned.append(_PlannedLoop(item.turns, item.cursors, self._plan_all(item.body, plan)))
            else:
                self._operations.append(operation := plan(item))
                planned.append(operation)
        return planned

    def run(self, arrays: Arrays, given: dict[str, Any], scalars: Scalars) -> list[Any]:
        """Make the new arrays, enqueue the work, and return the routine's results, with arrays for its views."""
        borrowed = None
        try:
            if self._is_large:
                self._check_room(arrays)
            made = []
            for shape, dtype in self._new_arrays:
                made.append(arrays.new(shape, dtype))
            buffers, offsets = arrays.buffers, arrays.offsets
            if self.working_bytes and not self._resident_device:
                borrowed = arrays.borrow(self.working_bytes)
            buffers.append(borrowed and borrowed[0])
            offsets.append(borrowed[1] if borrowed else 0)

            if self._is_fixed:
                if self._bound_launches is None:
                    self._bound_launches = [bound for x in self._operations for bound in x.bound_steps() if bound]
                for bound in self._bound_launches:
                    bound(arrays.stream, buffers, offsets, scalars)
            else:
                self._run_in_steps(arrays, scalars)

            if self._returns_what_it_made and arrays.delivers_as_made:
                return made
            results, first_new = [], len(self._names)
            for result in self._results:
                if type(result) is View:
                    if (slot := result.slot) >= first_new:
                        result = arrays.deliver(made[slot - first_new], True)
                    elif slot == WORK_SLOT:
                        result = arrays.read(arrays.address(slot).plus(result.offset), result.layout)
                    else:
                        result = arrays.deliver(given[self._names[slot]], False)  # type: ignore[index]
                results.append(result)
            return results
        finally:
            arrays.finish(borrowed)

    def _check_room(self, arrays: Arrays) -> None:
        taken = 0
        for shape, dtype in self._new_arrays:
            arrays.check_room(shape, dtype, taken)
            taken += prod(shape) * ITEM_SIZES[dtype]

    def _run_in_steps(self, arrays: Arrays, scalars: Scalars) -> None:
        stream, advance = arrays.stream, None
        buffers = [*arrays.buffers[:WORK_SLOT], *[None] * self._cursors, arrays.buffers[WORK_SLOT]]
        offsets = [*arrays.offsets[:WORK_SLOT], *[0] * self._cursors, arrays.offsets[WORK_SLOT]]
        try:
            with ExitStack() as stack:
                if self._activity:
                    advance = stack.enter_context(progress_bar(sum(x.step_count for x in self._work), self._activity))
                if self._resident_device:
                    stream, memory = stack.enter_context(resident_memory(self._resident_device, self.working_bytes))
                    buffers[WORK_SLOT], offsets[WORK_SLOT] = memory
                run = _Run(stream, buffers, offsets, scalars, advance)
                for item in self._work:
                    item.run(run)
        except (DeviceError, MemoryError) as error:
            if self._resident_device and not self._writes_arguments:
                raise NothingWrittenError.like(error) from error
            raise
