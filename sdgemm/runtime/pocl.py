"""Care for PoCL, the CPU driver: above all, guards against the ways in which it aborts the process."""

import atexit
import json
import os
import shutil
import subprocess
import sys
import tempfile
import threading
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from glob import glob
from pathlib import Path

from filelock import FileLock

from .cache import is_writable, write_atomically

PLATFORM = "Portable Computing Language"

NO_LINKER = (
    "PoCL, the OpenCL driver for the CPU, links each kernel with the system's ld, libgcc and libc, and cannot "
    "do so here. Install gcc, which brings them (apt install gcc, or dnf install gcc), and have ld on PATH."
)

_SEAL = "sdgemm-seal-1.json"
_TRIAL = f"""
import pyopencl as cl
platform = next(p for p in cl.get_platforms() if p.name == {PLATFORM!r})
context = cl.Context(platform.get_devices(cl.device_type.CPU)[:1])
kernel = cl.Program(context, "kernel void trial() {{}}").build().trial
cl.enqueue_nd_range_kernel(cl.CommandQueue(context), kernel, (1,), (1,)).wait()
"""


@cache
def can_link() -> bool:
    """Links as PoCL 3 does. Other builds link differently, so a failure is confirmed in a process of its own."""
    folders = [*glob("/usr/lib*/gcc/*/*"), *glob("/usr/lib/*-linux-gnu"), "/usr/lib64", "/usr/lib"]
    with tempfile.TemporaryDirectory() as scratch:
        link = ["ld", "-shared", "-o", f"{scratch}/trial.so", *(f"-L{x}" for x in folders), "-lgcc", "-lgcc_s", "-lc"]
        uncached = os.environ | {"POCL_CACHE_DIR": scratch, "PYOPENCL_NO_CACHE": "1"}
        for command in (link, [sys.executable, "-c", _TRIAL]):
            with suppress(OSError):
                if subprocess.run(command, capture_output=True, env=uncached, cwd=scratch).returncode == 0:
                    return True
    return False


@contextmanager
def pinning_new_workers() -> Iterator[None]:
    """Gives a core of its own to each worker thread that PoCL starts within the block.

    Linux often wakes two of them on one core, and takes milliseconds to notice. POCL_AFFINITY would do the same,
    but it overrides taskset, and child processes inherit it. If the user has set it, that stands.
    """

    def threads() -> set[int]:
        return {int(task.name) for task in Path("/proc/self/task").glob("*")}

    before = threads()
    yield
    new = threads() - before - {thread.native_id for thread in threading.enumerate()}
    if new and "POCL_AFFINITY" not in os.environ and len(new) == len(cores := os.sched_getaffinity(0)):
        with suppress(OSError):
            for worker, core in zip(sorted(new), sorted(cores), strict=True):
                os.sched_setaffinity(worker, {core})
            # One of them now shares the caller's core. As a batch thread it does not cut in when it is woken.
            for worker in new:
                if os.sched_getscheduler(worker) == os.SCHED_OTHER:
                    os.sched_setscheduler(worker, os.SCHED_BATCH, os.sched_param(0))


def prepare_cache() -> None:
    """Runs before the driver starts. PoCL needs a folder that it can write, and trusts whatever it finds there."""
    if os.name != "posix":
        return
    base = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    folder = Path(os.environ.get("POCL_CACHE_DIR") or f"{base}/pocl/kcache")
    with suppress(OSError):
        if is_writable(folder):
            _check_seals(folder)
            atexit.register(_seal_at_exit, folder)
            return
    os.environ["POCL_CACHE_DIR"] = stand_in = tempfile.mkdtemp(prefix="sdgemm-")
    atexit.register(shutil.rmtree, stand_in, ignore_errors=True)


def _seal_at_exit(folder: Path) -> None:
    with suppress(OSError):
        _check_seals(folder, only_new=True)


def _check_seals(folder: Path, only_new: bool = False) -> None:
    """Removes those of our programs whose files have changed since they were first seen, and seals new files.

    PoCL writes a file whole and then renames it, so a new one can be trusted. Others' programs are left alone.
    """
    with FileLock(folder / "sdgemm.lock", timeout=30):
        for program in {kernel.parent for kernel in folder.glob("*/*/sdgemm_*")}:
            files = {str(x.relative_to(program)): x for x in (program / "program.bc", *program.glob("*/*/*.so"))}
            try:
                seal = program / _SEAL
                known = dict(json.loads(seal.read_bytes())) if seal.exists() else {}
                sums = known | {
                    name: zlib.crc32(path.read_bytes())
                    for name, path in files.items()
                    if not (only_new and name in known)
                }
                intact = known.items() <= sums.items() and all(map(_is_binary, files.values()))
            except (FileNotFoundError, ValueError, TypeError):
                intact = False
            if not intact:
                shutil.rmtree(program)
            elif sums != known:
                write_atomically(seal, json.dumps(sums).encode())


def _is_binary(path: Path) -> bool:
    """Catches what a crash leaves of a file that was never sealed: nothing, or zeros."""
    with path.open("rb") as file:
        return file.read(4) in (b"\x7fELF", b"BC\xc0\xde", b"\xde\xc0\x17\x0b", b"\xcf\xfa\xed\xfe")
