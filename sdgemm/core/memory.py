"""Finds how much host memory is free, and gives access to host memory by its address."""

import ctypes
import sys
from contextlib import suppress
from typing import Any

import psutil

from .cgroups import control_groups

AFFORDABLE_BYTES = 32 << 20  # Less memory than this is not worth asking the system about.
# Each key is the file that holds a cgroup's memory limit, in cgroup v2 and then in v1. Its value has the counters of
# memory.stat that count against that limit.
# Cached files are left out, because they can be evicted. The counters include those of the groups below.
_GROUP_MEMORY = {"memory.max": ("anon", "shmem"), "memory.limit_in_bytes": ("total_rss", "total_shmem")}


def free_host_memory() -> int:
    """Return the bytes that this process can still take, within any container's limit."""
    free: int = psutil.virtual_memory().available
    for group in control_groups("memory"):  # A container's limit is not in the machine's figures.
        for name, counters in _GROUP_MEMORY.items():
            with suppress(OSError, ValueError):  # With no limit, version 2 writes "max".
                limit = int((group / name).read_text())
                free = min(free, limit)
                used = dict(line.split() for line in (group / "memory.stat").read_text().splitlines())
                free = min(free, limit - sum(int(used.get(counter, 0)) for counter in counters))
    return max(0, free)


_ENDLESS = ctypes.c_char * (sys.maxsize // 2)


def host_bytes_at(address: int) -> Any:
    """Return a Python buffer that starts at an address and has no end.

    The caller must stay within the memory that is really there, and keep its owner alive.
    """
    return _ENDLESS.from_address(address)
