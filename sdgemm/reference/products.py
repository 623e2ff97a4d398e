"""The reference for matrix products, in every mode. docs/reference/arithmetic.md states the order of the additions."""

from __future__ import annotations  # so that help() shows the names of types, and not their expansions

import math
from itertools import product
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..arrays.rule import as_array
from ..core.arithmetic import (
    BLOCK,
    CORRECTLY_ROUNDED,
    DOUBLE_PRODUCT,
    FLOAT_BLOCK,
    FLOAT_PRODUCT,
    GROUP,
    MODES,
    SEGMENT,
)
from ..core.array_types import Nested, Number, RealArray
from ..core.choices import Mode
from ..core.errors import check_choice
from ..core.layout import WIDE_TYPES
from .fused import fma_in_turn

# What the reference functions take where complex numbers are allowed: a numpy array, or nested lists.
Operand: TypeAlias = NDArray[np.number[Any] | np.bool_] | Nested[Number | NDArray[np.number[Any] | np.bool_]]

_TERMS_AT_ONCE = 1 << 15


def sdgemm(
    a: Operand,
    b: Operand,
    alpha: Number = 1.0,
    beta: Number = 0.0,
    cd: Operand | None = None,
    *,
    mode: Mode = FLOAT_PRODUCT,
) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return the CD and C that `sdgemm.sdgemm` must give, as new arrays.

    Lists and integers are read as `sdgemm.sdgemm` reads them. A float64 or complex128 array keeps its values in
    double-product. In the other modes it is rounded to float32, where the library would refuse it.

    Parameters
    ----------
    a : ndarray or nested list of shape (..., m, k)
        The left operand, real or complex.
    b : ndarray or nested list of shape (..., k, n)
        The right operand. Its leading dimensions broadcast against those of `a`.
    alpha : float or complex, default 1.0
        The factor of the product.
    beta : float or complex, default 0.0
        The factor of `cd`.
    cd : ndarray or nested list of shape (..., m, n), optional
        The values of CD before the call, which are needed unless `beta` is 0. They are only read.
    mode : {"float-product", "double-product", "float-block", "correctly-rounded"}, default "float-product"
        The arithmetic of the products and their sums.

    Returns
    -------
    cd : ndarray of shape (..., m, n)
        `alpha * a @ b + beta * cd`, in float64, or in complex128 if an operand is complex.
    c : ndarray of shape (..., m, n)
        The same values, rounded to float32 or complex64.

    Raises
    ------
    ValueError
        The shapes do not multiply, the mode is unknown, `beta` needs a `cd` that is missing, or a list or an integer
        array holds a number that would be rounded.

    Examples
    --------
    The exact sum here is 16785410, and each mode's rules say how much of it is kept.

    >>> from sdgemm import reference
    >>> a, b = [[2**60, 1, -(2**60), 4097]], [[1], [1], [1], [4097]]
    >>> for mode in ("float-product", "double-product", "correctly-rounded"):
    ...     cd, c = reference.sdgemm(a, b, mode=mode)
    ...     print(mode, cd.item())
    float-product 16785408.0
    double-product 16785409.0
    correctly-rounded 16785410.0
    """
    check_choice("mode", mode, MODES)
    if beta != 0 and cd is None:
        raise ValueError(f"beta is {beta}, so CD is read. Pass cd, or beta=0.")
    a, b = as_array("a", a, mode), as_array("b", b, mode)
    narrow, wide = ("complex64", "complex128") if np.iscomplexobj(a) or np.iscomplexobj(b) else ("float32", "float64")
    a, b = (np.asarray(x, wide if mode == DOUBLE_PRODUCT and is_wide(x) else narrow) for x in (a, b))
    if a.ndim < 2 or b.ndim < 2 or a.shape[-1] != b.shape[-2]:
        raise ValueError(f"a has shape {a.shape} and b has shape {b.shape}, which do not multiply.")
    shape = (*np.broadcast_shapes(a.shape[:-2], b.shape[:-2]), a.shape[-2], b.shape[-1])
    with np.errstate(all="ignore"):
        kept = None if beta == 0 else times(beta, np.asarray(cd, wide))
        if alpha == 0 or a.shape[-1] == 0:
            result = np.zeros(shape, wide) if kept is None else kept
        else:
            sums = np.empty(shape, wide)
            x, y = np.ascontiguousarray(a), np.ascontiguousarray(b.swapaxes(-1, -2))
            # To bound memory, take a few results at a time. Each holds all its terms at once, unless they are fused.
            terms = 1 if is_wide(a) or is_wide(b) else max(1, math.prod(shape[:-2]) * a.shape[-1])
            columns = max(1, min(shape[-1], _TERMS_AT_ONCE // terms))
            rows = max(1, _TERMS_AT_ONCE // (terms * columns))
            for i, j in product(range(0, shape[-2], rows), range(0, shape[-1], columns)):
                down, across = slice(i, i + rows), slice(j, j + columns)
                sums[..., down, across] = _dot(x[..., down, None, :], y[..., None, across, :], mode)
            result = times(alpha, sums)
            if kept is not None:
                result = result + kept
        return result, result.astype(narrow)


def int8_gemm(a: RealArray, b: RealArray) -> NDArray[np.int32]:
    """Return the sums that `sdgemm.int8_gemm` must give, for matrices or batches of them.

    Parameters
    ----------
    a : ndarray or nested list of shape (..., m, k)
        Integers from -128 to 127. Their range is not checked.
    b : ndarray or nested list of shape (..., k, n)
        Integers in the same range. The leading dimensions broadcast against those of `a`.

    Returns
    -------
    ndarray of shape (..., m, n)
        The product in int32, which is exact modulo 2³².

    Examples
    --------
    >>> from sdgemm import reference
    >>> reference.int8_gemm([[-128, 127]], [[-128], [127]])
    array([[32513]], dtype=int32)
    """
    sums: NDArray[np.int64] = np.matmul(np.asarray(a, np.int64), np.asarray(b, np.int64))
    return sums.astype(np.int32)


def as_operand(x: Operand, name: str = "x") -> NDArray[Any]:
    """Return the values that double-product reads from an operand, as float64 or complex128."""
    x = as_array(name, x, DOUBLE_PRODUCT)
    narrow, wide = ("complex64", "complex128") if np.iscomplexobj(x) else ("float32", "float64")
    return np.asarray(x, wide if is_wide(x) else narrow).astype(wide)


def fused_sums(x: NDArray[Any], y: NDArray[Any]) -> NDArray[Any]:
    """Return the sums of x * y along the last axis, with the fused multiply-adds that float64 operands get."""
    if not x.shape[-1]:
        return np.zeros(np.broadcast_shapes(x.shape, y.shape)[:-1])
    return _add_groups(_fuse_segments(x, y))


def is_wide(x: Operand) -> bool:
    """Return whether double-product reads the operand as float64 or complex128."""
    return as_array("x", x, DOUBLE_PRODUCT).dtype.name in WIDE_TYPES


def from_parts(real: NDArray[Any], imaginary: NDArray[Any]) -> NDArray[Any]:
    """Return the complex128 array with these parts. No arithmetic is done, so infinities and signed zeros survive."""
    return np.stack([real, imaginary], axis=-1).view(np.complex128)[..., 0]


def times(scalar: Any, x: NDArray[Any]) -> NDArray[Any]:
    """Return scalar * x, with each real multiplication and addition rounded by itself."""
    re, im = np.asarray(scalar.real, np.float64), np.asarray(scalar.imag, np.float64)
    # numpy's own complex product may fuse its operations.
    return from_parts(re * x.real - im * x.imag, re * x.imag + im * x.real) if np.iscomplexobj(x) else re * x


def _dot(x: NDArray[Any], y: NDArray[Any], mode: str) -> NDArray[Any]:
    """Return the sums of x * y along the last axis, in a mode's arithmetic.

    Each part of a complex sum is a real sum with two terms for each index of k.
    """
    if np.iscomplexobj(x):

        def interleaved(first: NDArray[Any], second: NDArray[Any]) -> NDArray[Any]:
            return np.stack([first, second], axis=-1).reshape(*first.shape[:-1], 2 * first.shape[-1])

        real = _dot(interleaved(x.real, -x.imag), interleaved(y.real, y.imag), mode)
        return from_parts(real, _dot(interleaved(x.real, x.imag), interleaved(y.imag, y.real), mode))
    if is_wide(x) or is_wide(y):
        return fused_sums(x, y)
    terms = x.astype(np.float64) * y if mode in (DOUBLE_PRODUCT, CORRECTLY_ROUNDED) else x * y
    if mode == CORRECTLY_ROUNDED:
        # fsum rounds the exact sum once. With Inf or NaN among the terms, every order of adding agrees.
        exact = [
            math.fsum(x.data) + 0.0 if np.isfinite(x).all() else x.sum() for x in terms.reshape(-1, terms.shape[-1])
        ]
        return np.reshape(exact, terms.shape[:-1])
    if mode == FLOAT_BLOCK:
        terms = _add_runs(terms, BLOCK)
    return _add_groups(_add_runs(np.asarray(terms, np.float64), SEGMENT // BLOCK if mode == FLOAT_BLOCK else SEGMENT))


def _add_groups(sums: NDArray[Any]) -> NDArray[Any]:
    """Return the totals along the last axis, adding GROUP sums at a time, level by level."""
    while sums.shape[-1] > 1:
        sums = _add_runs(sums, GROUP)
    return sums[..., 0]


def _add_runs(terms: NDArray[Any], length: int) -> NDArray[Any]:
    """Add each run of `length` terms left to right from +0, in the terms' own type. The last run may be short."""
    *rest, count = terms.shape
    whole = count // length
    runs = terms[..., : whole * length].reshape(*rest, whole, length), terms[..., None, whole * length :]
    # A cumulative sum is sequential by its definition, whereas numpy's plain sum is pairwise. It starts from the first
    # term and not from +0, which matters only if it comes to -0. Adding 0 mends that.
    return np.concatenate([np.cumsum(x, axis=-1)[..., -1] + 0 for x in runs if x.shape[-1]], axis=-1)


def _fuse_segments(x: NDArray[Any], y: NDArray[Any]) -> NDArray[Any]:
    """Return each segment's sum, which takes its terms by one fused multiply-add each. A sum of zero is +0."""
    k = x.shape[-1]
    sums = np.zeros((*np.broadcast_shapes(x.shape, y.shape)[:-1], -(-k // SEGMENT)))
    length, stretch = min(k, SEGMENT), max(1, _TERMS_AT_ONCE // max(1, sums.size))

    def by_term(z: NDArray[Any]) -> NDArray[Any]:
        """Rearrange z so that axis 0 counts a segment's terms, and the last axis the segments, padding with zeros."""
        padded = np.zeros((*(1,) * (sums.ndim - z.ndim), *z.shape[:-1], sums.shape[-1] * length))
        padded[..., :k] = z
        return np.moveaxis(padded.reshape(*padded.shape[:-1], sums.shape[-1], length), -1, 0)

    x, y = by_term(x), by_term(y)
    for p in range(0, length, stretch):
        sums = fma_in_turn(x[p : p + stretch], y[p : p + stretch], sums)
    return sums + 0.0
