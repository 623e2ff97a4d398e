"""Functions that turn normally distributed operands into the special inputs of some benchmark cases."""

import sys
from collections.abc import Callable
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

Pair = tuple[NDArray[Any], NDArray[Any]]
Reshaper = Callable[[NDArray[Any], NDArray[Any]], Pair]  # makes other operands out of normally distributed ones


def with_tiny_outliers(a: NDArray[Any], b: NDArray[Any]) -> Pair:
    a, b = a.copy(), b.copy()
    a[1, 2] = b[3, 4] = 1e-40
    return a, b


def softmax(a: NDArray[Any], b: NDArray[Any]) -> Pair:
    powers = np.exp(4 * (a - a.max(1, keepdims=True)))
    return powers / powers.sum(1, keepdims=True), b


def in_mixed_units(a: NDArray[Any], b: NDArray[Any]) -> Pair:
    return a * np.logspace(-6, 6, a.shape[1], dtype=np.float32), b


def with_wide_exponents(a: NDArray[Any], b: NDArray[Any]) -> Pair:
    random = np.random.default_rng(0)
    a, b = (np.ldexp(x, random.integers(-40, 41, x.shape, np.int8)) for x in (a, b))
    return a, b


def cancelling_wholly(a: NDArray[Any], b: NDArray[Any]) -> Pair:
    """Return operands of wide range whose sums all cancel to zero, which is correctly-rounded's worst case.

    The range is too wide for the int8 residue method, and no estimate of a sum can decide how it rounds.
    """
    a, b = with_wide_exponents(a, b)
    half = len(b) // 2
    a[:, half : 2 * half], b[half : 2 * half] = a[:, :half], -b[:half]
    return a, b


def as_int8(a: NDArray[Any], b: NDArray[Any]) -> Pair:
    """Return random int8 operands. A is row-major and B column-major, which is the layout that cuBLAS does best."""
    return a.view(np.int8)[:, 1::4].copy(), b.view(np.int8)[:, 1::4].copy().T


def well_conditioned(a: NDArray[Any], b: NDArray[Any]) -> Pair:
    """Return an A near the identity, for solves. Both are column-major, so the peers need not transpose them."""
    return (a / len(a) + np.eye(len(a), dtype=a.dtype)).T, b.T


def symmetric(a: NDArray[Any], b: NDArray[Any]) -> Pair:
    return a + a.T, b


def far_from_origin(a: NDArray[Any], b: NDArray[Any]) -> Pair:
    return a + 10_000, b + 10_000


def float64_vector(a: NDArray[Any], x: NDArray[Any]) -> Pair:
    return a, x.astype(np.float64) / 3


def as_complex(a: NDArray[Any], b: NDArray[Any]) -> Pair:
    return a + 1j * b, b - 1j * a


def narrowed(x: Any, dtype: str) -> Any:
    """Convert a numpy array or torch tensor of normally distributed floats to `dtype`, keeping its layout.

    For an integer type, the values are first scaled to fill int8's range. Both libraries give the same values.
    """
    if "int" in dtype:
        x = (x * 20).clip(-127, 127)
        x = abs(x) if dtype == "uint8" else x
    if isinstance(x, np.ndarray):
        return x.astype(getattr(ml_dtypes, dtype, dtype), copy=False)
    return x.to(getattr(sys.modules["torch"], dtype))


def with_duplicates(a: NDArray[Any], b: NDArray[Any]) -> Pair:
    """Return A, and a column-major B in which each column is a copy of one of the first 20."""
    return a, b.T[np.random.default_rng(0).integers(20, size=b.shape[1])].T
