"""JAX arrays on the CPU, and the checks that hold for those on a GPU too."""

from typing import Any

import jax
import numpy as np

from ..runtime.discovery import cuda_device
from .base import Arrays, View, check_one_place
from .host import HostArrays


def open_jax(arrays: dict[str, Any], device: object) -> Arrays:
    for name, array in arrays.items():
        if isinstance(array, jax.core.Tracer):
            raise TypeError(f"{name} is being traced. Call sdgemm outside jit, grad and vmap, or by jax.pure_callback.")
        if len(array.devices()) > 1:
            raise ValueError(f"{name} is spread over several devices. Move it to one with jax.device_put.")
    place = check_one_place({name: next(iter(array.devices())) for name, array in arrays.items()})
    if place.platform == "cpu":
        return _CpuArrays(arrays, device)
    if place.platform != "gpu":
        raise ValueError(f"a is on {place}, and only CPU and NVIDIA arrays can be read. Pass numpy.asarray(a).")
    cuda_device(0)  # for its error, if the extra or the driver is missing
    from .jax_cuda import JaxCudaArrays

    return JaxCudaArrays(arrays, device)


def check_available(dtype: str) -> None:
    if jax.dtypes.canonicalize_dtype(dtype) != dtype:
        raise ValueError(
            f"The result is {dtype}, which JAX would round, because float64 is not enabled. Call "
            "jax.config.update('jax_enable_x64', True), or ask for float32 alone: outputs='c', or dtype=float32."
        )


class _CpuArrays(HostArrays):
    immutable = True
    default_device = "cpu"

    def __init__(self, arrays: dict[str, Any], device: object) -> None:
        super().__init__(arrays, device)
        (self._place,) = next(iter(arrays.values())).devices()

    def view(self, array: Any, name: str) -> View:
        return super().view(np.asarray(array), name)

    def empty(self, shape: tuple[int, ...], dtype: str) -> View:
        check_available(dtype)
        self.check_room(shape, dtype)
        # JAX adopts host memory only if it is aligned to 64 bytes, and would copy anything else.
        size = int(np.prod(shape)) * np.dtype(dtype).itemsize
        memory = np.empty(size + 64, np.uint8)
        return super().view(np.ndarray(shape, dtype, memory, -memory.ctypes.data % 64), "")

    def result(self, view: View) -> Any:
        return jax.device_put(view.owner, self._place, may_alias=True)
