"""Emulates float64's fused multiply-add, which numpy lacks."""

import math
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray


def fma(a: NDArray[Any], b: NDArray[Any], c: NDArray[Any]) -> NDArray[Any]:
    """Return a * b + c, rounded once. `c` must have the result's shape."""
    product, error = _product_and_error(a, b)
    result = _add_both(c, product, error)

    # That result is right only where nothing overflows or underflows. Zeros, infinities and NaN follow simple rules,
    # and the other cases are computed in exact fractions.
    is_safe = (abs(c) < 2.0**900) & _is_moderate(a) & _is_moderate(b)
    if is_safe.all():
        return np.asarray(result)
    has_digits = (a != 0) & np.isfinite(a) & (b != 0) & np.isfinite(b)
    result = np.where(has_digits, np.where(np.isfinite(c), result, c), product + c)
    hard = ~is_safe & has_digits & np.isfinite(c)
    result[hard] = list(map(_fma_of_fractions, *(np.broadcast_to(x, c.shape)[hard].tolist() for x in (a, b, c))))
    return result


def fma_in_turn(a: NDArray[Any], b: NDArray[Any], c: NDArray[Any]) -> NDArray[Any]:
    """Return c after `c = fma(a[p], b[p], c)` for each p in order, except that a zero's sign may differ.

    Where nothing can overflow or underflow, all the products are formed at once, which is faster.
    """
    is_safe = (abs(c) < 2.0**899).all() and all((_is_moderate(x) | (x == 0)).all() for x in (a, b))
    if is_safe:
        for product, error in zip(*_product_and_error(a, b), strict=True):
            c = _add_both(c, product, error)
    else:
        for x, y in zip(a, b, strict=True):
            c = fma(x, y, c)
    return c


def _product_and_error(a: NDArray[Any], b: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return a * b rounded, and the exact error of that rounding, by Dekker's method."""
    (a_high, a_low), (b_high, b_low) = _halves(a), _halves(b)
    product = a * b
    return product, a_high * b_high - product + a_high * b_low + a_low * b_high + a_low * b_low


def _add_both(c: NDArray[Any], product: NDArray[Any], error: NDArray[Any]) -> NDArray[Any]:
    """Return c + product + error, rounded once, by Boldo and Melquiond's method.

    The result is written exactly as a sum of three doubles. The two small ones are added with rounding to odd, which
    cannot make a false tie for the last addition.
    """
    large, small = _sum_and_error(c, product)
    rest, lost = _sum_and_error(small, error)
    if lost.any():
        to_odd = (lost != 0) & (rest.view(np.int64) & 1 == 0)
        rest = np.where(to_odd, np.nextafter(rest, np.copysign(np.inf, lost)), rest)
    return np.asarray(large + rest)


def _is_moderate(x: NDArray[Any]) -> NDArray[np.bool_]:
    """Return where x is so far from overflow and underflow that `_product_and_error` is exact."""
    return (abs(x) > 2.0**-400) & (abs(x) < 2.0**400)


def _halves(x: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return two numbers of 26 bits whose sum is x, so that products of such halves are exact."""
    scaled = x * (2.0**27 + 1)
    high = scaled - (scaled - x)
    return high, x - high


def _sum_and_error(x: NDArray[Any], y: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return x + y rounded, and the exact error of that rounding, by Knuth's method."""
    total = x + y
    from_y = total - x
    return total, (x - (total - from_y)) + (y - from_y)


def _fma_of_fractions(a: float, b: float, c: float) -> float:
    exact = Fraction(a) * Fraction(b) + Fraction(c)
    try:
        return float(exact)
    except OverflowError:
        return math.inf if exact > 0 else -math.inf
