"""Describes the CPU, as the native engine sees it."""

from contextlib import suppress
from functools import cache

import psutil

from ...core.device import Device
from ..native_build import INSTRUCTION_SETS, InstructionSet, describe, this_platform
from .library import library, why_absent
from .threads import thread_count


def instruction_sets() -> tuple[InstructionSet, ...]:
    """Return the instruction sets that this processor can run, the best last."""
    return INSTRUCTION_SETS[this_platform()[1]][: library.sdgemm_instruction_sets()]


def find_devices() -> tuple[list[Device], list[str]]:
    """Return the CPU as the only device, or else the reason why the native engine cannot be used."""
    return ([_with_threads(thread_count())], []) if library else ([], [why_absent])


@cache
def _with_threads(threads: int) -> Device:
    """Return the CPU's Device, with a compute unit for each thread."""
    memory = psutil.virtual_memory().total
    return describe(instruction_sets()[-1], _name(), threads, memory, library.sdgemm_integer_units())


def _name() -> str:
    with suppress(OSError, StopIteration), open("/proc/cpuinfo") as facts:
        return next(line for line in facts if line.startswith("model name")).partition(":")[2].strip()
    return f"{this_platform()[1]} CPU"
