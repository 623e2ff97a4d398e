"""Turns a kernel into one source text, with every file that it includes.

Two headers are generated. "shared.h" is the same for every kernel (core/structs.py), and "arguments.h" comes from the
kernel's Signature.
"""

import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from ..core.device import Device
from ..core.launch import Kernel
from ..core.structs import SHARED_HEADER, header_of

_INCLUDE = re.compile(r'#include "(.+)"')
_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel has the kernels inside the package, and a checkout has them beside it.
IN_CHECKOUT = not (_PACKAGE / "kernels").is_dir()
KERNEL_FOLDER = (_PACKAGE.parent if IN_CHECKOUT else _PACKAGE) / "kernels"


@cache
def read_kernel_file(name: str) -> str:
    """Return the text of a file under kernels/, or of the generated "shared.h"."""
    return SHARED_HEADER if name == "shared.h" else (KERNEL_FOLDER / name).read_text(encoding="utf-8")


def kernel_source(kernel: Kernel, device: Device, entry: str | None = None) -> str:
    """Return a kernel's whole source for a device. `entry` replaces the name of its entry point."""
    defines: dict[str, int | str] = {"ENTRY": entry or kernel.name, "THREADS": kernel.threads}
    defines |= {"LOCAL_BYTES": kernel.local_bytes, "REGISTERS": kernel.registers, "PTX_ARCH": device.ptx_arch}
    defines |= {"NATIVE": device.is_native, "HOST_CPU": device.shares_host_memory, "VECTOR_WIDTH": device.vector_width}
    return source_of(f"{kernel.file}.cl", defines | dict(kernel.defines + kernel.constants), kernel.signature.header)


def source_of(name: str, defines: dict[str, int | str], arguments_header: str = "") -> str:
    """Return a file's text, after definitions of these macros, and with its includes expanded."""
    return header_of(defines) + "\n".join((*_expanded(name, arguments_header, set()), ""))


def _expanded(name: str, arguments_header: str, included: set[str]) -> Iterator[str]:
    """Yield a file's lines, with each file that it includes in its place. Drivers mishandle include paths."""
    if name in included:
        return
    included.add(name)
    guard, depth = "INCLUDED_" + re.sub(r"\W", "_", name), 0
    yield f'#ifndef {guard}\n#define {guard}\n#line 1 "{name}"'
    text = arguments_header if name == "arguments.h" else read_kernel_file(name)
    for number, line in enumerate(text.splitlines(), 1):
        depth += line.startswith("#if") - line.startswith("#endif")
        if match := _INCLUDE.fullmatch(line):
            # An #if may leave this copy out, so a later include of the same file needs a copy too.
            yield from _expanded(match[1], arguments_header, set(included) if depth else included)
            yield f'#line {number + 1} "{name}"'
        else:
            yield line
    yield "#endif"
