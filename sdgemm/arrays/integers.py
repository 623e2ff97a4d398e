"""Reads arrays of 32- and 64-bit integers as the floats that rule.py chooses for them."""

from collections.abc import Callable, Iterable
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import rule
from .source import Source

_MOST_CONVERTED_WHOLE = 1 << 14  # A copy of so few elements is too small to count against a memory limit.


class _Integers(Source):
    """Integers in host memory, which are converted a block at a time."""

    def __init__(self, name: str, values: NDArray[Any], consumer: str) -> None:
        self._name, self._values = name, values
        # Scanning a memory map costs a pass over its file, which is worthwhile only where float64 would be refused.
        self._is_unseen = isinstance(values, np.memmap) and rule.takes_float64(name, consumer)
        super().__init__(values.shape, rule.FLOAT64 if self._is_unseen else rule.integer_type(name, [values], consumer))

    def read_into(self, target: NDArray[Any], slices: tuple[slice, ...]) -> None:
        if self._is_unseen:
            rule.check_integers(self._name, self._values[slices])
        target[...] = self._values[slices]


def host_integers(name: str, values: NDArray[Any], consumer: str, outputs: Iterable[Any] = ()) -> NDArray[Any] | Source:
    """Return integers in host memory as floats: a copy if they are few or an output overlaps them, else a Source."""
    if values.size <= _MOST_CONVERTED_WHOLE or any(np.may_share_memory(values, output) for output in outputs):
        return rule.as_array(name, values, consumer)
    return _Integers(name, values, consumer)


def device_integers(
    name: str,
    array: Any,
    dtype: str,
    consumer: str,
    widen: Callable[[Any], Any],
    download: Callable[[Any], NDArray[Any]],
) -> Any:
    """Return a float64 copy of integers on a device, which their own library's `widen` makes there.

    float64 can round only 64-bit integers, so only for those does the host wait to learn the greatest magnitude. If
    that is 2**53 or more, `download` brings them to the host to be checked.
    """
    rule.unseen_integer_type(name, dtype, consumer)
    wide = widen(array)
    if dtype.endswith("64") and prod(array.shape) and float(abs(wide).max()) >= 2.0**53:
        rule.check_integers(name, download(array))
    return wide
