"""The reference for the triangular solves."""

from __future__ import annotations  # so that help() shows the names of types, and not their expansions

from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from ..core.arithmetic import DOUBLE_PRODUCT, SOLVE_ROWS, round_up
from ..core.array_types import Number
from ..core.choices import Diag, Side, Trans, Uplo
from ..core.errors import check_choice
from .fused import fma
from .products import Operand, as_operand, from_parts, sdgemm, times


@np.errstate(all="ignore")
def trsm(
    a: Operand,
    b: Operand,
    alpha: Number = 1.0,
    *,
    side: Side = "left",
    uplo: Uplo = "upper",
    trans: Trans = "n",
    diag: Diag = "non-unit",
) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return the CD and C that `sdgemm.blas.trsm` must give.

    Parameters
    ----------
    a : ndarray or nested list of shape (m, m), or (n, n) if A is on the right
        The triangular matrix A, real or complex.
    b : ndarray or nested list of shape (m, n)
        The right-hand sides B.
    alpha : float or complex, default 1.0
        The factor of B.
    side : {"left", "right"}, default "left"
        Whether the system is `op(A) @ X = alpha * B` or `X @ op(A) = alpha * B`.
    uplo : {"upper", "lower"}, default "upper"
        The triangle of `a` that holds A.
    trans : {"n", "t", "c"}, default "n"
        Whether op(A) is A, its transpose or its conjugate transpose.
    diag : {"non-unit", "unit"}, default "non-unit"
        With "unit", the diagonal of `a` is taken to hold ones.

    Returns
    -------
    cd : ndarray of shape (m, n)
        The solution X, in float64, or in complex128 if an operand is complex.
    c : ndarray of shape (m, n)
        The same values, rounded to float32 or complex64.

    Raises
    ------
    ValueError
        A flag is not one of its choices.

    Examples
    --------
    >>> from sdgemm import reference
    >>> cd, c = reference.trsm([[3, 1], [0, 1]], [[2, 4], [1, 1]])
    >>> cd.tolist()
    [[0.3333333333333333, 1.0], [1.0, 1.0]]
    """
    for name, value, choices in (
        ("side", side, Side),
        ("uplo", uplo, Uplo),
        ("trans", trans, Trans),
        ("diag", diag, Diag),
    ):
        check_choice(name, value, get_args(choices))
    a, b = as_operand(a, "a"), as_operand(b, "b")
    narrow, wide = ("complex64", "complex128") if np.iscomplexobj(a) or np.iscomplexobj(b) else ("float32", "float64")
    matrix, known = a.astype(wide), b.astype(wide)
    if diag == "unit":
        np.fill_diagonal(matrix, 1)
    matrix = matrix.conj() if trans == "c" else matrix
    is_transposed = (trans != "n") != (side == "right")  # X A = B is solved as Aᵀ Xᵀ = Bᵀ.
    x = times(alpha, known) if alpha else np.zeros_like(known)
    if alpha:
        _by_halves(
            matrix.T if is_transposed else matrix, x if side == "left" else x.T, (uplo == "upper") != is_transposed
        )
    return x, x.astype(narrow)


def trsv(
    a: Operand, x: Operand, *, uplo: Uplo = "upper", trans: Trans = "n", diag: Diag = "non-unit"
) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return the CD and C that `sdgemm.blas.trsv` must give.

    Parameters
    ----------
    a : ndarray or nested list of shape (n, n)
        The triangular matrix A, real or complex.
    x : ndarray or list of shape (n,)
        The right-hand side.
    uplo : {"upper", "lower"}, default "upper"
        The triangle of `a` that holds A.
    trans : {"n", "t", "c"}, default "n"
        Whether op(A) is A, its transpose or its conjugate transpose.
    diag : {"non-unit", "unit"}, default "non-unit"
        With "unit", the diagonal of `a` is taken to hold ones.

    Returns
    -------
    cd : ndarray of shape (n,)
        The y for which `op(A) @ y = x`, in float64, or in complex128 if an operand is complex.
    c : ndarray of shape (n,)
        The same values, rounded to float32 or complex64.

    Raises
    ------
    ValueError
        A flag is not one of its choices.

    Examples
    --------
    >>> from sdgemm import reference
    >>> cd, c = reference.trsv([[3, 1], [0, 1]], [2, 1])
    >>> cd.tolist(), c.tolist()
    ([0.3333333333333333, 1.0], [0.3333333432674408, 1.0])
    """
    cd, c = trsm(a, as_operand(x)[:, None], uplo=uplo, trans=trans, diag=diag)
    return cd[:, 0], c[:, 0]


def _by_halves(matrix: NDArray[Any], x: NDArray[Any], upper: bool) -> None:
    """Solve a triangular system in place in x: solve one half, subtract its product, and solve the other half."""
    size = len(x)
    if size <= SOLVE_ROWS:
        order = slice(None, None, -1 if upper else 1)
        _substitute(matrix[order, order], x[order])
        return
    count = round_up(size // 2, SOLVE_ROWS)
    first, rest = (slice(size - count, None), slice(size - count)) if upper else (slice(count), slice(count, None))
    _by_halves(matrix[first, first], x[first], upper)
    x[rest] = sdgemm(matrix[rest, first], x[first], -1, 1, x[rest], mode=DOUBLE_PRODUCT)[0]
    _by_halves(matrix[rest, rest], x[rest], upper)


def _substitute(lower: NDArray[Any], x: NDArray[Any]) -> None:
    """Solve a lower triangular system in place in x, by forward substitution."""
    for p in range(len(x)):
        column, below = lower[p + 1 :, p, None], x[p + 1 :]
        if np.iscomplexobj(x):
            x[p] = _divided(x[p], lower[p, p])
            below -= times(column, x[p])
        else:
            x[p] /= lower[p, p]
            below[...] = fma(-column, x[p], below)


def _divided(x: NDArray[Any], divisor: Any) -> NDArray[Any]:
    """Return x times the reciprocal of a complex divisor, scaling both first if the divisor is very large or small."""
    re, im = divisor.real, divisor.imag
    size = max(abs(re), abs(im))
    if size > 2.0**500 or size < 2.0**-500:
        re, im, x = re / size, im / size, from_parts(x.real / size, x.imag / size)
    length = re * re + im * im
    return times(complex(re / length, -im / length), x)
