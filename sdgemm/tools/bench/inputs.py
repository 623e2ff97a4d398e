"""Functions that turn normally distributed operands into the special inputs of some benchmark cases."""

import sys
from collections.abc import Callable
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np
from numpy.typing import NDArray

Pair = tuple[NDArray[Any], NDArray[Any]]
Reshaper = Callable[[NDArray[Any], NDArray[Any]], Pair]  # makes other operands out of normally distributed ones

# numpy has no bfloat16 of its own, so that type is measured only where ml_dtypes is installed.
NARROW_FLOATS = ("float16", "bfloat16") if find_spec("ml_dtypes") else ("float16",)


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
        return x.astype(import_module("ml_dtypes").bfloat16 if dtype == "bfloat16" else dtype, copy=False)
    return x.to(getattr(sys.modules["torch"], dtype))


def with_duplicates(a: NDArray[Any], b: NDArray[Any]) -> Pair:
    """Return A, and a column-major B in which each column is a copy of one of the first 20."""
    return a, b.T[np.random.default_rng(0).integers(20, size=b.shape[1])].T


def near_identity(a: NDArray[Any], b: NDArray[Any]) -> Pair:
    """Return an A that is well conditioned for a solve. Both operands keep their layouts."""
    a = a / np.float32(len(a))
    np.fill_diagonal(a, 1 + a.diagonal())
    return a, b


def with_imaginary_parts(a: NDArray[Any], b: NDArray[Any]) -> Pair:
    a, b = a.astype(np.complex64), b.astype(np.complex64)
    a.imag, b.imag = a.real[..., ::-1, ::-1], b.real[..., ::-1, ::-1]
    return a, b


def in_float64(names: list[str], a: NDArray[Any], b: NDArray[Any]) -> Pair:
    """Return the operands, with those that are named as float64 numbers that float32 does not hold."""
    return a / np.float64(3) if "a" in names else a, b / np.float64(3) if "b" in names else b


def _heavy_tails(x: NDArray[Any]) -> None:
    x *= x * x


def _rbf_features(x: NDArray[Any]) -> None:
    np.exp(-4 * x * x, out=x)


def _mixed_units(x: NDArray[Any]) -> None:
    x *= np.logspace(-6, 6, x.shape[-1], dtype=np.float32)


def _timestamps(x: NDArray[Any]) -> None:
    x[..., 0] = 1.7e9 + 1e6 * x[..., 0]


def _masked_rows(x: NDArray[Any]) -> None:
    x *= np.random.default_rng(0).random((*x.shape[:-1], 1)) < 0.5


def _scattered(value: float, x: NDArray[Any]) -> None:
    places = np.random.default_rng(0).integers(0, x.shape, (1 + x.size // 1000, x.ndim))
    x[tuple(places.T)] = value


# Each turns normally distributed numbers, in place, into ordinary data that has made some routine slow. A row is a
# sample, and a column is a feature. The last two replace one element in a thousand.
KINDS_OF_DATA: dict[str, Callable[[NDArray[Any]], None]] = {
    "heavy tails": _heavy_tails,
    "RBF features": _rbf_features,
    "mixed units": _mixed_units,
    "timestamps": _timestamps,
    "masked rows": _masked_rows,
    "NaN": partial(_scattered, np.nan),
    "Inf": partial(_scattered, np.inf),
}
