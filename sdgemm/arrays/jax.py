"""Checks JAX arrays, and hands them to the module for their platform."""

from typing import Any

import jax

from ..runtime.discovery import cuda_device
from .base import Arrays, check_one_place
from .jax_cpu import JaxCpuArrays


def open_jax(given: dict[str, Any], device: object, consumer: str) -> Arrays:
    """Open JAX arrays, which must be concrete, and all on the CPU or all on one NVIDIA GPU."""
    for name, array in given.items():
        if isinstance(array, jax.core.Tracer):
            raise TypeError(
                f"{name} is being traced. Under jit, grad and vmap, multiply with sdgemm.jax.matmul. Call any other "
                "function outside them, or by jax.pure_callback."
            )
        if len(array.devices()) > 1:
            raise ValueError(f"{name} is spread over several devices. Move it to one with jax.device_put.")
    place = check_one_place({name: next(iter(array.devices())) for name, array in given.items()})
    if place.platform == "cpu":
        return JaxCpuArrays(given, device, consumer)
    if place.platform != "gpu":
        raise ValueError(
            f"{name} is on {place}, and only CPU and NVIDIA arrays can be read. Pass numpy.asarray({name})."
        )
    cuda_device(0)  # If the cuda extra or the driver is missing, this raises a DeviceError that says what to install.
    from .jax_cuda import JaxCudaArrays, by_the_rule

    return JaxCudaArrays({name: by_the_rule(name, array, consumer) for name, array in given.items()}, device)
