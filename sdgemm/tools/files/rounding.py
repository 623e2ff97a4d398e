"""Rounds a file's values to float32 or float64, and counts those that change."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Literal

import numpy as np

from .errors import require_memory
from .lines import TextLine

CHUNK_VALUES = 1 << 18
StorageOrder = Literal["C", "F"]
Shape = tuple[int, ...]

_LONG_INTEGER = re.compile(r"(?<![\w.])[0-9]{16,309}(?![\w.])")
_HELD_BY_FLOAT32 = (np.float32, np.float16, np.int8, np.uint8, np.int16, np.uint16, np.bool_)


class Rounding:
    """Converts the values of one file, a piece at a time."""

    def __init__(self, dtype: type[np.float32] | type[np.float64]) -> None:
        self.dtype: np.dtype = np.dtype(dtype)
        self.changed = 0

    def keeps(self, dtype: np.dtype) -> bool:
        """Return whether arrays of this type are handed on as they are."""
        wide = self.dtype == np.float64 and (dtype.kind in "iu" or dtype.type is np.float64)
        return wide or dtype.type in _HELD_BY_FLOAT32

    def convert(self, values: np.ndarray, place: Callable[[int], str]) -> np.ndarray:
        """Round `values`; `place` says where in the file the value with a given flat index is."""
        with np.errstate(all="ignore"):
            rounded = values.astype(self.dtype)
            changed = (rounded.astype(values.dtype) != values) & ~np.isnan(rounded)
            if values.dtype.kind in "iu":
                # The largest integers round up out of their type's range, and may saturate on the way back.
                changed |= rounded >= float(np.iinfo(values.dtype).max + 1)
        if overflows := np.flatnonzero(changed & np.isinf(rounded))[:1].tolist():
            fault = f"is too large for {self.dtype} (at most {np.finfo(self.dtype).max:.4g}); scale the matrix down"
            raise ValueError(f"{place(overflows[0])}: {values.flat[overflows[0]]!s} {fault}")
        self.changed += int(np.count_nonzero(changed))
        return rounded

    def convert_lines(self, values: np.ndarray, lines: Sequence[TextLine]) -> np.ndarray:
        """Round a 2-D block whose rows come from the given lines of a text file."""
        if self.dtype == np.float64:  # Parsing has already rounded the integers that float64 does not hold.
            for row in np.flatnonzero((abs(values) >= 2**53).any(axis=1)).tolist():
                self.changed += sum(int(text) != float(text) for text in _LONG_INTEGER.findall(lines[row].text))
        return self.convert(values, lambda index: f"line {lines[index // values.shape[1]].number}")

    def apply(self, flat: np.ndarray, shape: Shape, order: StorageOrder) -> np.ndarray:
        """Return a flat array in the given shape. It is copied and rounded only if its type requires it."""
        if self.keeps(flat.dtype):
            return flat.reshape(shape, order=order)
        return self.assemble(np.array_split(flat, 1 + flat.size // CHUNK_VALUES), flat.dtype, shape, order)

    def assemble(self, chunks: Iterable[np.ndarray], source: np.dtype, shape: Shape, order: StorageOrder) -> np.ndarray:
        """Build an array from flat chunks in storage order, rounding them if their type requires it."""
        dtype = source if (kept := self.keeps(source)) else self.dtype
        require_memory(shape, dtype.itemsize)
        flat = np.empty(math.prod(shape), dtype)
        start = 0

        def place(index: int) -> str:
            return f"element {[int(i) for i in np.unravel_index(start + index, shape, order=order)]}"

        for chunk in chunks:
            flat[start : start + chunk.size] = chunk if kept else self.convert(chunk, place)
            start += chunk.size
        return flat.reshape(shape, order=order)
