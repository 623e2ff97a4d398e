"""Reads and makes JAX arrays on the CPU."""

from math import prod
from typing import Any

import jax
import numpy as np

from ..core.layout import ITEM_SIZES
from ..runtime.native.stream import allocate
from .host import HostArrays


def check_available(dtype: str, what: str = "The result") -> None:
    """Raise a ValueError if JAX would narrow `dtype`, as it does unless 64-bit types are enabled."""
    if jax.dtypes.canonicalize_dtype(dtype) != dtype:
        raise ValueError(
            f"{what} is {dtype}, which JAX would round, because float64 is not enabled. Call "
            "jax.config.update('jax_enable_x64', True)."
        )


class JaxCpuArrays(HostArrays):
    """JAX arrays on the CPU. Inputs are read through numpy views, and JAX adopts a result's memory with no copy."""

    immutable = True
    default_device = "cpu"

    def __init__(self, given: dict[str, Any], device: object, consumer: str) -> None:
        super().__init__({name: np.asarray(array) for name, array in given.items()}, device, consumer)
        (self._place,) = next(iter(given.values())).devices()

    def new(self, shape: tuple[int, ...], dtype: str) -> Any:
        check_available(dtype)
        memory, address = allocate(prod(shape) * ITEM_SIZES[dtype])  # JAX would copy memory that is not aligned.
        self.buffers.append(memory)
        self.offsets.append(address)
        return memory.view(dtype).reshape(shape)

    def deliver(self, array: Any, is_new: bool) -> Any:
        return jax.device_put(array, self._place, may_alias=True)
