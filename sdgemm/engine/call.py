"""The one route of every call: arrays -> routine -> Problems -> Plans -> launches.

A call whose routine, keywords and arrays look like an earlier one's takes that one's preparation, and only runs it.
"""

from collections.abc import Callable, Sequence
from typing import Any

from numpy.typing import NDArray

from ..arrays import open_arrays
from ..arrays.base import Arrays
from ..core.device import Device
from ..core.errors import LimitError, format_bytes
from ..core.plan import Plan
from ..execution.first_use import current_plan, trusted_plan
from ..execution.operation import NO_PLACE, Operation
from ..families import needs_a_driver
from ..planning.placement import fastest_device
from ..runtime import discovery
from ..runtime.fork import in_forked_child
from ..runtime.native.library import standard_arithmetic
from .arguments import Options, ScalarFacts, checked_options, scalar
from .guards import find_guards, overwritten_inputs
from .pairing import check_pairing
from .prepared import Prepared
from .recorder import Note, Recorder
from .views import View

# A function, and the hashable arguments that it takes after a Recorder. It returns the call's results.
Routine = tuple[Any, ...]

ONE, ZERO = 1.0, 0.0  # As defaults, these very objects need no checking.
_UNSCALED, _NOT_READ = scalar("alpha", ONE), scalar("beta", ZERO)

_MOST_REMEMBERED = 1024
_prepared: dict[tuple[Any, ...], Prepared] = {}
forget = _prepared.clear
in_forked_child(forget)  # The child cannot use its parent's drivers.


def call(
    routine: Routine,
    given: dict[str, Any],
    options: Options,
    device: Any,
    alpha: Any = ONE,
    beta: Any = ZERO,
    consumer: str = "",
) -> list[Any]:
    """`given` has the array arguments that are not None, by name. `consumer` (arrays/rule.py) defaults to the mode."""
    return call_on(open_arrays(given, device, consumer or options.mode), routine, given, options, device, alpha, beta)


def call_on(
    arrays: Arrays, routine: Routine, given: dict[str, Any], options: Options, device: Any, alpha: Any, beta: Any
) -> list[Any]:
    alpha, alpha_facts = _UNSCALED if alpha is ONE else scalar("alpha", alpha)
    beta, beta_facts = _NOT_READ if beta is ZERO else scalar("beta", beta)
    key = routine, options, alpha_facts, beta_facts, arrays.signature
    try:
        prepared = _prepared.get(key)
    except TypeError:  # A keyword is not hashable. Its check will name it.
        key = routine, checked_options(options), *key[2:]
        prepared = None
    if prepared is None:
        prepared = _remember(key, _Preparer(arrays, given, device, *key[:4]).prepare(trusted_plan))
    if prepared.guards and (copied := overwritten_inputs(prepared.guards, arrays)):
        preparer = _Preparer(arrays, given, device, *key[:4], copied)
        prepared = _prepared.get((key, copied)) or _remember((key, copied), preparer.prepare(trusted_plan))
        for slot in copied:
            arrays.detach(slot, preparer.options.memory_limit)
    return prepared.run(arrays, given, alpha, beta)


def first_plan(routine: Routine, given: dict[str, Any], options: Options, device: Any, alpha: Any, beta: Any) -> Plan:
    """Checks the call as `call` would, and runs nothing."""
    arrays, facts = open_arrays(given, device, options.mode), (scalar("alpha", alpha)[1], scalar("beta", beta)[1])
    prepared = _Preparer(arrays, given, device, routine, options, *facts).prepare(current_plan)
    overwritten_inputs(prepared.guards, arrays)
    return prepared.operations[0].plan


def rehearse(
    routine: Routine, given: dict[str, Any], options: Options, alpha: Any = 1.0, beta: Any = 0.0
) -> Sequence[Any]:
    """Checks the arguments, with no device. The routine's results come back as it gave them, views included."""
    facts = scalar("alpha", alpha)[1], scalar("beta", beta)[1]
    return _Preparer(open_arrays(given, None), given, None, routine, options, *facts).record(None)[1]


