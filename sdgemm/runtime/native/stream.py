"""Runs launches on the native engine, and keeps its working memory.

A launch has ended when the call that enqueues it returns, so there is never anything to wait for.
"""

import ctypes
import struct
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np

from ...core.device import Device
from ...core.errors import DeviceError
from ...core.launch import Kernel, Launch, Scalars
from ...core.layout import ALIGNMENT
from ...core.structs import MOST_ARGUMENT_BYTES, NativeLaunch
from ..base import Address, Event, HostBytes, Stream
from ..native_build import kernel_digest, symbol
from ..sources import IN_CHECKOUT
from .library import STALE, is_current, library
from .threads import thread_count

_MOST_SPARES = 8

# Calls give their working memory back to this list. Its pop and append are atomic, so threads share it with no lock.
spares: list[Address] = []


_END = bytes(NativeLaunch())  # A launch with no kernel ends a list.


class NativeLaunches:
    """Launches that have been laid out for the engine."""

    def __init__(self, device: Device, launches: Sequence[Launch], slots: int) -> None:
        thread_count()  # The engine's limit on threads is 0 until this has been called.
        self.laid_out = lay_out(launches, slots, lambda kernel: entry_point(kernel, device))
        self._pack = struct.Struct(f"4d{slots}q").pack

    def __call__(self, stream: Any, buffers: Sequence[Any], offsets: Sequence[int], scalars: Scalars) -> None:
        library.sdgemm_run(self.laid_out, self._pack(*scalars, *offsets))


bind = NativeLaunches


def joined(lists: Sequence[NativeLaunches]) -> bytes:
    """Return several lists of launches, laid out as one."""
    return b"".join(x.laid_out.removesuffix(_END) for x in lists) + _END


def lay_out(launches: Sequence[Launch], slots: int, address_of: Callable[[Kernel], int | None]) -> bytes:
    """Return the launches as kernels/native/engine.c reads them: each a NativeLaunch, and then its kernel's struct."""
    records = []
    for launch in launches:
        signature = launch.kernel.signature
        assert signature.size <= MOST_ARGUMENT_BYTES
        head = NativeLaunch(
            kernel=address_of(launch.kernel),
            workers=launch.groups,
            argument_bytes=signature.size,
            scalar_bytes=8 * signature.scalars if launch.scalars is None else 0,
            buffers=len(launch.bindings),
            slots=tuple(slot % slots for slot, _ in launch.bindings),
        )
        records.append(bytes(head) + launch.argument_bytes())
    return b"".join((*records, _END))


def entry_point(kernel: Kernel, device: Device) -> int | None:
    """Return the address of a kernel's code for the device's instruction set."""
    return _address_in_library(kernel._replace(constants=()), device.target)


@cache
def _address_in_library(kernel: Kernel, target: str) -> int | None:
    """Return a kernel's address. In a checkout, first make sure that it was compiled from the current source."""
    name = symbol(kernel, target)
    if IN_CHECKOUT and not is_current(library, f"{name}_digest", kernel_digest(kernel, target)):
        raise DeviceError(STALE)
    return ctypes.cast(getattr(library, name), ctypes.c_void_p).value


def allocate(size: int) -> Address:
    """Return new host memory that starts at a multiple of ALIGNMENT."""
    memory = np.empty(size + ALIGNMENT, np.uint8)  # numpy asks for huge pages, which packed panels profit from.
    aligned = memory[-memory.ctypes.data % ALIGNMENT :][:size]
    return Address(aligned, aligned.ctypes.data)


def borrow(size: int) -> Address:
    """Return working memory: the piece that was last given back, if it is large enough, or else a new one."""
    try:
        spare = spares.pop()
    except IndexError:
        return allocate(size)
    if len(spare[0]) >= size:
        return spare
    del spare  # Free the small piece before the larger one is allocated.
    return allocate(size)


def give_back(memory: Address | None) -> None:
    """Keep working memory for a later call, unless enough is kept already."""
    if memory and len(spares) < _MOST_SPARES:
        spares.append(memory)


class NativeStream(Stream):
    """A stream whose work is done at once. It serves as its own event, which is always complete."""

    def __init__(self, device: Device) -> None:
        self.device = device

    def allocate(self, size: int) -> Address:
        return allocate(size)

    def upload(self, target: Address, source: HostBytes) -> None:
        ctypes.memmove(target.offset, source.ctypes.data, source.nbytes)

    def download(self, target: HostBytes, source: Address) -> None:
        ctypes.memmove(target.ctypes.data, source.offset, target.nbytes)

    def copy(self, target: Address, source: Address, size: int) -> None:
        ctypes.memmove(target.offset, source.offset, size)

    def mark(self) -> Event:
        return self

    def wait(self) -> None:
        pass


open_stream = NativeStream
