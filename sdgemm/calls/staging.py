"""Runs a plan on host arrays that its device cannot use where they lie, and returns when the results are in place.

Each block is copied to a staging area in pinned memory, and from there to the device. A GPU has two channels, each
with a stream and areas of its own, so that one channel's copies overlap the other's kernels. A device that shares
the host's memory stages only the arrays that are byte-swapped, misaligned, or fetched from a store.
"""

import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..arrays.host_copy import block_views, parallel_copy, staged_view
from ..arrays.source import fetch
from ..core.arithmetic import round_up
from ..core.device import Device
from ..core.errors import DeviceError, NothingWrittenError
from ..core.launch import Scalars
from ..core.layout import extent
from ..runtime.base import Address, Event, HostBytes, Stream
from ..runtime.discovery import open_stream, runtime
from ..runtime.fork import abandon_in_forked_child
from ..runtime.locks import turn
from ..runtime.native import stream as native
from .plan import Access, Plan, Step, staging_areas

_NO_ADDRESS = Address(None, 0)
_MOST_KEPT = 8  # sets of channels for one device. A second set is made only when two calls overlap.


class _Channel:
    """A stream and its device memory, which has the staging areas and then the workspace. It is kept between calls."""

    def __init__(self, device: Device) -> None:
        self.stream, self.shared = open_stream(device), device.shares_host_memory
        self._release_memory()
        self.forget()

    def _release_memory(self) -> None:
        self.memory = _NO_ADDRESS
        self.size = 0
        self.staging: HostBytes = np.empty(0, np.uint8)

    def forget(self) -> None:
        """Clear all that belongs to one plan's run."""
        self.in_use = False
        self.has_written = self.shared  # whether it may have written to the caller's arrays
        self.inputs_read: Event | None = None  # After this event, the staging areas may be filled again.
        self.holds: dict[int, tuple[Any, ...]] = {}  # the block that each input's area has now
        self.arriving: list[tuple[NDArray[Any], NDArray[Any]]] = []  # results to copy out, once they have arrived

    def reserve(self, staging: int, workspace: int) -> None:
        """Make sure that it has that many bytes of each kind."""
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

    def run(self, plan: Plan, step: Step, addresses: Sequence[Address], areas: list[int], scalars: Scalars) -> None:
        """Enqueue one step, with the copies before and after it. `deliver` then puts its results in their arrays."""
        if self.inputs_read:
            self.inputs_read.wait()
        self.in_use = True
        blocks: list[Address] = []  # where the kernels find each array
        downloads = []
        for index, (array, access) in enumerate(zip(plan.arrays, step.access, strict=True)):
            address, is_written = addresses[index].plus(step.offsets[index]), access is not Access.READ
            if array is None or access is Access.NONE:
                blocks.append(_NO_ADDRESS)
            elif array.resident:
                blocks.append(address)
            elif not plan.footprint.staged[index]:
                low, span = extent(step.shape, array.strides, array.item_size)
                blocks.append(self.stream.wrap(address.offset + low, span, is_written).plus(-low))
            elif array.fetched:
                blocks.append(self._fetch(plan, step, index, address, areas))
            else:
                theirs, ours = block_views(array, address.offset, step.shape, self.staging[areas[index] :])
                area, existing = self.staging[areas[index] :][: ours.nbytes], plan.existing_part(index, step)
                blocks.append(self.memory.plus(areas[index]))
                if is_written:
                    self.arriving.append((theirs, ours))
                    downloads.append((area, blocks[-1]))
                block = address.offset, theirs.shape, existing
                if access is Access.UPDATE or (access is Access.READ and self.holds.get(index) != block):
                    self.holds[index] = block
                    parallel_copy(ours[..., existing], theirs[..., existing])
                    if not self.shared:
                        self.stream.upload(blocks[-1], area)

        if not self.shared:
            self.inputs_read = self.stream.mark()
        buffers, offsets = zip(*blocks, self.memory.plus(areas[-1]), _NO_ADDRESS, strict=True)
        bound = runtime(plan.device.runtime).bind(plan.device, step.launches, len(buffers))
        bound(self.stream, buffers, offsets, scalars)
        if self.shared:
            self.stream.mark().wait()
            self.in_use = False
        else:
            for download in downloads:
                self.stream.download(*download)
            self.stream.mark()  # This also sends the work on its way.

    def _fetch(self, plan: Plan, step: Step, index: int, address: Address, areas: list[int]) -> Address:
        """Read a block of a Source, and return where it is. One that two operands share, as in XᵀX, is read once."""
        (source, offset), array, existing = address, plan.arrays[index], plan.existing_part(index, step)
        assert array
        ours = staged_view(array, step.shape, self.staging[areas[index] :], source.dtype)
        axes = sorted((stride, length) for stride, length in zip(array.strides, ours.shape, strict=True) if length > 1)
        block = source, offset, axes, existing
        held = next((earlier for earlier in range(index + 1) if self.holds.get(earlier) == block), None)
        if held is None:
            self.holds[index], held = block, index
            if ours[..., existing].size:
                fetch(ours[..., existing], source, offset + (existing.start or 0) * array.strides[-1], array.strides)
            if not self.shared:
                self.stream.upload(self.memory.plus(areas[index]), self.staging[areas[index] :][: ours.nbytes])
        return self.memory.plus(areas[held])

    def settle(self) -> None:
        """Wait for all that has been enqueued."""
        if self.in_use:
            self.stream.mark().wait()
            self.in_use = False

    def deliver(self) -> None:
        """Wait for the results of the last step, and copy them to the caller's arrays."""
        self.settle()
        while self.arriving:
            self.has_written = True
            parallel_copy(*self.arriving.pop())


