"""What the native engine's build and its loader must agree on. The build imports this with no dependency installed."""

import platform
import sys
import zlib
from pathlib import Path
from typing import NamedTuple

from ..core import fields
from ..core.device import Device
from ..core.launch import Kernel
from ..families.int8_units import BUILT
from .sources import KERNEL_FOLDER


class InstructionSet(NamedTuple):
    name: str
    vector_width: int
    features: tuple[str, ...]  # beyond the architecture's baseline. kernels/native/processor.h tests for the same.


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
    """The system and the architecture, as zig names them."""
    machine = platform.machine().lower() if sys.maxsize > 2**32 else "32-bit"
    system = {"darwin": "macos", "win32": "windows"}.get(sys.platform, sys.platform)
    return system, {"amd64": "x86_64", "arm64": "aarch64"}.get(machine, machine)


def library_path(system: str, architecture: str) -> Path | None:
    """None where the engine cannot be built."""
    if system not in _SUFFIXES or architecture not in INSTRUCTION_SETS:
        return None
    return Path(__file__).with_name("native") / f"libsdgemm_{architecture}.{_SUFFIXES[system]}"


def describe(
    instructions: InstructionSet, name: str = "CPU", threads: int = 1, memory: int = 0, units: int = 2
) -> Device:
    """`units` has a bit for each integer unit that the processor has."""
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


def symbol(kernel: Kernel, device: Device) -> str:
    """Its numbers tell it from the other kernels of its file. Its tables and names follow from them."""
    values = (str(int(value)) for _, value in kernel.defines if not isinstance(value, str))
    return "_".join((kernel.name, device.target, *values))


def source_digest() -> int:
    """It tells a library that was built before the last change to a checkout's kernels."""
    files = sorted(path for path in KERNEL_FOLDER.rglob("*") if path.suffix in (".cl", ".h", ".c"))
    return zlib.crc32(b"".join((fields.header().encode(), *map(Path.read_bytes, files))))