def from_numpy(values: NDArray[Any], like: Any, device: Any) -> Any:
    """A new array of the same kind as `like`, and in the same place."""
    arrays = open_arrays({"like": like}, device)
    try:
        array = arrays.new(values.shape, values.dtype.name)
        arrays.write(arrays.address(-1), values)
        return arrays.deliver(array, True)
    finally:
        arrays.finish(None)


def _remember(key: tuple[Any, ...], prepared: Prepared) -> Prepared:
    if len(_prepared) >= _MOST_REMEMBERED:
        forget()
    _prepared[key] = prepared
    return prepared


class _Preparer:
    """`copied` has the slots of the inputs that will be copied first, because an output overlaps them."""

    def __init__(
        self,
        arrays: Arrays,
        given: dict[str, Any],
        device: Any,
        routine: Routine,
        options: Options,
        alpha: ScalarFacts,
        beta: ScalarFacts,
        copied: tuple[int, ...] = (),
    ) -> None:
        self.arrays, self.names, self.device, self.routine = arrays, list(given), device, routine
        self.options, self.scalars, self.copied = checked_options(options), (alpha, beta), copied

    @standard_arithmetic()
    def prepare(self, planner: Callable[..., Plan]) -> Prepared:
        limit = self.options.memory_limit
        try:
            return self._within(limit, planner)
        except LimitError as error:
            needed = (limit or 0) + error.shortfall
        if self.arrays.may_overlap and not self.copied:  # The advice must cover the copies that would come next.
            self.copied = overwritten_inputs(find_guards(self.record(None)[0]), self.arrays)
        while True:  # The advice is a limit that has been seen to suffice, for every operation of the call.
            try:
                self._within(needed, current_plan)
                break
            except LimitError as error:
                needed += max(error.shortfall, needed // 64)
        copies = "".join(f" {self.names[slot - 1]} overlaps an output, so it is copied first." for slot in self.copied)
        raise MemoryError(
            f"memory_limit is {'the default' if limit is None else format_bytes(limit)}, and the smallest piece of "
            f"this work needs {format_bytes(needed)}.{copies} Pass memory_limit={needed} or more."
        )

    def record(self, limit: int | None) -> tuple[Recorder, Sequence[Any]]:
        arrays = self.arrays
        views = {
            name: View(
                (arrays.copy_layout if slot in self.copied else arrays.layout)(slot), slot, 0, arrays.is_writable(slot)
            )
            for slot, name in enumerate(self.names, 1)
        }
        if arrays.unlike_axes:
            check_pairing(self.routine, views, arrays.unlike_axes)
        recorder = Recorder(views, self.options._replace(memory_limit=limit), *self.scalars, arrays.immutable)
        recorder.spend(sum(arrays.copy_size(slot, limit) for slot in self.copied))
        return recorder, self.routine[0](recorder, *self.routine[1:])

    def _within(self, limit: int | None, planner: Callable[..., Plan]) -> Prepared:
        recorder, results = self.record(limit)
        guards = find_guards(recorder) if self.arrays.may_overlap else []
        on_host, operations = self.arrays.stream is None, []
        for note in recorder.notes:
            path = note.step or self.options.path
            plan = planner(note.problem, self._device_for(note), on_host, path, recorder.memory_limit)
            places = [(view.slot, view.offset) if view else NO_PLACE for view in note.views]
            operations.append(Operation.of(plan, places, note.scalars))
        return Prepared(recorder, operations, results, guards, on_host)

    def _device_for(self, note: Note) -> Device:
        if self.arrays.stream:
            return self.arrays.stream.device
        wanted = self.arrays.default_device if self.device is None else self.device
        if self.options.path:
            device = discovery.best_device(wanted)
            if (
                device.is_native
                and needs_a_driver(self.options.path)
                and discovery.wanted_or_set(wanted) in (None, "cpu")
            ):
                return discovery.opencl_cpu() or device
            return device
        chosen = discovery.chosen_device(wanted)
        if chosen is None or discovery.wanted_or_set(wanted) == "gpu":  # Which GPU is fastest depends on the mode.
            chosen = fastest_device(note.problem, None if chosen else discovery.best_cpu(), discovery.best_gpus)
        return chosen or discovery.devices()[0]  # which says what to install