class _Channels:
    """A device's channels. Each call has a set of them to itself."""

    def __init__(self) -> None:
        self.lock = threading.Lock()  # One call fills a device, and taking turns keeps memory to one call's.
        self.free: deque[list[_Channel]] = deque(maxlen=_MOST_KEPT)
        self.streams: deque[Stream] = deque(maxlen=_MOST_KEPT)  # for `resident_memory`

    @contextmanager
    def taken(self, plan: Plan) -> Iterator[list[_Channel]]:
        """Lend a set of channels, when it is this call's turn.

        A call that fetches waits for no turn, because it may itself wait for its store, or for Dask tasks that call us.
        """
        with nullcontext() if any(x and x.fetched for x in plan.arrays) else turn(self.lock):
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
    """Free the memory that is kept between calls, so that a benchmark sees all that a call needs."""
    native.spares.clear()
    _channels_of(device).free.clear()
    _channels_of(device).streams.clear()


@contextmanager
def resident_memory(device: Device, size: int) -> Iterator[tuple[Stream, Address]]:
    """Lend a stream and that much device memory, to a call on host arrays that keeps its temporaries on the device."""
    streams = _channels_of(device).streams
    try:
        stream = streams.pop()
    except IndexError:
        stream = open_stream(device)
    memory = stream.borrow(max(1, size))  # OpenCL has no empty buffers.
    yield stream, memory
    stream.mark().wait()
    stream.give_back(memory.buffer)
    streams.append(stream)


def run_staged(
    plan: Plan, addresses: Sequence[Address], scalars: Scalars, on_step: Callable[[], object] | None = None
) -> None:
    """Run a plan on the arrays whose first elements are at `addresses`. A fetched array's buffer is its Source.

    If a GPU fails before any of this plan's results has been copied out, the error is a NothingWrittenError.
    """
    areas = staging_areas(plan.block, plan.arrays, plan.footprint.staged)
    with _channels_of(plan.device).taken(plan) as taken:
        channels = taken[: plan.footprint.channels]
        try:
            for channel in channels:
                channel.reserve(areas[-1], plan.footprint.workspace)
            for step in plan.steps():
                if step.launches:
                    if not step.continues:
                        channels.reverse()
                        channels[0].deliver()
                    channels[0].run(plan, step, addresses, areas, scalars)
                if on_step:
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
