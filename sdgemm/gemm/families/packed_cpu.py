"""The CPU form of the packed family (kernels/gemm/cpu/packed_cpu.cl)."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product
from math import prod
from typing import Any, Self

from ...core.arithmetic import (
    BLOCK,
    CORRECTLY_ROUNDED,
    DOUBLE_FACTOR,
    DOUBLE_MODES,
    FLOAT_BLOCK,
    FLOAT_PRODUCT,
    FLOAT_SUM,
    INTEGER,
    MODES,
    SEGMENT,
    ceil_div,
    round_up,
)
from ...core.device import Device
from ...core.launch import Kernel, Launch
from ...core.sharing import workers_for
from ..fields import CacheBlocks
from ..job import Job
from .family import Family

_LEANEST = 64  # the side and the depth down to which cache blocks give way to a memory limit
_BLOCKS_TO_EVEN_OUT = 8  # for each worker, where a triangle makes blocks unequal
_PACKING_COST = 12  # of one element, in multiply-adds
_SPILL = 16  # factors of room after each panel (see kernels/gemm/cpu/pack.cl)


def register_tile(device: Device, mode: str) -> tuple[int, int, int]:
    """The vector width, rows and columns that fill the registers. The native engine has this tile and no other."""
    width = max(2, device.vector_width)
    rows, vectors = (8, 3) if width == 8 else (6, 3) if device.target == "neon" else (6, 2) if width == 4 else (4, 2)
    if mode == CORRECTLY_ROUNDED:  # Each sum takes two registers.
        rows, vectors = (6, 2) if vectors == 3 else (5, 1)
    elif mode == FLOAT_BLOCK:
        rows, vectors = min(rows, 6), 2
    width *= 2 if mode in (FLOAT_BLOCK, FLOAT_SUM, INTEGER) else 1
    return width, rows, width * vectors


def run_length(device: Device) -> int:
    """How many lines kernels/common/runs.cl transposes at once."""
    return 8 if device.vector_width >= 4 else 4


def with_packer(kernel: Kernel, device: Device, mode: str) -> Kernel:
    """Return the kernel with the packer for a mode's factors, which it calls as PACK (kernels/gemm/cpu/panels.cl)."""
    name = f"pack_{_factor_bytes(mode)}_{64 * device.vector_width}"
    defines: dict[str, int | str] = {"M": device.vector_width, "RUN_LENGTH": run_length(device), "PACK": name}
    packer = Job(DOUBLE_FACTOR if _factor_bytes(mode) == 8 else FLOAT_PRODUCT).kernel("gemm/cpu/pack", 1, defines)
    return kernel._replace(defines=(*kernel.defines, ("PACK", name)), linked=(packer,) if device.is_native else ())


