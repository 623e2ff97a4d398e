"""Solves exact normal equations by iterative refinement, until the rounding of every result is certain.

The solution and its residual are held exactly, as integers. Only the corrections are found in float64.
"""

from dataclasses import replace
from math import frexp, inf, prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...runtime.native.library import standard_arithmetic
from ..host import Doubles
from ..labels import column_name
from .digits import DIGIT_BITS, Digits, Integers, host_product
from .kernels import LOWEST_EXPONENT
from .normal_equations import NormalEquations, Shapes
from .preconditioner import DependentColumnError, inverse_factor, squared_norms

_TIE_EXPONENT = -1200  # A result that is within 2 to this power of halfway between two doubles is a tie.
_CORRECTION_BITS, _RESIDUAL_BITS = 52, 62  # the binary places that are kept of each, relative to its size
_MOST_AT_ONCE = 1 << 16  # coefficients that are refined together

_Exponents = NDArray[np.int64]


@standard_arithmetic()
def result_shapes(shapes: Shapes, ridge: float) -> Shapes:
    """Return the shapes of x and of the residuals, or raise a LinAlgError if there are too few rows."""
    (rows, columns), (_, *sides) = shapes
    if rows < columns and not ridge:
        raise np.linalg.LinAlgError(
            f"a has shape {shapes[0]}, with fewer rows than columns, so x is not unique. Pass a ridge above 0, or "
            "fewer columns."
        )
    return (columns, *sides), (prod(sides) if rows > columns or ridge else 0,)


@standard_arithmetic()
@np.errstate(all="ignore")
def fit(sums: NormalEquations, shapes: Shapes, ridge: float, labels: Any) -> tuple[Doubles, Doubles]:
    """Return the results of `lstsq`, given the sums of all its rows, and the labels of a's columns if it has any."""
    x_shape, (count,) = result_shapes(shapes, ridge)
    try:
        x, residuals = _solve(sums, ridge, count > 0)
    except DependentColumnError as error:
        raise np.linalg.LinAlgError(
            f"a's {column_name(error.args[0], labels)} is zero or a combination of the columns before it, to working "
            f"precision. Leave it out, or pass a ridge above {ridge:g}."
        ) from None
    return x.reshape(x_shape), residuals


