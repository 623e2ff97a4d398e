"""CUDA arrays whose library tells us neither its current stream nor how its allocator orders reuse.

Work goes on the legacy default stream, which each protocol can synchronise with. Every array is held until
that work is done.
"""

from concurrent.futures import ThreadPoolExecutor
from functools import cache
from math import prod
from typing import Any

import numpy as np
from cuda.core.utils import StridedMemoryView

from ..core.layout import ITEM_SIZES, Layout, row_major
from ..runtime.base import Event, Memory
from ..runtime.cuda import CudaStream
from ..runtime.discovery import cuda_device
from .base import Arrays, View, check_one_place, check_readable, check_same_device, dtype_name, too_large

LEGACY_STREAM = 1


@cache
def _keeper() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(1, "sdgemm-keeper")


def _keep_until(done: Event, held: list[Any]) -> None:
    done.wait()
    held.clear()


def hand_over(stream: CudaStream, consumer: int | None) -> None:
    """Orders a DLPack consumer's stream after ours. None is the legacy stream, and -1 asks for no ordering."""
    if consumer not in (None, -1, LEGACY_STREAM):
        stream.precede(int(consumer or 0))


class DeviceArray:
    """A result for a library that offers no way to make one of its own. Any library can take it without a copy."""

    def __init__(self, layout: Layout, memory: Memory, stream: CudaStream) -> None:
        self.shape, self.dtype = layout.shape, np.dtype(layout.dtype)
        self._memory, self._stream = memory, stream
        self.__cuda_array_interface__ = {
            "version": 3,
            "shape": self.shape,
            "typestr": self.dtype.str,
            "data": (memory.address, False),
            "strides": None,
            "stream": LEGACY_STREAM,
        }

    def __dlpack_device__(self) -> tuple[int, int]:
        return 2, int(self._stream.device.id.removeprefix("cuda:"))

    def __dlpack__(self, *, stream: int | None = None, **options: Any) -> Any:
        hand_over(self._stream, stream)
        return StridedMemoryView.from_cuda_array_interface(self, -1).__dlpack__(**options)


class ForeignCudaArrays(Arrays):
    stream: CudaStream

    def __init__(self, arrays: dict[str, Any], device: object) -> None:
        self._like = next(iter(arrays.values()))
        self._shared = {
            id(array): StridedMemoryView.from_any_interface(array, LEGACY_STREAM) for array in arrays.values()
        }
        # An empty array has no memory, and so may not know its device.
        places = {name: shared.device_id for name, x in arrays.items() if (shared := self._shared[id(x)]).ptr}
        check_one_place({name: f"cuda:{ordinal}" for name, ordinal in places.items()} or {"a": None})
        self.stream = CudaStream(cuda_device(next(iter(places.values()), 0)), LEGACY_STREAM)
        self._held: list[Any] = [*arrays.values(), *self._shared.values()]
        self._streams = {
            x.__cuda_array_interface__.get("stream") for x in arrays.values() if not hasattr(x, "__dlpack__")
        }
        check_same_device(self.stream.device, device)

    def view(self, array: Any, name: str) -> View:
        shared = self._shared.get(id(array)) or StridedMemoryView.from_any_interface(array, LEGACY_STREAM)
        self._held += array, shared
        dtype, shape = np.dtype(shared.dtype), tuple(shared.shape)
        steps = shared.strides or [prod(shape[axis + 1 :]) for axis in range(len(shape))]
        layout = Layout(dtype_name(dtype), shape, tuple(step * dtype.itemsize for step in steps))
        check_readable(name, dtype, shared.ptr, layout.strides)
        return View(layout, Memory(shared.ptr), 0, array, not shared.readonly)

    def empty(self, shape: tuple[int, ...], dtype: str) -> View:
        if hasattr(self._like, "__array_namespace__"):
            namespace = self._like.__array_namespace__()
            return self.view(namespace.empty(shape, dtype=getattr(namespace, dtype), device=self._like.device), "")
        try:
            memory = self.stream.allocate(max(1, prod(shape)) * ITEM_SIZES[dtype])
        except MemoryError as error:
            raise too_large(shape, dtype, f"{self.stream.device.id} has no room for it") from error
        layout = row_major(dtype, shape)
        return View(layout, memory, 0, DeviceArray(layout, memory, self.stream))

    def finish(self) -> None:
        for theirs in self._streams:  # Their next use of an output, or write to an input, must follow ours.
            hand_over(self.stream, theirs)
        _keeper().submit(_keep_until, self.stream.mark(), self._held)
