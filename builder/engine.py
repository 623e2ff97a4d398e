"""Compiles the kernels for each instruction set of a platform, and links them into one shared library."""

import hashlib
import os
import platform
import runpy
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

_PACKAGE = Path(__file__).parents[1] / "sdgemm"

# The kernels' list and structs come from the package. Its __init__ imports numpy, which a build does not have.
if "sdgemm" not in sys.modules:
    sys.modules["sdgemm"] = ModuleType("sdgemm")
    sys.modules["sdgemm"].__path__ = [str(_PACKAGE)]

from sdgemm.core.device import Device
from sdgemm.core.int8_units import UNITS
from sdgemm.core.kernel_spec import KernelSpec
from sdgemm.core.launch import Kernel
from sdgemm.gemm.kernels import product_kernels
from sdgemm.runtime import native_build
from sdgemm.runtime.native_build import INSTRUCTION_SETS, InstructionSet, describe, library_path, this_platform

_FLAGS: tuple[str, ...] = ("-O2", "-g0", "-fPIC", "-fvisibility=hidden", "-fno-stack-protector")
_FLAGS += ("-ffp-contract=off", "-fno-math-errno", "-fno-strict-aliasing", "-fwrapv", "-fno-sanitize=all")
# A kernel runs on its caller's thread, whose stack may be 64 KB. Larger arrays go in a WORKER_ARRAY (native/turns.h).
_FLAGS += (f"-Wframe-larger-than={24 << 10}", "-Werror=frame-larger-than")


Unit = tuple[str, tuple[str, ...]]  # a translation unit: its source, and the processor features that it may use


class Target(NamedTuple):
    """A platform that the native engine can be built for."""

    system: str
    architecture: str
    triple: str  # zig's name for the target, with the oldest version of the system that is supported
    wheel_tag: str


TARGETS = {
    "linux-x86_64": Target("linux", "x86_64", "x86_64-linux-gnu.2.17", "manylinux_2_17_x86_64"),
    "linux-aarch64": Target("linux", "aarch64", "aarch64-linux-gnu.2.17", "manylinux_2_17_aarch64"),
    "musl-x86_64": Target("linux", "x86_64", "x86_64-linux-musl", "musllinux_1_2_x86_64"),
    "musl-aarch64": Target("linux", "aarch64", "aarch64-linux-musl", "musllinux_1_2_aarch64"),
    "macos-aarch64": Target("macos", "aarch64", "aarch64-macos.11.0", "macosx_11_0_arm64"),
    "windows-x86_64": Target("windows", "x86_64", "x86_64-windows-gnu", "win_amd64"),
    "macos-x86_64": Target("macos", "x86_64", "x86_64-macos.11.0", "macosx_11_0_x86_64"),
    "windows-aarch64": Target("windows", "aarch64", "aarch64-windows-gnu", "win_arm64"),
}


def this_target() -> Target | None:
    """Return the target for this machine, or None if the engine cannot be built for it."""
    system, architecture = this_platform()
    is_musl = system == "linux" and platform.libc_ver()[0] != "glibc"
    return TARGETS.get(f"{'musl' if is_musl else system}-{architecture}")


def build(target: Target) -> Path:
    """Build the library unless it is up to date, and return its path.

    This machine's library goes where a checkout's package looks for it, and another platform's goes under build/.
    """
    out = library_path(target.system, target.architecture)
    assert out
    if target != this_target():
        out = _PACKAGE.parent / "build" / target.wheel_tag / out.name
        out.parent.mkdir(parents=True, exist_ok=True)
    engine = native_build.engine_source()
    units: list[Unit] = [(engine + native_build.exported_digest("sdgemm_engine", native_build.digest(engine)), ())]
    for instructions in INSTRUCTION_SETS[target.architecture]:
        units += kernel_units(instructions, native_kernels(describe(instructions, units=-1)))
    # The library holds a hash of all that it was made from, so a second install from a checkout compiles nothing.
    stamp = _hash_of(units, target)
    if not out.exists() or stamp.encode() not in out.read_bytes():
        units[0] = (f'{units[0][0]}EXPORT const char sdgemm_stamp[] = "{stamp}";\n', ())
        link(target, units, out)
    return out


