"""Kernels and their launches as values. The bytes packed here are the struct Job of kernels/job.cl."""

import struct
from collections.abc import Mapping
from math import prod
from typing import NamedTuple

from .arithmetic import CORRECTLY_ROUNDED, DOUBLE_FACTOR, DOUBLE_PRODUCT, INTEGER, SEGMENT, ceil_div
from .problem import TABLE
from .structure import EVERYTHING, Triangle

# Where a launch's buffers come from: a Problem's arrays, or one of these.
WORKSPACE, NOWHERE = TABLE + 1, TABLE + 2

BUFFER_COUNT = 10  # every kernel's parameters are a Job and this many buffers
CALL_FIELDS = struct.Struct(f"4d{BUFFER_COUNT}q")  # alpha, beta and the offsets, which change from call to call
UNSCALED = (1.0, 0.0, 0.0, 0.0)  # the scalars of a launch that is not final
_FIXED_FIELDS = struct.Struct("47q12i")
_LISTED_OPERANDS, _LISTED_RESULTS = 1, 2

PLAIN_FLOATS = ("FLOAT32", "FLOAT32")
WHOLE_K = 1 << 30  # as a slice's length
_STORES = {CORRECTLY_ROUNDED: "store_pairs", INTEGER: "store_int32"}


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
    shape: tuple[int, ...]  # (outer, inner, m, n, k); for complex numbers, n and k count parts
    types: tuple[str, str] = PLAIN_FLOATS  # TYPE_A and TYPE_B of kernels/forms.cl
    slice_length: int = SEGMENT
    parts: int = 1
    forms: tuple[int, ...] = (0, 0, 0, 0)  # the diagonal and the flags of A, and then of B
    triangle: Triangle = EVERYTHING
    lopsided: bool = False  # a triangle, of an operand or of the results, leaves some tiles with less to do
    residues: bool = False  # a correctly-rounded product goes through int8 ones
    regions: tuple[int, int] = (0, 0)  # where its lines and pairs lie in the scratch
    a: Binding = Binding()
    b: Binding = Binding()
    a2: Binding = Binding()
    b2: Binding = Binding()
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

    @property
    def along_k(self) -> tuple[bool, bool]:
        """For A and for B, whether neighbours in memory are neighbours along k."""

        def along(line: int, k: int) -> bool:
            return line == 0 or 0 < abs(k) <= abs(line)

        return along(self.a.strides[2], self.a.strides[4]), along(self.b.strides[3], self.b.strides[4])

    def kernel(
        self, files: tuple[str, ...], threads: int, defines: Mapping[str, int | str], local_bytes: int = 0
    ) -> Kernel:
        common: dict[str, int | str] = {
            "MODE": (DOUBLE_PRODUCT if self.mode == DOUBLE_FACTOR else self.mode).upper().replace("-", "_"),
            "DOUBLE_FACTORS": self.mode == DOUBLE_FACTOR,
            "TYPE_A": self.types[0],
            "TYPE_B": self.types[1],
            "SHAPED": any(name.startswith("READING") for name in self.types),
            "PARTS": self.parts,
            "SLICE": self.slice_length,
            "RESIDUES": self.residues,
            "M": 1,
        }
        files = (_STORES.get(self.mode, "store"), *("lines",) * self.residues, *files)
        return Kernel(files, threads, local_bytes, tuple({**common, **defines}.items()))

    def launch(self, kernel: Kernel, groups: int, blocks: tuple[int, int, int] = (0, 0, 0)) -> Launch:
        strided = (self.a, self.b, self.a2, self.b2, self.carry, self.cd_in, self.cd, self.c)
        listed = 0
        if self.table.source != NOWHERE:
            listed = _LISTED_OPERANDS * (self.a.source < WORKSPACE) | _LISTED_RESULTS * self.final
        fields = _FIXED_FIELDS.pack(
            *(stride for x in strided for stride in (*x.strides[2:], x.strides[1], x.strides[0])),
            *self.forms,
            *self.regions,
            self.triangle.least,
            self.triangle.sign,
            self.final,
            *self.shape[2:],
            self.shape[1],
            self.slices,
            self.tasks,
            *blocks,
            listed,
        )
        bindings = tuple((x.source, x.offset) for x in (*strided, self.scratch, self.table))
        return Launch(kernel, groups, bindings, fields, self.final)
