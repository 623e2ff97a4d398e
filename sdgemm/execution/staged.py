"""Runs a plan on host arrays that its device cannot take as they are, and returns when the results are in place.

Blocks pass through pinned staging areas, in two channels with a stream each, so that one channel's copies overlap the
other's kernels. A device that shares host memory needs them only for byte-swapped and misaligned arrays, and
for those that are fetched.
"""

import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.arithmetic import round_up
from ..core.device import Device
from ..core.errors import DeviceError, NothingWrittenError
from ..core.plan import Plan
from ..core.problem import A2, CD, CD_IN, K, Problem
from ..core.structure import JOINED
from ..planning.planner import channel_count, fetches
from ..planning.schedule import Step, steps
from ..planning.workspace import lay_out_staging
from ..runtime.base import Address, Event, HostBytes
from ..runtime.discovery import open_stream, runtime
from ..runtime.fork import abandon_in_forked_child
from ..runtime.locks import turn
from ..runtime.native import stream as native
from .fetch import Source, fetch
from .host_copy import block_views, parallel_copy, staged_view

_NO_ADDRESS = Address(None, 0)
_MOST_KEPT = 8  # sets of channels for one device. It takes calls that overlap to make a second.


class _Channel:
    """A stream with its memory, [ staging | workspace ], which is kept from call to call."""

    def __init__(self, device: Device) -> None:
        self.stream, self.shared = open_stream(device), device.shares_host_memory
        self._release_memory()
        self.forget()

    def _release_memory(self) -> None:
        self.memory = _NO_ADDRESS
        self.size = 0
        self.staging: HostBytes = np.empty(0, np.uint8)

    def forget(self) -> None:
        self.in_use = False
        self.has_written = self.shared  # to the caller's arrays, for all that is known
        self.inputs_read: Event | None = None  # the staging areas may be refilled
        self.holds: dict[int, tuple[Any, ...]] = {}  # the block that each input's area has now
        self.arriving: list[tuple[NDArray[Any], NDArray[Any]]] = []  # results, to copy out when they are in

    def reserve(self, staging: int, workspace: int) -> None:
        if self.size >= staging + workspace and self.staging.size >= staging:
            return
        self._release_memory()
        size = round_up(staging + workspace, 1 << 16)
        if self.shared:
            self.staging, address = native.allocate(size)
            self.memory = self.stream.wrap(address, size, writable=True)
        else:
            self.staging = self.stream.allocate_pinned(round_up(max(staging, 1), 1 << 16))
            self.memory = self.stream.allocate(size)
        self.size = size

    def run(
        self,
        plan: Plan,
        step: Step,
        addresses: Sequence[int],
        owners: Sequence[Any],
        areas: list[int],
        alpha: complex,
        beta: complex,
    ) -> None:
        if self.inputs_read:
            self.inputs_read.wait()
        self.in_use = True
        blocks: list[Address] = []
        results = []
        for index, array in enumerate(plan.problem.arrays):
            if array is None or (index >= CD_IN and not step.last):
                blocks.append(_NO_ADDRESS)
                continue
            address = addresses[index] + step.offsets[index]
            if not plan.staged[index]:
                low, span = step.extents[index]
                blocks.append(self.stream.wrap(address + low, span, index >= CD).plus(-low))
                continue
            if array.fetched:
                blocks.append(self._fetched(plan.problem, step, index, owners[index], address, areas))
                continue
            theirs, ours = block_views(array, address, step.shape, self.staging[areas[index] :])
            area = self.staging[areas[index] :][: ours.nbytes]
            blocks.append(self.memory.plus(areas[index]))
            if index >= CD:
                self.arriving.append((theirs, ours))
                results.append((area, blocks[-1]))
            # Where only a triangle of the results is written, the rest must make the round trip unchanged.
            needed = (
                plan.problem.triangle.sign
                if index >= CD
                else self.holds.get(index) != (address, step.start[K], theirs.shape)
            )
            if needed:
                self.holds[index] = address, step.start[K], theirs.shape
                stretch = _existing_stretch(plan.problem, index, step)
                parallel_copy(ours[..., stretch], theirs[..., stretch])
                if not self.shared:
                    self.stream.upload(blocks[-1], area)

        if not self.shared:
            self.inputs_read = self.stream.mark()
        buffers, offsets = zip(*blocks, self.memory.plus(areas[-1]), _NO_ADDRESS, strict=True)
        bound = runtime(plan.device.runtime).bind(plan.device, step.launches, len(buffers))
        bound(self.stream, buffers, offsets, alpha, beta)
        if self.shared:
            self.stream.mark().wait()
            self.in_use = False
        else:
            for result in results:
                self.stream.download(*result)
            self.stream.mark()  # This also sends the work on its way.

    def _fetched(
        self, problem: Problem, step: Step, index: int, source: Source, offset: int, areas: list[int]
    ) -> Address:
        """Where the block is. One that an earlier operand has too, as in XᵀX, is fetched only once."""
        array, stretch = problem.arrays[index], _existing_stretch(problem, index, step)
        assert array
        ours = staged_view(array, step.shape, self.staging[areas[index] :], source.dtype)
        axes = sorted((stride, length) for stride, length in zip(array.strides, ours.shape, strict=True) if length > 1)
        block = source, offset, axes, stretch
        held = next((earlier for earlier in range(index + 1) if self.holds.get(earlier) == block), None)
        if held is None:
            self.holds[index], held = block, index
            if ours[..., stretch].size:
                fetch(ours[..., stretch], source, offset + (stretch.start or 0) * array.strides[K], array.strides)
            if not self.shared:
                self.stream.upload(self.memory.plus(areas[index]), self.staging[areas[index] :][: ours.nbytes])
        return self.memory.plus(areas[held])

    def settle(self) -> None:
        if self.in_use:
            self.stream.mark().wait()
            self.in_use = False

    def deliver(self) -> None:
        self.settle()
        while self.arriving:
            self.has_written = True
            parallel_copy(*self.arriving.pop())


