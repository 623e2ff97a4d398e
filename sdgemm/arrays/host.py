"""Reads numpy arrays and nested lists. Every other kind of array in host memory builds on this one."""

import ctypes
from collections.abc import Mapping
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.errors import format_bytes
from ..core.layout import ITEM_SIZES, Layout, compact
from ..core.memory import AFFORDABLE_BYTES, free_host_memory, host_bytes_at
from ..runtime.base import Address
from ..runtime.discovery import find_device
from ..runtime.native import stream as native
from ..runtime.native import threads
from ..runtime.native.library import wanted_device
from . import rule
from .base import OUTPUT_NAMES, Arrays, dtype_name, too_large
from .host_copy import block_views
from .integers import host_integers

# These aliases, and those below, save attribute look-ups on every call.
_ARRAY, _empty, _thread_limit = np.ndarray, np.empty, threads.limit
_DTYPES = {name: np.dtype(name) for name in ("float64", "float32", "complex128", "complex64", "int32", "int64")}
_ROW_MAJOR, _CONTIGUOUS, _WRITABLE = 0x1, 0x3, 0x400  # numpy's NPY_ARRAY_ flags
_FLOAT32 = rule.FLOAT32
_addressof = ctypes.addressof
_first_byte: Any = ctypes.c_char.from_buffer


class HostArrays(Arrays):
    """Arrays in host memory, whose `buffers` are the arrays themselves.

    A Source (source.py) has no address, so it counts as lying at offset 0 of an address space of its own.
    """

    # The layouts of the slots that hold a Source, or the copy that `detach` made. Nothing else overlaps those.
    _own_layouts: Mapping[int, Layout] = {}

    def __init__(self, given: dict[str, Any], device: object, consumer: str) -> None:
        buffers: list[Any]
        self.buffers = buffers = [None]
        self.offsets = offsets = [0]
        place = wanted_device() if device is None else placement(device)
        signature: tuple[Any, ...] = self.default_device, place, _thread_limit.value
        for name, array in given.items():
            if type(array) is not _ARRAY or (
                (dtype := array.dtype) is not _FLOAT32 and dtype.kind in "iu" and dtype.itemsize > 2
            ):
                array = by_the_rule(name, array, given, consumer)
                if not isinstance(array, _ARRAY):
                    self._own_layouts = {**self._own_layouts, len(buffers): array.layout}
                    signature += name, array.layout
                    buffers.append(array)
                    offsets.append(0)
                    continue
                dtype = array.dtype
            flags = array.flags.num
            signature += name, array.shape, array.strides, dtype, flags
            buffers.append(array)
            try:  # Where it applies, the buffer protocol takes a quarter of the time of `array.ctypes`.
                if flags & _WRITABLE and flags & _CONTIGUOUS:
                    offsets.append(_addressof(_first_byte(array if flags & _ROW_MAJOR else array.T)))
                    continue
            except (TypeError, ValueError):  # The array is empty, or has a type that the protocol lacks.
                pass
            offsets.append(array.ctypes.data)
        self.signature = signature

    def layout(self, slot: int) -> Layout:
        array = self.buffers[slot]
        return self._own_layouts.get(slot) or Layout(
            dtype_name(array.dtype), array.shape, array.strides, not array.dtype.isnative, array.flags.aligned
        )

    def is_writable(self, slot: int) -> bool:
        return not self.immutable and slot not in self._own_layouts and bool(self.buffers[slot].flags.writeable)

    def locate(self, slot: int) -> tuple[int, int]:
        return slot if slot in self._own_layouts else 0, self.offsets[slot]

    def new(self, shape: tuple[int, ...], dtype: str) -> Any:
        array = _empty(shape, _DTYPES[dtype])
        self.buffers.append(array)
        try:
            self.offsets.append(_addressof(_first_byte(array)))
        except ValueError:  # The array is empty.
            self.offsets.append(0)
        return array

    def check_room(self, shape: tuple[int, ...], dtype: str, taken: int) -> None:
        # The system grants pages before it has them, and kills the process if it runs out while they are written.
        if prod(shape) * ITEM_SIZES[dtype] > (free := max(0, free_host_memory() - taken)):
            raise too_large(shape, dtype, f"only {format_bytes(free)} of memory is free for it")

    borrow = staticmethod(native.borrow)
    finish = staticmethod(native.give_back)  # type: ignore[assignment]

    def read(self, source: Address, layout: Layout) -> NDArray[Any]:
        return np.ndarray(layout.shape, layout.dtype, host_bytes_at(source.offset or 1)).copy()

    def write(self, target: Address, array: NDArray[Any]) -> None:
        ctypes.memmove(target.offset, array.ctypes.data, array.nbytes)

    def copy_layout(self, slot: int) -> Layout:
        dtype, shape, strides, *_ = self.layout(slot)
        return Layout(dtype, shape, compact(shape, strides, ITEM_SIZES[dtype])[0])

    def _copy_bytes(self, slot: int) -> int:
        dtype, shape, strides, *_ = self.layout(slot)
        return compact(shape, strides, ITEM_SIZES[dtype])[1]

    def copy_size(self, slot: int, memory_limit: int | None) -> int:
        """Return the working memory that `detach` takes, which is 0 for a copy so large that it goes to a file."""
        size = self._copy_bytes(slot)
        return size if size <= (AFFORDABLE_BYTES if memory_limit is None else memory_limit // 4) else 0

    def detach(self, slot: int, memory_limit: int | None) -> None:
        layout, size = self.layout(slot), self._copy_bytes(slot)
        area = np.empty(size, np.uint8) if self.copy_size(slot, memory_limit) else _temporary_file(size)
        theirs, ours = block_views(layout.operand(layout.strides), self.offsets[slot], layout.shape, area)
        np.copyto(ours, theirs)
        self._own_layouts = {**self._own_layouts, slot: self.copy_layout(slot)}
        self.buffers[slot], self.offsets[slot] = area, area.ctypes.data


def by_the_rule(name: str, array: Any, given: Mapping[str, Any], consumer: str) -> Any:
    """Return a list or an array of wide integers as floats, in an array or a Source, and anything else as it is."""
    if isinstance(array, _ARRAY):
        if array.dtype.kind in "iu" and rule.holds_wide_integers(name, dtype_name(array.dtype), consumer):
            outputs = [x for key, x in given.items() if key in OUTPUT_NAMES and isinstance(x, _ARRAY)]
            return host_integers(name, array, consumer, outputs)
        return array
    return rule.from_lists(name, array, given, consumer) if isinstance(array, list | tuple) else array


def placement(device: object) -> object:
    """Return a hashable key for whatever decides the device of host arrays: `device=`, or else SDGEMM_DEVICE.

    A pyopencl queue is replaced by its Device, so that the key does not keep the caller's queue alive.
    """
    if device is None:
        return wanted_device()
    return device if type(device) is str else find_device(device)


def _temporary_file(size: int) -> Any:
    """Return `size` bytes that are mapped from a new temporary file."""
    import tempfile

    with tempfile.TemporaryFile() as file:
        # The zeros are written out, so that a full disk is an error here and not a crash when the map is used.
        for start in range(0, size, 1 << 16):
            file.write(bytes(min(1 << 16, size - start)))
        file.flush()
        return np.memmap(file, np.uint8, "r+", shape=size)
