"""The `Arrays` interface, which the library needs from each kind of array, and the checks that the kinds share."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping
from functools import lru_cache
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.device import Device
from ..core.errors import format_bytes
from ..core.layout import ITEM_SIZES, Axis, Layout, extent
from ..runtime.base import Address, Stream
from ..runtime.discovery import find_device

OUTPUT_NAMES = ("cd", "c", "out")


class Arrays(ABC):
    """The arrays of one call, which are all of one kind.

    Each array has a slot, which is its index in `buffers` and `offsets`. Slot 0 is null. The arguments follow in their
    order, and then the arrays that the call makes.

    A subclass's constructor takes the arguments by name, the value of `device=`, and the consumer (see rule.py). It
    runs on every call, so it does no more than it must.
    """

    buffers: list[Any]  # with `offsets`, the Address of each slot's first element
    offsets: list[int]
    # This holds all that the checks and the plans depend on. Calls with equal signatures can share their preparation.
    signature: Hashable

    stream: Stream | None = None  # where the work must go; None if the arrays are in host memory
    immutable = False  # If true, a given `cd` is only read, and `c` cannot be given.
    may_overlap = True  # It is false for a kind whose constructor refuses overlapping arrays.
    delivers_as_made = True  # whether `deliver` does nothing, and so need not be called
    default_device: str | None = None  # the device for arrays in host memory, if the caller names none
    unlike_axes: Mapping[tuple[Axis, Axis], str] = {}  # the error text for each pair that must not be paired

    @abstractmethod
    def layout(self, slot: int) -> Layout:
        """Return the type, shape and strides of the argument in a slot."""

    def is_writable(self, slot: int) -> bool:
        return not self.immutable

    @abstractmethod
    def new(self, shape: tuple[int, ...], dtype: str) -> Any:
        """Make and return a row-major array, and give it the next slot."""

    def check_room(self, shape: tuple[int, ...], dtype: str, taken: int) -> None:  # noqa: B027
        """Raise a MemoryError for a result that `new` would grant, but that would not fit beside `taken` more bytes."""

    def __init_subclass__(cls) -> None:
        cls.delivers_as_made = cls.deliver is Arrays.deliver

    def deliver(self, array: Any, is_new: bool) -> Any:
        """Return a result as the caller is to get it, once the work that writes it has been enqueued.

        `is_new` says that the call made the array, and was not given it.
        """
        return array

    def borrow(self, size: int) -> Address:
        """Return `size` bytes of working memory, which may be used until `finish`."""
        assert self.stream
        return self.stream.borrow(size)

    def finish(self, borrowed: Address | None) -> None:
        """End the call and give back its working memory. It follows each attempt to run, even one that failed."""
        if borrowed and self.stream:
            self.stream.give_back(borrowed.buffer)

    def address(self, slot: int) -> Address:
        return Address(self.buffers[slot], self.offsets[slot])

    def locate(self, slot: int) -> tuple[int, int]:
        """Return a number for the slot's address space, and the address of its first element in that space.

        Arrays in different address spaces cannot overlap.
        """
        return 0, self.offsets[slot]

    def read(self, source: Address, layout: Layout) -> NDArray[Any]:
        """Return a numpy copy of a row-major array, after waiting for the device."""
        assert self.stream
        array = np.empty(layout.shape, layout.dtype)
        if array.size:
            self.stream.download(array.reshape(-1).view(np.uint8), source)
            self.stream.mark().wait()
        return array

    def write(self, target: Address, array: NDArray[Any]) -> None:
        """Copy a row-major numpy array to `target`, and wait until it has arrived."""
        assert self.stream
        if array.size:
            self.stream.upload(target, array.reshape(-1).view(np.uint8))
            self.stream.mark().wait()

    def copy_size(self, slot: int, memory_limit: int | None) -> int:
        """Return the bytes of working memory that `detach` takes for a slot."""
        layout = self.layout(slot)
        return extent(layout.shape, layout.strides, ITEM_SIZES[layout.dtype])[1]

    def copy_layout(self, slot: int) -> Layout:
        """Return the layout of the copy that `detach` makes."""
        return self.layout(slot)

    def detach(self, slot: int, memory_limit: int | None) -> None:
        """Replace an input by a copy of it, because an output is about to overwrite its memory."""
        assert self.stream
        layout = self.layout(slot)
        low, span = extent(layout.shape, layout.strides, ITEM_SIZES[layout.dtype])
        copy = self.stream.allocate(span)
        self.stream.copy(copy, self.address(slot).plus(low), span)
        self.buffers[slot], self.offsets[slot] = copy.plus(-low)


@lru_cache(maxsize=64)
def dtype_name(dtype: Any) -> str:
    """Return a numpy dtype's name. It is cached because numpy works it out anew, slowly, each time."""
    return str(dtype.name)


def too_large(shape: tuple[int, ...], dtype: str, room: str) -> MemoryError:
    """Return the error for a result that does not fit in memory. `room` is a clause that says why not."""
    return MemoryError(
        f"A {dtype} result of shape {shape} takes {format_bytes(prod(shape) * ITEM_SIZES[dtype])}, and {room}. "
        "Compute it in parts."
    )


def check_one_place(places: dict[str, Any]) -> Any:
    """Return the device that all the named arrays are on, as their library names it, or raise a ValueError."""
    (first, place), *others = places.items()
    for name, other in others:
        if other != place:
            raise ValueError(f"{first} is on {place} and {name} is on {other}. Move them to one device.")
    return place


def device_layout(name: str, dtype: Any, shape: tuple[int, ...], strides: tuple[int, ...], address: int) -> Layout:
    """Return the layout of an array in a device's memory, or refuse one that is byte-swapped or misaligned.

    `dtype` is numpy's, and `strides` are in bytes.
    """
    layout, alignment = _layout_and_alignment(dtype, shape, strides)
    if not alignment or address % alignment:
        raise ValueError(f"{name} is byte-swapped or misaligned, which a device cannot read. Pass a plain copy.")
    return layout


@lru_cache(maxsize=1024)
def _layout_and_alignment(dtype: Any, shape: tuple[int, ...], strides: tuple[int, ...]) -> tuple[Layout, int]:
    """Return a layout, and the alignment that its address needs, which is 0 if no address would make it readable."""
    alignment = dtype.itemsize >> (dtype.kind == "c")
    is_readable = dtype.isnative and not any(stride % alignment for stride in strides)
    return Layout(dtype_name(dtype), shape, strides), alignment * is_readable


def check_same_device(home: Device, wanted: object) -> None:
    """Raise a ValueError if `device=` asks for a device other than `home`, where the arrays are."""
    if wanted is not None and wanted != home.kind and find_device(wanted).id != home.id:
        raise ValueError(
            f"device is {wanted!r}, but the arrays are on {home.id} ({home.name}), and are multiplied where they "
            "are. Leave device out, or move them."
        )
