"""The reference for how `cov` and `corr` compute a result again, when the first one may have lost digits.

Each segment of rows is summarised, and the summaries are joined in groups. The joins round as float64 does, but have no
bound on the exponent, so they are restated here in fractions.
"""

import math
from fractions import Fraction
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..core.arithmetic import GROUP, SEGMENT

_ZERO, _TWO = Fraction(0), Fraction(2)


class _Summary(NamedTuple):
    """The weighted moments of two columns, x and y, over some rows. Each tuple holds x's value and then y's."""

    origins: tuple[Fraction, ...]  # the values of one heavily weighted row
    weight: Fraction  # the sum of the weights
    squared_weights: Fraction  # the sum of their squares
    weight_pairs: Fraction = _ZERO  # the sum of w[i] * w[j] for i < j
    shifts: tuple[Fraction, ...] = (_ZERO, _ZERO)  # each mean, less its origin
    squares: tuple[Fraction, ...] = (_ZERO, _ZERO)  # the sums of squared deviations from the means
    products: Fraction = _ZERO  # the sum of the products of x's and y's deviations


def recomputed(rows: NDArray[Any], pairwise: bool, ddof: int | None) -> float:
    """Return the covariance, or with no `ddof` the correlation, of rows that each hold x, y and a weight."""
    counts = (rows[:, 2] != 0) & ~(np.isnan(rows[:, :2]).any(axis=1) & pairwise)
    if not np.isfinite(rows[counts]).all():
        return math.nan
    parts = [_of_segment(rows[at : at + SEGMENT][counts[at : at + SEGMENT]]) for at in range(0, len(rows), SEGMENT)]
    while len(parts) > 1:
        parts = [reduce(_joined, parts[at : at + GROUP]) for at in range(0, len(parts), GROUP)]
    (total,) = parts

    if ddof is None:
        if not (both := _rounded(total.squares[0] * total.squares[1])):
            return math.nan
        scale = _TWO ** (_exponent(both) // 2)
        root = Fraction(math.sqrt(both / scale**2)) * scale
        return min(1.0, max(-1.0, float(_rounded(total.products / root)))) + 0.0
    divisor = _rounded(2 * total.weight_pairs - _rounded((ddof - 1) * total.squared_weights))
    if divisor <= 2 * total.weight_pairs / 2**50:
        return math.nan
    covariance = _rounded(_rounded(total.products * total.weight) / divisor)
    return float(covariance) + 0.0 if abs(covariance) < 2**1024 else math.inf if covariance > 0 else -math.inf


def _of_segment(rows: NDArray[Any]) -> _Summary:
    """Return the summary of one segment's rows.

    It takes two passes in float64, with each column scaled by a power of two. If the weights span too wide a range for
    that, the rows are joined one at a time.
    """
    if not len(rows):
        return _of_row(0, 0, 0)
    heaviest = rows[:, 2].argmax()
    most, least = (max(-1023, math.frexp(w)[1] - 1) for w in (rows[heaviest, 2], rows[:, 2].min()))
    if most - least > 400:
        return reduce(_joined, (_of_row(*row) for row in rows.tolist()))

    def total(terms: NDArray[Any], exponent: int) -> Fraction:
        return Fraction(terms.cumsum()[-1]) * _TWO**exponent

    ex, ey, ew = (max(-1022, min(1022, math.frexp(largest)[1] - 1)) for largest in abs(rows).max(axis=0))
    x, y, w = (rows * [2.0**-ex, 2.0**-ey, 2.0**-ew]).T
    x, y, weights = x - x[heaviest], y - y[heaviest], w.cumsum()
    shift_x, shift_y = (w * x).cumsum()[-1] / weights[-1], (w * y).cumsum()[-1] / weights[-1]
    x, y = x - shift_x, y - shift_y
    return _Summary(
        origins=tuple(map(Fraction, rows[heaviest, :2])),
        weight=total(w, ew),
        squared_weights=total(w * w, 2 * ew),
        weight_pairs=total(w * np.append(0, weights[:-1]), 2 * ew),
        shifts=(Fraction(shift_x) * _TWO**ex, Fraction(shift_y) * _TWO**ey),
        squares=(total(w * (x * x), ew + 2 * ex), total(w * (y * y), ew + 2 * ey)),
        products=total(w * (x * y), ew + ex + ey),
    )


def _of_row(x: float, y: float, w: float) -> _Summary:
    """Return the summary of a single row."""
    return _Summary((Fraction(x), Fraction(y)), Fraction(w), _rounded(Fraction(w) ** 2))


def _joined(first: _Summary, second: _Summary) -> _Summary:
    """Return the summary of two sets of rows together. It keeps the origins of the heavier set."""
    heavy, light = (second, first) if first.weight < second.weight else (first, second)
    if not light.weight:
        return heavy
    weight = _rounded(heavy.weight + light.weight)
    share = _rounded(light.weight / weight)
    reduced = _rounded(heavy.weight * share)
    gaps = [
        _rounded(
            _rounded(light.origins[side] - heavy.origins[side]) + _rounded(light.shifts[side] - heavy.shifts[side])
        )
        for side in (0, 1)
    ]

    def added(left: Fraction, right: Fraction, between: Fraction) -> Fraction:
        return _rounded(_rounded(left + right) + _rounded(between))

    return _Summary(
        origins=heavy.origins,
        weight=weight,
        squared_weights=_rounded(heavy.squared_weights + light.squared_weights),
        weight_pairs=added(heavy.weight_pairs, light.weight_pairs, heavy.weight * light.weight),
        shifts=tuple(_rounded(heavy.shifts[side] + _rounded(gaps[side] * share)) for side in (0, 1)),
        squares=tuple(
            added(heavy.squares[side], light.squares[side], reduced * _rounded(gaps[side] ** 2)) for side in (0, 1)
        ),
        products=added(heavy.products, light.products, reduced * _rounded(gaps[0] * gaps[1])),
    )


def _rounded(x: Fraction) -> Fraction:
    """Return x rounded to float64's 53 bits, with no bound on the exponent."""
    scale = _TWO ** _exponent(x)
    return Fraction(float(x / scale)) * scale


def _exponent(x: Fraction) -> int:
    """Return the binary logarithm of x's magnitude, to within 1."""
    return x.numerator.bit_length() - x.denominator.bit_length()
