"""Measures a device's peak arithmetic rate and memory bandwidth, with the kernels of kernels/gemm/limits.cl."""

import time
from dataclasses import dataclass
from math import prod

import numpy as np

from ...core.arithmetic import BLOCK, DOUBLE_PRODUCT, ORDERED_MODES
from ...core.device import Device
from ...core.launch import UNSCALED, Kernel
from ...gemm.families import limits
from ...gemm.families.tensor import emulates_mma
from ...gemm.job import Binding, Job
from ...runtime.base import Address
from ...runtime.discovery import open_stream, runtime
from .cases import Case


@dataclass(frozen=True)
class Limits:
    flops: dict[str, float]  # floating-point operations a second, by mode
    bytes: float  # bytes read from main memory in a second

    def floor(self, case: Case, mode: str | None) -> tuple[float, str] | None:
        """Return the case's least possible time and the limit that sets it, or None if the mode has no peak rate."""
        if mode not in self.flops:
            return None
        return max((case.flops / self.flops[mode], "arithmetic"), (case.least_bytes / self.bytes, "bandwidth"))


def measure_limits(device: Device) -> Limits:
    stream, on_cpu = open_stream(device), device.kind == "cpu"
    threads, groups = limits.threads(device), device.compute_units * (1 if on_cpu else 48)
    size = min(1 << 30, device.max_allocation // 2)
    data, sums = stream.allocate(size), stream.allocate(128 * threads * groups)
    noise = np.random.default_rng(0).standard_normal(1 << 22, np.float32).view(np.uint8)
    for start in range(0, size - noise.size + 1, noise.size):
        stream.upload(data.plus(start), noise)

    def seconds(mode: str, k: int, kernel: Kernel) -> float:
        """Return the best time of one launch of the kernel, whose loop runs k times."""
        job = Job(mode, (1, groups, 1, 1, k), slice_length=k, a=Binding(0), cd=Binding(1))
        launch = job.launch(kernel, groups)
        bound = runtime(device.runtime).bind(device, [launch] * 4, 3)
        buffers, offsets = zip(data, sums, Address(None, 0), strict=True)
        best = np.inf
        for _ in range(12):
            start = time.perf_counter()
            bound(stream, buffers, offsets, UNSCALED)
            stream.mark().wait()
            best = min(best, (time.perf_counter() - start) / 4)
        return best

    def flops(mode: str) -> float:
        """Return the peak rate in this mode, on the tensor cores if the mode can use them."""
        if mode == DOUBLE_PRODUCT and not emulates_mma(device):
            m, k = (16, 8) if device.ptx_arch >= 90 else (8, 4)
            taken = seconds(mode, 16, limits.tensor_kernel(m, k))
            return 2 * groups * threads / 32 * 16 * BLOCK * 8 * (m * 8 * k) / taken
        kernel, k = limits.arithmetic_kernel(device, mode), 100_000 if on_cpu else 32
        sums_held = prod(int(value) for name, value in kernel.defines if name in ("M", "ROWS", "VECTORS"))
        return 2 * groups * threads * k * BLOCK * sums_held / seconds(mode, k, kernel)

    bytes_per_k = groups * 8 * threads * 8 * device.vector_width
    reading = seconds(DOUBLE_PRODUCT, size // bytes_per_k, limits.bandwidth_kernel(device))
    return Limits({mode: flops(mode) for mode in ORDERED_MODES}, size // bytes_per_k * bytes_per_k / reading)
