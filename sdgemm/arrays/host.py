"""numpy arrays and nested lists, and the base of every other kind in host memory."""

import tempfile
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.errors import format_bytes
from ..core.layout import ITEM_SIZES, Layout, compact, row_major
from ..core.memory import free_host_memory, host_bytes_at
from ..core.problem import Operand
from ..execution.host_copy import block_views
from .base import Arrays, View, dtype_name, too_large

_NO_DOUBT = 32 << 20  # Less than this is not worth asking the system about.


class HostArrays(Arrays):
    def __init__(self, arrays: dict[str, Any], device: object) -> None:
        self._taken = 0  # by new results, whose pages the system does not count until they are written

    def view(self, array: Any, name: str) -> View:
        if not isinstance(array, np.ndarray):
            array = array_from_lists(array, name)
        dtype, flags = array.dtype, array.flags
        layout = Layout(dtype_name(dtype), array.shape, array.strides, not dtype.isnative, flags.aligned)
        return View(layout, None, array.ctypes.data, array, flags.writeable)

    def empty(self, shape: tuple[int, ...], dtype: str) -> View:
        self.check_room(shape, dtype)
        array = np.empty(shape, dtype)
        return View(row_major(dtype, shape), None, array.ctypes.data, array)

    def temporary(self, layout: Layout, size: int) -> View:
        return HostArrays.empty(self, layout.shape, layout.dtype)

    def read(self, view: View) -> NDArray[Any]:
        return _at(view).copy()

    def write(self, view: View, array: NDArray[Any]) -> None:
        _at(view)[...] = array

    def check_room(self, shape: tuple[int, ...], dtype: str) -> None:
        size = prod(shape) * ITEM_SIZES[dtype]
        if size > _NO_DOUBT and size > (free := max(0, free_host_memory() - self._taken)):
            raise too_large(shape, dtype, f"only {format_bytes(free)} of memory is free for it")
        self._taken += size

    def detach(self, view: View, name: str, memory_limit: int | None) -> tuple[View, int]:
        layout = view.layout
        strides, size = compact(layout.shape, layout.strides, ITEM_SIZES[layout.dtype])
        in_memory = size <= (_NO_DOUBT if memory_limit is None else memory_limit // 4)
        if in_memory:
            area = np.empty(size, np.uint8)
        else:
            with tempfile.TemporaryFile() as file:
                for start in range(0, size, 1 << 16):  # Written out, so that a full disk is an error here.
                    file.write(bytes(min(1 << 16, size - start)))
                file.flush()
                area = np.memmap(file, np.uint8, "r+", shape=size)
        theirs, ours = block_views(Operand(layout.dtype, *layout[2:]), view.offset, layout.shape, area)
        np.copyto(ours, theirs)
        return View(Layout(layout.dtype, layout.shape, strides), None, area.ctypes.data, area), size * in_memory


def _at(view: View) -> NDArray[Any]:
    return np.ndarray(view.layout.shape, view.layout.dtype, host_bytes_at(view.offset))


def _holds_mask(lists: Any) -> bool:
    kinds = set(map(type, lists))
    nested = (item for item in lists if isinstance(item, list | tuple)) if kinds & {list, tuple} else ()
    return any("Masked" in kind.__name__ for kind in kinds) or any(map(_holds_mask, nested))


def array_from_lists(lists: Any, name: str) -> Any:
    if name in ("cd", "c", "out"):
        raise TypeError(f"{name} is a {type(lists).__name__}, which cannot be written into. Pass a numpy array.")
    if _holds_mask(lists):
        raise TypeError(f"{name} holds a masked array, whose mask would be ignored. Use its filled(0).")
    try:
        values = np.array(lists)
    except ValueError as error:
        raise ValueError(f"{name} is a ragged list. Give all its rows the same length.") from error
    if values.dtype.kind not in "biufc" and not all(isinstance(x, int | float) for x in values.flat):
        raise TypeError(f"{name} holds {values.dtype.name} values. Pass numbers.")
    try:
        with np.errstate(over="raise", under="ignore"):
            return values.astype(
                "complex64" if values.dtype.kind == "c" else "float64" if name == "weights" else "float32"
            )
    except (FloatingPointError, OverflowError) as error:
        raise ValueError(f"{name} holds a number too large for float32. Scale it, and use alpha.") from error
