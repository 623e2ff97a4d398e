"""JAX arrays on a CUDA device."""

from typing import Any

import jax

from ..runtime.cuda import CudaStream
from .base import View, too_large
from .foreign_cuda import LEGACY_STREAM, ForeignCudaArrays, hand_over
from .jax import check_available


class _Pending:
    """An array that our stream is still writing. Taking it back by DLPack makes JAX wait for that, on the device."""

    def __init__(self, array: Any, stream: CudaStream) -> None:
        self._array, self._stream = array, stream
        self.__dlpack_device__ = array.__dlpack_device__

    def __dlpack__(self, *, stream: int | None = None, **options: Any) -> Any:
        hand_over(self._stream, stream)
        return self._array.__dlpack__(stream=LEGACY_STREAM, **options)


class JaxCudaArrays(ForeignCudaArrays):
    immutable = True

    def empty(self, shape: tuple[int, ...], dtype: str) -> View:
        check_available(dtype)
        (place,) = self._like.devices()
        try:
            return self.view(jax.numpy.zeros(shape, dtype, device=place), "")
        except jax.errors.JaxRuntimeError as error:
            if "RESOURCE_EXHAUSTED" not in str(error):
                raise
            raise too_large(shape, dtype, f"{place} has no room for it") from error

    def result(self, view: View) -> Any:
        return jax.dlpack.from_dlpack(_Pending(view.owner, self.stream)) if view.owner.size else view.owner
