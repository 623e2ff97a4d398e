"""Describes the kernels that measure a device's peak rates, for `sdgemm bench` (kernels/gemm/limits.cl)."""

from ...core.arithmetic import DOUBLE_PRODUCT, FLOAT_BLOCK
from ...core.device import Device
from ...core.launch import Kernel
from ..job import Job

_BANDWIDTH, _ARITHMETIC, _TENSOR = range(3)  # the values of the macro LIMIT
_GPU_THREADS = 128


def threads(device: Device) -> int:
    """Return the number of threads in a work-group of these kernels."""
    return 1 if device.kind == "cpu" else _GPU_THREADS


def bandwidth_kernel(device: Device) -> Kernel:
    """Return the kernel that only reads memory."""
    return Job(DOUBLE_PRODUCT).kernel("gemm/limits", threads(device), {"LIMIT": _BANDWIDTH, "M": device.vector_width})


def arithmetic_kernel(device: Device, mode: str) -> Kernel:
    """Return the kernel that only does a mode's multiply-adds, on factors that stay in the nearest cache."""
    on_cpu = device.kind == "cpu"
    width = device.vector_width * (2 if on_cpu and mode == FLOAT_BLOCK else 1)
    rows = 6 if on_cpu else 8
    vectors = 2 if on_cpu else 8
    defines = {"LIMIT": _ARITHMETIC, "M": width, "ROWS": rows, "VECTORS": vectors}
    return Job(mode).kernel("gemm/limits", threads(device), defines)


def tensor_kernel(mma_m: int, mma_k: int) -> Kernel:
    """Return the kernel that only runs the float64 matrix instruction of this shape, on registers."""
    defines = {"LIMIT": _TENSOR, "ROWS": 4, "VECTORS": 2, "MMA_M": mma_m, "MMA_K": mma_k, "EMULATED": 0}
    return Job(DOUBLE_PRODUCT).kernel("gemm/limits", _GPU_THREADS, defines)
