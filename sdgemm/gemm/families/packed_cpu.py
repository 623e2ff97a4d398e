"""The CPU's packed family, which blocks a product for the caches as BLIS does (kernels/gemm/cpu/packed_cpu.cl)."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product
from math import prod
from typing import Any, NamedTuple, Self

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
from ..problem import Problem
from .family import Family
from .repair import repairs_partial_sums

_LEANEST = 64  # the side and the depth down to which a memory limit may shrink the cache blocks
_BLOCKS_TO_EVEN_OUT = 8  # the blocks wanted for each worker, where a triangle makes their work unequal
_LEAST_SPARE_BLOCK = 100 * 100  # the results in a block that is worth cutting off only to even out the work
_PACKING_COST = 12  # the time to pack one element, in multiply-adds
_SPILL = 16  # the factors after each panel that the packer may overwrite (kernels/gemm/cpu/pack.cl)


class RegisterTile(NamedTuple):
    """The rectangle of sums that the innermost loop holds in registers."""

    vector_width: int  # the sums in one vector
    rows: int
    columns: int


def register_tile(device: Device, mode: str) -> RegisterTile:
    """Return the tile that fills the device's registers in this mode. The native engine is built with no other."""
    width = max(2, device.vector_width)
    has_32_registers = width == 8 or device.target == "neon"
    rows = 8 if width == 8 else 6 if width == 4 or has_32_registers else 4
    vectors = 3 if has_32_registers else 2  # in each row
    if mode == CORRECTLY_ROUNDED:  # Each sum takes two registers.
        rows = 6 if has_32_registers else 5
        vectors -= 1
    elif mode == FLOAT_BLOCK:
        rows, vectors = min(rows, 6), 2
    if mode in (FLOAT_BLOCK, FLOAT_SUM, INTEGER):  # These sum in float, so a vector has twice the lanes.
        width *= 2
    return RegisterTile(vector_width=width, rows=rows, columns=width * vectors)


def run_length(device: Device) -> int:
    """Return how many lines the packer transposes at once on this device (kernels/common/runs.cl)."""
    return 8 if device.vector_width >= 4 else 4


def with_packer(kernel: Kernel, device: Device, mode: str) -> Kernel:
    """Return the kernel with the packer for a mode's factors, which it calls as PACK (kernels/gemm/cpu/panels.cl)."""
    name = f"pack_{_factor_bytes(mode)}_{64 * device.vector_width}"
    defines: dict[str, int | str] = {"M": device.vector_width, "RUN_LENGTH": run_length(device), "PACK": name}
    packer = Job(DOUBLE_FACTOR if _factor_bytes(mode) == 8 else FLOAT_PRODUCT).kernel("gemm/cpu/pack", 1, defines)
    return kernel._replace(defines=(*kernel.defines, ("PACK", name)), linked=(packer,) if device.is_native else ())


