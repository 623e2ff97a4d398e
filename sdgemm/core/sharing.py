"""Decides how many work-groups a launch gets, for kernels that share their work among however many there are."""

from .arithmetic import ceil_div
from .device import Device

# For fewer multiply-adds than this, another core costs more to wake than it saves.
_WORK_PER_WORKER = 1 << 17


def workers_for(work: int, device: Device) -> int:
    """Return how many of a CPU's cores to use, for a job as long as `work` multiply-adds of a large product."""
    return max(1, min(device.compute_units, work // _WORK_PER_WORKER))


def groups_for(items: int, threads: int, work: int, device: Device) -> int:
    """Return how many work-groups of `threads` threads to launch for `items` independent items.

    `work` is the cost of them all, as `workers_for` counts it. Only the native engine uses it.
    """
    if device.is_native:
        return min(items, workers_for(work, device))
    # PoCL would compile the kernel again for a larger grid.
    most = (2**16 - 2) // threads if device.kind == "cpu" else 256 * device.compute_units
    return min(most, ceil_div(items, threads))
