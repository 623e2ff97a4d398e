"""Describes how an array lies in memory, whichever library owns it."""

from collections.abc import Sequence
from ctypes import sizeof
from functools import lru_cache
from typing import NamedTuple

from .structs import Superaccumulator

# The types that every mode multiplies, with their sizes in bytes: those that float32 holds exactly, and complex64.
OPERAND_TYPES = {
    "float32": 4,
    "float16": 2,
    "bfloat16": 2,
    "int16": 2,
    "uint16": 2,
    "int8": 1,
    "uint8": 1,
    "bool": 1,
    "complex64": 8,
}
WIDE_TYPES = {"float64": 8, "complex128": 16}  # Only double-product takes these as operands.
ITEM_SIZES = {**OPERAND_TYPES, **WIDE_TYPES, "int32": 4, "int64": 8}

ALIGNMENT = 256  # Each area of working memory starts at a multiple of this many bytes.

Axis = tuple[str, int]  # an argument's name, and one of its axes, counted from the last, which is -1


def record_type(name: str, size: int) -> str:
    """Make `name` the element type of a struct of that many bytes, which only kernels look into, and return it."""
    ITEM_SIZES[name] = size
    return name


SUPERACCUMULATOR = record_type("superaccumulator", sizeof(Superaccumulator))


class Operand(NamedTuple):
    """An array as an operation sees it, with a stride for each axis of the operation. The rest is as in a Layout."""

    dtype: str
    strides: tuple[int, ...]  # in bytes; 0 along an axis on which the array does not depend
    swapped: bool = False
    aligned: bool = True
    fetched: bool = False
    resident: bool = False

    @property
    def item_size(self) -> int:
        return ITEM_SIZES[self.dtype]


class Layout(NamedTuple):
    dtype: str
    shape: tuple[int, ...]
    strides: tuple[int, ...]  # in bytes
    swapped: bool = False  # It has the other byte order than this machine's.
    aligned: bool = True
    fetched: bool = False  # It has no address, and is read a block at a time (arrays/source.py).
    resident: bool = False  # It lies in a device's memory, although the call's arguments are on the host.

    @property
    def broadcast_strides(self) -> tuple[int, ...]:
        """The strides, with 0 for each axis of length 1."""
        return tuple(stride * (length > 1) for length, stride in zip(self.shape, self.strides, strict=True))

    def operand(self, strides: Sequence[int]) -> Operand:
        """Return this array with strides along the axes of an operation."""
        return Operand(self.dtype, tuple(strides), self.swapped, self.aligned, self.fetched, self.resident)


@lru_cache(maxsize=1024)
def row_major(dtype: str, shape: tuple[int, ...]) -> Layout:
    strides, size = [], ITEM_SIZES[dtype]
    for length in reversed(shape):
        strides.append(size)
        size *= max(length, 1)
    return Layout(dtype, shape, tuple(reversed(strides)))


def extent(shape: Sequence[int], strides: Sequence[int], item_size: int) -> tuple[int, int]:
    """Return the lowest byte that a non-empty array touches, counted from its first element, and how many it spans."""
    low, span = 0, item_size
    for length, stride in zip(shape, strides, strict=True):
        reach = (length - 1) * stride
        low += min(reach, 0)
        span += abs(reach)
    return low, span


def compact(shape: Sequence[int], strides: Sequence[int], item_size: int) -> tuple[tuple[int, ...], int]:
    """Return the strides and the size of a copy with no gaps. It keeps the order of the axes, and strides of 0."""
    packed, size = [0] * len(shape), item_size
    for axis in sorted(range(len(shape)), key=lambda axis: abs(strides[axis])):
        if strides[axis]:
            packed[axis] = size
            size *= shape[axis]
    return tuple(packed), size


def compact_bytes(shape: Sequence[int], array: Operand | None) -> int:
    """Return the size of a copy of a block of the array, or 0 if there is no array."""
    return compact(shape, array.strides, array.item_size)[1] if array else 0
