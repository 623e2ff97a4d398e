"""The known cases, and their inputs, which are the same on every machine and with every version of numpy."""

from collections.abc import Iterator
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...core.arithmetic import CORRECTLY_ROUNDED, MODES, SEGMENT


class Case(NamedTuple):
    """One call of a public routine."""

    routine: str  # its name within the package, such as "blas.trsm"
    variant: str  # what tells this case from the routine's others
    arguments: tuple[Any, ...]
    keywords: dict[str, Any]
    as_if_large: bool = False  # whether to take the kernels that the device chooses for a large product

    @property
    def name(self) -> str:
        return f"{self.routine}, {self.variant}" if self.variant else self.routine


def _scrambled(shape: tuple[int, ...], seed: int) -> NDArray[np.uint64]:
    """Return 64 well-mixed bits for each element. numpy's generators may change between versions, so none is used."""
    bits = np.arange(prod(shape), dtype=np.uint64) + np.uint64(seed << 32)
    for _ in range(3):
        bits = (bits ^ bits >> np.uint64(29)) * np.uint64(0x9E3779B97F4A7C15)
    return bits.reshape(shape)


def _floats(*shape: int, seed: int, dtype: type = np.float32) -> NDArray[Any]:
    """Return numbers below 1 in size, of such mixed magnitudes that another order of adding would give other bits."""
    bits, digits = _scrambled(shape, seed), np.finfo(dtype).nmant + 1
    significands = bits.view(np.int64) >> (63 - digits)
    exponents = -digits - (bits >> np.uint64(4) & np.uint64(15)).astype(np.int32)
    return np.ldexp(significands.astype(np.float64), exponents).astype(dtype)


def _case(routine: str, variant: str, *arguments: Any, **keywords: Any) -> Case:
    return Case(routine, variant, arguments, keywords)


def _products() -> Iterator[Case]:
    """Yield products in every mode, of shapes that take different kernels."""
    a, b = _floats(203, 300, seed=1), _floats(300, 197, seed=2)
    long_a, long_b = _floats(9, 2 * SEGMENT + 37, seed=3), _floats(2 * SEGMENT + 37, 11, seed=4)
    special_a, special_b = a.copy(), b.copy()
    special_a[:7, 0] = np.inf, -np.inf, np.nan, -0.0, 2.0**-149, 2.0**127, 2.0**60
    special_a[7] *= np.float32(2.0**-120)  # This row's products are subnormal in float32.
    special_a[6, 1], special_b[1] = -(2.0**60), b[0]  # This row's two large terms cancel.
    for mode in MODES:
        yield _case("sdgemm", mode, a, b, 1 / 3, -0.7, _floats(203, 197, seed=5, dtype=np.float64), mode=mode)
        yield _case("sdgemm", f"{mode}, long sums", long_a, long_b, mode=mode)
        yield _case("sdgemm", f"{mode}, extreme values", special_a, special_b, mode=mode)
        yield Case("sdgemm", f"{mode}, as if large", (a, b), {"mode": mode}, as_if_large=True)
    yield _case("matmul", "float64", _floats(67, 90, seed=6, dtype=np.float64), b[:90, :70])
    yield _case("matmul", "float16", a.astype(np.float16), b.astype(np.float16))
    yield _case("matmul", "complex", a[:70].view(np.complex64), b[:150, :140].copy().view(np.complex64))
    yield _case("matmul", "a batch", a[:60].reshape(-1, 6, 10), b[:100, :180].reshape(-1, 10, 6))
    yield _case("int8_gemm", "", *(_scrambled(x.shape, x.shape[0]).astype(np.int8) for x in (a, b)))
    yield _case("einsum", "", "ijk,kj->i", a[:21].reshape(-1, 9, 7), b[:7, :9])
    yield _case("tensordot", "", a[:21].reshape(-1, 9, 7), b[:63].reshape(9, 7, -1))


def _statistics() -> Iterator[Case]:
    x, weights = _floats(500, 21, seed=7) + np.float32(100), abs(_floats(500, seed=8))
    with_gaps = np.where(_scrambled(x.shape, 9) >> np.uint64(60), x, np.float32(np.nan))
    yield _case("gram", "", x)
    yield _case("gram", CORRECTLY_ROUNDED, x, mode=CORRECTLY_ROUNDED)
    yield _case("cov", "", x)
    yield _case("cov", "weighted", x, weights=weights)
    yield _case("corr", "pairwise", with_gaps, missing="pairwise")
    yield _case("sum", "", _floats(3 * SEGMENT, seed=10, dtype=np.float64))
    yield _case("mean", "", with_gaps, 0, weights=weights[:, None], missing="skip")
    yield _case("Gram", "", _floats(SEGMENT + 100, 5, seed=11))
    yield _case("Moments", "", x)
    yield _case("sqdist", "", x[:40], x[30:100])
    for metric in ("sqeuclidean", "euclidean", "cosine", "inner-product"):
        yield _case("nearest", metric, x[:9], x[5:], 4, metric=metric)


def _blas_and_solvers() -> Iterator[Case]:
    square, b = _floats(70, 70, seed=12) + np.float32(8) * np.eye(70, dtype=np.float32), _floats(70, 23, seed=13)
    for routine in ("gemm", "symm", "trmm", "trsm"):
        yield _case(f"blas.{routine}", "", square, b)
    for routine in ("gemv", "symv", "trmv", "trsv"):
        yield _case(f"blas.{routine}", "", square, b[:, 0])
    yield _case("blas.syrk", "", b)
    yield _case("blas.syr2k", "", b, square[:, :23])
    yield _case("linalg.cholesky", "", square + square.T)
    yield _case("linalg.solve", "", square[::-1], b[:, :2])
    yield _case("linalg.lstsq", "", b[:, :5], b[:, 5])
    yield _case("linalg.eigh", "", (square + square.T)[:40, :40])


def known_cases() -> list[Case]:
    """Return every case, with new arrays."""
    return [*_products(), *_statistics(), *_blas_and_solvers()]
