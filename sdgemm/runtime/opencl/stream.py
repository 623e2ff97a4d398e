"""Allocates, copies and launches on an OpenCL queue."""

import struct
from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any, ParamSpec, TypeVar

import numpy as np
import pyopencl as cl

from ...core.device import Device
from ...core.errors import DeviceError, format_bytes
from ...core.launch import Launch, Scalars
from ...core.memory import host_bytes_at
from ..base import Address, Bound, Event, HostBytes, Stream
from ..fork import check_not_forked
from ..locks import set_up
from .devices import handle_of
from .keeper import hold, is_done
from .programs import programs_for

P = ParamSpec("P")
T = TypeVar("T")

_READ_WRITE = cl.mem_flags.READ_WRITE
_WRAP_FLAGS = (cl.mem_flags.USE_HOST_PTR | cl.mem_flags.READ_ONLY, cl.mem_flags.USE_HOST_PTR | _READ_WRITE)
_OUT_OF_ORDER = cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE
_MOST_SPARES = 4  # workspaces kept for each context
_OUT_OF_MEMORY = (cl.status_code.MEM_OBJECT_ALLOCATION_FAILURE, cl.status_code.OUT_OF_HOST_MEMORY)


def _translated(method: Callable[P, T]) -> Callable[P, T]:
    """Wrap a function so that it raises pyopencl's errors as MemoryError or DeviceError."""

    @wraps(method)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        try:
            return method(*args, **kwargs)
        except cl.Error as error:
            if error.code in _OUT_OF_MEMORY:
                raise MemoryError(f"The device is out of memory ({error}). Free some, or work in parts.") from error
            raise DeviceError(f"OpenCL failed: {error}. Another device may work: see sdgemm.devices().") from error

    return call


class OpenCLStream(Stream):
    """One call's work on a queue. Each command waits for the one before, so the queue may be out of order."""

    def __init__(self, queue: Any, wait_for: Sequence[Any] = ()) -> None:
        check_not_forked()
        self.queue, self._programs = queue, programs_for(queue)
        self.context, self.device = self._programs.context, self._programs.device
        self._after = list(wait_for)
        self.last_event: Any = None

    def wait_for(self, event: Any) -> None:
        """Make the next command wait for an event too."""
        self._after.append(event)

    def _enqueued(self, event: Any) -> None:
        self._after, self.last_event = [event], event

    @_translated
    def enqueue(
        self, buffers: Sequence[Any], offsets: Sequence[int], scalars: Scalars, launches: Sequence[Launch]
    ) -> None:
        """Enqueue the launches, with this call's buffers, offsets and scalars."""
        programs = self._programs
        for kernel, groups, bindings, fixed_fields, own_scalars in launches:
            starts = [offsets[slot] + offset for slot, offset in bindings]
            count = kernel.signature.scalars
            arguments = (
                struct.pack(f"{count}d{len(starts)}q", *(own_scalars or scalars)[:count], *starts) + fixed_fields
            )
            free = programs.free[kernel]
            try:
                compiled = free.pop()
            except IndexError:
                compiled = programs.new_kernel_object(kernel)
            compiled.set_args(arguments, *[buffers[slot] for slot, _ in bindings])
            sizes = (groups * kernel.threads,), (kernel.threads,)
            self._enqueued(cl.enqueue_nd_range_kernel(self.queue, compiled, *sizes, None, self._after))
            free.append(compiled)

    @_translated
    def allocate(self, size: int) -> Address:
        if size > self.device.max_allocation:
            raise MemoryError(
                f"{format_bytes(size)} are needed in one piece, and {self.device.name} allocates at most "
                f"{format_bytes(self.device.max_allocation)}. Multiply in parts."
            )
        return Address(cl.Buffer(self.context, _READ_WRITE, size), 0)

    @_translated
    def borrow(self, size: int) -> Address:
        buffer, last_use = self._programs.spares.pop(self.queue.int_ptr, (None, None))
        fits = buffer is not None and buffer.size >= size
        if fits and (not self.queue.properties & _OUT_OF_ORDER or is_done(last_use)):
            return Address(buffer, 0)
        return self.allocate(size)

    def give_back(self, buffer: Any) -> None:
        if len(spares := self._programs.spares) >= _MOST_SPARES:
            spares.clear()
        if self.last_event is not None:
            spares[self.queue.int_ptr] = buffer, self.last_event

    @_translated
    def allocate_pinned(self, size: int) -> HostBytes:
        buffer = cl.Buffer(self.context, _READ_WRITE | cl.mem_flags.ALLOC_HOST_PTR, size)
        flags = cl.map_flags.READ | cl.map_flags.WRITE
        mapped: HostBytes = cl.enqueue_map_buffer(self.queue, buffer, flags, 0, (size,), np.uint8)[0]
        return mapped

    @_translated
    def wrap(self, address: int, size: int, writable: bool) -> Address:
        return Address(cl.Buffer(self.context, _WRAP_FLAGS[writable], size, host_bytes_at(address)), 0)

    @_translated
    def upload(self, target: Address, source: HostBytes) -> None:
        self._copy(target.buffer, source, dst_offset=target.offset, is_blocking=False)

    @_translated
    def download(self, target: HostBytes, source: Address) -> None:
        self._copy(target, source.buffer, src_offset=source.offset, is_blocking=False)

    @_translated
    def copy(self, target: Address, source: Address, size: int) -> None:
        self._copy(target.buffer, source.buffer, dst_offset=target.offset, src_offset=source.offset, byte_count=size)

    def _copy(self, target: Any, source: Any, **how: int) -> None:
        event = cl.enqueue_copy(self.queue, target, source, wait_for=self._after, **how)
        self._enqueued(event)
        self.keep_alive(None)  # Dropping pyopencl's event for a host copy would wait for the copy.

    def keep_alive(self, things: object) -> None:
        """Keep `things`, and the last event, alive until the work enqueued so far is done."""
        if self.last_event is not None:
            hold(self.last_event, things)

    @_translated
    def mark(self) -> Event:
        if self.last_event is None:
            self._enqueued(cl.enqueue_marker(self.queue, wait_for=self._after))
        self.queue.flush()
        return _Event(self.last_event)


def bind(device: Device, launches: Sequence[Launch], slots: int) -> Bound:
    """Return a function that enqueues the launches on an OpenCLStream.

    Kernels belong to a context, and offsets change from call to call, so little can be laid out beforehand.
    """
    return lambda stream, *arguments: stream.enqueue(*arguments, launches)


class _Event:
    """A pyopencl event whose errors are raised as MemoryError or DeviceError."""

    def __init__(self, event: Any) -> None:
        self._event = event

    @_translated
    def wait(self) -> None:
        self._event.wait()


_own_contexts: dict[str, Any] = {}  # the library's own context for each device, by the device's id


@_translated
def open_stream(device: Device) -> OpenCLStream:
    """Return a stream on a new queue, in the library's own context for the device."""
    check_not_forked()
    if device.id not in _own_contexts:
        _own_contexts.setdefault(device.id, set_up(lambda: cl.Context([handle_of(device)])))
    return OpenCLStream(cl.CommandQueue(_own_contexts[device.id]))
