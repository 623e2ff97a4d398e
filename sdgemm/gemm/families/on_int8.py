"""What the families on int8 instructions share. They serve int8_gemm, and correctly-rounded, through residues."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from math import prod
from typing import Any

from ...core.arithmetic import CORRECTLY_ROUNDED, INTEGER, LONG_SLICE, ceil_div, round_up
from ...core.device import Device
from ...core.launch import Launch
from ..fields import MOST_MODULI, RESIDUE_TILE, Planes
from ..job import Job
from .family import Family

_ALIGNMENT = 256  # It is also the room for a Scheme.


@dataclass(frozen=True)
class OnInt8(Family):
    @abstractmethod
    def padding(self) -> tuple[int, int, int, int]:
        """The multiples to which rows and columns are padded, the indices of k in a slab, and a line's bytes in one."""

    @abstractmethod
    def products(self, job: Job, device: Device) -> list[Launch]:
        """The launches that fill the planes and multiply them."""

    @abstractmethod
    def compensated(self, device: Device) -> Family:
        """For the results that residues cannot settle."""

    def constraints(self, device: Device, mode: str) -> Iterator[tuple[bool, str]]:
        yield mode in (INTEGER, CORRECTLY_ROUNDED), f"mode is {CORRECTLY_ROUNDED!r}, or the call is int8_gemm"

    def slice_length(self, shape: tuple[int, ...], device: Device) -> int:
        """For residues. In a small product, short slices give a GPU more to share out."""
        is_small = prod(shape[:4]) <= 1 << 19 and shape[4] <= 4 * LONG_SLICE
        return LONG_SLICE // 4 if device.kind == "gpu" and is_small else LONG_SLICE

    def lay_out(self, shape: tuple[int, ...], slice_length: int, residues: bool) -> Any:
        *_, m, n, k = shape
        row_multiple, column_multiple, slab_depth, line_bytes = self.padding()
        rows, columns = (
            round_up(m, max(row_multiple, RESIDUE_TILE * residues)),
            round_up(n, max(column_multiple, RESIDUE_TILE * residues)),
        )
        slabs, slab_bytes = ceil_div(min(k, slice_length), slab_depth), (rows + columns) * line_bytes
        plane_bytes, results = slabs * slab_bytes, shape[0] * shape[1] * rows * columns * residues
        task_bytes = MOST_MODULI * (plane_bytes + rows * columns) if residues else plane_bytes
        marks = _ALIGNMENT + round_up(4 * results // RESIDUE_TILE**2, _ALIGNMENT)
        start = marks + results // 4
        return Planes(
            counts=_ALIGNMENT,
            marks=marks,
            start=start,
            end=start + shape[0] * shape[1] * ceil_div(k, slice_length) * task_bytes,
            slab_bytes=slab_bytes,
            plane_bytes=plane_bytes,
            task_bytes=task_bytes,
            rows=rows,
            columns=columns,
            slabs=slabs,
        )

    def scratch_bytes(self, shape: tuple[int, ...], device: Device, mode: str) -> int:
        residues = mode != INTEGER
        return int(self.lay_out(shape, self.slice_length(shape, device) if residues else LONG_SLICE, residues).end)

    def launches(self, job: Job, device: Device) -> list[Launch]:
        """Return the launches of int8_gemm. gemm/correct_rounding.py lists those that go through residues."""
        return self.products(job._replace(planes=self.lay_out(job.shape, job.slice_length, residues=False)), device)
