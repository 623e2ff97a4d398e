"""The thin family, for results too small to tile: each sum belongs to one thread, or to one lane of a CPU's vector.

Its kernel is kernels/gemm/thin.cl. On the native engine, kernels/gemm/cpu/members.cl takes batches of tiny products.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from math import prod
from typing import Self

from ...core.arithmetic import DOUBLE_FACTOR, ORDERED_MODES, ceil_div
from ...core.device import Device
from ...core.launch import Launch
from ...core.sharing import groups_for
from ..job import Job
from .family import Family
from .packed_cpu import run_length

# These limit the size of each member of a batch that members.cl takes.
_MOST_FACTORS = 512  # the elements of its two operands together
_MOST_SUMS = 128  # the elements of its result


def is_batch_of_tiny(shape: tuple[int, ...], mode: str, device: Device) -> bool:
    """Return whether members.cl should take a product of this shape, given that its operands are real and plain."""
    members, m, n, k = shape[-4:]
    is_tiny = (m + n) * k <= _MOST_FACTORS and m * n <= _MOST_SUMS
    return device.is_native and mode in (*ORDERED_MODES, DOUBLE_FACTOR) and members >= 4 and is_tiny


def members_launch(job: Job, device: Device) -> Launch:
    """Return the launch for a batch of tiny products, in which each lane of a vector takes one member."""
    outer, members, m, n, k = job.shape
    defines = {"M": (lanes := run_length(device)), "RUN_LENGTH": lanes, "MOST_FACTORS": _MOST_FACTORS}
    work = 16 * job.tasks * ((m + n) * k + 4 * m * n)
    return job.launch(
        job.kernel("gemm/cpu/members", 1, defines), groups_for(outer * ceil_div(members, lanes), 1, work, device)
    )


@dataclass(frozen=True)
class Thin(Family):
    """Computes each result as a dot product of its own."""

    path = "thin"
    in_native_engine = True

    threads: int  # the threads in a work-group
    sums_per_thread: int  # the lanes of a thread's vector, each of which has an unrelated sum (doubleM's M)

    @classmethod
    def search_space(cls, device: Device) -> Iterator[Self]:
        if device.kind == "cpu":
            return (cls(threads=1, sums_per_thread=sums) for sums in (1, 2, 4, 8))
        return (cls(threads=threads, sums_per_thread=1) for threads in (32, 64, 128))

    def constraints(self, device: Device, mode: str) -> Iterator[tuple[bool, str]]:
        yield self.threads <= device.max_threads, f"a work-group has at most {device.max_threads} threads"
        widths = (run_length(device),) if device.is_native else (1, 2, 4, 8) if device.kind == "cpu" else (1,)
        yield self.sums_per_thread in widths, f"sums_per_thread is one of {widths}"

    def slowness(self, device: Device) -> int:
        return 4

    def launches(self, job: Job, device: Device) -> list[Launch]:
        if not job.is_shaped and is_batch_of_tiny(job.shape, job.mode, device):
            return [members_launch(job, device)]
        kernel = job.kernel("gemm/thin", self.threads, {"M": self.sums_per_thread})
        items = ceil_div(job.shape[2] * job.shape[3] * job.tasks, self.sums_per_thread)
        return [job.launch(kernel, groups_for(items, self.threads, 32 * prod(job.shape), device))]
