"""Joins kernel files into one source text."""

from functools import cache
from pathlib import Path

from ..core.device import Device
from ..core.launch import Kernel

_COMMON = ("dialect", "arithmetic", "job", "read", "forms", "target")


@cache
def kernel_folder() -> Path:
    package = Path(__file__).resolve().parents[1]
    in_wheel = package / "kernels"
    return in_wheel if in_wheel.is_dir() else package.parent / "kernels"


@cache
def read_kernel_file(name: str) -> str:
    return (kernel_folder() / f"{name}.cl").read_text(encoding="utf-8")


def kernel_source(kernel: Kernel, device: Device) -> str:
    defines = [("THREADS", kernel.threads), ("LOCAL_BYTES", kernel.local_bytes), ("PTX_ARCH", device.ptx_arch)]
    defines += (
        ("REGISTERS", kernel.registers),
        ("HOST_CPU", device.shares_host_memory),
        ("VECTOR_WIDTH", device.vector_width),
    )
    lines = [
        f"#define {name} {value if isinstance(value, str) else int(value)}"
        for name, value in (*defines, *kernel.defines)
    ]
    for name in (*_COMMON, *kernel.files):
        lines += [f'#line 1 "{name}.cl"', read_kernel_file(name)]
    return "\n".join(lines)
