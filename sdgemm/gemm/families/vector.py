"""The vector family: a row times a matrix, on the native engine (kernels/gemm/cpu/vector.cl)."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import prod
from typing import Self

from ...core.arithmetic import BLOCK, LONG_SLICE, ceil_div, round_up
from ...core.device import Device
from ...core.launch import Launch
from ...core.sharing import workers_for
from ..fields import CacheBlocks
from ..forms import ONES, PLAIN, SYMMETRIC, TRIANGULAR
from ..job import Job
from ..problem import Problem
from .family import Family
from .packed_cpu import run_length, with_packer

_MOST_COLUMNS = 2048  # the most sums that the kernel has room for
_ELEMENT_COST = 8  # the time that one element of the matrix takes, in multiply-adds of a large product


@dataclass(frozen=True)
class Vector(Family):
    """Multiplies the matrix straight from memory. Each of its elements is used once, so packing would not pay."""

    path = "vector"
    in_native_engine = True

    block_columns: int  # the most columns of the matrix that a worker takes at a time

    @classmethod
    def search_space(cls, device: Device) -> Iterator[Self]:
        return (cls(block_columns=columns) for columns in (256, 512, 1024, 2048))

    def constraints(self, device: Device, mode: str) -> Iterator[tuple[bool, str]]:
        yield device.is_native, "the device is the native engine"
        fits = self.block_columns % BLOCK == 0 and self.block_columns <= _MOST_COLUMNS
        yield fits, f"block_columns is a multiple of {BLOCK}, up to {_MOST_COLUMNS}"

    def takes(self, problem: Problem) -> bool:
        # An operand of ones can be only the row, so it must be A, in a product that will not be transposed.
        is_sum_of_rows = problem.forms[0] == ONES and problem.shape[-3] <= problem.shape[-2]
        return problem.parts == 1 and all(x in (PLAIN, SYMMETRIC, *TRIANGULAR) for x in problem.forms[is_sum_of_rows:])

    @property
    def wants_few_rows(self) -> bool:
        return True

    def slowness(self, device: Device) -> int:
        return _ELEMENT_COST

    def scratch_bytes(self, shape: tuple[int, ...], device: Device, mode: str) -> int:
        return _workers(shape, device) * _row_bytes(shape)

    def launches(self, job: Job, device: Device) -> list[Launch]:
        workers, (m, n) = _workers(job.shape, device), job.shape[2:4]
        blocks_wanted = ceil_div(4 * workers, job.tasks * m) if workers > 1 else 1
        columns = round_up(ceil_div(n, max(blocks_wanted, ceil_div(n, self.block_columns))), BLOCK)
        defines: dict[str, int | str] = dict.fromkeys(("M", "RUN_LENGTH"), run_length(device))
        kernel = with_packer(job.kernel("gemm/cpu/vector", 1, defines), device, job.mode)
        blocks = CacheBlocks(columns=columns, worker_bytes=_row_bytes(job.shape))
        return [job.launch(kernel, workers, blocks=blocks)]


def _row_bytes(shape: tuple[int, ...]) -> int:
    """Return the size of a worker's scratch: the row as doubles, and room for the packer to write past its end."""
    return round_up(8 * (min(shape[4], LONG_SLICE) + 16), 128)


def _workers(shape: tuple[int, ...], device: Device) -> int:
    return workers_for(_ELEMENT_COST * prod(shape[:4]) * (shape[4] + 2), device)
