"""The Plan, which says how one operation runs on one device, and the limits on memory and time that all plans obey."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum
from functools import lru_cache
from itertools import product
from math import prod
from operator import mul
from typing import NamedTuple, TypeVar

from ..core.arithmetic import ceil_div, round_up
from ..core.device import Device
from ..core.errors import LimitError, format_bytes
from ..core.launch import Launch
from ..core.layout import ALIGNMENT, Operand, compact, compact_bytes, extent
from ..core.triangle import Triangle

T = TypeVar("T")
_Operands = Sequence[Operand | None]

MOST_ITEMS = 1 << 29  # results in one launch, and indices along any axis, because kernels count them in 32 bits
FEW_STEPS = 16  # Up to this many steps of a plan are kept. More are laid out as they run, which costs little.
_FLOPS_PER_UNIT = 12e9  # in one step, for each compute unit: under a second, so that Ctrl-C and progress are prompt
_FLOPS_PER_BYTE = 40  # what a byte of a host array counts for, since it may have to come from disk


class Site(NamedTuple):
    """Where an operation is to run, and with how much memory."""

    device: Device
    on_host: bool  # Its arrays are in host memory, but for any that are `resident`.
    memory_limit: int | None = None  # what is left of the caller's limit, if there is one
    host_room: int | None = None  # a further limit, which is set only if the host is short of memory

    def default_limit(self) -> int:
        """Return the working memory that an operation may take if the caller sets no limit."""
        if self.device.kind == "cpu":
            return 192 << 20
        return min(1 << 30, self.device.memory // 16) // (2 if self.on_host else 1)

    def is_short(self, flops: int, block: Sequence[int], arrays: _Operands) -> bool:
        """Return whether a step of so many flops, on such a block of the arrays, ends within about a second."""
        if self.on_host:
            flops += _FLOPS_PER_BYTE * sum(compact_bytes(block, array) for array in arrays)
        return flops <= _FLOPS_PER_UNIT * self.device.compute_units


class Footprint(NamedTuple):
    """The working memory that a plan takes."""

    staged: tuple[bool, ...]  # which arrays are copied, a block at a time, to where kernels can reach them
    channels: int  # With two, one block's copies overlap the next block's kernels (staging.py).
    workspace: int  # bytes that its kernels use among themselves
    allocation: int  # bytes that the device must allocate in one piece
    total: int  # bytes in all

    @classmethod
    def of(cls, site: Site, block: Sequence[int], arrays: _Operands, workspace: int, can_overlap: bool) -> "Footprint":
        """`can_overlap` says that there are several blocks, and that none needs another's results."""
        staged = tuple(site.on_host and x is not None and _needs_staging(x, block, site.device) for x in arrays)
        staging, is_copied = staging_areas(block, arrays, staged)[-1], not site.device.shares_host_memory
        channels = 2 if can_overlap and is_copied else 1
        total = allocation = workspace + staging
        if site.on_host and is_copied:
            total = channels * (allocation + staging)  # Each staging area is in pinned host memory too.
        # A store hands over a block in an array of its own, which it may have put together from pieces.
        total += 2 * max((compact_bytes(block, x) for x in arrays if x and x.fetched), default=0)
        return cls(staged, channels, workspace, allocation, total)

    def fits(self, site: Site, limit: int) -> bool:
        return self.total <= min(limit, site.host_room or limit) and self.allocation <= site.device.max_allocation

    def refusal(self, site: Site, limit: int) -> MemoryError:
        """Return the error for a footprint that does not fit, and cannot be made smaller."""
        if self.total > limit:
            return LimitError(self.total - limit)
        room = min(site.device.max_allocation, site.host_room or limit)
        return MemoryError(
            f"The smallest piece of this work needs {format_bytes(self.total)}, and {site.device.name} has room for "
            f"{format_bytes(room)}. Pass shorter rows, or use another device."
        )


