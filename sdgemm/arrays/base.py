"""What the library needs from each kind of array."""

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
    """The arrays of one call, which are all of one kind. Each has a slot: its index in `buffers` and `offsets`.

    Slot 0 is null. The arguments follow in their order, and then whatever the call makes. The constructor takes the
    arguments by name, `device=` and the consumer of rule.py. It runs on every call, so it does no more than it must.
    """

    buffers: list[Any]  # with `offsets`, the Address of each slot's first element
    offsets: list[int]
    # All that the checks and the plans depend on. Calls with equal signatures can share their preparation.
    signature: Hashable

    stream: Stream | None = None  # where the work must go; None if the arrays are in host memory
    immutable = False  # a given `cd` is only read, and `c` cannot be given
    may_overlap = True  # False for a kind that has refused overlapping arrays already
    delivers_as_made = True  # whether `deliver` does nothing, and so need not be called
    default_device: str | None = None  # for arrays in host memory, where the caller names none
    unlike_axes: Mapping[tuple[Axis, Axis], str] = {}  # for axes that must not be paired, the difference and its cure

    @abstractmethod
    def layout(self, slot: int) -> Layout:
        """Of an argument."""

    def is_writable(self, slot: int) -> bool:
        return not self.immutable

    @abstractmethod
    def new(self, shape: tuple[int, ...], dtype: str) -> Any:
        """Makes a row-major array, in the next slot."""

    def check_room(self, shape: tuple[int, ...], dtype: str, taken: int) -> None:  # noqa: B027
        """Refuses a large result that `new` would grant, and that would not fit beside `taken` bytes of others."""

    def __init_subclass__(cls) -> None:
        cls.delivers_as_made = cls.deliver is Arrays.deliver

    def deliver(self, array: Any, is_new: bool) -> Any:
        """What to return for a result, once the work that writes it has been enqueued."""
        return array

    def borrow(self, size: int) -> Address:
        """Working memory, until `finish`."""
        assert self.stream
        return self.stream.borrow(size)

    def finish(self, borrowed: Address | None) -> None:
        """Called last, whether the call succeeded or not."""
        if borrowed and self.stream:
            self.stream.give_back(borrowed.buffer)

    def address(self, slot: int) -> Address:
        return Address(self.buffers[slot], self.offsets[slot])

    def locate(self, slot: int) -> tuple[int, int]:
        """An address space, and the address of the slot's first element in it."""
        return 0, self.offsets[slot]

    def read(self, source: Address, layout: Layout) -> NDArray[Any]:
        """A numpy copy of a row-major array. It waits for the device."""
        assert self.stream
        array = np.empty(layout.shape, layout.dtype)
        if array.size:
            self.stream.download(array.reshape(-1).view(np.uint8), source)
            self.stream.mark().wait()
        return array

    def write(self, target: Address, array: NDArray[Any]) -> None:
        """The reverse of `read`."""
        assert self.stream
        if array.size:
            self.stream.upload(target, array.reshape(-1).view(np.uint8))
            self.stream.mark().wait()

    def copy_size(self, slot: int, memory_limit: int | None) -> int:
        """The working memory that `detach` takes."""
        layout = self.layout(slot)
        return extent(layout.shape, layout.strides, ITEM_SIZES[layout.dtype])[1]

    def copy_layout(self, slot: int) -> Layout:
        return self.layout(slot)

    def detach(self, slot: int, memory_limit: int | None) -> None:
        """Puts a copy, with `copy_layout`, in the place of an input that an output is about to overwrite."""
        assert self.stream
        layout = self.layout(slot)
        low, span = extent(layout.shape, layout.strides, ITEM_SIZES[layout.dtype])
        copy = self.stream.allocate(span)
        self.stream.copy(copy, self.address(slot).plus(low), span)
        self.buffers[slot], self.offsets[slot] = copy.plus(-low)


@lru_cache(maxsize=64)
def dtype_name(dtype: Any) -> str:
    """numpy works this out anew, slowly, each time that it is asked."""
    return str(dtype.name)


def too_large(shape: tuple[int, ...], dtype: str, room: str) -> MemoryError:
    return MemoryError(
        f"A {dtype} result of shape {shape} takes {format_bytes(prod(shape) * ITEM_SIZES[dtype])}, and {room}. "
        "Compute it in parts."
    )


def check_one_place(places: dict[str, Any]) -> Any:
    """The device that all the named arrays are on, in their library's own terms."""
    (first, place), *others = places.items()
    for name, other in others:
        if other != place:
            raise ValueError(f"{first} is on {place} and {name} is on {other}. Move them to one device.")
    return place


def device_layout(name: str, dtype: Any, shape: tuple[int, ...], strides: tuple[int, ...], address: int) -> Layout:
    """Of an array in a device's memory, from its numpy dtype and its strides in bytes."""
    layout, alignment = _layout_and_alignment(dtype, shape, strides)
    if not alignment or address % alignment:
        raise ValueError(f"{name} is byte-swapped or misaligned, which a device cannot read. Pass a plain copy.")
    return layout


@lru_cache(maxsize=1024)
def _layout_and_alignment(dtype: Any, shape: tuple[int, ...], strides: tuple[int, ...]) -> tuple[Layout, int]:
    alignment = dtype.itemsize >> (dtype.kind == "c")
    is_readable = dtype.isnative and not any(stride % alignment for stride in strides)
    return Layout(dtype_name(dtype), shape, strides), alignment * is_readable


def check_same_device(home: Device, wanted: object) -> None:
    if wanted is not None and wanted != home.kind and find_device(wanted).id != home.id:
        raise ValueError(
            f"device is {wanted!r}, but the arrays are on {home.id} ({home.name}), and are multiplied where they "
            "are. Leave device out, or move them."
        )
