"""Runs a routine on a caller's arrays. Every public function that computes comes through here.

The first call of its kind is recorded and planned. A later call whose routine, options and arrays look the same takes
that preparation from a cache, and only runs it. If it is a small call on numpy arrays, the native engine does
all of that by itself (shortcut.py).
"""

from collections.abc import Sequence
from functools import partial
from operator import is_
from typing import Any, NamedTuple

from numpy.typing import NDArray

from ..arrays import open_arrays
from ..arrays.base import Arrays
from ..core.errors import LimitError, NothingWrittenError, format_bytes
from ..core.launch import Scalars
from ..core.memory import AFFORDABLE_BYTES, free_host_memory
from ..runtime import discovery
from ..runtime.fork import in_forked_child
from ..runtime.native.library import standard_arithmetic
from .guards import find_guards, overwritten_inputs
from .operation import Operation
from .options import Options, ScalarFacts, checked_options, checked_scalars
from .placement import choose_device
from .plan import Plan, Site
from .prepared import Prepared
from .recorder import Recorder
from .routine import Routine, check_pairing
from .shortcut import forget_shortcuts, keep_shortcut, try_shortcut
from .views import View

# A key is the routine, the options, the facts about the scalars and the arrays' signature, and perhaps a _Variation.
_Key = tuple[Any, ...]
_MOST_KEPT_BYTES = 16 << 20
_prepared: dict[_Key, Prepared] = {}
_kept_bytes = 0
derived: dict[Any, Any] = {}  # what callers have made from prepared calls, by their own keys. It is dropped with them.


def forget() -> None:
    """Drop every prepared call, so that later calls are recorded and given their devices afresh."""
    global _kept_bytes
    _prepared.clear()
    derived.clear()
    forget_shortcuts()
    _kept_bytes = 0


in_forked_child(forget)  # The child cannot use its parent's drivers.


def call(
    routine: Routine, given: dict[str, Any], options: Options, device: Any, scalars: tuple[Any, Any] = (1.0, 0.0)
) -> list[Any]:
    """Run a routine, and return its results. `given` has the array arguments that are not None, by name.

    The two `scalars` can change without the call being prepared again. For a product they are alpha and beta.
    """
    if results := try_shortcut(routine, given, options, device, scalars):
        return list(results)
    arrays = open_arrays(given, device, routine.consumer or options.mode)
    return call_on(arrays, routine, given, options, device, scalars)


def call_on(
    arrays: Arrays,
    routine: Routine,
    given: dict[str, Any],
    options: Options,
    device: Any,
    scalars: tuple[Any, Any] = (1.0, 0.0),
) -> list[Any]:
    """Do the same as `call`, on arrays that have been opened already."""
    values, facts = checked_scalars(*scalars)
    key = routine, options, facts, arrays.signature
    try:
        prepared = _prepared.get(key)
    except TypeError:  # A keyword is not hashable. Its check will name it.
        key = routine, checked_options(options), *key[2:]
        prepared = None
    variation = _USUAL
    try:
        if prepared is None:
            prepared = _keep(key, _Preparer(arrays, given, device, *key[:3]).prepare())
        if (prepared.guards or prepared.host_bytes) and (varied := _variation(prepared, arrays)) != _USUAL:
            preparer = _Preparer(arrays, given, device, *key[:3], varied)
            prepared = _prepared.get((*key, varied)) or _keep((*key, varied), preparer.prepare())
            for slot in varied.copied:
                arrays.detach(slot, preparer.options.memory_limit)
            variation = varied
        results = prepared.run(arrays, given, values)
        # A shortcut takes the caller's arrays as they are, so it cannot serve a call that converts or copies one.
        if prepared.shortcut and all(map(is_, given.values(), arrays.buffers[1:])):
            keep_shortcut(prepared.shortcut, routine, given, options, device, scalars)
        return results
    except NothingWrittenError:
        was_our_choice = discovery.wanted_or_set(device) is None and not (arrays.default_device or options.path)
        if arrays.stream or not was_our_choice or not discovery.best_cpu():
            raise
    return _run_on_cpu(arrays, given, key, variation, values)


class _Variation(NamedTuple):
    """What can differ between two calls that look the same, and calls for other plans."""

    copied: tuple[int, ...] = ()  # the slots of the inputs that are copied first, because an output overlaps them
    host_room: int | None = None  # the working memory that a host can spare, if it is short of memory


_USUAL = _Variation()