@dataclass(frozen=True)
class PackedCpu(Family):
    """Lets each worker take blocks of the results in turn, and pack what a block needs into its own scratch."""

    path = "packed"
    in_native_engine = True

    vector_width: int  # the sums in one vector (doubleM's M)
    tile_rows: int  # the rows of the tile of sums in registers
    tile_columns: int  # the columns of that tile
    strip_rows: int  # the most rows of A that are packed at a time, to stay in L2
    block_rows: int  # the most rows in a block of results, which one worker takes
    block_columns: int  # the most columns in such a block, whose part of B is packed to stay in L3
    block_depth: int  # the most indices of k that are packed at a time

    @classmethod
    def with_blocks(cls, tile: RegisterTile, strip_rows: int, rows: int, columns: int, depth: int) -> Self:
        """Return the family with this tile and these cache blocks, which are rounded up to whole tiles and strips."""
        strip_rows = round_up(strip_rows, tile.rows)
        return cls(
            vector_width=tile.vector_width,
            tile_rows=tile.rows,
            tile_columns=tile.columns,
            strip_rows=strip_rows,
            block_rows=round_up(rows, strip_rows),
            block_columns=round_up(columns, tile.columns),
            block_depth=depth,
        )

    @classmethod
    def search_space(cls, device: Device) -> Iterator[Self]:
        if device.kind != "cpu":
            return
        width = max(2, device.vector_width)
        candidates = [
            *(register_tile(device, mode) for mode in MODES),
            RegisterTile(vector_width=width, rows=6, columns=2 * width),
            RegisterTile(vector_width=width, rows=4, columns=3 * width),
            RegisterTile(vector_width=2 * width, rows=6, columns=2 * width),
        ]
        tiles = list(dict.fromkeys(candidates))
        for tile, strip_rows, depth in product(tiles, (48, 96, 192), (128, 256, 384, 512)):
            yield cls.with_blocks(tile, strip_rows=strip_rows, rows=1056, columns=1056, depth=depth)
        for tile in tiles:  # Blocks that are one tile high suit a vector times a matrix.
            for depth in (256, 1024):
                yield cls.with_blocks(tile, strip_rows=1, rows=1, columns=1, depth=depth)
            for columns in (512, 1024, 2048):
                yield cls.with_blocks(tile, strip_rows=1, rows=1, columns=columns, depth=16)

    @property
    def _tile(self) -> RegisterTile:
        return RegisterTile(vector_width=self.vector_width, rows=self.tile_rows, columns=self.tile_columns)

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
        compiled = register_tile(device, mode)
        yield (
            not device.is_native or self._tile == compiled,
            f"the tile is {compiled}, which the native engine was built with",
        )

    @property
    def wants_few_rows(self) -> bool:
        return self.block_rows <= 2 * self.tile_rows

    def ends_in_fold(self, problem: Problem) -> bool:
        return problem.parts > 1 or repairs_partial_sums(problem)

    def scratch_bytes(self, shape: tuple[int, ...], device: Device, mode: str) -> int:
        blocks = self._lay_out(*self._largest_block(shape), shape[4], mode, is_upper_bound=True)
        return self._workers(shape, device) * int(blocks.worker_bytes)

    def leaner(self) -> Self:
        if max(self.block_rows, self.block_columns) <= 2 * _LEANEST:
            return replace(self, block_depth=min(self.block_depth, max(_LEANEST, self.block_depth // 32 * BLOCK)))
        rows, columns = (x // 2 if x > 2 * _LEANEST else x for x in (self.block_rows, self.block_columns))
        return self.with_blocks(self._tile, min(self.strip_rows, rows), rows, columns, self.block_depth)

    def launches(self, job: Job, device: Device) -> list[Launch]:
        defines: dict[str, int | str] = {"M": self.vector_width, "TILE_ROWS": self.tile_rows}
        defines |= {"TILE_COLUMNS": self.tile_columns, "RUN_LENGTH": run_length(device)}
        kernel = with_packer(job.kernel("gemm/cpu/packed_cpu", 1, defines), device, job.mode)
        workers = self._workers(job.shape, device)
        rows, columns = self._share_out(job, workers * _blocks_per_worker(job, workers))
        count = job.tasks * ceil_div(job.shape[2], rows) * ceil_div(job.shape[3], columns)
        blocks = self._lay_out(rows, columns, job.shape[4], job.mode)
        return [job.launch(kernel, min(workers, count), blocks=blocks)]

    def _lay_out(self, rows: int, columns: int, k: int, mode: str, is_upper_bound: bool = False) -> Any:
        """Return the CacheBlocks struct, which divides a worker's scratch for blocks of this size.

        With `is_upper_bound`, its size suffices for every smaller block too.
        """
        depth, strip, size = min(self.block_depth, round_up(k, BLOCK)), min(rows, self.strip_rows), _factor_bytes(mode)
        if k <= 32 and not is_upper_bound:  # B's panels then fit in the nearest cache, and so should a strip's sums.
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
        """Return how many cores to use for a Job of this shape.

        It is never more than there are tiles, so the smallest step needs no more scratch on many cores than on one.
        """
        outer, inner, m, n, k = shape
        tiles = outer * inner * ceil_div(m, self.tile_rows) * ceil_div(n, self.tile_columns) * ceil_div(k, SEGMENT)
        work = prod((outer, inner, m + _PACKING_COST, n + _PACKING_COST, k + _PACKING_COST))
        return min(max(1, tiles), workers_for(work, device))

    def _largest_block(self, shape: tuple[int, ...]) -> tuple[int, int]:
        rows, columns = round_up(shape[2], self.tile_rows), round_up(shape[3], self.tile_columns)
        return min(self.block_rows, rows), min(self.block_columns, columns)

    def _share_out(self, job: Job, workers: int) -> tuple[int, int]:
        """Return the rows and columns of the block that lets the busiest worker finish soonest.

        Smaller blocks are shared out more evenly, but each element is then packed more often.
        """
        _, _, m, n, _ = job.shape
        most_rows, most_columns = self._largest_block(job.shape)
        tasks = job.tasks

        def sides(length: int, most: int, multiple: int) -> set[int]:
            """Return the sides that cut a length evenly: into the fewest blocks allowed, or into a few more."""
            fewest = ceil_div(length, most)
            return {round_up(ceil_div(length, fewest + more), multiple) for more in range(min(workers, 16))}

        def cost(block: tuple[int, int]) -> int:
            rows, columns = block
            blocks_per_worker = ceil_div(tasks * ceil_div(m, rows) * ceil_div(n, columns), workers)
            return blocks_per_worker * (rows * columns + _PACKING_COST * (rows + columns))

        blocks = product(sides(m, most_rows, self.tile_rows), sides(n, most_columns, self.tile_columns))
        return min(sorted(blocks), key=cost)


def _blocks_per_worker(job: Job, workers: int) -> int:
    """Return how many blocks each worker should get at least. With several, those that finish early take more."""
    if job.lopsided and job.tasks % workers != 0:
        return _BLOCKS_TO_EVEN_OUT
    # Among many cores some are always slower, because they share a core or a cache with other work.
    return 2 if workers >= 8 and job.tasks * job.shape[2] * job.shape[3] >= 2 * workers * _LEAST_SPARE_BLOCK else 1


def _factor_bytes(mode: str) -> int:
    """Return the size of one packed factor, which is a double or a float."""
    return 8 if mode in (*DOUBLE_MODES, CORRECTLY_ROUNDED) else 4
