"""Presents the matrices in a caller's own OpenCL buffers as a call's Arrays, and checks those buffers."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from ..arrays.base import Arrays
from ..arrays.opencl import locate_buffer
from ..arrays.overlap import any_overlap, overlaps_itself
from ..core.layout import ALIGNMENT, ITEM_SIZES, Layout, extent
from ..runtime.base import Address
from ..runtime.opencl.keeper import needs_holding
from ..runtime.opencl.stream import OpenCLStream

# A buffer that is read must not have the first of these flags, and one that is written must not have the second.
READ, WRITTEN = cl.mem_flags.WRITE_ONLY, cl.mem_flags.READ_ONLY


class Matrices(NamedTuple):
    """One of A, B, C and CD, as the caller gives it."""

    buffer: Any
    offset: Any  # in elements: one offset, or one for each member of a batch
    ld: Any
    stride: Any = 0


class BufferMatrices(NamedTuple):
    """One of A, B, C and CD, once it has been checked."""

    buffer: Any
    layout: Layout  # Its axes are the members of a strided batch, the rows and the columns.
    starts: list[int]  # in bytes: one for a strided batch, else one for each member


class RawBuffers(Arrays):
    """The arrays of one call on raw buffers.

    If a batch's members are listed one by one, `table` holds each member's starts and scalars. It is uploaded, to the
    start of the `temp_buffer` if there is one, and takes the last slot.
    """

    stream: OpenCLStream
    may_overlap = False

    def __init__(
        self,
        stream: OpenCLStream,
        placed: dict[str, BufferMatrices],
        temp: BufferMatrices | None,
        table: NDArray[Any] | None,
    ) -> None:
        self._given = placed if temp is None else placed | {"temp_buffer": temp}
        _check_overlaps(self._given)
        self.stream, self._layouts, self._temp = stream, [x.layout for x in placed.values()], None
        self.buffers = [None, *(x.buffer for x in placed.values())]
        self.offsets = [0, *(x.starts[0] if table is None else 0 for x in placed.values())]
        if temp:
            # Only a CPU works in the host's memory itself. Other devices have a copy, which is aligned.
            start = -locate_buffer(temp.buffer, 0)[1] % ALIGNMENT if stream.device.kind == "cpu" else 0
            self._temp = Address(temp.buffer, start)
        if table is not None:
            listing = self._temp or stream.allocate(table.nbytes)
            self._temp = self._temp and self._temp.plus(table_bytes(table.nbytes))
            stream.upload(listing, table.view(np.uint8))
            self.buffers.append(listing.buffer)
            self.offsets.append(listing.offset)
            self._layouts.append(Layout("float64", table.shape, table.strides))
        self.signature = stream.device, *placed, *self._layouts

    def layout(self, slot: int) -> Layout:
        return self._layouts[slot - 1]

    def new(self, shape: tuple[int, ...], dtype: str) -> Any:
        raise NotImplementedError("The caller gives every result.")

    def borrow(self, size: int) -> Address:
        if self._temp is None:
            return self.stream.borrow(size)
        if (needed := self._temp.offset + size) > self._temp.buffer.size:
            raise ValueError(f"temp_buffer has {self._temp.buffer.size} bytes, and needs {needed}. Pass a larger one.")
        return self._temp

    def finish(self, borrowed: Address | None) -> None:
        super().finish(None if self._temp else borrowed)
        if held := [x.buffer for x in self._given.values() if needs_holding(x.buffer)]:
            self.stream.keep_alive(held)


def table_bytes(size: int) -> int:
    """Return the room that a table of `size` bytes takes in a `temp_buffer`, where what follows must be aligned."""
    return -(-size // ALIGNMENT) * ALIGNMENT


def check_buffer(name: str, buffer: Any, context: Any, forbidden_flags: int) -> None:
    """Refuse an argument that is not an OpenCL buffer of this context, or that has any of the forbidden flags."""
    if not isinstance(buffer, cl.MemoryObjectHolder):
        raise TypeError(f"{name} is a {type(buffer).__name__}. Pass a pyopencl.Buffer, such as array.base_data.")
    if buffer.get_info(cl.mem_info.CONTEXT) != context:
        raise ValueError(f"{name} belongs to another context than the queue's. Make them in the same one.")
    if buffer.flags & forbidden_flags:
        access = "READ_ONLY" if buffer.flags & cl.mem_flags.READ_ONLY else "WRITE_ONLY"
        raise ValueError(f"{name} was made {access}, which its use here forbids. Make it READ_WRITE.")


@lru_cache(maxsize=1024)
def stored_layout(dtype: str, shape: tuple[int, int, int], by_rows: bool, ld: int, stride: int) -> tuple[Layout, int]:
    """Return the layout of a batch of shape (members, rows, columns), and the bytes that it spans."""
    axes = zip(shape, (stride, ld, 1) if by_rows else (stride, 1, ld), strict=True)
    layout = Layout(dtype, shape, tuple(ITEM_SIZES[dtype] * apart * (size > 1) for size, apart in axes))
    return layout, extent(shape, layout.strides, ITEM_SIZES[dtype])[1]


_overlaps_itself = lru_cache(maxsize=1024)(overlaps_itself)


def _check_overlaps(placed: dict[str, BufferMatrices]) -> None:
    """Raise a ValueError if anything that is written overlaps itself or another argument. A and B may overlap."""
    earlier: list[tuple[str, BufferMatrices, int, int]] = []
    for name, x in placed.items():
        space, base = locate_buffer(x.buffer, 0)
        if name not in ("a", "b"):
            if _overlaps_itself(x.layout) or (len(x.starts) > 1 and any_overlap(x.layout, np.array(x.starts))):
                raise ValueError(f"The matrices of {name} overlap each other. Give each product its own elements.")
            for other, y, other_space, other_base in earlier:
                if space == other_space and any_overlap(
                    x.layout, np.add(x.starts, base), (y.layout, np.add(y.starts, other_base))
                ):
                    raise ValueError(f"{name} overlaps {other} in memory. Give {name} elements of its own.")
        earlier.append((name, x, space, base))
