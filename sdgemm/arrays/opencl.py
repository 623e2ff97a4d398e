"""Reads and makes pyopencl arrays. They stay on their device, and a call waits for their events and adds its own."""

from functools import lru_cache
from math import prod
from typing import Any

import numpy as np
import pyopencl as cl
import pyopencl.array

from ..core.errors import format_bytes
from ..core.layout import ITEM_SIZES, Layout, extent
from ..runtime.base import Address
from ..runtime.opencl.keeper import is_done, needs_holding
from ..runtime.opencl.stream import OpenCLStream
from . import rule
from .base import Arrays, check_same_device, device_layout, too_large


def locate_buffer(buffer: Any, offset: int) -> tuple[int, int]:
    """Return a number for a buffer's address space, and the address in it of the byte at `offset`.

    Sub-buffers of one buffer share an address space, as do all buffers over host memory.
    """
    if parent := buffer.associated_memobject:
        return locate_buffer(parent, offset + buffer.offset)
    if buffer.flags & cl.mem_flags.USE_HOST_PTR:
        return 0, buffer.get_host_array(1, np.uint8).ctypes.data + offset
    return buffer.int_ptr, offset


class OpenCLArrays(Arrays):
    """pyopencl arrays of one context. The work goes on the queue in `device=`, or else on the first array's queue."""

    stream: OpenCLStream

    def __init__(self, given: dict[str, Any], device: object, consumer: str) -> None:
        self._arrays = list(given.values())
        queue: Any = (
            device if isinstance(device, cl.CommandQueue) else next((x.queue for x in self._arrays if x.queue), None)
        )
        if queue is None:
            name = next(iter(given))
            raise ValueError(f"The arrays have no queue. Pass one as device=, or pass {name}.with_queue(queue).")
        self.stream = stream = OpenCLStream(queue, [event for x in self._arrays for event in x.events])
        if device is not queue:
            check_same_device(stream.device, device)
        self.buffers, self.offsets, self._layouts, self._writable = [None], [0], [], []
        for name, array in given.items():
            if array.context != stream.context:
                raise ValueError(f"{name} belongs to another OpenCL context. Make all arrays and the queue in one.")
            buffer = array.base_data
            if buffer is not None and not isinstance(buffer, cl.MemoryObjectHolder):
                raise TypeError(
                    f"{name} is in shared virtual memory. Pass an array that is backed by a pyopencl.Buffer."
                )
            # pyopencl does not record every operation as an event, so wait for all that another queue holds.
            if array.queue is not queue and array.queue is not None and array.queue != queue:
                stream.wait_for(cl.enqueue_marker(array.queue))
                array.queue.flush()
            layout = device_layout(name, array.dtype, array.shape, array.strides, array.offset)
            if rule.holds_wide_integers(name, layout.dtype, consumer):
                array = self._widened(name, array, layout, consumer)
                buffer, layout = array.base_data, Layout("float64", array.shape, array.strides)
            self.buffers.append(buffer)
            self.offsets.append(array.offset)
            self._layouts.append(layout)
            self._writable.append(buffer is None or not buffer.flags & cl.mem_flags.READ_ONLY)
        self.signature = stream.device, *given, *self._layouts, *self._writable

    def _widened(self, name: str, array: Any, layout: Layout, consumer: str) -> Any:
        """Return a float64 copy of an array of wide integers. 64-bit ones are first checked on the host.

        pyopencl converts only contiguous arrays, so the whole span that the array lies in is converted.
        """
        dtype = rule.unseen_integer_type(name, layout.dtype, consumer)
        queue, size = self.stream.queue, array.dtype.itemsize
        if not array.size:
            return cl.array.Array(queue, array.shape, dtype)
        low, span = extent(array.shape, array.strides, size)
        whole = cl.array.Array(queue, span // size, array.dtype, data=array.base_data, offset=array.offset + low)
        whole.add_event(cl.enqueue_marker(array.queue or queue, wait_for=array.events))
        (array.queue or queue).flush()
        if size == 8:
            rule.check_integers(name, np.ndarray(array.shape, array.dtype, whole.get(), -low, array.strides))
        wide, scale = whole.astype(dtype), dtype.itemsize // size
        self._arrays.append(wide)
        self.stream.wait_for(wide.events[-1])
        strides = tuple(scale * stride for stride in array.strides)
        return cl.array.Array(queue, array.shape, dtype, data=wide.base_data, offset=-low * scale, strides=strides)

    def layout(self, slot: int) -> Layout:
        return self._layouts[slot - 1]

    def is_writable(self, slot: int) -> bool:
        return self._writable[slot - 1]

    def new(self, shape: tuple[int, ...], dtype: str) -> Any:
        if prod(shape) * ITEM_SIZES[dtype] > (most := self.stream.device.max_allocation):
            raise too_large(shape, dtype, f"the device allocates at most {format_bytes(most)} at once")
        try:
            pattern = _pattern(self.stream.context, shape, dtype)
            array = cl.array.empty_like(pattern, queue=self.stream.queue, allocator=self._arrays[0].allocator)
        except cl.MemoryError as error:
            raise too_large(shape, dtype, "the device has no room for it") from error
        self._arrays.append(array)
        self.buffers.append(array.base_data)
        self.offsets.append(0)
        return array

    def locate(self, slot: int) -> tuple[int, int]:
        return locate_buffer(self.buffers[slot], self.offsets[slot])

    def finish(self, borrowed: Address | None) -> None:
        super().finish(borrowed)
        if (event := self.stream.last_event) is None:
            return
        self.stream.queue.flush()
        if held := [x.base_data for x in self._arrays if needs_holding(x.base_data)]:
            self.stream.keep_alive(held)
        for array in self._arrays:
            # Inputs get the event too, so that a later write to one waits for our reads. It follows all their
            # earlier events and so replaces them; add_event would block once it had collected a dozen.
            # An unfinished host copy's event (a NannyEvent) is kept, because dropping it would wait for the copy.
            array.events[:] = [event, *(x for x in array.events if isinstance(x, cl.NannyEvent) and not is_done(x))]


@lru_cache(maxsize=8)
def _pattern(context: Any, shape: tuple[int, ...], dtype: str) -> Any:
    """Return an array of this shape and type, backed by a single byte, to pass to `empty_like`.

    `empty_like` takes a fifth of the time of making an array from its shape.
    """
    return cl.array.Array(context, shape, dtype, data=cl.Buffer(context, cl.mem_flags.READ_WRITE, 1))
