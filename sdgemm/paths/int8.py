"""The families on int8 matrix instructions, or on their twins (kernels/int8.cl).

They serve int8_gemm, and correctly-rounded, whose operands they multiply as residues.
"""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import ClassVar, Self

from ..core.arithmetic import CORRECTLY_ROUNDED, DOUBLE_PRODUCT, FLOAT_PRODUCT, INTEGER, LONG_SLICE, ceil_div, round_up
from ..core.device import Device
from ..core.launch import PLAIN_FLOATS, Job, Launch
from ..core.plan import Config
from . import lanes, moduli
from .elementwise import each_result_launch
from .tiled import Direct

_STEP, _SCHEME_BYTES, _PACKING_THREADS = 128, 256, 256  # as in kernels/panels.cl
_WHERE_CROWDED = Direct(64, 64, 16, 2, 4, 4)  # Its tile is a CROWD of kernels/lines.cl.


@dataclass(frozen=True)
class Int8Tiles(Config):
    files: ClassVar[tuple[str, str]]

    tile_rows: int
    tile_columns: int
    stages: int
    team_rows: int  # what the lanes of one instruction own
    team_columns: int
    cluster: int = 1  # work-groups that share their copies of B

    @property
    @abstractmethod
    def layout(self) -> lanes.Instruction: ...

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
        return 64 if self.is_twin(device) else 1

    def ring_bytes(self, device: Device) -> int:
        exchange = self.teams * sum(self.layout.c.shape) * self.layout.k * self.is_twin(device)
        return self.stages * _STEP * (self.tile_rows + self.tile_columns) + exchange

    def local_bytes(self, device: Device) -> int:
        return max(self.ring_bytes(device), 4 * self.tile_rows * (self.tile_columns + 8))

    def constraints(self, device: Device, mode: str) -> Iterator[tuple[bool, str]]:
        yield mode in (INTEGER, CORRECTLY_ROUNDED), f"mode is {CORRECTLY_ROUNDED!r}, or the call is int8_gemm"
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

    def _padded(self, shape: tuple[int, ...]) -> tuple[int, int, int]:
        """The lines of A and of B in a step of a plane, and the steps."""
        *_, m, n, k = shape
        rows = round_up(m, self.cluster * self.tile_rows)
        return rows, round_up(n, self.tile_columns), ceil_div(min(k, LONG_SLICE), _STEP)

    def scratch_bytes(self, shape: tuple[int, ...], device: Device, mode: str) -> int:
        rows, columns, steps = self._padded(shape)
        tasks, panels = shape[0] * shape[1] * ceil_div(shape[4], LONG_SLICE), (rows + columns) * steps * _STEP
        return _SCHEME_BYTES + tasks * (panels if mode == INTEGER else len(moduli.MODULI) * (panels + rows * columns))

    def launches(self, job: Job, device: Device) -> list[Launch]:
        padded = rows, columns, steps = self._padded(job.shape)
        tables = moduli.tables() if job.residues else {}
        shared = ("panels", "moduli") if job.residues else ("panels",)

        def packing(name: str, lines_per_group: int) -> Launch:
            groups = job.tasks * steps * sum(ceil_div(lines, lines_per_group) for lines in job.shape[2:4])
            as_floats = job._replace(mode=FLOAT_PRODUCT)
            kernel = as_floats.kernel((*shared, name), _PACKING_THREADS, tables)
            return job.launch(kernel._replace(registers=80), groups, padded)

        defines = {"TILE_ROWS": self.tile_rows, "TILE_COLUMNS": self.tile_columns, "STAGES": self.stages}
        defines |= {"TEAM_ROWS": self.team_rows, "TEAM_COLUMNS": self.team_columns, "CLUSTER": self.cluster}
        defines["TWIN"] = self.is_twin(device)
        of_planes = job._replace(mode=INTEGER, types=PLAIN_FLOATS)
        files = (*shared, "tiles", "int8_frame", *self.files, "int8")
        kernel = of_planes.kernel(
            files, self.threads, self.layout.defines() | defines | tables, self.local_bytes(device)
        )
        kernel = kernel._replace(registers=min(255, 65536 // self.threads // 8 * 8))
        tiles = job.tasks * (rows // self.tile_rows) * (columns // self.tile_columns)
        if not job.residues:
            return [packing("pack_int8", 128), job.launch(kernel, tiles, padded)]
        scheme = of_planes.kernel((*shared, "scheme"), _PACKING_THREADS, tables, 8 * _PACKING_THREADS)
        return [
            job.launch(scheme, 1),
            packing("residues", 32),
            job.launch(kernel, tiles * len(moduli.MODULI), padded),
            *_WHERE_CROWDED.launches(job, device),
        ]

    def rounding_launch(self, job: Job, device: Device) -> Launch:
        """kernels/round.cl, for sums that are residues."""
        defines = moduli.tables() | {"DEPTH": LONG_SLICE}
        files = ("exact", "panels", "moduli", "round")
        return each_result_launch(files, job._replace(mode=DOUBLE_PRODUCT), device, defines, self._padded(job.shape))


@dataclass(frozen=True)
class Mma(Int8Tiles):
    path = "mma"
    files = ("mma_int8", "from_registers")

    @property
    def layout(self) -> lanes.Instruction:
        return lanes.MMA

    def is_twin(self, device: Device) -> bool:
        return device.ptx_arch < 80

    @classmethod
    def search_space(cls, device: Device) -> Iterator[Self]:
        tiles = [(128, 256, 64, 64), (256, 128, 64, 64), (128, 128, 64, 64), (128, 128, 64, 32), (128, 64, 64, 32)]
        return (cls(rows, columns, stages, *team) for (rows, columns, *team), stages in product(tiles, (2, 3, 4)))


@dataclass(frozen=True)
class Mfma(Int8Tiles):
    path = "mfma"
    files = ("mma_int8", "from_registers")

    @property
    def layout(self) -> lanes.Instruction:
        return lanes.MFMA

    def is_twin(self, device: Device) -> bool:
        return device.target not in ("gfx908", "gfx90a")

    @classmethod
    def search_space(cls, device: Device) -> Iterator[Self]:
        return (cls(rows, 64, stages, rows // 2, 32) for rows, stages in product((64, 128), (2, 3)))


@dataclass(frozen=True)
class Wgmma(Int8Tiles):
    path = "wgmma"
    files = ("wgmma", "from_local")

    @property
    def layout(self) -> lanes.Instruction:
        return lanes.wgmma(self.team_columns)

    @property
    def threads(self) -> int:
        return super().threads + 32  # the warp that fills the ring

    def is_twin(self, device: Device) -> bool:
        return device.target != "sm_90a"

    def local_bytes(self, device: Device) -> int:
        return super().local_bytes(device) + 1024 + 16 * self.stages  # alignment, and the barriers

    def own_constraints(self, device: Device) -> Iterator[tuple[bool, str]]:
        yield (self.team_rows, self.team_columns) == (64, self.tile_columns), "a team is 64 whole rows of the tile"
        yield self.is_twin(device) or self.tile_columns == 256, "tile_columns is 256"
        yield self.cluster in (1, 2, 4) and self.stages <= 32, "cluster is 1, 2 or 4, with at most 32 stages"

    @classmethod
    def search_space(cls, device: Device) -> Iterator[Self]:
        return (cls(128, 256, stages, 64, 256, cluster) for stages, cluster in product((3, 4), (1, 2)))
