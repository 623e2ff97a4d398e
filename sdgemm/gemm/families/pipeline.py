"""The base class of the families whose operands pass through local memory (kernels/gemm/gpu/pipeline.cl)."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from ...core.arithmetic import BLOCK, DOUBLE_FACTOR, ceil_div
from ...core.device import Device
from ...core.launch import Launch
from ...core.structs import ELEMENTS
from ..fields import form_of, type_part
from ..forms import COMPUTED
from ..job import Job
from .family import Family


@dataclass(frozen=True)
class Pipelined(Family):
    """A family in which each work-group computes one tile of the results.

    The operands reach it through a ring of stages in local memory, so that copying overlaps with multiplying.
    """

    tile_rows: int  # the rows of a work-group's tile
    tile_columns: int  # the columns of a work-group's tile
    tile_k: int  # the indices of k in one stage
    stages: int  # the stages in the ring

    @property
    @abstractmethod
    def threads(self) -> int:
        """The number of threads in a work-group."""

    @property
    def wants_few_rows(self) -> bool:
        return self.tile_columns >= (2 if self.tile_rows <= 32 else 4) * self.tile_rows

    def slowness(self, device: Device) -> int:
        return 16 if device.kind == "cpu" else 1

    def local_bytes(self, device: Device, cells: tuple[int, int], along_k: tuple[bool, bool]) -> int:
        """Return the bytes of local memory that a work-group needs, with the padding that avoids bank conflicts.

        For A and for B, `cells` has the bytes that one factor takes there, and `along_k` has `Job.along_k`.
        """
        return self.stages * sum(
            cell * (lines * (self.tile_k + 4) if along else self.tile_k * (lines + 8))
            for cell, lines, along in zip(cells, (self.tile_rows, self.tile_columns), along_k, strict=True)
        )

    def constraints(self, device: Device, mode: str) -> Iterator[tuple[bool, str]]:
        sides = (self.tile_rows, self.tile_columns, self.tile_k)
        yield all(side & (side - 1) == 0 for side in sides), "a tile's sides are powers of two"
        yield BLOCK <= self.tile_k <= 256, f"tile_k is from {BLOCK} to 256"
        yield self.stages >= 2, "there are at least 2 stages"
        yield self.threads <= device.max_threads, f"a work-group has at most {device.max_threads} threads"
        yield max(sides) <= self.threads, "a work-group has a thread for each element of a tile's longest side"
        cells = (8, 8) if mode == DOUBLE_FACTOR else (4, 4)
        needed = max(self.local_bytes(device, cells, (x, y)) for x in (False, True) for y in (False, True))
        yield needed <= device.local_memory, f"the tiles fit in {device.local_memory} bytes of local memory"

    def tile_defines(self) -> dict[str, int]:
        return {"TILE_ROWS": self.tile_rows, "TILE_COLUMNS": self.tile_columns, "TILE_K": self.tile_k}

    def launch_tiles(
        self, job: Job, device: Device, file: str, defines: Mapping[str, int | str], packed: bool = False
    ) -> Launch:
        """Return a launch of the kernel in `file`, with one work-group for each tile of each of the job's tasks.

        If `packed`, the job's operands are panels of floats. Its forms then say only where a triangle lies.
        """
        read = job.on_floats(job.mode) if packed else job
        along_k, late = (False, False) if packed else job.along_k, bool(defines.get("LATE_FORMS"))
        cells = _cell_bytes(read.a_form.type, late), _cell_bytes(read.b_form.type, late)
        defines = {"COMPLEX_CELLS": False, "IN_HALVES": False, **defines}
        defines |= {**self.tile_defines(), "STAGES": self.stages, "PACKED": packed, "LATE_FORMS": late}
        defines |= {"A_ALONG_K": along_k[0], "B_ALONG_K": along_k[1], "A_CELL": cells[0], "B_CELL": cells[1]}
        defines["HAS_TRIANGLE"] = "triangular" in (form_of(job.a_form.type), form_of(job.b_form.type))
        kernel = read.kernel(file, self.threads, defines, self.local_bytes(device, cells, along_k))
        tiles = ceil_div(job.shape[2], self.tile_rows) * ceil_div(job.shape[3], self.tile_columns)
        return job.launch(kernel, tiles * job.tasks)


def _cell_bytes(type: int, late_forms: bool) -> int:
    """Return the bytes that one factor of an operand of this type takes in local memory.

    A computed form gives doubles, unless the kernel applies it only after local memory, which `late_forms` says.
    """
    is_computed = form_of(type) in COMPUTED
    parts = ("element_of",) if is_computed else ("element_of", "second_of")
    is_wide = any(ELEMENTS[type_part(type, part)] in ("float64", "complex128") for part in parts)
    return 8 if is_wide or (is_computed and not late_forms) else 4