@dataclass(frozen=True)
class PackedCpu(Family):
    path = "packed"
    in_native_engine = True

    vector_width: int  # doubleM's M
    tile_rows: int  # the tile of sums in registers
    tile_columns: int
    strip_rows: int  # the rest are the largest cache blocks
    block_rows: int
    block_columns: int
    block_depth: int

    @classmethod
    def with_blocks(cls, tile: tuple[int, int, int], strip_rows: int, rows: int, columns: int, depth: int) -> Self:
        """Rounds the blocks up to whole tiles."""
        strip_rows = round_up(strip_rows, tile[1])
        return cls(*tile, strip_rows, round_up(rows, strip_rows), round_up(columns, tile[2]), depth)

    @classmethod
    def search_space(cls, device: Device) -> Iterator[Self]:
        if device.kind != "cpu":
            return
        width = max(2, device.vector_width)
        tiles = dict.fromkeys(register_tile(device, mode) for mode in MODES)
        tiles |= dict.fromkeys([(width, 6, 2 * width), (width, 4, 3 * width), (2 * width, 6, 2 * width)])
        for tile, strip, depth in product(tiles, (48, 96, 192), (128, 256, 384, 512)):
            yield cls.with_blocks(tile, strip, 1056, 1056, depth)
        for tile, (columns, depth) in product(tiles, [(1, 256), (1, 1024), (512, 16), (1024, 16), (2048, 16)]):
            yield cls.with_blocks(tile, 1, 1, columns, depth)

    def constraints(self, device: Device, mode: str) -> Iterator[tuple[bool, str]]:
        yield device.kind == "cpu", "the device is a CPU"
        yield self.vector_width in (2, 4, 8, 16), "vector_width is 2, 4, 8 or 16"
        yield self.tile_columns % self.vector_width == 0, "vector_width divides tile_columns"
        yield self.tile_rows * self.tile_columns <= 32 * self.vector_width, "a tile is at most 32 vectors"
        yield self.strip_rows % self.tile_rows == 0, "tile_rows divides strip_rows"
        yield self.block_rows % self.strip_rows == 0, "strip_rows divides block_rows"
        yield self.block_columns % self.tile_columns == 0, "tile_columns divides block_columns"
        whole_blocks = self.block_depth % BLOCK == 0 and self.block_depth <= SEGMENT
        yield whole_blocks, f"block_depth is a multiple of {BLOCK}, up to {SEGMENT}"
        yield mode != INTEGER or self.block_depth <= 1024, "block_depth is at most 1024, so that float sums are exact"
        tile, compiled = (self.vector_width, self.tile_rows, self.tile_columns), register_tile(device, mode)
        yield (
            not device.is_native or tile == compiled,
            f"the tile is {compiled}, which the native engine was built with",
        )

    @property
    def wants_few_rows(self) -> bool:
        return self.block_rows <= 2 * self.tile_rows

    def scratch_bytes(self, shape: tuple[int, ...], device: Device, mode: str) -> int:
        blocks = self._lay_out(*self._largest_block(shape), shape[4], mode, bound=True)
        return self._workers(shape, device) * int(blocks.worker_bytes)

    def leaner(self) -> Self:
        if max(self.block_rows, self.block_columns) <= 2 * _LEANEST:
            return replace(self, block_depth=min(self.block_depth, max(_LEANEST, self.block_depth // 32 * BLOCK)))
        rows, columns = (x // 2 if x > 2 * _LEANEST else x for x in (self.block_rows, self.block_columns))
        tile = self.vector_width, self.tile_rows, self.tile_columns
        return self.with_blocks(tile, min(self.strip_rows, rows), rows, columns, self.block_depth)

    def launches(self, job: Job, device: Device) -> list[Launch]:
        defines: dict[str, int | str] = {"M": self.vector_width, "TILE_ROWS": self.tile_rows}
        defines |= {"TILE_COLUMNS": self.tile_columns, "RUN_LENGTH": run_length(device)}
        kernel = with_packer(job.kernel("gemm/cpu/packed_cpu", 1, defines), device, job.mode)
        workers = self._workers(job.shape, device)
        uneven = job.lopsided and job.tasks % workers != 0
        rows, columns = self._share_out(job, workers * (_BLOCKS_TO_EVEN_OUT if uneven else 1))
        count = job.tasks * ceil_div(job.shape[2], rows) * ceil_div(job.shape[3], columns)
        blocks = self._lay_out(rows, columns, job.shape[4], job.mode)
        return [job.launch(kernel, min(workers, count), blocks=blocks)]

    def _lay_out(self, rows: int, columns: int, k: int, mode: str, bound: bool = False) -> Any:
        """A `bound` is one for every smaller block too."""
        depth, strip, size = min(self.block_depth, round_up(k, BLOCK)), min(rows, self.strip_rows), _factor_bytes(mode)
        if k <= 32 and not bound:  # B's panels then fit in the nearest cache, and so should a strip's sums.
            strip = min(strip, round_up(ceil_div(2048, columns), self.tile_rows))
        a_pitch, b_pitch = depth * self.tile_rows + _SPILL, depth * self.tile_columns + _SPILL
        a_panels = round_up(columns // self.tile_columns * b_pitch * size, 128)
        sums = a_panels + round_up(strip // self.tile_rows * a_pitch * size, 128)
        sum_bytes = (
            {CORRECTLY_ROUNDED: 16, INTEGER: 4, FLOAT_SUM: 4}.get(mode, 8) * columns * (rows if k > depth else strip)
        )
        return CacheBlocks(
            a_panels=a_panels,
            sums=sums,
            worker_bytes=sums + round_up(sum_bytes, 128),
            rows=rows,
            columns=columns,
            depth=depth,
            strip_rows=strip,
            a_pitch=a_pitch,
            b_pitch=b_pitch,
        )

    def _workers(self, shape: tuple[int, ...], device: Device) -> int:
        """Never more than there are tiles, so that the smallest piece of work is as small on any number of cores."""
        outer, inner, m, n, k = shape
        tiles = outer * inner * ceil_div(m, self.tile_rows) * ceil_div(n, self.tile_columns) * ceil_div(k, SEGMENT)
        work = prod((outer, inner, m + _PACKING_COST, n + _PACKING_COST, k + _PACKING_COST))
        return min(max(1, tiles), workers_for(work, device))

    def _largest_block(self, shape: tuple[int, ...]) -> tuple[int, int]:
        rows, columns = round_up(shape[2], self.tile_rows), round_up(shape[3], self.tile_columns)
        return min(self.block_rows, rows), min(self.block_columns, columns)

    def _share_out(self, job: Job, workers: int) -> tuple[int, int]:
        """The block that lets the busiest worker finish soonest. Smaller blocks share better, and pack more."""
        _, _, m, n, _ = job.shape
        most_rows, most_columns = self._largest_block(job.shape)
        tasks = job.tasks

        def sides(length: int, most: int, multiple: int) -> set[int]:
            fewest = ceil_div(length, most)
            return {round_up(ceil_div(length, fewest + more), multiple) for more in range(min(workers, 16))}

        def cost(block: tuple[int, int]) -> int:
            rows, columns = block
            turns = ceil_div(tasks * ceil_div(m, rows) * ceil_div(n, columns), workers)
            return turns * (rows * columns + _PACKING_COST * (rows + columns))

        blocks = product(sides(m, most_rows, self.tile_rows), sides(n, most_columns, self.tile_columns))
        return min(sorted(blocks), key=cost)


def _factor_bytes(mode: str) -> int:
    return 8 if mode in (*DOUBLE_MODES, CORRECTLY_ROUNDED) else 4