def _needs_staging(array: Operand, block: Sequence[int], device: Device) -> bool:
    if array.resident:
        return False
    is_too_large = extent(block, array.strides, array.item_size)[1] > device.max_allocation
    return not device.shares_host_memory or array.swapped or not array.aligned or is_too_large


def staging_areas(block: Sequence[int], arrays: _Operands, staged: Sequence[bool]) -> list[int]:
    """Return the offset of each array's staging area, and then the size of them all."""
    offsets = [0]
    for array, is_staged in zip(arrays, staged, strict=True):
        offsets.append(offsets[-1] + round_up(compact_bytes(block, array) * is_staged, ALIGNMENT))
    return offsets


class Access(Enum):
    """What a step does with an array, which decides the copies that staging makes."""

    NONE, READ, WRITE, UPDATE = range(4)

    @classmethod
    def to_write(cls, triangle: Triangle) -> "Access":
        """Return the access of a result of which a step writes this triangle.

        Staging copies whole blocks back, so a block must first be copied in if the step leaves part of it unwritten.
        """
        return cls.UPDATE if triangle.sign else cls.WRITE


class Step(NamedTuple):
    """One block of an operation. Ctrl-C and the progress bar are served between steps."""

    start: tuple[int, ...]  # the block's first index along each axis
    shape: tuple[int, ...]
    offsets: tuple[int, ...]  # of the block's first element in each array, in bytes
    access: tuple[Access, ...]
    launches: tuple[Launch, ...]  # There are none if the block lies outside the triangle that is wanted.
    continues: bool = False  # It needs what the step before it left in the workspace.


@dataclass(frozen=True, eq=False)
class Plan(ABC):
    """An operation's box of indices, cut into blocks that fit in memory."""

    device: Device
    shape: tuple[int, ...]
    arrays: tuple[Operand | None, ...]
    block: tuple[int, ...]  # the most that one step takes along each axis
    footprint: Footprint

    @property
    def step_count(self) -> int:
        return prod(max(1, ceil_div(whole, part)) for whole, part in zip(self.shape, self.block, strict=True))

    def steps(self) -> Iterable[Step]:
        return _kept_steps(self) if self.step_count <= FEW_STEPS else self.make_steps()

    @abstractmethod
    def make_steps(self) -> Iterator[Step]:
        """Yield the steps in the order in which they must run."""

    def arranged(self, items: Sequence[T]) -> Sequence[T]:
        """Return the operation's views, or anything in their order, in the order of this plan's arrays."""
        return items

    def existing_part(self, index: int, step: Step) -> slice:
        """Return the part of a step's last axis for which an array has elements. No others may be copied."""
        return slice(None)

    def blocks(self) -> Iterator[tuple[tuple[int, ...], tuple[int, ...], tuple[int, ...]]]:
        """Yield the start, the shape and the arrays' offsets of each block. The last axis varies fastest."""
        *outer_axes, (length, size) = axes = list(zip(self.shape, self.block, strict=True))
        for outer in product(*(range(0, whole, part) for whole, part in outer_axes)):
            # The last axis can have billions of blocks, and itertools.product would list them all first.
            for first in range(0, max(1, length), size):
                start = (*outer, first)
                shape = tuple(min(part, whole - at) for at, (whole, part) in zip(start, axes, strict=True))
                yield start, shape, tuple(sum(map(mul, start, x.strides)) if x else 0 for x in self.arrays)

    def strides_for_kernels(self, index: int, shape: Sequence[int]) -> tuple[int, ...]:
        """Return the strides with which kernels find a block of an array: its own, or those of its staging area."""
        array = self.arrays[index]
        assert array
        return compact(shape, array.strides, array.item_size)[0] if self.footprint.staged[index] else array.strides


@lru_cache(maxsize=256)
def _kept_steps(plan: Plan) -> tuple[Step, ...]:
    return tuple(plan.make_steps())
