"""Copies blocks between the caller's host arrays and staging areas, on several threads if they are large."""

import threading
from contextlib import suppress
from functools import cache
from queue import SimpleQueue
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.layout import Operand, compact, extent
from ..core.memory import host_bytes_at
from ..runtime.base import HostBytes
from ..runtime.fork import in_forked_child
from ..runtime.locks import start_thread
from ..runtime.native.threads import thread_count

_COMPLEX = {"complex64": "c8", "complex128": "c16"}  # Each part of these has its own byte order.
_BYTES_PER_THREAD = 1 << 20
_MOST_THREADS = 12


def staged_view(array: Operand, shape: tuple[int, ...], area: HostBytes, dtype: np.dtype[Any]) -> NDArray[Any]:
    """Return a view of a block of an array as it lies in a staging area. A broadcast axis has length 1."""
    lengths = [length if stride else 1 for length, stride in zip(shape, array.strides, strict=True)]
    return np.ndarray(lengths, dtype, area, 0, compact(shape, array.strides, array.item_size)[0])


def block_views(
    array: Operand, address: int, shape: tuple[int, ...], area: HostBytes
) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return two views of a block: in the caller's memory at `address`, and in a staging area.

    Their types only carry the bits, so a copy from one to the other changes nothing but the byte order.
    """
    bits = np.dtype(_COMPLEX.get(array.dtype) or f"{'u' if array.item_size <= 8 else 'V'}{array.item_size}")
    low, _ = extent(shape, array.strides, array.item_size)
    theirs = bits.newbyteorder() if array.swapped else bits
    ours = staged_view(array, shape, area, bits)
    return np.ndarray(ours.shape, theirs, host_bytes_at(address + low), -low, array.strides), ours


class _Piece:
    """A part of a copy, which is done by the first thread that comes to it."""

    def __init__(self, target: NDArray[Any], source: NDArray[Any]) -> None:
        self._lock, self._arrays = threading.Lock(), [target, source]

    def copy(self) -> None:
        with self._lock:
            if self._arrays:
                np.copyto(self._arrays[0], self._arrays[1])
                self._arrays.clear()

    def cancel(self) -> None:
        with self._lock:
            self._arrays.clear()


class _Pool:
    """Threads that copy pieces. A ThreadPoolExecutor would deadlock if a signal handler used it during `submit`."""

    def __init__(self) -> None:
        self._pieces: SimpleQueue[_Piece] = SimpleQueue()
        self._threads = 0

    def offer(self, pieces: list[_Piece]) -> None:
        """Hand the pieces to the pool, with a thread for each if the system allows. The caller must try them too."""
        while self._threads < len(pieces) and start_thread(self._serve, "sdgemm-copy", daemon=True):
            self._threads += 1
        for piece in pieces if self._threads else ():
            self._pieces.put(piece)

    def _serve(self) -> None:
        while True:
            with suppress(Exception):  # The caller then tries the piece itself, and gets the error.
                self._pieces.get().copy()


_pool = cache(_Pool)
in_forked_child(_pool.cache_clear)


def parallel_copy(target: NDArray[Any], source: NDArray[Any]) -> None:
    """Copy `source` into `target`, on several threads if it is large.

    One thread cannot keep up with the memory bus, least of all while it faults in a new array's pages.
    """
    count = min(_MOST_THREADS, thread_count(), target.nbytes // _BYTES_PER_THREAD)
    if count < 2:
        np.copyto(target, source)
        return
    axis = max(range(target.ndim), key=lambda axis: (min(target.shape[axis], count), abs(target.strides[axis])))
    pieces = list(map(_Piece, np.array_split(target, count, axis), np.array_split(source, count, axis)))
    try:
        _pool().offer(pieces[:-1])
        for piece in reversed(pieces):
            piece.copy()
    finally:
        # Even after Ctrl-C, no thread may touch the caller's memory once the call has ended.
        for piece in pieces:
            piece.cancel()
