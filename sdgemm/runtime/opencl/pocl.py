"""Guards against two things that make PoCL, the OpenCL driver for CPUs, abort: no linker, and no writable cache."""

import atexit
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from functools import cache
from glob import glob
from pathlib import Path

from ..cache import is_writable

PLATFORM = "Portable Computing Language"

NO_LINKER = (
    "PoCL, the OpenCL driver for the CPU, links each kernel with the system's ld, libgcc and libc, and cannot "
    "do so here. Install gcc, which brings them (apt install gcc, or dnf install gcc), and have ld on PATH."
)

_TRIAL = f"""
import pyopencl as cl
platform = next(p for p in cl.get_platforms() if p.name == {PLATFORM!r})
context = cl.Context(platform.get_devices(cl.device_type.CPU)[:1])
kernel = cl.Program(context, "kernel void trial() {{}}").build().trial
cl.enqueue_nd_range_kernel(cl.CommandQueue(context), kernel, (1,), (1,)).wait()
"""


@cache
def can_link() -> bool:
    """Return whether PoCL can link a kernel on this machine.

    This first tries the command that PoCL 3 uses. Other builds link differently, so a failure is confirmed by running a
    kernel in a process of its own.
    """
    folders = [*glob("/usr/lib*/gcc/*/*"), *glob("/usr/lib/*-linux-gnu"), "/usr/lib64", "/usr/lib"]
    with tempfile.TemporaryDirectory() as scratch:
        link = ["ld", "-shared", "-o", f"{scratch}/trial.so", *(f"-L{x}" for x in folders), "-lgcc", "-lgcc_s", "-lc"]
        uncached = os.environ | {"POCL_CACHE_DIR": scratch, "PYOPENCL_NO_CACHE": "1"}
        for command in (link, [sys.executable, "-c", _TRIAL]):
            with suppress(OSError):
                if subprocess.run(command, capture_output=True, env=uncached, cwd=scratch).returncode == 0:
                    return True
    return False


def prepare_cache() -> None:
    """Give PoCL a temporary cache folder if its usual one cannot be written. Call this before the driver starts."""
    base = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    if os.name == "posix" and not is_writable(Path(os.environ.get("POCL_CACHE_DIR") or f"{base}/pocl/kcache")):
        os.environ["POCL_CACHE_DIR"] = stand_in = tempfile.mkdtemp(prefix="sdgemm-")
        atexit.register(shutil.rmtree, stand_in, ignore_errors=True)
