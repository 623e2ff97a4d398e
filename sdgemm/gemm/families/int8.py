"""The families on a GPU's int8 matrix instructions, or on their emulations (kernels/gemm/int8/int8.cl)."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import ClassVar, Self

from ...core.arithmetic import INTEGER, ceil_div, round_up
from ...core.device import Device
from ...core.launch import Launch
from ..fields import MOST_MODULI, RESIDUE_TILE, SLAB_DEPTH
from ..job import Job
from ..problem import K, M, Problem
from . import layouts, moduli
from .family import Family
from .on_int8 import OnInt8, Padding
from .tiled import Direct

_PACKING_THREADS = 256  # the threads in a work-group of the kernel that fills the planes


@dataclass(frozen=True)
class Int8Tiles(OnInt8):
    """A family in which each work-group computes one tile of an int8 product, from a ring of slabs in local memory.

    A team is the threads that run one instruction together: a warp, a wavefront or a warpgroup.
    """

    from_local: ClassVar[bool] = False  # whether the instruction reads its operands from local memory

    tile_rows: int  # the rows of a work-group's tile
    tile_columns: int  # the columns of a work-group's tile
    stages: int  # the slabs that the ring holds
    team_rows: int  # the rows of the tile whose sums one team holds
    team_columns: int  # the columns of the tile whose sums one team holds
    cluster: int = 1  # the work-groups, one above another, that share their copies of B

    @property
    @abstractmethod
    def layout(self) -> layouts.Instruction:
        """The matrix instruction, with the layouts of its registers."""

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
        """Return the size of the ring, and of the area through which an emulation passes operands between lanes."""
        exchange = self.teams * sum(self.layout.c.shape) * self.layout.k * self.is_emulated(device)
        return self.stages * SLAB_DEPTH * (self.tile_rows + self.tile_columns) + exchange

    def local_bytes(self, device: Device) -> int:
        """Return the bytes of local memory that a work-group needs: for the ring, and later for the finished tile."""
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
        """Yield the constraints that depend on the instruction."""
        yield self.cluster == 1, "cluster is 1"

    def repays(self, problem: Problem) -> bool:
        """Return whether whole clusters add at most 15% to the rows, and a wide tile is at least half filled."""
        rows, columns = problem.in_parts(problem.shape)[M:K]
        fills_clusters = round_up(rows, self.cluster * self.tile_rows) <= 1.15 * round_up(rows, self.tile_rows)
        return fills_clusters and (self.tile_columns <= 128 or 2 * columns >= self.tile_columns)

    def padding(self) -> Padding:
        rows = self.cluster * self.tile_rows
        return Padding(rows=rows, columns=self.tile_columns, slab_depth=SLAB_DEPTH, line_bytes=SLAB_DEPTH)

    def compensated(self, device: Device) -> Family:
        return Direct(
            tile_rows=RESIDUE_TILE,
            tile_columns=RESIDUE_TILE,
            tile_k=16,
            stages=2,
            rows_per_thread=4,
            columns_per_thread=4,
        )

    def products(self, job: Job, device: Device) -> list[Launch]:
        planes, tables = job.planes, moduli.tables() if job.residues else {}
        file, lines_per_group = ("gemm/exact/residues", 32) if job.residues else ("gemm/int8/pack_int8", 128)
        pack = job._replace(mode=INTEGER).kernel(file, _PACKING_THREADS, tables)._replace(registers=85)
        packers = job.tasks * planes.slabs * sum(ceil_div(lines, lines_per_group) for lines in job.shape[2:4])

        # With STRAIGHT, each lane stores its residues from its registers, and not through local memory.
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
        if straight and not self.is_emulated(device):  # Each work-group then takes one tile after another.
            groups = min(groups, max(1, device.compute_units // self.cluster) * self.cluster)
        return [job.launch(pack, packers), job.launch(kernel, groups)]


@dataclass(frozen=True)
class Mma(Int8Tiles):
    """Runs on NVIDIA's mma.sync, from sm_80 on. A team is a warp."""

    path = "mma"

    @property
    def layout(self) -> layouts.Instruction:
        return layouts.MMA

    def is_emulated(self, device: Device) -> bool:
        return device.ptx_arch < 80

    @classmethod
    def search_space(cls, device: Device) -> Iterator[Self]:
        tilings = [
            partial(cls, tile_rows=128, tile_columns=256, team_rows=64, team_columns=64),
            partial(cls, tile_rows=256, tile_columns=128, team_rows=64, team_columns=64),
            partial(cls, tile_rows=128, tile_columns=128, team_rows=64, team_columns=64),
            partial(cls, tile_rows=128, tile_columns=128, team_rows=64, team_columns=32),
            partial(cls, tile_rows=128, tile_columns=64, team_rows=64, team_columns=32),
        ]
        for with_tiling, stages in product(tilings, (2, 3, 4)):
            yield with_tiling(stages=stages)


@dataclass(frozen=True)
class Mfma(Int8Tiles):
    """Runs on AMD's v_mfma, on gfx908 and gfx90a. A team is a wavefront."""

    path = "mfma"

    @property
    def layout(self) -> layouts.Instruction:
        return layouts.MFMA

    def is_emulated(self, device: Device) -> bool:
        return device.target not in ("gfx908", "gfx90a")

    @classmethod
    def search_space(cls, device: Device) -> Iterator[Self]:
        for rows, stages in product((64, 128), (2, 3)):
            yield cls(tile_rows=rows, tile_columns=64, stages=stages, team_rows=rows // 2, team_columns=32)


@dataclass(frozen=True)
class Wgmma(Int8Tiles):
    """Runs on NVIDIA's wgmma, on sm_90a. A team is a warpgroup of four warps."""

    path = "wgmma"
    from_local = True

    @property
    def layout(self) -> layouts.Instruction:
        return layouts.wgmma(self.team_columns)

    @property
    def threads(self) -> int:
        return super().threads + 32  # One more warp fills the ring.

    def is_emulated(self, device: Device) -> bool:
        return device.target != "sm_90a"

    def local_bytes(self, device: Device) -> int:
        # The ring must be aligned to 1024 bytes, and each stage has two barriers.
        return super().local_bytes(device) + 1024 + 16 * self.stages

    def own_constraints(self, device: Device) -> Iterator[tuple[bool, str]]:
        yield (self.team_rows, self.team_columns) == (64, self.tile_columns), "a team is 64 whole rows of the tile"
        yield self.is_emulated(device) or self.tile_columns == 256, "tile_columns is 256"
        yield self.cluster in (1, 2, 4) and self.stages <= 32, "cluster is 1, 2 or 4, with at most 32 stages"

    @classmethod
    def search_space(cls, device: Device) -> Iterator[Self]:
        for stages, cluster in product((3, 4), (1, 2)):
            yield cls(tile_rows=128, tile_columns=256, stages=stages, team_rows=64, team_columns=256, cluster=cluster)
