"""The CPU form of the packed family (kernels/packed_cpu.cl)."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from math import prod
from typing import Self

from ..core.arithmetic import BLOCK, CORRECTLY_ROUNDED, DOUBLE_MODES, GROUP, INTEGER, SEGMENT, ceil_div, round_up
from ..core.device import Device
from ..core.launch import Job, Launch
from ..core.plan import Config
from .elementwise import fold_launch

_MOST_SCRATCH = 128 << 20  # over all cores
_TERMS_PER_WORKER = 1 << 17  # Below this, waking another core costs more than it saves.
_COUNTER_BYTES = 128
_BLOCKS_TO_EVEN_OUT = 8  # for each worker, where a triangle makes blocks unequal
_PACKING_COST = 8  # of one element, in multiply-adds


@dataclass(frozen=True)
class PackedCpu(Config):
    path = "packed"

    vector_width: int  # doubleM's M
    tile_rows: int  # the tile of sums in registers
    tile_columns: int
    strip_rows: int  # the rest are the largest cache blocks
    block_rows: int
    block_columns: int
    block_depth: int

    @classmethod
    def search_space(cls, device: Device) -> Iterator[Self]:
        if device.kind != "cpu":
            return
        width = max(2, device.vector_width)
        tiles = [
            (width, 6, 2),
            (width, 4, 3),
            (width, 4, 2),
            (width, 6, 1),
            (2 * width, 4, 1),
            (2 * width, 6, 1),
            (2 * width, 6, 2),
        ]
        tiles += [(width, 8, 3), (width, 12, 2)] * (width >= 8)
        for (lanes, rows, vectors), strip, depth in product(tiles, (48, 96, 192), (128, 256, 384, 512)):
            yield cls(lanes, rows, lanes * vectors, strip, 1056, 1056, depth)
        for rows, (columns, depth) in product((1, 2), [(32, 256), (512, 16), (1024, 16), (2048, 16)]):
            yield cls(width, rows, 32, rows, rows, columns, depth)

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

    @property
    def wants_few_rows(self) -> bool:
        return self.tile_rows <= 2

    def scratch_bytes(self, shape: tuple[int, ...], device: Device, mode: str) -> int:
        rows, columns = self._largest_block(shape, device, mode)
        return _COUNTER_BYTES + _workers(shape, device) * self._bytes_per_worker(rows, columns, shape[4], mode)

    def launches(self, job: Job, device: Device) -> list[Launch]:
        defines = {"M": self.vector_width, "TILE_ROWS": self.tile_rows, "TILE_COLUMNS": self.tile_columns}
        workers = _workers(job.shape, device)
        uneven = job.lopsided and job.tasks % workers != 0
        kernel = job.kernel(("pack_cpu", "packed_cpu"), 1, defines | {"STRIP_ROWS": self.strip_rows, "UNEVEN": uneven})
        rows, columns = self._share_out(job, device, workers * (_BLOCKS_TO_EVEN_OUT if uneven else 1))
        blocks = job.tasks * ceil_div(job.shape[2], rows) * ceil_div(job.shape[3], columns)
        launch = job.launch(kernel, min(workers, blocks), (rows, columns, self._depth(job.shape[4])))
        clear_counter = Job(job.mode, (1, 1, 1, 1, 0), slice_length=GROUP, cd=job.scratch)
        return [fold_launch(clear_counter, device), launch] if uneven else [launch]

    def _depth(self, k: int) -> int:
        return min(self.block_depth, round_up(k, BLOCK))

    def _bytes_per_worker(self, rows: int, columns: int, k: int, mode: str) -> int:
        line = self._depth(k) * (8 if mode in (*DOUBLE_MODES, CORRECTLY_ROUNDED) else 4)
        strip = min(rows, self.strip_rows)
        sums = {CORRECTLY_ROUNDED: 16, INTEGER: 4}.get(mode, 8) * columns * (rows if k > self.block_depth else strip)
        return line * columns + round_up(line * strip, 128) + round_up(sums, 128)

    def _largest_block(self, shape: tuple[int, ...], device: Device, mode: str) -> tuple[int, int]:
        rows, columns = self.block_rows, self.block_columns
        while device.compute_units * self._bytes_per_worker(rows, columns, SEGMENT, mode) > _MOST_SCRATCH:
            smaller = round_up(rows // 2 + 1, self.tile_rows), round_up(columns // 2 + 1, self.tile_columns)
            if smaller == (rows, columns):
                break
            rows, columns = smaller
        return min(rows, round_up(shape[2], self.tile_rows)), min(columns, round_up(shape[3], self.tile_columns))

    def _share_out(self, job: Job, device: Device, workers: int) -> tuple[int, int]:
        """The block that lets the busiest worker finish soonest. Smaller blocks share better, and pack more."""
        _, _, m, n, _ = job.shape
        most_rows, most_columns = self._largest_block(job.shape, device, job.mode)

        def sides(length: int, most: int, multiple: int) -> set[int]:
            fewest = ceil_div(length, most)
            return {round_up(ceil_div(length, fewest + more), multiple) for more in range(min(workers, 16))}

        def cost(block: tuple[int, int]) -> int:
            rows, columns = block
            turns = ceil_div(job.tasks * ceil_div(m, rows) * ceil_div(n, columns), workers)
            return turns * (rows * columns + _PACKING_COST * (rows + columns))

        blocks = product(sides(m, most_rows, self.tile_rows), sides(n, most_columns, self.tile_columns))
        return min(sorted(blocks), key=cost)


def _workers(shape: tuple[int, ...], device: Device) -> int:
    outer, inner, m, n, k = shape
    terms = prod((outer, inner, m + _PACKING_COST, n + _PACKING_COST, k))
    return max(1, min(device.compute_units, terms // _TERMS_PER_WORKER))
