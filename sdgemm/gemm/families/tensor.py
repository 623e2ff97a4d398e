"""The tensor families: double-product on NVIDIA's float64 matrix instructions (kernels/gemm/gpu/tensor.cl)."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from itertools import product
from typing import Self

from ...core.arithmetic import DOUBLE_MODES, DOUBLE_PRODUCT
from ...core.device import Device
from ...core.launch import Launch
from ...core.structs import ELEMENTS
from ..fields import PACK_EDGE, form_of, type_part
from ..forms import COMPUTED, JOINED, PLAIN
from ..job import Job
from ..problem import CD_IN, K, M, N, Problem
from .panels import OnPanels
from .pipeline import Pipelined
from .repair import repairs_partial_sums

# For each instruction's (m, k), the first compute capability that has it. Its n is always 8.
INSTRUCTIONS = {(8, 4): 80, (16, 4): 90, (16, 8): 90, (16, 16): 90}


def emulates_mma(device: Device) -> bool:
    """Return whether the device has no float64 matrix instruction, so that an emulation would run."""
    return device.ptx_arch < min(INSTRUCTIONS.values())


def _copies_whole(forms: Sequence[str], elements: Sequence[tuple[str, str]], parts: int) -> bool:
    """Return whether the kernel copies both operands' elements as they stand, even if they are complex or joined.

    For A and for B, `elements` has the types of the first array and of the second, or the first's twice.
    """
    is_uniform = all(x == y and x.startswith("complex") == (parts > 1) for x, y in elements)
    return is_uniform and set(forms) in ({PLAIN}, {JOINED})


def copies_whole(problem: Problem) -> bool:
    """Return whether Tensor reads the problem's operands as fast as plain real ones, and so needs no packing."""
    a, b, a2, b2 = problem.arrays[:CD_IN]
    elements = [(x.dtype, (y or x).dtype) for x, y in ((a, a2), (b, b2)) if x]
    # A tile has the orientation of the first array, so a second that lies the other way is read in scattered pieces.
    lie_alike = all(
        (abs(x.strides[K]) <= abs(x.strides[line])) == (abs(y.strides[K]) <= abs(y.strides[line]))
        for x, y, line in ((a, a2, M), (b, b2, N))
        if x and y
    )
    return lie_alike and _copies_whole(problem.forms, elements, problem.parts)