def _existing_stretch(problem: Problem, index: int, step: Step) -> slice:
    """Each array of a joined operand exists for only half of k. The other half's addresses must not be touched."""
    operand, array = problem.arrays[index % A2], problem.arrays[index]
    if index >= CD_IN or not (operand and array) or operand.form != JOINED or not array.strides[K]:
        return slice(None)
    middle = max(0, problem.shape[K] // 2 - step.start[K])
    return slice(middle, None) if index < A2 else slice(middle)


class _Channels:
    """A device's channels. Each call has a set of them to itself."""

    def __init__(self) -> None:
        self.lock = threading.Lock()  # One call fills a device, and taking turns keeps memory to one call's.
        self.free: deque[list[_Channel]] = deque(maxlen=_MOST_KEPT)

    @contextmanager
    def taken(self, plan: Plan) -> Iterator[list[_Channel]]:
        """A call that fetches takes no turn: it may wait long for its store, or for Dask tasks that call us."""
        with nullcontext() if fetches(plan.problem) else turn(self.lock):
            try:
                channels = self.free.pop()
            except IndexError:
                channels = [_Channel(plan.device) for _ in range(1 if plan.device.shares_host_memory else 2)]
            try:
                yield channels
            finally:
                self.free.append(channels)


_channels: dict[tuple[str, bool], _Channels] = {}
abandon_in_forked_child(_channels)


def _channels_of(device: Device) -> _Channels:
    key = device.id, device.shares_host_memory  # The CPU is another Device for each number of threads.
    return _channels.get(key) or _channels.setdefault(key, _Channels())


def release_memory(device: Device) -> None:
    """Frees what is kept between calls, so that a benchmark sees all that a call needs."""
    native.spares.clear()
    _channels_of(device).free.clear()


def run_staged(
    plan: Plan,
    addresses: Sequence[int],
    alpha: complex,
    beta: complex,
    on_step: Callable[[], object] = int,
    owners: Sequence[Any] = (),
) -> None:
    """`addresses` gives the first element of each of the Problem's arrays, and `owners` the Source of a fetched one.

    If a GPU fails before any of this plan's results has been copied out, the error is a NothingWrittenError.
    """
    areas = lay_out_staging(plan.problem, plan.block, plan.staged) if any(plan.staged) else [0]
    with _channels_of(plan.device).taken(plan) as taken:
        channels = taken[: channel_count(plan.problem, plan.block, plan.device)]
        try:
            for channel in channels:
                channel.reserve(areas[-1], plan.workspace_bytes)
            for step in steps(plan):
                if step.launches and step.start[K] == 0:
                    channels.reverse()
                    channels[0].deliver()
                if step.launches:
                    channels[0].run(plan, step, addresses, owners, areas, alpha, beta)
                on_step()
            for channel in reversed(channels):
                channel.deliver()
        except (DeviceError, MemoryError) as error:
            if any(channel.has_written for channel in channels):
                raise
            raise NothingWrittenError.like(error) from error
        finally:
            for channel in channels:
                try:
                    with suppress(DeviceError, MemoryError):  # It can fail only where an error is on its way already.
                        channel.settle()  # After Ctrl-C too: a kernel may still be at work in the caller's arrays.
                finally:
                    channel.forget()
