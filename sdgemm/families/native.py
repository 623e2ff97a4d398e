"""The kernels that the native engine is built with: all that a plan for its device can launch."""

from collections.abc import Iterator
from itertools import product

from ..core.arithmetic import CORRECTLY_ROUNDED, DOUBLE_FACTOR, FLOAT_SUM, INTEGER, MODES, ORDERED_MODES
from ..core.device import Device
from ..core.fields import METRICS
from ..core.launch import Job, Kernel, Launch
from . import limits, search
from .elementwise import Centre, Convert, Distances, Solve, fold_launch, repair_launch
from .int8_cpu import Int8Cpu
from .model import EachElement, EachRow
from .packed_cpu import PackedCpu, pack_kernel, register_tile, run_length
from .rounding import of_whole_sums, rounding_launch, survey_launch
from .statistics import FORMULAS, INSPECTIONS, RECOMPUTATIONS
from .thin import Thin, members_launch
from .vector import Vector

_MODES = (*MODES, DOUBLE_FACTOR, FLOAT_SUM, INTEGER)


def native_kernels(device: Device) -> list[Kernel]:
    kernels = [*(launch.kernel for launch in _launches(device)), *(pack_kernel(device, mode) for mode in _MODES)]
    kernels += limits.bandwidth_kernel(device), *(limits.arithmetic_kernel(device, mode) for mode in ORDERED_MODES)
    return list(dict.fromkeys(kernel._replace(constants=()) for kernel in kernels))


def _launches(device: Device) -> Iterator[Launch]:
    for mode in _MODES:
        yield from PackedCpu.with_blocks(register_tile(device, mode), 1, 1, 1, 16).launches(Job(mode), device)
        yield from Thin(1, run_length(device)).launches(Job(mode), device)
        yield from Vector(16).launches(Job(mode), device)
        yield fold_launch(Job(mode), device)
    for mode in (*ORDERED_MODES, DOUBLE_FACTOR):
        yield from (repair_launch(Job(mode), device), members_launch(Job(mode), device))
    for step in (Centre(), Convert(), Distances(1), Solve()):
        for parts in (1, 2):
            yield from step.launches(Job(DOUBLE_FACTOR, parts=parts), device)
    for file, metric in product(search.FILES, METRICS):
        yield from search.SearchStep(file, metric, 1, 1, 1, 0).launches(Job(DOUBLE_FACTOR), device)
    for statistics_step in (*FORMULAS, *INSPECTIONS, *RECOMPUTATIONS):
        yield from statistics_step.launches(Job(DOUBLE_FACTOR), device)
    for function in (EachElement("exp"), EachRow("softmax")):
        yield from function.launches(Job(DOUBLE_FACTOR), device)
    for unit in device.int8_units:
        family, residues = Int8Cpu(unit, 32, 32, 64), Job(CORRECTLY_ROUNDED, residues=True)
        yield from family.launches(Job(INTEGER), device)
        yield from (survey_launch(residues, device), *family.launches(residues, device))
        yield from family.endings(residues, residues, device)
    yield survey_launch(Job(CORRECTLY_ROUNDED), device)
    yield rounding_launch(of_whole_sums(Job(CORRECTLY_ROUNDED)), device)
