"""CuPy arrays."""

from typing import Any

import cupy

from ..core.layout import Layout
from ..runtime.base import Memory
from ..runtime.discovery import cuda_device
from .base import Arrays, View, check_one_place, check_readable, check_same_device, dtype_name, too_large


class CupyArrays(Arrays):
    def __init__(self, arrays: dict[str, Any], device: object) -> None:
        self._place = next(iter(arrays.values())).device
        check_one_place({name: f"cuda:{array.device.id}" for name, array in arrays.items()})
        home = cuda_device(self._place.id)
        check_same_device(home, device)
        from ..runtime.cuda import CudaStream

        self.stream = CudaStream(home, cupy.cuda.get_current_stream(self._place.id).ptr, self._allocate)

    def _allocate(self, size: int) -> Any:
        view = self.empty((size // 8 + 1,), "float64")
        return Memory(view.owner.data.ptr, view.owner)

    def view(self, array: Any, name: str) -> View:
        check_readable(name, array.dtype, array.data.ptr, array.strides)
        return View(Layout(dtype_name(array.dtype), array.shape, array.strides), Memory(array.data.ptr), 0, array)

    def empty(self, shape: tuple[int, ...], dtype: str) -> View:
        try:
            with self._place:
                return self.view(cupy.empty(shape, dtype), "")
        except MemoryError as error:
            raise too_large(shape, dtype, f"cuda:{self._place.id} has no room for it") from error
