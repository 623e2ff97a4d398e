"""Kernels that treat each result on its own (kernels/each_result.cl), and the diagonal step of a solve."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import ClassVar, Self

from ..core.arithmetic import DOUBLE_PRODUCT, INTEGER, ceil_div
from ..core.device import Device
from ..core.launch import PLAIN_FLOATS, Job, Launch
from ..core.plan import Config
from ..core.problem import K, M

SOLVE_ROWS = 64


def striding_groups(items: int, threads: int, device: Device) -> int:
    """For kernels that stride over what the grid does not cover. PoCL would compile them again for a larger grid."""
    most = (2**16 - 2) // threads if device.kind == "cpu" else 256 * device.compute_units
    return min(most, ceil_div(items, threads))


def each_result_launch(
    files: tuple[str, ...],
    job: Job,
    device: Device,
    defines: Mapping[str, int | str] | None = None,
    blocks: tuple[int, int, int] = (0, 0, 0),
) -> Launch:
    gpu_run = 8 if job.shape[3] >= 1024 else 1  # A run saves index arithmetic, but leaves fewer threads.
    threads, run = (1, 64) if device.kind == "cpu" else (min(128, device.max_threads), gpu_run)
    spread = 32 if device.kind == "gpu" and run > 1 else 1
    runs = job.tasks * job.shape[2] * ceil_div(job.shape[3] // job.parts, run * spread) * spread
    kernel = job.kernel(("each_result", *files), threads, {"RUN": run, "SPREAD": spread, **(defines or {})})
    return job.launch(kernel._replace(registers=80), striding_groups(runs, threads, device), blocks)


def fold_launch(job: Job, device: Device) -> Launch:
    """Adds planes of partial sums. One kernel serves every float mode and type."""
    name, mode = ("fold_int32", INTEGER) if job.mode == INTEGER else ("fold", DOUBLE_PRODUCT)
    return each_result_launch((name,), job._replace(mode=mode, types=PLAIN_FLOATS), device)


@dataclass(frozen=True)
class _Step(Config):
    """A step of some routine that is not a product. It has no parameters, and sees all of k at once."""

    uncut_axes: ClassVar[tuple[int, ...]] = (K,)
    needs: ClassVar[tuple[str, ...]] = ()  # kernel files

    @classmethod
    def search_space(cls, device: Device) -> Iterator[Self]:
        return iter(())

    def constraints(self, device: Device, mode: str) -> Iterator[tuple[bool, str]]:
        return iter(())

    def slowness(self, device: Device) -> int:
        return 16

    def launches(self, job: Job, device: Device) -> list[Launch]:
        return [each_result_launch((*self.needs, self.path), job, device)]


@dataclass(frozen=True)
class Convert(_Step):
    path = "convert"
    needs = ("exact",)


@dataclass(frozen=True)
class Distances(_Step):
    path = "distances"


@dataclass(frozen=True)
class Solve(_Step):
    path = "solve"
    uncut_axes = (M, K)

    def launches(self, job: Job, device: Device) -> list[Launch]:
        threads, width = (1, 16 if job.parts == 1 else 1) if device.kind == "cpu" else (32, 1)
        kernel = job.kernel(("solve",), threads, {"M": width, "MOST_ROWS": SOLVE_ROWS})
        return [job.launch(kernel, striding_groups(ceil_div(job.shape[3] // job.parts, width), threads, device))]
