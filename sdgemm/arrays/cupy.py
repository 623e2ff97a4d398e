"""Reads and makes CuPy arrays."""

from typing import Any

import cupy

from ..core.layout import Layout
from ..runtime.base import Address
from ..runtime.discovery import cuda_device
from .base import Arrays, check_one_place, check_same_device, device_layout, dtype_name, too_large
from .integers import device_integers
from .rule import holds_wide_integers


class CupyArrays(Arrays):
    """CuPy arrays on one GPU. The work goes on CuPy's current stream, and takes its memory from CuPy's allocator."""

    def __init__(self, given: dict[str, Any], device: object, consumer: str) -> None:
        self._place = next(iter(given.values())).device
        check_one_place({name: f"cuda:{array.device.id}" for name, array in given.items()})
        home = cuda_device(self._place.id)
        check_same_device(home, device)
        from ..runtime.cuda.stream import CudaStream

        for name, array in given.items():
            if array.dtype.kind in "iu" and holds_wide_integers(name, dtype := dtype_name(array.dtype), consumer):
                with self._place:
                    given = given | {name: device_integers(name, array, dtype, consumer, _widen, cupy.asnumpy)}
        self.stream = CudaStream(home, cupy.cuda.get_current_stream(self._place.id).ptr, _allocator(self._place))
        self.buffers, self.offsets = [None, *given.values()], [0, *(x.data.ptr for x in given.values())]
        self._layouts = [device_layout(name, x.dtype, x.shape, x.strides, x.data.ptr) for name, x in given.items()]
        self.signature = home, *given, *self._layouts

    def layout(self, slot: int) -> Layout:
        return self._layouts[slot - 1]

    def new(self, shape: tuple[int, ...], dtype: str) -> Any:
        array = _empty(self._place, shape, dtype)
        self.buffers.append(array)
        self.offsets.append(array.data.ptr)
        return array


def _widen(array: Any) -> Any:
    return array.astype("float64")


def _empty(place: Any, shape: tuple[int, ...], dtype: str) -> Any:
    try:
        with place:
            return cupy.empty(shape, dtype)
    except MemoryError as error:
        raise too_large(shape, dtype, f"cuda:{place.id} has no room for it") from error


def _allocator(place: Any) -> Any:
    """Return a function that allocates a number of bytes through CuPy, on the CuPy device `place`."""
    return lambda size: Address(array := _empty(place, (size,), "uint8"), array.data.ptr)