def _variation(prepared: Prepared, arrays: Arrays) -> _Variation:
    room = None
    if prepared.host_bytes and prepared.host_bytes > (spare := max(AFFORDABLE_BYTES, free_host_memory() // 4)):
        room = 1 << spare.bit_length() - 1  # A power of two, so that there are few such preparations.
    return _Variation(overwritten_inputs(prepared.guards, arrays), room)


def _run_on_cpu(arrays: Arrays, given: dict[str, Any], key: _Key, done: _Variation, scalars: Scalars) -> list[Any]:
    """Start a call again after the GPU that we chose has failed. `done` has the inputs that were copied for it."""
    forget()  # Later calls choose their devices afresh, and so pass over a GPU that would not start.
    del arrays.buffers[len(given) + 1 :], arrays.offsets[len(given) + 1 :]
    routine, options, facts, _ = key
    preparer = _Preparer(arrays, given, "cpu", routine, options, facts, done)
    varied = _variation(prepared := preparer.prepare(), arrays)
    if varied != _USUAL:
        preparer.variation = varied._replace(copied=done.copied + varied.copied)
        prepared = preparer.prepare()
        for slot in varied.copied:
            arrays.detach(slot, preparer.options.memory_limit)
    return prepared.run(arrays, given, scalars)


def _keep(key: _Key, prepared: Prepared) -> Prepared:
    """Put a preparation in the cache, unless it is very large. A full cache is emptied first."""
    global _kept_bytes
    if (size := prepared.size + 4096) <= _MOST_KEPT_BYTES // 2:
        if _kept_bytes + size > _MOST_KEPT_BYTES:
            forget()
        _prepared[key] = prepared
        _kept_bytes += size
    return prepared


def kept_preparation(routine: Routine, given: dict[str, Any], options: Options) -> Prepared | None:
    """Return the preparation that an earlier call has left in the cache, if it had no device and no scalars."""
    arrays = open_arrays(given, None, routine.consumer or options.mode)
    return _prepared.get((routine, options, checked_scalars(1.0, 0.0)[1], arrays.signature))


def plans_of(
    routine: Routine, given: dict[str, Any], options: Options, device: Any, scalars: tuple[Any, Any]
) -> list[Plan]:
    """Check a call as `call` would, and return its plans. Nothing is run."""
    arrays = open_arrays(given, device, routine.consumer or options.mode)
    preparer = _Preparer(arrays, given, device, routine, options, checked_scalars(*scalars)[1])
    preparer.variation = _variation(prepared := preparer.prepare(is_dry_run=True), arrays)
    return (prepared if preparer.variation == _USUAL else preparer.prepare(is_dry_run=True)).plans


def rehearse(
    routine: Routine, given: dict[str, Any], options: Options, scalars: tuple[Any, Any] = (1.0, 0.0)
) -> Sequence[Any]:
    """Check a call's arguments without planning it, and return the routine's results, with Views for arrays."""
    preparer = _Preparer(open_arrays(given, None), given, "cpu", routine, options, checked_scalars(*scalars)[1])
    return preparer.record(None)[1]


def from_numpy(values: NDArray[Any], like: Any, device: Any) -> Any:
    """Return a copy of the values as an array of the same kind as `like`, and in the same place."""
    arrays = open_arrays({"like": like}, device)
    try:
        array = arrays.new(values.shape, values.dtype.name)
        arrays.write(arrays.address(-1), values)
        return arrays.deliver(array, True)
    finally:
        arrays.finish(None)


class _Preparer:
    """Records a routine and plans its operations, within the caller's memory limit."""

    def __init__(
        self,
        arrays: Arrays,
        given: dict[str, Any],
        device: Any,
        routine: Routine,
        options: Options,
        scalar_facts: tuple[ScalarFacts, ScalarFacts],
        variation: _Variation = _USUAL,
    ) -> None:
        self.arrays, self.names, self.routine = arrays, list(given), routine
        if arrays.stream:
            device = arrays.stream.device  # Arrays on a device are used where they are.
        self._device_for = partial(choose_device, wanted=arrays.default_device if device is None else device)
        self.options, self.scalar_facts, self.variation = checked_options(options), scalar_facts, variation

    @standard_arithmetic()
    def prepare(self, is_dry_run: bool = False) -> Prepared:
        """Return the prepared call, or raise a MemoryError that names a limit which has been seen to suffice."""
        limit = self.options.memory_limit
        try:
            return self._within(limit, is_dry_run)
        except LimitError as error:
            needed = (limit or 0) + error.shortfall
        copied = self.variation.copied
        if self.arrays.may_overlap and not copied:  # The advice must cover the copies that would come next.
            copied = overwritten_inputs(find_guards(self.record(None)[0]), self.arrays)
        self.variation = _Variation(copied)
        while True:
            try:
                self._within(needed, is_dry_run=True)
                break
            except LimitError as error:
                needed += max(error.shortfall, needed // 64)
        copies = "".join(f" {self.names[slot - 1]} overlaps an output, so it is copied first." for slot in copied)
        raise MemoryError(
            f"memory_limit is {'the default' if limit is None else format_bytes(limit)}, and the smallest piece of "
            f"this work needs {format_bytes(needed)}.{copies} Pass memory_limit={needed} or more."
        )

    def record(self, limit: int | None) -> tuple[Recorder, Sequence[Any]]:
        arrays, copied = self.arrays, self.variation.copied
        views = {
            name: View(
                (arrays.copy_layout if slot in copied else arrays.layout)(slot), slot, 0, arrays.is_writable(slot)
            )
            for slot, name in enumerate(self.names, 1)
        }
        if arrays.unlike_axes:
            check_pairing(self.routine, {name: len(view.shape) for name, view in views.items()}, arrays.unlike_axes)
        options, on_host = self.options._replace(memory_limit=limit), arrays.stream is None
        recorder = Recorder(views, options, self.scalar_facts, self._device_for, on_host, arrays.immutable)
        recorder.spend(sum(arrays.copy_size(slot, limit) for slot in copied))
        return recorder, self.routine.record(recorder)

    def _within(self, limit: int | None, is_dry_run: bool) -> Prepared:
        recorder, results = self.record(limit)
        guards = find_guards(recorder) if self.arrays.may_overlap else []
        on_host = self.arrays.stream is None

        def plan(operation: Operation) -> Plan:
            device = recorder.device or self._device_for(operation.demand())
            uses_host = on_host and not all(view.layout.resident for view in operation.views if view)
            return operation.plan(Site(device, uses_host, recorder.memory_limit, self.variation.host_room), is_dry_run)

        return Prepared(recorder, results, plan, guards, on_host, self.routine.activity)
