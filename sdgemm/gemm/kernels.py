"""Lists the kernels of this package for the native engine's build: all that a plan for its device can launch."""

from collections.abc import Iterator

from ..core.arithmetic import CORRECTLY_ROUNDED, DOUBLE_FACTOR, FLOAT_SUM, INTEGER, MODES, ORDERED_MODES
from ..core.device import Device
from ..core.kernel_spec import elementwise
from ..core.launch import Kernel, Launch
from .correct_rounding import ExactWorkspace, correctly_rounded_launches
from .families import Family, Int8Cpu, PackedCpu, Thin, Vector, limits
from .families.each_result import fold_launch
from .families.packed_cpu import register_tile, run_length
from .families.repair import repair_launch
from .families.thin import members_launch
from .job import Job

ROUND_SUMS = elementwise("gemm/exact/round_sums", reads="sums")  # rounds superaccumulators to float64

KERNELS = (ROUND_SUMS,)


def product_kernels(device: Device) -> Iterator[Kernel]:
    """Yield the kernels that take a Job, some of them more than once."""
    yield from (launch.kernel for launch in _sample_launches(device))
    yield limits.bandwidth_kernel(device)
    yield from (limits.arithmetic_kernel(device, mode) for mode in ORDERED_MODES)


def _sample_launches(device: Device) -> Iterator[Launch]:
    """Yield the launches of a tiny job in each mode and family. A native kernel does not depend on the shape."""
    for mode in (*MODES, DOUBLE_FACTOR, FLOAT_SUM, INTEGER):
        packed = PackedCpu.with_blocks(register_tile(device, mode), strip_rows=1, rows=1, columns=1, depth=16)
        families: list[Family] = [packed, Thin(threads=1, sums_per_thread=run_length(device)), Vector(block_columns=16)]
        if mode in (INTEGER, CORRECTLY_ROUNDED):
            families += (Int8Cpu(unit, block_rows=32, block_columns=32, block_depth=64) for unit in device.int8_units)
        job = Job(mode)
        for family in families:
            if mode == CORRECTLY_ROUNDED:
                workspace = ExactWorkspace.of(job.shape, 1, family, device, 0)
                yield from correctly_rounded_launches(family, job, workspace, device)
            else:
                yield from family.launches(job, device)
        yield fold_launch(job, device)
        if mode in (*ORDERED_MODES, DOUBLE_FACTOR):
            yield from (repair_launch(job, device), members_launch(job, device))
