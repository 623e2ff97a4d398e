"""Chooses between the GPU and the CPU for host arrays. The bits are the same, so only time matters."""

from functools import lru_cache
from math import prod

from ..core.arithmetic import CORRECTLY_ROUNDED, FLOAT_PRODUCT
from ..core.device import Device
from ..core.layout import compact
from ..core.problem import Problem

# Rough figures suffice: near the break-even point either choice is good.
_GPU_EXTRA_SECONDS = 150e-6
_BUS_BYTES_PER_SECOND = 12e9
_CORE_BYTES_PER_SECOND = 3e9
_LANE_FLOPS = 5e9  # for each double of a core's vector


@lru_cache(maxsize=1024)
def faster_device(problem: Problem, best: Device, cpu: Device | None) -> Device:
    if cpu is None or best.kind == "cpu":
        return best
    size = sum(compact(problem.shape, x.strides, x.item_size)[1] for x in problem.arrays if x)
    flops = 2 * prod(problem.in_parts(problem.shape)) * (2 if problem.mode in (FLOAT_PRODUCT, CORRECTLY_ROUNDED) else 1)
    on_cpu = (flops / (_LANE_FLOPS * cpu.vector_width) + size / _CORE_BYTES_PER_SECOND) / cpu.compute_units
    return cpu if on_cpu < _GPU_EXTRA_SECONDS + size / _BUS_BYTES_PER_SECOND else best
