"""Kernels that give each sum to one work-item: the thin family (thin.cl), and the fold (fold.cl)."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

from ..core.arithmetic import DOUBLE_PRODUCT, ceil_div
from ..core.device import Device
from ..core.launch import Job, Launch
from ..core.plan import Config


def _groups(job: Job, sums_per_group: int, threads: int, device: Device) -> int:
    # The kernels stride over what the grid does not cover. PoCL would compile them again for a larger grid.
    most = (2**16 - 2) // threads if device.kind == "cpu" else 256 * device.compute_units
    return min(most, ceil_div(job.shape[2] * job.shape[3] * job.tasks, sums_per_group))


@dataclass(frozen=True)
class Thin(Config):
    path = "thin"

    threads: int
    sums_per_thread: int

    @classmethod
    def search_space(cls, device: Device) -> Iterator[Self]:
        if device.kind == "cpu":
            return (cls(1, sums) for sums in (1, 2, 4, 8))
        return (cls(threads, 1) for threads in (32, 64, 128))

    def constraints(self, device: Device, mode: str) -> Iterator[tuple[bool, str]]:
        yield self.threads <= device.max_threads, f"a work-group has at most {device.max_threads} threads"
        widths = (1, 2, 4, 8) if device.kind == "cpu" else (1,)
        yield self.sums_per_thread in widths, f"sums_per_thread is one of {widths}"

    def slowness(self, device: Device) -> int:
        return 4

    def launches(self, job: Job, device: Device) -> list[Launch]:
        kernel = job.kernel(("thin",), self.threads, {"M": self.sums_per_thread})
        return [job.launch(kernel, _groups(job, self.threads * self.sums_per_thread, self.threads, device))]


def fold_launch(job: Job, device: Device) -> Launch:
    """Adds planes of partial sums. One kernel serves every mode and type."""
    threads = min(64, device.max_threads)
    kernel = job._replace(mode=DOUBLE_PRODUCT, types=("float32", "float32")).kernel(("fold",), threads, {})
    return job.launch(kernel, _groups(job, threads, threads, device))
