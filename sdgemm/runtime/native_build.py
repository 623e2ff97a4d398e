"""The names, sources and digests on which the native engine's build and its loader must agree.

The build imports this module with no dependency installed, so it must not import numpy.
"""

import platform
import sys
import sysconfig
import zlib
from pathlib import Path
from typing import NamedTuple

from ..core.device import Device
from ..core.int8_units import BUILT
from ..core.launch import Kernel
from ..core.structs import ENGINE_HEADER, header_of
from .sources import kernel_source, source_of


class InstructionSet(NamedTuple):
    """A level of a processor architecture, for which every kernel is compiled."""

    name: str
    vector_width: int  # doubles in a vector register
    # These are the compiler's features beyond the baseline. kernels/native/processor.h tests for the same ones.
    features: tuple[str, ...]


_AVX2 = ("avx2", "fma", "f16c")
INSTRUCTION_SETS = {
    "x86_64": (
        InstructionSet("sse2", 2, ()),
        InstructionSet("avx2", 4, _AVX2),
        InstructionSet("avx512", 8, (*_AVX2, "avx512f", "avx512dq", "avx512bw", "avx512vl")),
    ),
    "aarch64": (InstructionSet("neon", 2, ()),),
}
_SUFFIXES = {"linux": "so", "macos": "dylib", "windows": "dll"}


def this_platform() -> tuple[str, str]:
    """Return the operating system and the architecture that this Python was built for, as zig names them."""
    if sys.maxsize < 2**32:
        machine = "32-bit"
    elif sys.platform == "win32":  # There platform.machine() names the processor, which may be emulating another.
        machine = sysconfig.get_platform().removeprefix("win-")
    else:
        machine = platform.machine().lower()
    system = {"darwin": "macos", "win32": "windows"}.get(sys.platform, sys.platform)
    return system, {"amd64": "x86_64", "arm64": "aarch64"}.get(machine, machine)


def library_path(system: str, architecture: str) -> Path | None:
    """Return where a platform's shared library belongs, or None if the engine cannot be built for it."""
    if system not in _SUFFIXES or architecture not in INSTRUCTION_SETS:
        return None
    return Path(__file__).with_name("native") / f"libsdgemm_{architecture}.{_SUFFIXES[system]}"


def describe(
    instructions: InstructionSet, name: str = "CPU", threads: int = 1, memory: int = 0, units: int = 2
) -> Device:
    """Return the Device for the native engine with this instruction set.

    `units` has a bit set for the number of each integer unit that the processor has (core/int8_units.py). The default
    is the first unit alone, which every processor can run.
    """
    return Device(
        id="native:0",
        name=name,
        kind="cpu",
        memory=memory,
        driver=f"native engine, {instructions.name}",
        vendor="other",
        compute_units=threads,
        max_allocation=1 << 62,
        max_threads=1,
        local_memory=0,
        vector_width=instructions.vector_width,
        shares_host_memory=True,
        target=instructions.name,
        is_native=True,
        int8_units=tuple(unit for unit in BUILT[instructions.name] if units >> unit & 1),
    )


def symbol(kernel: Kernel, target: str) -> str:
    """Return a kernel's name in the library. A checksum of its macros tells it from the other kernels of its file."""
    return f"{kernel.name}_{target}_{digest(header_of(dict(kernel.defines)), kernel.signature.header):08x}"


def engine_source() -> str:
    """Return the C source of the engine itself: its entry points and its pool of threads."""
    return source_of("native/engine.c", {"NATIVE": 1}, ENGINE_HEADER)


def function_source(kernel: Kernel, target: str) -> str:
    """Return the C source of a kernel, or of a function that is linked to kernels, for one instruction set."""
    instructions = next(x for sets in INSTRUCTION_SETS.values() for x in sets if x.name == target)
    return kernel_source(kernel._replace(constants=()), describe(instructions), f"{symbol(kernel, target)}_body")


def entry_source(kernel: Kernel, target: str) -> str:
    """Return the C source of a kernel, with its digest and the entry point that the engine calls."""
    name, signature = symbol(kernel, target), kernel.signature
    buffers = "".join(f"buffers[{index}], " for index in range(len(signature.buffers)))
    return (
        f"{function_source(kernel, target)}"
        f"EXPORT void {name}(const {signature.struct_name}* arguments, char** buffers, Turns* turns, unsigned worker)"
        f" {{ ENTRY(*arguments, {buffers}turns, worker); }}\n"
        f"{exported_digest(name, kernel_digest(kernel, target))}"
    )


def kernel_digest(kernel: Kernel, target: str) -> int:
    """Return a checksum of the generated source of a kernel and of the functions that are linked to it."""
    return digest(*(function_source(x, target) for x in (kernel, *kernel.linked)))


def digest(*sources: str) -> int:
    return zlib.crc32("".join(sources).encode())


def exported_digest(name: str, value: int) -> str:
    """Return the C definition by which a checkout notices that `name` was compiled from other source."""
    return f"EXPORT const unsigned {name}_digest = {value}u;\n"
