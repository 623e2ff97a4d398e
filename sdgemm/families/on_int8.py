"""What the families on int8 instructions share. They serve int8_gemm, and correctly-rounded, through residues."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from math import prod
from typing import Any

from ..core.arithmetic import CORRECTLY_ROUNDED, INTEGER, LONG_SLICE, ceil_div, round_up
from ..core.device import Device
from ..core.fields import CROWD, MOST_MODULI, Planes
from ..core.launch import NOWHERE, Job, Launch
from ..core.plan import Family
from . import moduli
from .rounding import of_whole_sums, rounding_launch
from .sharing import groups_for

_ALIGNMENT = 256  # It is also the room for a Scheme.


@dataclass(frozen=True)
class OnInt8(Family):
    @abstractmethod
    def padding(self) -> tuple[int, int, int, int]:
        """The multiples to which rows and columns are padded, the indices of k in a step, and a line's bytes in one."""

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
        row_multiple, column_multiple, step, line_bytes = self.padding()
        rows, columns = (
            round_up(m, max(row_multiple, CROWD * residues)),
            round_up(n, max(column_multiple, CROWD * residues)),
        )
        steps, step_bytes = ceil_div(min(k, slice_length), step), (rows + columns) * line_bytes
        plane_bytes, results = steps * step_bytes, shape[0] * shape[1] * rows * columns * residues
        task_bytes = MOST_MODULI * (plane_bytes + rows * columns) if residues else plane_bytes
        marks = _ALIGNMENT + round_up(4 * results // CROWD**2, _ALIGNMENT)
        start = marks + results // 4
        return Planes(
            counts=_ALIGNMENT,
            marks=marks,
            start=start,
            end=start + shape[0] * shape[1] * ceil_div(k, slice_length) * task_bytes,
            step_bytes=step_bytes,
            plane_bytes=plane_bytes,
            task_bytes=task_bytes,
            rows=rows,
            columns=columns,
            steps=steps,
        )

    def scratch_bytes(self, shape: tuple[int, ...], device: Device, mode: str) -> int:
        residues = mode != INTEGER
        return int(self.lay_out(shape, self.slice_length(shape, device) if residues else LONG_SLICE, residues).end)

    def launches(self, job: Job, device: Device) -> list[Launch]:
        job = job._replace(planes=self.lay_out(job.shape, job.slice_length, job.residues))
        if not job.residues:
            return self.products(job, device)
        threads = min(256, device.max_threads) if device.kind == "gpu" else 1
        scheme = job.on_floats(INTEGER).kernel("exact/scheme", threads, moduli.tables(), 16 * threads)
        return [job.launch(scheme, 1), *self.products(job, device)]

    def endings(self, job: Job, results: Job, device: Device) -> list[Launch]:
        """The launches that round a product's residues. `results` is its job, with the arrays to write."""
        planes = self.lay_out(job.shape, job.slice_length, True)
        whole = of_whole_sums(results._replace(planes=planes))
        members, m, n, on_cpu = whole.tasks, *job.shape[2:4], device.kind == "cpu"
        work, threads = 64 * job.tasks * m * n, 1 if on_cpu else min(256, device.max_threads)

        decides = results.final and results.carry.source == NOWHERE
        rows = CROWD if not on_cpu and members * m * n >= 1 << 22 else 16
        defines = {"M": device.vector_width if device.is_native else 1, "ROWS": rows}
        defines["SIMPLE"] = decides and job.slices == 1 and not on_cpu
        rebuild = whole.kernel("exact/rebuild", threads, defines | moduli.tables())
        bands = members * ceil_div(m, rows) * ceil_div(n, CROWD)
        return [
            whole.launch(
                rebuild._replace(registers=85 if defines["SIMPLE"] else 128),
                groups_for(bands * threads, threads, work, device),
            ),
            *self.compensated(device).launches(job._replace(planes=planes), device),
            rounding_launch(whole, device),
        ]
