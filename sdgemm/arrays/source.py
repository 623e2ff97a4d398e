"""The Source: an input that has no address, such as a dataset in a file, and is fetched a block at a time.

A Source is given strides all the same, so that routines view it and the planner cuts it like any other array.
`fetch` turns a block's offset and strides back into slices.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.layout import Layout
from ..runtime.native.library import standard_arithmetic


class Source(ABC):
    """An input whose blocks are fetched into staging areas.

    `dtype` is the type of the values as they are fetched, which holds each stored value exactly.
    """

    def __init__(self, shape: tuple[int, ...], dtype: np.dtype[Any], by_columns: bool = False) -> None:
        self.shape, self.dtype = shape, dtype
        strides, stride = [0] * len(shape), dtype.itemsize
        for axis in range(len(shape)) if by_columns else reversed(range(len(shape))):
            strides[axis] = stride
            stride *= 2 * shape[axis] + 1  # The gaps keep any two axes from being merged into one.
        self.layout = Layout(dtype.name, shape, tuple(strides), aligned=False, fetched=True)

    @abstractmethod
    def read_into(self, target: NDArray[Any], slices: tuple[slice, ...]) -> None:
        """Fill `target` with the values that `slices` select.

        There is a slice for each axis, and none of them is empty or runs backwards.
        """

    @standard_arithmetic()  # A thread that flushes subnormals would lose them in a conversion.
    def __getitem__(self, rows: slice) -> NDArray[Any]:
        """Return consecutive rows as a new row-major array."""
        start, stop, stride = rows.indices(self.shape[0])
        assert stride == 1
        target = np.empty((max(0, stop - start), *self.shape[1:]), self.dtype)
        if target.size:
            self.read_into(target, (slice(start, stop), *(slice(0, length) for length in self.shape[1:])))
        return target


@standard_arithmetic()
def fetch(target: NDArray[Any], source: Source, offset: int, strides: Sequence[int]) -> None:
    """Fill `target` with the block that starts at `offset`, and has those strides, in the source's layout."""
    own = source.layout.strides
    axes = sorted(range(len(own)), key=own.__getitem__, reverse=True)
    slices, rest = [slice(0)] * len(own), offset
    for axis in axes:
        first, rest = divmod(rest, own[axis])
        slices[axis] = slice(first, first + 1)
    along: dict[int, int] = {}  # for an axis of the source, the block's axis that runs along it
    forwards = [slice(None)] * target.ndim
    for index, (length, stride) in enumerate(zip(target.shape, strides, strict=True)):
        if length == 1:
            continue
        axis = next(axis for axis in axes if own[axis] <= abs(stride))
        index_stride, rest = divmod(stride, own[axis])
        low, high = sorted((slices[axis].start, slices[axis].start + index_stride * (length - 1)))
        if rest or low < 0 or high >= source.shape[axis] or axis in along:
            # No slice can express a diagonal, or an axis that has been reshaped into two, so fetch the block in pieces.
            cut = min(index, along.get(axis, index), key=target.shape.__getitem__)
            for number, piece in enumerate(np.split(target, target.shape[cut], cut)):
                fetch(piece, source, offset + number * strides[cut], strides)
            return
        along[axis], slices[axis] = index, slice(low, high + 1, abs(index_stride))
        forwards[index] = slice(None, None, -1 if index_stride < 0 else 1)
    turned = np.moveaxis(target[tuple(forwards)], [along[axis] for axis in sorted(along)], range(len(along)))
    lengths = [target.shape[along[axis]] if axis in along else 1 for axis in range(len(own))]
    source.read_into(turned.reshape(lengths, copy=False), tuple(slices))
