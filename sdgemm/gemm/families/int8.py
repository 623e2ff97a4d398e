"""The families on a GPU's int8 matrix instructions, or on their emulations (kernels/gemm/int8/int8.cl)."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import ClassVar, Self

from ...core.arithmetic import INTEGER, ceil_div, round_up
from ...core.device import Device
from ...core.launch import Launch
from ..fields import MOST_MODULI, RESIDUE_TILE, SLAB_DEPTH
from ..job import Job
from ..problem import M, Problem
from . import layouts, moduli
from .family import Family
from .on_int8 import OnInt8
from .tiled import Direct

_PACKING_THREADS = 256


@dataclass(frozen=True)
class Int8Tiles(OnInt8):
    from_local: ClassVar[bool] = False  # whether the instruction reads its operands from local memory

    tile_rows: int
    tile_columns: int
    stages: int
    team_rows: int  # what the lanes of one instruction own
    team_columns: int
    cluster: int = 1  # work-groups that share their copies of B

    @property
    @abstractmethod
    def layout(self) -> layouts.Instruction: ...

    @property
    def instruction(self) -> str:
        return self.layout.name

    @property
    def teams(self) -> int:
        return (self.tile_rows // self.team_rows) * (self.tile_columns // self.team_columns)

    @property
    def threads(self) -> int:
        return self.teams * self.layout.lanes

    def slowness(self, device: Device) -> int:
        return 64 if self.is_emulated(device) else 1

    def ring_bytes(self, device: Device) -> int:
        exchange = self.teams * sum(self.layout.c.shape) * self.layout.k * self.is_emulated(device)
        return self.stages * SLAB_DEPTH * (self.tile_rows + self.tile_columns) + exchange

    def local_bytes(self, device: Device) -> int:
        return max(self.ring_bytes(device), 4 * self.tile_rows * (self.tile_columns + 8))

    def constraints(self, device: Device, mode: str) -> Iterator[tuple[bool, str]]:
        yield from super().constraints(device, mode)
        sides = (self.tile_rows, self.tile_columns, self.team_rows, self.team_columns)
        yield all(side >= 16 and side & (side - 1) == 0 for side in sides), "sides are powers of two, from 16"
        yield self.team_rows <= self.tile_rows and self.team_columns <= self.tile_columns, "a team's sides fit the tile"
        yield self.team_rows * self.team_columns <= 128 * self.layout.lanes, "a thread holds at most 128 sums"
        yield self.stages >= 2, "there are at least 2 stages"
        threads = max(self.threads, _PACKING_THREADS)
        yield threads <= device.max_threads, f"a work-group of {threads} threads is allowed"
        yield self.local_bytes(device) <= device.local_memory, f"the tiles fit in {device.local_memory} bytes"
        yield from self.own_constraints(device)

    def own_constraints(self, device: Device) -> Iterator[tuple[bool, str]]:
        yield self.cluster == 1, "cluster is 1"

    def repays(self, problem: Problem) -> bool:
        """A cluster is not worth many rows of padding."""
        rows = problem.shape[M]
        return round_up(rows, self.cluster * self.tile_rows) <= 1.15 * round_up(rows, self.tile_rows)

    def padding(self) -> tuple[int, int, int, int]:
        return self.cluster * self.tile_rows, self.tile_columns, SLAB_DEPTH, SLAB_DEPTH

    def compensated(self, device: Device) -> Family:
        return Direct(RESIDUE_TILE, RESIDUE_TILE, 16, 2, 4, 4)

    def products(self, job: Job, device: Device) -> list[Launch]:
        planes, tables = job.planes, moduli.tables() if job.residues else {}
        file, lines_per_group = ("gemm/exact/residues", 32) if job.residues else ("gemm/int8/pack_int8", 128)
        pack = job._replace(mode=INTEGER).kernel(file, _PACKING_THREADS, tables)._replace(registers=85)
        packers = job.tasks * planes.slabs * sum(ceil_div(lines, lines_per_group) for lines in job.shape[2:4])

        straight = job.residues and self.from_local and self.tile_columns >= RESIDUE_TILE
        defines = {"TILE_ROWS": self.tile_rows, "TILE_COLUMNS": self.tile_columns, "STAGES": self.stages}
        defines |= {"TEAM_ROWS": self.team_rows, "TEAM_COLUMNS": self.team_columns, "CLUSTER": self.cluster}
        defines |= {"EMULATED": self.is_emulated(device), "FROM_LOCAL": self.from_local, "STRAIGHT": straight}
        kernel = job.on_floats(INTEGER).kernel(
            "gemm/int8/int8", self.threads, self.layout.defines() | defines | tables, self.local_bytes(device)
        )
        kernel = kernel._replace(registers=min(255, 65536 // self.threads // 8 * 8))
        groups = job.tasks * (planes.rows // self.tile_rows) * (planes.columns // self.tile_columns)
        groups *= MOST_MODULI if job.residues else 1
        if straight and not self.is_emulated(device):
            groups = min(groups, max(1, device.compute_units // self.cluster) * self.cluster)
        return [job.launch(pack, packers), job.launch(kernel, groups)]


@dataclass(frozen=True)
class Mma(Int8Tiles):
    path = "mma"

    @property
    def layout(self) -> layouts.Instruction:
        return layouts.MMA

    def is_emulated(self, device: Device) -> bool:
        return device.ptx_arch < 80

    @classmethod
    def search_space(cls, device: Device) -> Iterator[Self]:
        tiles = [(128, 256, 64, 64), (256, 128, 64, 64), (128, 128, 64, 64), (128, 128, 64, 32), (128, 64, 64, 32)]
        return (cls(rows, columns, stages, *team) for (rows, columns, *team), stages in product(tiles, (2, 3, 4)))


@dataclass(frozen=True)
class Mfma(Int8Tiles):
    path = "mfma"

    @property
    def layout(self) -> layouts.Instruction:
        return layouts.MFMA

    def is_emulated(self, device: Device) -> bool:
        return device.target not in ("gfx908", "gfx90a")

    @classmethod
    def search_space(cls, device: Device) -> Iterator[Self]:
        return (cls(rows, 64, stages, rows // 2, 32) for rows, stages in product((64, 128), (2, 3)))


@dataclass(frozen=True)
class Wgmma(Int8Tiles):
    path = "wgmma"
    from_local = True

    @property
    def layout(self) -> layouts.Instruction:
        return layouts.wgmma(self.team_columns)

    @property
    def threads(self) -> int:
        return super().threads + 32  # the warp that fills the ring

    def is_emulated(self, device: Device) -> bool:
        return device.target != "sm_90a"

    def local_bytes(self, device: Device) -> int:
        return super().local_bytes(device) + 1024 + 16 * self.stages  # alignment, and the barriers

    def own_constraints(self, device: Device) -> Iterator[tuple[bool, str]]:
        yield (self.team_rows, self.team_columns) == (64, self.tile_columns), "a team is 64 whole rows of the tile"
        yield self.is_emulated(device) or self.tile_columns == 256, "tile_columns is 256"
        yield self.cluster in (1, 2, 4) and self.stages <= 32, "cluster is 1, 2 or 4, with at most 32 stages"

    @classmethod
    def search_space(cls, device: Device) -> Iterator[Self]:
        return (cls(128, 256, stages, 64, 256, cluster) for stages, cluster in product((3, 4), (1, 2)))
