"""Measures the errors of a method's results against the exact ones, element by element."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...accuracy.bounds import Doubles, largest_products, magnitudes, narrowed_bound
from ...core.arithmetic import CORRECTLY_ROUNDED
from ...core.device import Device
from ...gemm.functions import matmul
from .cases import AccuracyCase
from .methods import Method
from .truth import distance, exact_dot, exact_wide_dot, nearest


@dataclass(frozen=True)
class Measures:
    """The errors and the time of one method on one case.

    A `scaled` number is relative to Σ|a||b|, and a `relative` one to the exact result. Where the inputs were rounded to
    float32, the `relative` numbers include that loss, and the others do not.
    """

    median_ulps: float
    worst_ulps: float
    worst_scaled_error: float
    worst_scaled_bound: float
    median_relative_error: float
    worst_relative_error: float
    worst_relative_bound: float
    correctly_rounded: float  # the share of results that are correctly rounded
    worst_ratio_to_bound: float
    broken_bounds: int  # the number of results whose error exceeds their bound
    first_result: float
    seconds: float | None


@dataclass(frozen=True)
class RoundingLoss:
    """The errors that rounding the inputs to float32 causes by itself, relative to the exact unrounded result."""

    median_relative_error: float
    worst_relative_error: float
    worst_relative_error_in_float64: float  # for comparison, double-product's error on the unrounded inputs


class Truth:
    """The exact values of a case's sampled elements, and the magnitudes that their error bounds need."""

    def __init__(self, case: AccuracyCase, device: Device) -> None:
        a, b, self._sample = case.a, case.b, case.sample
        self._k = a.shape[-1]
        columns = np.ascontiguousarray(b.mT)
        at = np.unravel_index(case.sample, (*a.shape[:2], b.shape[2]))
        self._exact = [exact_dot(a[member, i], columns[member, j]) for member, i, j in zip(*at, strict=True)]
        self._nearest = {x: np.array([nearest(exact, x) for exact in self._exact]) for x in (np.float64, np.float32)}
        self._size = np.abs(self._nearest[np.float64])
        self._magnitude = magnitudes(a, b, device)[at]
        self._largest_product = largest_products(a, columns.mT)[at]

        # Digits are counted against the product of the inputs as they were before any rounding.
        self._wanted, self.rounding = self._exact, None
        if case.unrounded:
            x, y = case.unrounded[0], np.ascontiguousarray(case.unrounded[1].mT)
            self._wanted = [exact_wide_dot(x[member, i], y[member, j]) for member, i, j in zip(*at, strict=True)]
        self._wanted_size = np.abs([float(x) for x in self._wanted])
        self._loss = self._errors(self._exact)
        if case.unrounded:
            lost = _ratio(self._loss, self._wanted_size)
            left = _ratio(self._errors(matmul(*case.unrounded, device=device)[at].tolist()), self._wanted_size)
            self.rounding = RoundingLoss(_median(lost), float(lost.max()), float(left.max()))

    def _errors(self, values: Iterable[Any]) -> Doubles:
        """Return how far each value is from the exact product of the unrounded inputs."""
        return np.array([float(distance(*pair)) for pair in zip(values, self._wanted, strict=True)])

    @property
    def conditions(self) -> Doubles:
        """The condition number of each sampled element, Σ|a||b| / |Σab|."""
        return np.maximum(1, _ratio(self._magnitude, self._size))

    def measure(self, method: Method, result: NDArray[Any], seconds: float | None) -> Measures:
        """Return the errors of a method's result, on the sampled elements."""
        values = result.ravel()[self._sample].astype(np.float64)
        bound = method.sum_bound(self._k, self._magnitude, self._largest_product)
        if method.mode == CORRECTLY_ROUNDED:  # With the result known, its bound is far tighter than error_bound's.
            bound = 2**-53 * self._size
        if method.mode and method.dtype is np.float32:
            bound = narrowed_bound(bound, self._size)
        distances = [distance(value, exact) for value, exact in zip(values.tolist(), self._exact, strict=True)]
        error = np.array([float(x) for x in distances])
        ulps = _ratio(error, _ulp(self._size, method.dtype))
        relative = _ratio(self._errors(values.tolist()) if self.rounding else error, self._wanted_size)
        relative_bound = _ratio(np.where(self._magnitude > 0, bound, 0) + self._loss, self._wanted_size)
        return Measures(
            median_ulps=_median(ulps),
            worst_ulps=float(ulps.max()),
            worst_scaled_error=float(_ratio(error, self._magnitude).max()),
            worst_scaled_bound=float(_ratio(bound, self._magnitude)[self._magnitude > 0].max(initial=0)),
            median_relative_error=_median(relative),
            worst_relative_error=float(relative.max()),
            worst_relative_bound=float(relative_bound.max()),
            correctly_rounded=float(np.mean(values == self._nearest[method.dtype])),
            worst_ratio_to_bound=float(_ratio(error, bound)[np.isfinite(bound)].max(initial=0)),
            broken_bounds=sum(x > limit for x, limit in zip(distances, bound.tolist(), strict=True)),
            first_result=float(values[0]),
            seconds=seconds,
        )


def _ulp(size: Doubles, dtype: type[np.floating[Any]]) -> Doubles:
    """Return the gap between neighbouring numbers of `dtype` at this size."""
    info = np.finfo(dtype)
    _, exponent = np.frexp(np.maximum(size, float(info.smallest_normal)))
    gaps: Doubles = np.ldexp(1.0, exponent - 1 - info.nmant)
    return gaps


def _ratio(x: Doubles, y: Doubles) -> Doubles:
    """Return x / y, but 0 wherever x is 0, even if y is 0 too."""
    with np.errstate(all="ignore"):
        return np.where(x == 0, 0.0, x / y)


def _median(values: Doubles) -> float:
    """Return the upper median, since the mean of the two middle values could overflow."""
    return float(np.sort(values)[len(values) // 2])
