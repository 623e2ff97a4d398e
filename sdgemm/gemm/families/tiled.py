"""The direct family and the GPU's packed family, which need no matrix instruction (kernels/gemm/gpu/tiled.cl)."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Self

from ...core.arithmetic import FLOAT_PRODUCT
from ...core.device import Device
from ...core.launch import Launch
from ..job import Job
from .panels import OnPanels
from .pipeline import Pipelined


@dataclass(frozen=True)
class _Tiled(Pipelined):
    """A family in which each thread holds a rectangle of the tile's sums in its registers."""

    rows_per_thread: int  # the rows of that rectangle
    columns_per_thread: int  # the columns of that rectangle

    @property
    def threads(self) -> int:
        return self.tile_rows // self.rows_per_thread * (self.tile_columns // self.columns_per_thread)

    @classmethod
    def search_space(cls, device: Device) -> Iterator[Self]:
        if device.kind == "cpu":
            return
        tilings = [
            partial(cls, tile_rows=128, tile_columns=128, rows_per_thread=8, columns_per_thread=8),
            partial(cls, tile_rows=128, tile_columns=128, rows_per_thread=8, columns_per_thread=4),
            partial(cls, tile_rows=128, tile_columns=64, rows_per_thread=8, columns_per_thread=8),
            partial(cls, tile_rows=128, tile_columns=64, rows_per_thread=8, columns_per_thread=4),
            partial(cls, tile_rows=64, tile_columns=64, rows_per_thread=8, columns_per_thread=4),
            partial(cls, tile_rows=64, tile_columns=64, rows_per_thread=4, columns_per_thread=4),
            partial(cls, tile_rows=32, tile_columns=32, rows_per_thread=4, columns_per_thread=4),
            partial(cls, tile_rows=32, tile_columns=32, rows_per_thread=4, columns_per_thread=2),
            partial(cls, tile_rows=16, tile_columns=128, rows_per_thread=4, columns_per_thread=4),
            partial(cls, tile_rows=16, tile_columns=64, rows_per_thread=4, columns_per_thread=2),
            partial(cls, tile_rows=16, tile_columns=16, rows_per_thread=2, columns_per_thread=2),
            partial(cls, tile_rows=16, tile_columns=16, rows_per_thread=4, columns_per_thread=2),
            partial(cls, tile_rows=1, tile_columns=128, rows_per_thread=1, columns_per_thread=1),
            partial(cls, tile_rows=1, tile_columns=64, rows_per_thread=1, columns_per_thread=1),
            partial(cls, tile_rows=1, tile_columns=32, rows_per_thread=1, columns_per_thread=1),
        ]
        for with_tiling, tile_k, stages in product(tilings, (16, 32), (2, 3, 4)):
            yield with_tiling(tile_k=tile_k, stages=stages)

    def constraints(self, device: Device, mode: str) -> Iterator[tuple[bool, str]]:
        divides = self.tile_rows % self.rows_per_thread == self.tile_columns % self.columns_per_thread == 0
        yield divides, "a thread's rows and columns divide the tile's"
        yield self.rows_per_thread * self.columns_per_thread <= 64, "a thread holds at most 64 sums"
        yield from super().constraints(device, mode)

    def thread_defines(self) -> dict[str, int]:
        return {"ROWS_PER_THREAD": self.rows_per_thread, "COLUMNS_PER_THREAD": self.columns_per_thread, "CONVERTED": 8}


@dataclass(frozen=True)
class Direct(_Tiled):
    """Reads the operands where they lie, with bounds checks. It needs no scratch memory."""

    path = "direct"

    registers: int = 255  # the most that a thread may have; fewer let more work-groups run at once

    def constraints(self, device: Device, mode: str) -> Iterator[tuple[bool, str]]:
        yield from super().constraints(device, mode)
        yield 64 <= self.registers <= 255, "registers is from 64 to 255"

    def launches(self, job: Job, device: Device) -> list[Launch]:
        launch = self.launch_tiles(job, device, "gemm/gpu/tiled", self.thread_defines())
        return [launch._replace(kernel=launch.kernel._replace(registers=self.registers))]


@dataclass(frozen=True)
class PackedGpu(_Tiled, OnPanels):
    """Transposes and pads both operands into scratch first, so that the product's reads have no checks."""

    path = "packed"

    # In float-product, this many of every eight products are widened to double by the GPU's converter, which is slow.
    # Integer instructions widen the rest (kernels/gemm/gpu/widening.cl).
    converted: int = 8
    registers: int = 255  # the most that a thread may have; fewer let more work-groups run at once

    def local_bytes(self, device: Device, cells: tuple[int, int], along_k: tuple[bool, bool]) -> int:
        # Widening by integer instructions needs a counter for each stage, of the threads that saw a huge factor or NaN.
        return super().local_bytes(device, cells, along_k) + 4 * self.stages * (self.converted < 8)

    def constraints(self, device: Device, mode: str) -> Iterator[tuple[bool, str]]:
        yield from super().constraints(device, mode)
        yield self.rows_per_thread % 4 == self.columns_per_thread % 4 == 0, "a thread takes lines in fours"
        yield (
            self.converted == 8 or (self.converted < 8 and mode == FLOAT_PRODUCT),
            "only float-product skips the converter",
        )
        yield 64 <= self.registers <= 255, "registers is from 64 to 255"

    def launches(self, job: Job, device: Device) -> list[Launch]:
        pack, on_panels = self.pack(job, device)
        defines = self.thread_defines() | {"CONVERTED": self.converted}
        launch = self.launch_tiles(on_panels, device, "gemm/gpu/tiled", defines, packed=True)
        return [pack, launch._replace(kernel=launch.kernel._replace(registers=self.registers))]
