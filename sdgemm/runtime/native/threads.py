"""Decides how many threads the native engine uses, and lets threadpoolctl change that number."""

import ctypes
import math
import os
from collections.abc import Iterator
from contextlib import suppress
from importlib import import_module

import threadpoolctl

from ...core.cgroups import control_groups
from .library import library

# This is the engine's own variable, so a change takes effect at its next launch. It is 0 until it is first needed.
limit = ctypes.c_int.in_dll(library, "sdgemm_thread_limit") if library else ctypes.c_int()


def thread_count() -> int:
    """Return the limit on threads, which is read from the environment on first use."""
    if not limit.value:
        limit.value = _from_environment()
    return limit.value


def _from_environment() -> int:
    """Return SDGEMM_NUM_THREADS if it is set, or else the allowed cores, but at most OMP_NUM_THREADS."""
    if text := os.environ.get("SDGEMM_NUM_THREADS"):
        if not text.strip().isdecimal() or not 1 <= int(text) <= 1024:
            raise ValueError(f"SDGEMM_NUM_THREADS is {text!r}. Set it to a whole number from 1 to 1024, or unset it.")
        return int(text)
    # OpenMP's variable is meant for others too, so a value that cannot be read is not ours to refuse. It may be a list.
    text = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    if text.isdecimal() and int(text):
        return min(int(text), allowed_cores())
    return allowed_cores()


def allowed_cores() -> int:
    """Return how many cores this process may use, by its affinity and its container's quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min((cores, *_quotas()))


def _quotas() -> Iterator[int]:
    """Yield each CPU quota that a control group sets on this process, rounded up to whole cores."""
    for group in control_groups("cpu"):
        for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
            with suppress(OSError, ValueError):  # With no quota, the first number is "max" or -1.
                quota, period = map(int, " ".join((group / name).read_text() for name in names).split())
                if quota > 0:
                    yield math.ceil(quota / period)


class _Controller(threadpoolctl.LibController):  # type: ignore[misc]
    """The adapter by which threadpoolctl reads and sets the limit, as it does for a BLAS library."""

    user_api, internal_api = "blas", "sdgemm"
    filename_prefixes = ("libsdgemm",)

    def get_num_threads(self) -> int:
        return thread_count()

    def set_num_threads(self, num_threads: int) -> None:
        limit.value = max(1, min(num_threads, 1024))

    def get_version(self) -> str:
        return str(import_module("sdgemm").__version__)


threadpoolctl.register(_Controller)