def _hash_of(units: Sequence[Unit], target: Target) -> str:
    """Return a hash of everything that decides the code that these units compile to."""
    return hashlib.sha256(repr((units, target, _FLAGS, version("ziglang"))).encode()).hexdigest()


def kernel_specs() -> Iterator[KernelSpec]:
    """Yield the KERNELS of each package's kernels.py."""
    for path in sorted(_PACKAGE.rglob("kernels.py")):
        # Running the file by its path skips its package's __init__, which may import numpy or torch.
        name = ".".join(path.relative_to(_PACKAGE.parent).with_suffix("").parts)
        yield from runpy.run_path(str(path), run_name=name)["KERNELS"]


def native_kernels(device: Device) -> list[Kernel]:
    """Return every kernel that a call can launch on this device."""
    kernels = [*product_kernels(device), *(kernel for spec in kernel_specs() for kernel in spec.native_kernels(device))]
    return list(dict.fromkeys(kernel._replace(constants=()) for kernel in kernels))


def kernel_units(instructions: InstructionSet, kernels: Sequence[Kernel]) -> list[Unit]:
    """Return the translation units of the kernels, and of the functions that are linked to them."""

    def features(kernel: Kernel) -> tuple[str, ...]:
        """Return the instruction set's features, and those of any integer unit that the kernel really uses."""
        defines = dict(kernel.defines)
        unit = defines.get("UNIT_NUMBER") if not defines.get("EMULATED") else None
        return instructions.features + (UNITS[int(unit) - 1].features if unit else ())

    linked = dict.fromkeys(function for kernel in kernels for function in kernel.linked)
    units = [(native_build.entry_source(x, instructions.name), features(x)) for x in kernels]
    return units + [(native_build.function_source(x, instructions.name), features(x)) for x in linked]


def link(target: Target, units: Sequence[Unit], out: Path) -> None:
    """Compile the units, and link them into a shared library at `out`."""
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(os.cpu_count()) as threads:
        # Where zig has been given a cache, objects are kept there too, and only what has changed is compiled again.
        cache = Path(os.environ.get("ZIG_GLOBAL_CACHE_DIR") or folder).resolve()
        cache.mkdir(parents=True, exist_ok=True)

        def zig_cc(features: Sequence[str], *arguments: str) -> None:
            # Without a target and a CPU, zig would use every instruction that this machine has.
            chosen = "-target", target.triple, f"-mcpu={'+'.join(('baseline', *features))}"
            command = sys.executable, "-m", "ziglang", "cc", *chosen, *_FLAGS, *arguments
            caches = dict.fromkeys(("ZIG_GLOBAL_CACHE_DIR", "ZIG_LOCAL_CACHE_DIR"), str(cache))
            done = subprocess.run(command, cwd=folder, env=os.environ | caches, capture_output=True, text=True)
            if done.returncode:
                raise RuntimeError(f"zig cannot build the native engine for {target.triple}:\n{done.stderr}")

        def compiled(number: int) -> str:
            """Compile one unit, unless its object is in the cache, and return the name of its object file."""
            source, features = units[number]
            kept = cache / f"sdgemm-{_hash_of([units[number]], target)}.o"
            if not kept.exists():
                Path(folder, f"{number}.c").write_text(source, encoding="utf-8")
                fresh = kept.with_stem(f"{kept.stem}-{os.getpid()}-{number}")
                zig_cc(features, "-c", f"{number}.c", "-o", str(fresh))
                fresh.replace(kept)
            shutil.copy(kept, Path(folder, f"{number}.o"))  # Short names keep the command within Windows' limit.
            return f"{number}.o"

        zig_cc((), "-shared", "-s", *threads.map(compiled, range(len(units))), "-o", out.name)
        # Replace the file and do not write over it, since a running process may have the old library mapped.
        partial = out.with_suffix(".part")
        partial.write_bytes(Path(folder, out.name).read_bytes())
        partial.replace(out)
