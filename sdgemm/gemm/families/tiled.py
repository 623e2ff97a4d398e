"""The direct family, and the GPU form of the packed one (kernels/gemm/gpu/tiled.cl)."""

from collections.abc import Iterator
from dataclasses import dataclass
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
    rows_per_thread: int
    columns_per_thread: int

    @property
    def threads(self) -> int:
        return self.tile_rows // self.rows_per_thread * (self.tile_columns // self.columns_per_thread)

    @classmethod
    def search_space(cls, device: Device) -> Iterator[Self]:
        if device.kind == "cpu":
            return
        tiles = [(128, 128, 8, 8), (128, 128, 8, 4), (128, 64, 8, 8), (128, 64, 8, 4), (64, 64, 8, 4)]
        tiles += [(64, 64, 4, 4), (32, 32, 4, 4), (32, 32, 4, 2), (16, 128, 4, 4), (16, 64, 4, 2)]
        tiles += [(16, 16, 2, 2), (16, 16, 4, 2), (1, 128, 1, 1), (1, 64, 1, 1), (1, 32, 1, 1)]
        for (rows, columns, *per_thread), tile_k, stages in product(tiles, (16, 32), (2, 3, 4)):
            yield cls(rows, columns, tile_k, stages, *per_thread)

    def constraints(self, device: Device, mode: str) -> Iterator[tuple[bool, str]]:
        divides = self.tile_rows % self.rows_per_thread == self.tile_columns % self.columns_per_thread == 0
        yield divides, "a thread's rows and columns divide the tile's"
        yield self.rows_per_thread * self.columns_per_thread <= 64, "a thread holds at most 64 sums"
        yield from super().constraints(device, mode)

    def thread_defines(self) -> dict[str, int]:
        return {"ROWS_PER_THREAD": self.rows_per_thread, "COLUMNS_PER_THREAD": self.columns_per_thread, "CONVERTED": 8}


@dataclass(frozen=True)
class Direct(_Tiled):
    """Reads the caller's layout, with bounds checks. It needs no scratch."""

    path = "direct"

    def launches(self, job: Job, device: Device) -> list[Launch]:
        return [self.launch_tiles(job, device, "gemm/gpu/tiled", self.thread_defines())]


@dataclass(frozen=True)
class PackedGpu(_Tiled, OnPanels):
    """Transposes and pads both operands into scratch first, so that the product's reads have no checks."""

    path = "packed"

    converted: int = (
        8  # of eight products of float-product, how many the converter widens (kernels/gemm/gpu/widening.cl)
    )
    registers: int = 255

    def local_bytes(self, device: Device, cells: tuple[int, int], along_k: tuple[bool, bool]) -> int:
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