@dataclass(frozen=True)
class Tensor(Pipelined):
    """Reads the operands where they lie. Each warp computes its part of the tile by matrix instructions."""

    path = "tensor"

    warp_rows: int  # the rows of the tile whose sums one warp holds
    warp_columns: int  # the columns of the tile whose sums one warp holds
    mma_m: int  # the rows of one matrix instruction
    mma_k: int  # the indices of k that one matrix instruction takes
    registers: int = 255  # the most that a thread may have; fewer let more work-groups run at once

    @property
    def threads(self) -> int:
        return 32 * (self.tile_rows // self.warp_rows) * (self.tile_columns // self.warp_columns)

    @classmethod
    def search_space(cls, device: Device) -> Iterator[Self]:
        tilings = [
            partial(cls, tile_rows=128, tile_columns=128, warp_rows=64, warp_columns=32, registers=255),
            partial(cls, tile_rows=128, tile_columns=64, warp_rows=64, warp_columns=32, registers=255),
            partial(cls, tile_rows=64, tile_columns=128, warp_rows=32, warp_columns=64, registers=255),
            partial(cls, tile_rows=128, tile_columns=64, warp_rows=32, warp_columns=32, registers=168),
            partial(cls, tile_rows=64, tile_columns=64, warp_rows=32, warp_columns=32, registers=168),
            partial(cls, tile_rows=32, tile_columns=32, warp_rows=16, warp_columns=16, registers=168),
            partial(cls, tile_rows=16, tile_columns=128, warp_rows=16, warp_columns=32, registers=168),
            partial(cls, tile_rows=16, tile_columns=64, warp_rows=16, warp_columns=16, registers=168),
            partial(cls, tile_rows=16, tile_columns=16, warp_rows=16, warp_columns=16, registers=168),
        ]
        mma_m = 16 if device.ptx_arch >= 90 else 8
        mma_ks = (4, 8) if device.ptx_arch >= 90 else (4,)
        for with_tiling, tile_k, stages, mma_k in product(tilings, (16, 32, 64), (2, 3, 4), mma_ks):
            yield with_tiling(tile_k=tile_k, stages=stages, mma_m=mma_m, mma_k=mma_k)

    @property
    def instruction(self) -> str:
        return f"mma.sync.aligned.m{self.mma_m}n8k{self.mma_k}.row.col.f64.f64.f64.f64"

    def is_emulated(self, device: Device) -> bool:
        return emulates_mma(device)

    def ends_in_fold(self, problem: Problem) -> bool:
        return repairs_partial_sums(problem)

    def slowness(self, device: Device) -> int:
        return 256 if emulates_mma(device) else 1

    def local_bytes(self, device: Device, cells: tuple[int, int], along_k: tuple[bool, bool]) -> int:
        # The emulation passes operands between lanes through local memory. The finished tile reuses all of that memory.
        exchange = 8 * (self.threads // 32) * (self.mma_m + 8) * self.mma_k * emulates_mma(device)
        finished_tile = 8 * self.tile_rows * (self.tile_columns + 2)
        return max(super().local_bytes(device, cells, along_k) + exchange, finished_tile)

    def constraints(self, device: Device, mode: str) -> Iterator[tuple[bool, str]]:
        yield mode in DOUBLE_MODES, f"mode is {DOUBLE_PRODUCT!r}: matrix instructions multiply exactly"
        needs = INSTRUCTIONS.get((self.mma_m, self.mma_k))
        yield needs is not None, f"(mma_m, mma_k) is one of {list(INSTRUCTIONS)}"
        yield emulates_mma(device) or device.ptx_arch >= (needs or 0), f"the device is sm_{needs} or later"
        yield self.warp_rows % self.mma_m == self.warp_columns % 8 == 0, "the instruction divides a warp's tile"
        divides = self.tile_rows % self.warp_rows == self.tile_columns % self.warp_columns == 0
        yield divides, "a warp's rows and columns divide the tile's"
        yield self.warp_rows * self.warp_columns <= 64 * 32, "a thread holds at most 64 sums"
        # If a warp holds the sums of only one instruction, NVIDIA's assembler does not wait for that instruction at
        # the top of the loop, and terms are lost.
        yield self.warp_rows * self.warp_columns >= 2 * 8 * self.mma_m, "a warp's tile holds two instructions' or more"
        yield 64 <= self.registers <= 255, "registers is from 64 to 255"
        yield from super().constraints(device, mode)

    def on_panels(self) -> "PackedTensor":
        """Return the packed family that has these parameters, with the tile enlarged if it is too small to pack."""
        sides = {"tile_rows": max(self.tile_rows, PACK_EDGE), "tile_columns": max(self.tile_columns, PACK_EDGE)}
        return PackedTensor(**asdict(self) | sides)

    def launches(self, job: Job, device: Device) -> list[Launch]:
        return [self._launch(job, device, packed=False)]

    def _launch(self, job: Job, device: Device, packed: bool) -> Launch:
        defines = {"WARP_ROWS": self.warp_rows, "WARP_COLUMNS": self.warp_columns}
        defines |= {"MMA_M": self.mma_m, "MMA_K": self.mma_k, "EMULATED": emulates_mma(device)}
        # This kernel applies means, shifts and weights itself, once the elements are in registers.
        types = job.a_form.type, job.b_form.type
        forms = [form_of(x) for x in types]
        defines["LATE_FORMS"] = any(form in COMPUTED for form in forms)
        elements = [(ELEMENTS[type_part(x, "element_of")], ELEMENTS[type_part(x, "second_of")]) for x in types]
        if not packed and _copies_whole(forms, elements, job.parts):
            defines |= {"COMPLEX_CELLS": job.parts > 1, "IN_HALVES": JOINED in forms}
        launch = self.launch_tiles(job, device, "gemm/gpu/tensor", defines, packed)
        return launch._replace(kernel=launch.kernel._replace(registers=self.registers))


@dataclass(frozen=True)
class PackedTensor(Tensor, OnPanels):
    """Packs both operands into panels first, and then multiplies as Tensor does.

    It suits products whose operands would be slow to read tile by tile, such as symmetric and triangular ones.
    """

    path = "packed-tensor"

    def launches(self, job: Job, device: Device) -> list[Launch]:
        pack, on_panels = self.pack(job, device)
        return [pack, self._launch(on_panels, device, packed=True)]
