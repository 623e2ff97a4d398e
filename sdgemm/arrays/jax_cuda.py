"""Reads and makes JAX arrays on a CUDA device, through DLPack."""

from typing import Any

import jax

from ..runtime.cuda.stream import CudaStream
from .base import dtype_name, too_large
from .foreign_cuda import LEGACY_STREAM, ForeignCudaArrays, hand_over
from .integers import device_integers
from .jax_cpu import check_available
from .rule import holds_wide_integers


def by_the_rule(name: str, array: Any, consumer: str) -> Any:
    """Return an operand of 32- or 64-bit integers as float64, and any other array as it is."""

    def widen(integers: Any) -> Any:
        check_available("float64", f"The type that holds the integers of {name}")
        return integers.astype("float64")

    if holds_wide_integers(name, dtype := dtype_name(array.dtype), consumer):
        return device_integers(name, array, dtype, consumer, widen, jax.device_get)
    return array


class _Pending:
    """An array that our stream is still writing. Taking it back by DLPack makes JAX wait for that, on the device."""

    def __init__(self, array: Any, stream: CudaStream) -> None:
        self._array, self._stream = array, stream
        self.__dlpack_device__ = array.__dlpack_device__

    def __dlpack__(self, *, stream: int | None = None, **options: Any) -> Any:
        hand_over(self._stream, stream)
        return self._array.__dlpack__(stream=LEGACY_STREAM, **options)


class JaxCudaArrays(ForeignCudaArrays):
    """JAX arrays on one CUDA device. A result is written into a new JAX array before anything else can see it."""

    immutable = True

    def new(self, shape: tuple[int, ...], dtype: str) -> Any:
        check_available(dtype)
        (place,) = self._like.devices()
        try:
            array = jax.numpy.zeros(shape, dtype, device=place)
            self._add(array, "")
            return array
        except jax.errors.JaxRuntimeError as error:
            if "RESOURCE_EXHAUSTED" not in str(error):
                raise
            raise too_large(shape, dtype, f"{place} has no room for it") from error

    def deliver(self, array: Any, is_new: bool) -> Any:
        return jax.dlpack.from_dlpack(_Pending(array, self.stream)) if array.size else array
