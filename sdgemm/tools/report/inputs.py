"""Generates the inputs of the built-in cases, with the same bits on every machine.

They are made from a generator's raw bits, by integer arithmetic and by operations that IEEE 754 rounds exactly:
numpy's distributions may change between releases, and libm, BLAS and pairwise sums differ between machines.
"""

import math
import zlib
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Shape = tuple[int, ...]

_CHUNK = 1 << 16
# conditioned_dot chooses this many terms to cancel the rest. Each cancels 24 more bits, and a condition number of 1e30
# needs 100.
_CORRECTIONS = 5


class Source:
    """A stream of random numbers for one named case."""

    def __init__(self, seed: int, name: str) -> None:
        self._generator = np.random.PCG64([seed, zlib.crc32(name.encode())])

    def bits(self, count: int, width: int = 32) -> NDArray[Any]:
        """Return `count` random unsigned integers of `width` bits."""
        words = self._generator.random_raw(-(-count * width // 64))
        return np.asarray(words, "<u8").view(f"<u{width // 8}")[:count]

    def fill(self, shape: Shape, draw: Callable[["Source", int], NDArray[Any]]) -> Floats:
        """Return a float32 array of numbers from `draw`, which is called for one chunk at a time."""
        values = np.empty(math.prod(shape), np.float32)
        for start in range(0, len(values), _CHUNK):
            part = values[start : start + _CHUNK]
            part[:] = draw(self, len(part))
        return values.reshape(shape)

    def choose(self, population: int, count: int) -> NDArray[np.intp]:
        """Return up to `count` different numbers below `population`, in random order."""
        return np.argsort(self.bits(population), kind="stable")[:count]


def _uniform(source: Source, count: int) -> NDArray[Any]:
    values: NDArray[Any] = (source.bits(count) + 0.5) * 2.0**-32
    return values


def normal(source: Source, count: int) -> NDArray[Any]:
    """Return roughly normal numbers, each the sum of 12 uniform numbers less 6. A thirteenth fills the low bits."""
    fields = source.bits(13 * count, 16).reshape(13, count)
    values: NDArray[Any] = (fields[:12].sum(0, np.int32) - (6 * 65535 + 0.5) + fields[12] * 2.0**-16) * 2.0**-16
    return values


def _with_exponents(source: Source, count: int, low: int, high: int) -> NDArray[Any]:
    """Return float32 numbers with random signs and significands, and with exponents from `low` to `high`."""
    exponents = source.bits(count, 16).astype(np.uint32) % (high - low + 1) + (127 + low)
    values: NDArray[Any] = source.bits(count) & 0x807FFFFF | exponents << 23
    return values.view(np.float32)


class Distribution(NamedTuple):
    """A kind of random input, with the description that the report prints."""

    description: str
    draw: Callable[[Source, int], NDArray[Any]]


FAMILIES = {
    "uniform positive": Distribution("uniform in (0, 1)", _uniform),
    "normal": Distribution("roughly normal, with mean 0 and variance 1", normal),
    "wide exponents": Distribution(
        "of either sign, with magnitudes from 2⁻⁴⁰ to 2⁴¹", lambda source, n: _with_exponents(source, n, -40, 40)
    ),
    "large offset": Distribution("10,000 plus a normal number", lambda source, n: 10_000 + normal(source, n)),
    "subnormal products": Distribution(
        "of either sign, with magnitudes from 2⁻⁷⁶ to 2⁻⁶³, so that products underflow in float32",
        lambda source, n: _with_exponents(source, n, -76, -64),
    ),
}


def conditioned_dot(source: Source, k: int, condition: float) -> tuple[Floats, Floats]:
    """Return vectors for which Σ|x||y| / |Σxy| is `condition`. No product underflows or overflows in float."""
    x, y = _with_exponents(source, k, 8, 24), _with_exponents(source, k, 8, 24)
    if condition == 1:
        return x, np.copysign(y, x)
    y[:_CORRECTIONS] = 0
    wide = x.astype(np.float64)
    products = (wide * y).tolist()
    positive, negative = math.fsum(p for p in products if p > 0), -math.fsum(p for p in products if p < 0)
    # The first correction adds to either the positive or the negative terms. The other total stays as it is, and so
    # fixes the dot product that has the wanted condition number.
    target = max(2 * positive / (condition + 1), 2 * negative / (condition - 1))
    for i in range(_CORRECTIONS):
        y[i] = (target - math.fsum((wide * y).tolist())) / wide[i]
    order = source.choose(k, k)
    return x[order], y[order]