def _solve(sums: NormalEquations, ridge: float, with_residuals: bool) -> tuple[Doubles, Doubles]:
    """Return the correctly rounded coefficients and sums of squared residuals, or raise a DependentColumnError."""
    _, n, k = sums.ab.planes.shape
    significand, exponent = frexp(ridge)
    penalty = Digits.of(np.array([[significand * 2.0**53]]), np.array([exponent - 53 - LOWEST_EXPONENT]))
    # From here on, all the sums are integers in the unit of the lowest digit that any of them has.
    lowest = min((x.place for x in (*sums, penalty) if x.planes.any()), default=0)
    gram, right, squares, penalty = (replace(x, place=max(0, x.place - lowest)) for x in (*sums, penalty))
    unit, totals = LOWEST_EXPONENT + DIGIT_BITS * lowest, squares.integers()[0]
    if not n:
        return np.zeros((0, k)), _rounded(totals, np.array(unit))[: k * with_residuals]
    if ridge:
        gram = Digits.total([gram, Digits(penalty.planes * np.eye(n, dtype=np.int16), penalty.place)])
    system = _System(gram, penalty.integers().item(), unit)
    x, residuals, known, width = np.empty((n, k)), np.empty(k), right.integers(), max(1, _MOST_AT_ONCE // n)
    for first in range(0, k, width):
        some = slice(first, first + width)
        x[:, some], residuals[some] = system.solve(known[:, some], totals[some] if with_residuals else None)
    return x, residuals[: k * with_residuals]


class _Iterate(NamedTuple):
    """An approximate solution for each right-hand side. Those lie along the last axis of every member."""

    x: Integers  # times 2 ** places
    residual: Integers  # of the normal equations, times 2 ** places
    places: _Exponents
    top: _Exponents  # the exponent of the residual's largest element, after the columns' scaling
    projected: Doubles  # the preconditioner's transpose times that scaled residual, over 2 ** top
    norms: Doubles  # of `projected`. They are near those of a times the error, in the same unit.

    @property
    def error_exponents(self) -> _Exponents:
        return np.frexp(self.norms)[1] + self.top - self.places


class _System:
    """A Gram matrix of integers, with its preconditioner. `ridge` is on its diagonal, and its unit is 2 ** `unit`."""

    def __init__(self, gram: Digits, ridge: int, unit: int) -> None:
        self.gram, self.ridge, self.unit = gram, ridge, unit
        scales = _bit_lengths(gram.diagonal().integers()[0]).astype(np.int32) // 2
        self.factor = inverse_factor(gram, scales)
        self.scales = scales.astype(np.int64)[:, None]
        self.row_norms = np.sqrt(squared_norms(self.factor.T))[:, None]

    def solve(self, known: Integers, totals: Integers | None) -> tuple[Doubles, Doubles]:
        """Return the solutions for the columns of `known`, and their sums of squares if `totals` has bᵀWb."""
        count = known.shape[1]
        solutions, sums, pending = np.empty(known.shape), np.zeros(count), np.arange(count)
        iterate = self._measured(np.zeros(known.shape, object), known, np.zeros(count, np.int64))
        iterate = self._refined(iterate)  # One step has fewer bits than a double, so it is not worth a test.
        while pending.size:
            iterate = self._refined(iterate)
            x, residual, places, top, _, norms = iterate
            # This bounds the error of each coefficient, by Cauchy and Schwarz, with a factor of 2 to spare.
            error = _powers(np.frexp(self.row_norms * norms)[1] + 1 + top - self.scales, norms == 0)
            solutions[:, pending], is_certain = _decided(x - error, x + error, -places)
            is_done = is_certain.all(axis=0)
            if totals is not None:
                # At x, the objective is bᵀWb - xᵀ(known + residual). It exceeds its minimum by about norms².
                value = _shifted(totals[pending], 2 * places)
                value -= (x * (_shifted(known[:, pending], places) + residual)).sum(axis=0)
                excess = _powers(2 * (np.frexp(norms)[1] + top + 1), norms == 0)
                if self.ridge:
                    value -= self.ridge * (x * x).sum(axis=0)
                    excess += self.ridge * (error * (2 * abs(x) + error)).sum(axis=0)
                sums[pending], is_certain = _decided(value - excess, value + excess, self.unit - 2 * places)
                is_done &= is_certain
            iterate, pending = _Iterate._make(array[..., ~is_done] for array in iterate), pending[~is_done]
        return solutions, sums

    def _measured(self, x: Integers, residual: Integers, places: _Exponents) -> _Iterate:
        """Return the iterate with this solution and this residual."""
        lengths = _bit_lengths(residual)
        top = np.where(lengths > 0, lengths - self.scales, -self.scales.max()).max(axis=0)
        scaled = _shifted(residual, _RESIDUAL_BITS - top - self.scales).astype(np.float64) / 2.0**_RESIDUAL_BITS
        projected = host_product(self.factor.T, scaled)
        return _Iterate(x, residual, places, top, projected, np.sqrt(squared_norms(projected)))

    def _refined(self, iterate: _Iterate) -> _Iterate:
        """Return the next iterate, or raise a DependentColumnError if its error is no smaller."""
        x, residual, places, top, projected, norms = iterate
        grid, widest = np.frexp(norms)[1] - _CORRECTION_BITS, self.scales.max()
        whole_numbers = np.rint(np.ldexp(host_product(self.factor, projected), -grid))
        correction = Digits.of(whole_numbers, widest - self.scales[:, 0])
        exponents = grid + top - widest
        finer, coarser = np.maximum(-exponents, 0), np.maximum(exponents, 0)
        x = _shifted(x, finer) + _shifted(correction.integers(), coarser)
        residual = _shifted(residual, finer) - _shifted((self.gram @ correction).integers(), coarser)
        refined = self._measured(x, residual, places + finer)
        if ((refined.norms != 0) & (refined.error_exponents >= iterate.error_exponents)).any():
            raise DependentColumnError(int(squared_norms(self.factor).argmax()))
        return refined


def _bit_lengths(values: Integers) -> _Exponents:
    return np.asarray(np.frompyfunc(int.bit_length, 1, 1)(values), np.int64)


def _shifted(values: Integers, exponents: _Exponents) -> Integers:
    """Return values * 2 ** exponents, rounded down."""
    shifted: Integers = values << np.maximum(exponents, 0).astype(object)
    return shifted >> np.maximum(-exponents, 0).astype(object) if exponents.min() < 0 else shifted


def _powers(exponents: _Exponents, is_zero: NDArray[np.bool_]) -> Integers:
    """Return 2 ** exponents rounded up to integers, but 0 in the columns that are marked."""
    return _shifted(np.where(is_zero, 0, 1).astype(object), np.maximum(exponents, 0))


def _nearest(value: int, exponent: int) -> float:
    """Return the double nearest to value * 2 ** exponent. Python rounds a quotient of integers correctly."""
    try:
        return value / (1 << -exponent) if exponent < 0 else float(value << exponent)
    except OverflowError:
        return inf if value > 0 else -inf


def _rounded(values: Integers, exponents: _Exponents) -> Doubles:
    """Return the doubles nearest to values * 2 ** exponents, with +0 for any zero."""
    return np.asarray(np.frompyfunc(_nearest, 2, 1)(values, exponents), np.float64) + 0.0


def _decided(lower: Integers, upper: Integers, exponents: _Exponents) -> tuple[Doubles, NDArray[np.bool_]]:
    """Return the rounding of numbers that lie between these bounds times 2 ** exponents, and whether it is certain."""
    below, above = _rounded(lower, exponents), _rounded(upper, exponents)
    if (is_certain := below == above).all():
        return below, is_certain
    is_tie = _bit_lengths(upper - lower) + exponents <= _TIE_EXPONENT
    return np.where(below.view(np.int64) & 1, above, below), is_certain | is_tie
