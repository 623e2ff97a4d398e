"""What the device can do at best, measured by kernels/limits.cl."""

import time
from dataclasses import dataclass

import numpy as np

from ..core.arithmetic import BLOCK, DOUBLE_PRODUCT, FLOAT_BLOCK, ORDERED_MODES
from ..core.device import Device
from ..core.launch import CALL_FIELDS, Job
from ..paths.tensor import uses_twin
from ..runtime.discovery import open_stream
from .cases import Case


@dataclass(frozen=True)
class Limits:
    flops: dict[str, float]  # a second, in each mode
    bytes: float  # a second, read from main memory

    def floor(self, case: Case, mode: str | None) -> tuple[float, str] | None:
        """The least time that the case could take, and which limit sets it."""
        if mode not in self.flops:
            return None
        return max((case.flops / self.flops[mode], "arithmetic"), (case.least_bytes / self.bytes, "bandwidth"))


def measure_limits(device: Device) -> Limits:
    stream, on_cpu = open_stream(device), device.kind == "cpu"
    threads, groups = (1, device.compute_units) if on_cpu else (128, 48 * device.compute_units)
    size = min(1 << 30, device.max_allocation // 2)
    data, sums = stream.allocate(size), stream.allocate(128 * threads * groups)
    noise = np.random.default_rng(0).standard_normal(1 << 22, np.float32).view(np.uint8)
    for start in range(0, size - noise.size + 1, noise.size):
        stream.upload(data, start, noise)

    def seconds(mode: str, k: int, files: tuple[str, ...], **defines: int) -> float:
        job = Job(mode, (1, 1, 1, 1, k))
        launch = job.launch(job.kernel((*files, "limits"), threads, defines), groups)
        fields = bytes(CALL_FIELDS.size) + launch.fixed_fields
        best = np.inf
        for _ in range(12):
            start = time.perf_counter()
            for _ in range(4):
                stream.launch(launch.kernel, groups, fields, [data, *[None] * 5, sums, *[None] * 3])
            stream.mark().wait()
            best = min(best, (time.perf_counter() - start) / 4)
        return best

    def flops(mode: str) -> float:
        if mode == DOUBLE_PRODUCT and not uses_twin(device):
            m, k = (16, 8) if device.ptx_arch >= 90 else (8, 4)
            taken = seconds(mode, 16, ("mma_f64",), LIMIT=2, ROWS=4, VECTORS=2, MMA_M=m, MMA_K=k, TWIN=0)
            return 2 * groups * threads / 32 * 16 * BLOCK * 8 * (m * 8 * k) / taken
        width = device.vector_width * (2 if on_cpu and mode == FLOAT_BLOCK else 1)
        rows, vectors, k = (6, 2, 100_000) if on_cpu else (8, 8, 32)
        taken = seconds(mode, k, (), LIMIT=1, M=width, ROWS=rows, VECTORS=vectors)
        return 2 * groups * threads * k * BLOCK * rows * vectors * width / taken

    step = groups * 8 * threads * 8 * device.vector_width
    reading = seconds(DOUBLE_PRODUCT, size // step, (), LIMIT=0, M=device.vector_width)
    return Limits({mode: flops(mode) for mode in ORDERED_MODES}, size // step * step / reading)
