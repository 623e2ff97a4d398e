"""The kernels that measure what a device can do at best (kernels/gemm/limits.cl)."""

from ...core.arithmetic import DOUBLE_PRODUCT, FLOAT_BLOCK
from ...core.device import Device
from ...core.launch import Kernel
from ..job import Job

_BANDWIDTH, _ARITHMETIC, _TENSOR = range(3)
_GPU_THREADS = 128


def threads(device: Device) -> int:
    return 1 if device.kind == "cpu" else _GPU_THREADS


def bandwidth_kernel(device: Device) -> Kernel:
    return Job(DOUBLE_PRODUCT).kernel("gemm/limits", threads(device), {"LIMIT": _BANDWIDTH, "M": device.vector_width})


def arithmetic_kernel(device: Device, mode: str) -> Kernel:
    on_cpu = device.kind == "cpu"
    width, (rows, vectors) = device.vector_width * (1 + (on_cpu and mode == FLOAT_BLOCK)), (6, 2) if on_cpu else (8, 8)
    defines = {"LIMIT": _ARITHMETIC, "M": width, "ROWS": rows, "VECTORS": vectors}
    return Job(mode).kernel("gemm/limits", threads(device), defines)


def tensor_kernel(mma_m: int, mma_k: int) -> Kernel:
    defines = {"LIMIT": _TENSOR, "ROWS": 4, "VECTORS": 2, "MMA_M": mma_m, "MMA_K": mma_k, "EMULATED": 0}
    return Job(DOUBLE_PRODUCT).kernel("gemm/limits", _GPU_THREADS, defines)
