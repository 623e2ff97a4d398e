"""Tests whether arrays share any bytes.

numpy decides, from stand-in arrays that have the same addresses and strides and are never read. So the test also serves
for arrays in a device's memory.
"""

from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.layout import ITEM_SIZES, Layout, extent

_MOST_WORK = 10**6  # The exact answer can take exponential time. Past this, arrays count as overlapping.


def _stand_in(layout: Layout, address: int) -> NDArray[Any]:
    """Return a numpy array with this layout, at a fixed distance from `address`. It must never be read."""
    interface = {
        "version": 3,
        "typestr": f"|S{ITEM_SIZES[layout.dtype]}",  # Some numpy releases crash on a bare "V".
        "shape": layout.shape,
        "strides": layout.strides,
        "data": (address + 4096, True),  # An offset into a buffer may be 0, which numpy would take for null.
    }
    return np.asarray(SimpleNamespace(__array_interface__=interface))


def _share(x: NDArray[Any], y: NDArray[Any]) -> bool:
    try:
        return bool(np.shares_memory(x, y, max_work=_MOST_WORK))  # type: ignore[arg-type]
    except np.exceptions.TooHardError:
        return True


def overlap(x: Layout, x_at: tuple[int, int], y: Layout, y_at: tuple[int, int]) -> bool:
    """Return whether two arrays share a byte. `x_at` and `y_at` are each an address space and an address in it."""
    if x_at[0] != y_at[0] or 0 in x.shape or 0 in y.shape:
        return False
    x_low, x_span = extent(x.shape, x.strides, ITEM_SIZES[x.dtype])
    y_low, y_span = extent(y.shape, y.strides, ITEM_SIZES[y.dtype])
    if not -y_span < (y_at[1] + y_low) - (x_at[1] + x_low) < x_span:
        return False
    return _share(_stand_in(x, x_at[1]), _stand_in(y, y_at[1]))


def overlaps_itself(layout: Layout) -> bool:
    """Return whether two elements of one array share a byte."""
    if 0 in layout.shape:
        return False
    # Nothing overlaps if each stride, from the smallest up, clears all that the smaller ones reach.
    reach = ITEM_SIZES[layout.dtype]
    for stride, length in sorted(zip(map(abs, layout.strides), layout.shape, strict=True)):
        if length > 1 and stride < reach:
            break
        reach += stride * (length - 1)
    else:
        return False
    # Two elements that collide first differ along some axis, and can be shifted so that one is at index 0 there.
    array: Any = _stand_in(layout, 1 << 48)
    return any(
        _share(array[(*[0] * axis, slice(1))], array[(*[0] * axis, slice(1, None))]) for axis in range(array.ndim)
    )


def any_overlap(x: Layout, starts: NDArray[np.int64], others: tuple[Layout, NDArray[np.int64]] | None = None) -> bool:
    """Return whether any array of one batch overlaps an array of `others`, or without those, another of its own.

    A batch is a layout, whose strides must not be negative, and the address at which each member starts. Only the
    distance between two starts matters, so each distance is tested once. Regular batches have few distances.
    """
    y, other_starts = others or (x, starts)
    if 0 in x.shape or 0 in y.shape:
        return False
    starts, other_starts = np.sort(starts), np.sort(other_starts)
    x_span, y_span = (extent(z.shape, z.strides, ITEM_SIZES[z.dtype])[1] for z in (x, y))
    near = np.searchsorted(other_starts, starts - y_span, "right") if others else np.arange(1, len(starts) + 1)
    end = np.searchsorted(other_starts, starts + x_span)
    tried: set[int] = set()
    while (left := near < end).any():
        starts, near, end = starts[left], near[left], end[left]
        distances = set(np.unique(other_starts[near] - starts).tolist()) - tried
        if any(overlap(x, (0, y_span), y, (0, y_span + distance)) for distance in distances):
            return True
        tried |= distances
        near += 1
    return False
