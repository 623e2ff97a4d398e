"""What the library needs from each kind of array."""

from abc import ABC, abstractmethod
from functools import lru_cache
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..core.device import Device
from ..core.errors import format_bytes
from ..core.layout import ITEM_SIZES, Layout, extent
from ..runtime.base import Buffer, Stream
from ..runtime.discovery import find_device


class View(NamedTuple):
    layout: Layout
    buffer: Buffer | None  # None in host memory
    offset: int  # of the first element, in bytes: from the buffer's start, or in host memory its address
    owner: Any  # keeps the memory alive
    writable: bool = True


class Arrays(ABC):
    """The arrays of one call, which are all of one kind."""

    stream: Stream | None = None  # where the work must go; None if the arrays are in host memory
    immutable = False  # a given `cd` is only read, and `c` cannot be given
    default_device: str | None = None  # for arrays in host memory, where the caller names none

    @abstractmethod
    def view(self, array: Any, name: str) -> View: ...

    @abstractmethod
    def empty(self, shape: tuple[int, ...], dtype: str) -> View:
        """A new row-major array."""

    def temporary(self, layout: Layout, size: int) -> View:
        assert self.stream
        return View(layout, buffer := self.stream.allocate(size), 0, buffer)

    def read(self, view: View) -> NDArray[Any]:
        """A row-major array of `empty` or `temporary`, as a numpy array. It waits for the device."""
        assert self.stream
        array = np.empty(view.layout.shape, view.layout.dtype)
        if array.size:
            self.stream.download(array.reshape(-1).view(np.uint8), view.buffer, view.offset)
            self.stream.mark().wait()
        return array

    def write(self, view: View, array: NDArray[Any]) -> None:
        """The reverse of `read`."""
        assert self.stream
        if array.size:
            self.stream.upload(view.buffer, view.offset, array.reshape(-1).view(np.uint8))
            self.stream.mark().wait()

    def result(self, view: View) -> Any:
        """What to return for a result, once the work that writes it has been enqueued."""
        return view.owner

    def finish(self) -> None:  # noqa: B027
        """Called last, whether the call succeeded or not."""

    def locate(self, view: View) -> tuple[int, int]:
        """An address space, and the address of the view's first element in it."""
        return 0, view.offset + (view.buffer.address if view.buffer else 0)

    def detach(self, view: View, name: str, memory_limit: int | None) -> tuple[View, int]:
        """A copy of an input that an output is about to overwrite, and the working memory that it takes."""
        assert self.stream
        layout = view.layout
        low, span = extent(layout.shape, layout.strides, ITEM_SIZES[layout.dtype])
        if memory_limit is not None and span >= memory_limit:
            raise MemoryError(
                f"{name} overlaps an output, so it must be copied, and its {format_bytes(span)} exceed "
                "memory_limit. Raise the limit, or pass an output of its own."
            )
        copy = self.stream.allocate(span)
        self.stream.copy(copy, view.buffer, view.offset + low, span)
        return View(layout, copy, -low, copy), span


@lru_cache(maxsize=64)
def dtype_name(dtype: Any) -> str:
    """numpy works this out anew, slowly, each time that it is asked."""
    return str(dtype.name)


def too_large(shape: tuple[int, ...], dtype: str, room: str) -> MemoryError:
    return MemoryError(
        f"A {dtype} result of shape {shape} takes {format_bytes(prod(shape) * ITEM_SIZES[dtype])}, and {room}. "
        "Multiply in parts, or pass memory-mapped numpy arrays as the outputs."
    )


def check_one_place(places: dict[str, Any]) -> Any:
    """The device that all the named arrays are on, in their library's own terms."""
    (first, place), *others = places.items()
    for name, other in others:
        if other != place:
            raise ValueError(f"{first} is on {place} and {name} is on {other}. Move them to one device.")
    return place


def check_readable(name: str, dtype: Any, address: int, strides: tuple[int, ...]) -> None:
    if not dtype.isnative or any(x % (dtype.itemsize >> (dtype.kind == "c")) for x in (address, *strides)):
        raise ValueError(f"{name} is byte-swapped or misaligned, which a device cannot read. Pass a plain copy.")


def check_same_device(home: Device, wanted: object) -> None:
    if wanted is not None and wanted != home.kind and find_device(wanted).id != home.id:
        raise ValueError(
            f"device is {wanted!r}, but the arrays are on {home.id} ({home.name}), and are multiplied where they "
            "are. Leave device out, or move them."
        )
