"""The int8 family: products on a CPU's integer unit, in the native engine (kernels/gemm/cpu/int8_cpu.cl)."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from math import prod
from typing import Any, Self

from ...core import int8_units
from ...core.arithmetic import CORRECTLY_ROUNDED, INTEGER, ceil_div, round_up
from ...core.device import Device
from ...core.int8_units import AMX, PMADDWD, UNITS
from ...core.launch import Launch
from ...core.sharing import workers_for
from ..fields import CacheBlocks
from ..job import Job
from ..problem import M, Problem
from . import moduli
from .family import Family
from .on_int8 import OnInt8, Padding
from .packed_cpu import PackedCpu, register_tile, with_packer

_TILE = 32  # the side of the square of results that the innermost loop computes


@dataclass(frozen=True)
class Int8Cpu(OnInt8):
    """Packs both operands into int8 planes, and then lets each worker multiply blocks that fit in its caches."""

    path = "int8"
    in_native_engine = True

    unit: int  # the number of the integer unit (core/int8_units.py)
    block_rows: int  # the most rows in a block of results, which one worker takes
    block_columns: int  # the most columns in such a block
    block_depth: int  # the indices of k that a block takes at a time, so that its part of A stays in L2

    @classmethod
    def search_space(cls, device: Device) -> Iterator[Self]:
        for unit, rows, depth in product(device.int8_units[-1:], (128, 256, 512), (512, 1024, 2048, 4096)):
            yield cls(unit=unit, block_rows=rows, block_columns=1024, block_depth=depth)

    def constraints(self, device: Device, mode: str) -> Iterator[tuple[bool, str]]:
        yield from super().constraints(device, mode)
        yield self.unit in device.int8_units, "the device is the native engine, on a processor with that integer unit"
        yield self.block_rows % _TILE == self.block_columns % _TILE == 0, f"{_TILE} divides a block's sides"
        yield self.block_depth % 64 == 0, "64 divides block_depth"

    @property
    def instruction(self) -> str | None:
        return UNITS[AMX - 1].instruction if self.unit == AMX else None

    def is_emulated(self, device: Device) -> bool:
        return self.unit == PMADDWD and device.target == "neon"

    def repays(self, problem: Problem) -> bool:
        m, n, k = problem.shape[M:]
        if problem.mode == INTEGER:
            return min(m, n) >= 24 and k >= 64
        return problem.parts == 1 and min(m, n, k) >= 256

    def padding(self) -> Padding:
        return Padding(rows=_TILE, columns=_TILE, slab_depth=16 * UNITS[self.unit - 1].per_word, line_bytes=64)

    def compensated(self, device: Device) -> Family:
        tile = register_tile(device, CORRECTLY_ROUNDED)
        return PackedCpu.with_blocks(tile, strip_rows=96, rows=192, columns=192, depth=256)

    def scratch_bytes(self, shape: tuple[int, ...], device: Device, mode: str) -> int:
        for_workers = _workers(shape, device) * self._worker_bytes(self.block_rows, self.block_columns, shape)
        if mode != INTEGER:
            for_workers = max(for_workers, self.compensated(device).scratch_bytes(shape, device, mode))
        return super().scratch_bytes(shape, device, mode) + for_workers

    def _worker_bytes(self, rows: int, columns: int, shape: tuple[int, ...]) -> int:
        """Return the size of a worker's int32 sums: a whole block if k takes several stretches, and else one tile."""
        *_, m, n, k = shape
        return 4 * (
            min(rows, round_up(m, _TILE)) * min(columns, round_up(n, _TILE)) if k > self.block_depth else _TILE**2
        )

    def products(self, job: Job, device: Device) -> list[Launch]:
        unit, (rows, vectors) = UNITS[self.unit - 1], int8_units.int8_register_tile(device.target)
        defines: dict[str, int | str] = {
            "UNIT_NUMBER": self.unit,
            "M": 2 * device.vector_width,
            "PER_WORD": unit.per_word,
        }
        defines |= {"A_UNSIGNED": unit.a_unsigned, "A_BY_LINES": unit.a_by_lines, "EMULATED": self.is_emulated(device)}
        defines["VNNI"] = any("vnni" in feature for feature in unit.features)
        tables, as_integers = moduli.tables() if job.residues else {}, job._replace(mode=INTEGER)
        pack = with_packer(as_integers.kernel("gemm/cpu/int8_pack", 1, defines | tables), device, INTEGER)
        multiply = as_integers.kernel("gemm/cpu/int8_cpu", 1, defines | {"ROWS": rows, "VECTORS": vectors} | tables)
        workers = _workers(job.shape, device)
        return [job.launch(pack, workers), job.launch(multiply, workers, blocks=self._blocks(job, workers))]

    def _blocks(self, job: Job, workers: int) -> Any:
        """Return the job's CacheBlocks, whose longer side is halved until each worker has a few blocks."""
        _, _, m, n, _ = job.shape
        rows, columns = min(self.block_rows, round_up(m, _TILE)), min(self.block_columns, round_up(n, _TILE))
        wanted = 4 * workers * (workers > 1) // (job.tasks * (8 if job.residues else 1))
        while ceil_div(m, rows) * ceil_div(n, columns) < wanted and max(rows, columns) > 2 * _TILE:
            rows, columns = (
                (rows, round_up(columns // 2, _TILE)) if columns >= rows else (round_up(rows // 2, _TILE), columns)
            )
        size = self._worker_bytes(rows, columns, job.shape)
        return CacheBlocks(sums=job.planes.end, worker_bytes=size, rows=rows, columns=columns, depth=self.block_depth)


def _workers(shape: tuple[int, ...], device: Device) -> int:
    """Return how many cores to use. An int8 multiply-add counts as a quarter of a float64 one."""
    return workers_for(prod(shape) // 4, device)
