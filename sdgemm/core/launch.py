"""Kernels and their launches as values. The bytes packed here are the struct Job of kernels/job.cl."""

import struct
from collections.abc import Mapping
from math import prod
from typing import NamedTuple

from .arithmetic import SEGMENT, ceil_div
from .problem import TABLE

# Where a launch's buffers come from: a Problem's arrays, or one of these.
WORKSPACE, NOWHERE = TABLE + 1, TABLE + 2

CALL_FIELDS = struct.Struct("2d8q")  # alpha, beta and the offsets, which change from call to call
_FIXED_FIELDS = struct.Struct("30q10i")
_LISTED_OPERANDS, _LISTED_RESULTS = 1, 2


class Kernel(NamedTuple):
    """All that a runtime needs to compile a kernel. No size or stride is in it."""

    files: tuple[str, ...]  # after the common ones; the last holds the entry point and gives it its name
    threads: int
    local_bytes: int
    defines: tuple[tuple[str, int | str], ...]
    registers: int = 255  # the most that a thread may have, on NVIDIA's GPUs

    @property
    def name(self) -> str:
        return f"sdgemm_{self.files[-1]}"


class Binding(NamedTuple):
    source: int = NOWHERE
    offset: int = 0
    strides: tuple[int, ...] = (0, 0, 0, 0, 0)  # in bytes, for (outer, inner, m, n, k)


class Launch(NamedTuple):
    kernel: Kernel
    groups: int
    bindings: tuple[tuple[int, int], ...]  # the source and offset of each buffer
    fixed_fields: bytes
    final: bool  # it takes the caller's alpha and beta, rather than 1 and 0


class Job(NamedTuple):
    """The sums that one launch computes, and where they go."""

    mode: str
    types: tuple[str, str]
    shape: tuple[int, ...]  # (outer, inner, m, n, k)
    slice_length: int = SEGMENT
    a: Binding = Binding()
    b: Binding = Binding()
    carry: Binding = Binding()
    cd_in: Binding = Binding()
    cd: Binding = Binding()
    c: Binding = Binding()
    scratch: Binding = Binding()
    table: Binding = Binding()
    final: bool = False

    @property
    def slices(self) -> int:
        return max(1, ceil_div(self.shape[4], self.slice_length))

    @property
    def tasks(self) -> int:
        return prod(self.shape[:2]) * self.slices

    def kernel(self, files: tuple[str, ...], threads: int, defines: Mapping[str, int], local_bytes: int = 0) -> Kernel:
        common = {
            "MODE": self.mode.upper().replace("-", "_"),
            "TYPE_A": self.types[0].upper(),
            "TYPE_B": self.types[1].upper(),
            "SLICE": self.slice_length,
            "M": 1,
        }
        return Kernel(files, threads, local_bytes, tuple((common | dict(defines)).items()))  # type: ignore[arg-type]

    def launch(self, kernel: Kernel, groups: int, blocks: tuple[int, int, int] = (0, 0, 0)) -> Launch:
        strided = (self.a, self.b, self.carry, self.cd_in, self.cd, self.c)
        listed = 0
        if self.table.source != NOWHERE:
            listed = _LISTED_OPERANDS * (self.a.source < WORKSPACE) | _LISTED_RESULTS * self.final
        fields = _FIXED_FIELDS.pack(
            *(stride for x in strided for stride in (*x.strides[2:], x.strides[1], x.strides[0])),
            *self.shape[2:],
            self.shape[1],
            self.slices,
            self.tasks,
            *blocks,
            listed,
        )
        bindings = tuple((x.source, x.offset) for x in (*strided, self.scratch, self.table))
        return Launch(kernel, groups, bindings, fields, self.final)
