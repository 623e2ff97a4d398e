"""pyopencl arrays. They stay on their device, and their events are honoured and kept."""

from math import prod
from typing import Any

import numpy as np
import pyopencl as cl
import pyopencl.array

from ..core.errors import format_bytes
from ..core.layout import ITEM_SIZES, Layout, row_major
from ..runtime.opencl import OpenCLStream
from .base import Arrays, View, check_readable, check_same_device, dtype_name, too_large


def locate_buffer(buffer: Any, offset: int) -> tuple[int, int]:
    """Sub-buffers of one buffer share an address space, as do buffers over host memory."""
    if parent := buffer.associated_memobject:
        return locate_buffer(parent, offset + buffer.offset)
    if buffer.flags & cl.mem_flags.USE_HOST_PTR:
        return 0, buffer.get_host_array(1, np.uint8).ctypes.data + offset
    return buffer.int_ptr, offset


class OpenCLArrays(Arrays):
    stream: OpenCLStream

    def __init__(self, arrays: dict[str, Any], device: object) -> None:
        self._arrays = list(arrays.values())
        queue = device if isinstance(device, cl.CommandQueue) else None
        self._queue: Any = queue or next((x.queue for x in self._arrays if x.queue), None)
        if self._queue is None:
            raise ValueError("The arrays have no queue. Pass one as device=, or use a.with_queue(queue).")
        self.stream = OpenCLStream(self._queue, [event for x in self._arrays for event in x.events])
        for name, array in arrays.items():
            if array.context != self.stream.context:
                raise ValueError(f"{name} belongs to another OpenCL context. Make all arrays and the queue in one.")
            # pyopencl does not record every operation as an event, so wait for all that another queue holds.
            if array.queue is not self._queue and array.queue is not None and array.queue != self._queue:
                self.stream.wait_for(cl.enqueue_marker(array.queue))
                array.queue.flush()
        if queue is None:
            check_same_device(self.stream.device, device)

    def view(self, array: Any, name: str) -> View:
        dtype, buffer = array.dtype, array.base_data
        check_readable(name, dtype, array.offset, array.strides)
        if buffer is not None and not isinstance(buffer, cl.MemoryObjectHolder):
            raise TypeError(f"{name} is in shared virtual memory. Pass an array that is backed by a pyopencl.Buffer.")
        writable = name in ("a", "b") or buffer is None or not buffer.flags & cl.mem_flags.READ_ONLY
        return View(Layout(dtype_name(dtype), array.shape, array.strides), buffer, array.offset, array, writable)

    def empty(self, shape: tuple[int, ...], dtype: str) -> View:
        layout, count, most = row_major(dtype, shape), prod(shape), self.stream.device.max_allocation
        if count * ITEM_SIZES[dtype] > most:
            raise too_large(shape, dtype, f"the device allocates at most {format_bytes(most)} at once")
        try:
            # The fast constructor skips checks that would take longer than the rest of the call.
            array = cl.array.Array(
                None, shape, np.dtype(dtype), allocator=self._arrays[0].allocator, strides=layout.strides,
                _fast=True, _size=count, _context=self.stream.context, _queue=self._queue,
            )  # fmt: skip
        except cl.MemoryError as error:
            raise too_large(shape, dtype, "the device has no room for it") from error
        self._arrays.append(array)
        return View(layout, array.base_data, 0, array)

    def locate(self, view: View) -> tuple[int, int]:
        return (0, 0) if view.buffer is None else locate_buffer(view.buffer, view.offset)

    def finish(self) -> None:
        if (event := self.stream.last_event) is None:
            return
        self._queue.flush()
        for array in self._arrays:
            # Inputs get the event too, so that a later write to one waits for our reads. It follows all their
            # earlier events and so replaces them; add_event would block once it had collected a dozen.
            array.events[:] = [event, *(x for x in array.events if isinstance(x, cl.NannyEvent) and _pending(x))]


def _pending(event: Any) -> bool:
    return bool(event.command_execution_status > cl.command_execution_status.COMPLETE)
