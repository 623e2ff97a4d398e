"""Computes exact dot products, as mpmath numbers.

Every mpmath operation here is exact: it takes as many bits as its result needs, whatever the global precision.
The operators of the numbers returned do round to that precision, so go on with `mpmath.fsub(..., exact=True)`.
"""

from typing import Any

import mpmath
import numpy as np
from numpy.typing import NDArray

_CHUNK = 1 << 15  # the terms handled at a time, which are few enough to stay in cache
# This many terms share one set of bins. A bin adds 24-bit numbers, so it could take 2^29 without rounding.
_SPAN = 1 << 24
_BINS = 1 << 11  # one bin for each float64 exponent
_DIGIT_BITS = 18  # Three such digits hold a float64. A chunk's sums of their products stay below 2^53.
_UPPER_HALF = ~((1 << 29) - 1)  # a mask that keeps a float64's sign, exponent and 24 significant bits


def exact_dot(x: NDArray[Any], y: NDArray[Any]) -> mpmath.mpf:
    """Return the dot product of two finite float32 vectors, with no rounding."""
    if x.ndim != 1 or x.shape != y.shape or {x.dtype.name, y.dtype.name} != {"float32"}:
        raise ValueError(f"x is {x.dtype} {x.shape} and y is {y.dtype} {y.shape}. Pass float32 vectors of one length.")
    total = mpmath.mpf(0)
    for start in range(0, len(x), _SPAN):
        for part in _sums_by_exponent(x[start : start + _SPAN], y[start : start + _SPAN]):
            total = mpmath.fadd(total, part, exact=True)
    return total


def _sums_by_exponent(x: NDArray[Any], y: NDArray[Any]) -> list[float]:
    """Return a few floats whose exact sum is the dot product. mpmath alone would take microseconds for each term.

    A product has 48 bits, and is cut into two halves of 24. Among products with one exponent, the upper halves are
    small multiples of one power of two, so float64 adds them exactly. The same holds for the lower halves.
    """
    sums = np.zeros((2, _BINS))
    with np.errstate(invalid="ignore"):
        for start in range(0, len(x), _CHUNK):
            products = np.multiply(x[start : start + _CHUNK], y[start : start + _CHUNK], dtype=np.float64)
            bits = products.view(np.int64)
            exponents = (bits >> 52) & (_BINS - 1)
            upper = (bits & _UPPER_HALF).view(np.float64)
            sums[0] += np.bincount(exponents, upper, _BINS)
            sums[1] += np.bincount(exponents, products - upper, _BINS)
    if sums[0, -1] != 0:
        raise ValueError("x or y holds NaN or Inf, so there is no exact dot product. Pass finite vectors.")
    parts: list[float] = sums[sums != 0].tolist()
    return parts


def exact_wide_dot(x: NDArray[np.float64], y: NDArray[np.float64]) -> mpmath.mpf:
    """Return the dot product of two finite float64 vectors, with no rounding.

    Each significand is cut into three digits. Products of digits that have the same weight are added in float64.
    """
    total = mpmath.mpf(0)
    for start in range(0, len(x), _CHUNK):
        (ours, our_exponents), (theirs, their_exponents) = (_digits(z[start : start + _CHUNK]) for z in (x, y))
        exponents = our_exponents + their_exponents
        lowest = int(exponents.min())
        integer = 0
        for place in range(5):
            products = sum(ours[i] * theirs[place - i] for i in range(3) if 0 <= place - i < 3)
            sums = np.bincount(exponents - lowest, products)
            integer += sum(int(sums[bit]) << (bit + place * _DIGIT_BITS) for bit in np.flatnonzero(sums).tolist())
        total = mpmath.fadd(total, mpmath.ldexp(mpmath.fadd(integer, 0, exact=True), lowest), exact=True)
    return total


def _digits(x: NDArray[np.float64]) -> tuple[list[NDArray[np.float64]], NDArray[np.int32]]:
    """Return signed digits, the lowest first, and the power of two that the lowest stands for."""
    rest, exponents = np.frexp(x)
    digits = []
    for _ in range(3):
        rest, digit = np.modf(rest * 2**_DIGIT_BITS)
        digits.append(digit)
    return digits[::-1], exponents - 3 * _DIGIT_BITS


def nearest(exact: mpmath.mpf, dtype: type[np.floating[Any]]) -> float:
    """Return an exact dot product rounded once to float64 or float32, with ties to even."""
    wide = np.float64(float(exact))
    # Rounding to odd keeps the second rounding from seeing a tie that the first one made.
    if dtype is np.float32 and exact != float(wide) and not wide.view(np.int64) & 1:
        wide = np.nextafter(wide, np.inf if exact > float(wide) else -np.inf)
    with np.errstate(over="ignore", under="ignore"):
        return float(dtype(wide))


def distance(value: float | mpmath.mpf, exact: mpmath.mpf) -> mpmath.mpf:
    """Return |value - exact|, with no rounding. A value that is NaN or Inf is infinitely far away."""
    if not mpmath.isfinite(value):
        return mpmath.inf
    return mpmath.fsub(value, exact, exact=True) if exact < value else mpmath.fsub(exact, value, exact=True)
