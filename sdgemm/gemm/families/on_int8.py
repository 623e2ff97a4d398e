"""The base class of the families that run on int8 instructions, and the layout of their scratch memory.

They serve int8_gemm. They also serve correctly-rounded, by multiplying the operands' residues modulo several small
numbers. A plane holds both operands as int8, and with residues there is one for each modulus. It is cut along k into
slabs. kernels/gemm/int8/planes.cl draws a GPU's planes, and kernels/gemm/cpu/int8_planes.cl a CPU's.
"""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from math import prod
from typing import Any, NamedTuple

from ...core.arithmetic import CORRECTLY_ROUNDED, INTEGER, LONG_SLICE, ceil_div, round_up
from ...core.device import Device
from ...core.launch import Launch
from ..fields import MOST_MODULI, RESIDUE_TILE, Planes
from ..job import Job
from .family import Family

_ALIGNMENT = 256  # also the bytes that are kept for the Scheme, at the start of the scratch


class Padding(NamedTuple):
    """The sizes to which a family pads its planes."""

    rows: int  # the multiple to which the rows of A are padded
    columns: int  # the multiple to which the columns of B are padded
    slab_depth: int  # the indices of k in one slab
    line_bytes: int  # the bytes that one row of A, or one column of B, takes in a slab


@dataclass(frozen=True)
class OnInt8(Family):
    """A family that packs its operands into planes of int8, and multiplies those."""

    @abstractmethod
    def padding(self) -> Padding:
        """Return the sizes to which the planes are padded."""

    @abstractmethod
    def products(self, job: Job, device: Device) -> list[Launch]:
        """Return the launches that fill the planes and multiply them."""

    @abstractmethod
    def compensated(self, device: Device) -> Family:
        """Return the family that computes compensated sums for the residue tiles that the residues leave in doubt."""

    def constraints(self, device: Device, mode: str) -> Iterator[tuple[bool, str]]:
        yield mode in (INTEGER, CORRECTLY_ROUNDED), f"mode is {CORRECTLY_ROUNDED!r}, or the call is int8_gemm"

    def slice_length(self, shape: tuple[int, ...], device: Device) -> int:
        """Return the length of the slices into which a correctly-rounded product splits k.

        In a small product, shorter slices give a GPU more work to share out.
        """
        is_small = prod(shape[:4]) <= 1 << 19 and shape[4] <= 4 * LONG_SLICE
        return LONG_SLICE // 4 if device.kind == "gpu" and is_small else LONG_SLICE

    def lay_out(self, shape: tuple[int, ...], slice_length: int, residues: bool) -> Any:
        """Return the Planes struct, which says where everything lies in the scratch of a Job of this shape."""
        *_, m, n, k = shape
        row_multiple, column_multiple, slab_depth, line_bytes = self.padding()
        rows, columns = (
            round_up(m, max(row_multiple, RESIDUE_TILE * residues)),
            round_up(n, max(column_multiple, RESIDUE_TILE * residues)),
        )
        slabs, slab_bytes = ceil_div(min(k, slice_length), slab_depth), (rows + columns) * line_bytes
        plane_bytes, results = slabs * slab_bytes, shape[0] * shape[1] * rows * columns * residues
        task_bytes = MOST_MODULI * (plane_bytes + rows * columns) if residues else plane_bytes
        # Each residue tile has a count of four bytes, and one byte has the marks of four results.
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
