"""The arithmetic, restated in plain numpy. Tests hold every kernel to it bit for bit.

It is slow, and the library never answers a call through it.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .core.arithmetic import BLOCK, CORRECTLY_ROUNDED, DOUBLE_PRODUCT, FLOAT_BLOCK, FLOAT_PRODUCT, GROUP, MODES, SEGMENT
from .core.errors import check_choice

__all__ = ["int8_gemm", "sdgemm"]


def sdgemm(
    a: ArrayLike,
    b: ArrayLike,
    alpha: complex = 1.0,
    beta: complex = 0.0,
    cd: ArrayLike | None = None,
    *,
    mode: str = FLOAT_PRODUCT,
) -> tuple[NDArray[Any], NDArray[Any]]:
    """The CD and C that `sdgemm.sdgemm` must give, as new arrays. `cd` is only read."""
    check_choice("mode", mode, MODES)
    if beta != 0 and cd is None:
        raise ValueError(f"beta is {beta}, so CD is read. Pass cd, or beta=0.")
    narrow, wide = ("complex64", "complex128") if np.iscomplexobj(a) or np.iscomplexobj(b) else ("float32", "float64")
    a, b = np.asarray(a, narrow), np.asarray(b, narrow)
    if a.ndim < 2 or b.ndim < 2 or a.shape[-1] != b.shape[-2]:
        raise ValueError(f"a has shape {a.shape} and b has shape {b.shape}, which do not multiply.")
    shape = (*np.broadcast_shapes(a.shape[:-2], b.shape[:-2]), a.shape[-2], b.shape[-1])
    with np.errstate(all="ignore"):
        kept = None if beta == 0 else _times(beta, np.asarray(cd, wide))
        if alpha == 0 or a.shape[-1] == 0:
            result = np.zeros(shape, wide) if kept is None else kept
        else:
            sums = np.empty(shape, wide)
            for i in range(a.shape[-2]):
                sums[..., i, :] = _dot(a[..., i, None, :], b.swapaxes(-1, -2), mode)
            result = _times(alpha, sums)
            if kept is not None:
                result = result + kept
        return result, result.astype(narrow)


def int8_gemm(a: ArrayLike, b: ArrayLike) -> NDArray[np.int32]:
    """What `sdgemm.int8_gemm` must give, for matrices or batches of them."""
    sums: NDArray[np.int64] = np.einsum("...ik,...kj->...ij", np.asarray(a, np.int64), np.asarray(b, np.int64))
    return sums.astype(np.int32)


def _complex(real: NDArray[Any], imaginary: NDArray[Any]) -> NDArray[Any]:
    return np.stack([real, imaginary], axis=-1).view(np.complex128)[..., 0]


def _times(scalar: complex, x: NDArray[Any]) -> NDArray[Any]:
    re, im = np.float64(scalar.real), np.float64(scalar.imag)
    # numpy's own complex product may fuse its operations.
    return _complex(re * x.real - im * x.imag, re * x.imag + im * x.real) if np.iscomplexobj(x) else re * x


def _dot(x: NDArray[Any], y: NDArray[Any], mode: str) -> NDArray[Any]:
    if np.iscomplexobj(x):

        def in_turns(first: NDArray[Any], second: NDArray[Any]) -> NDArray[Any]:
            return np.stack([first, second], axis=-1).reshape(*first.shape[:-1], 2 * first.shape[-1])

        real = _dot(in_turns(x.real, -x.imag), in_turns(y.real, y.imag), mode)
        return _complex(real, _dot(in_turns(x.real, x.imag), in_turns(y.imag, y.real), mode))
    terms = x.astype(np.float64) * y if mode in (DOUBLE_PRODUCT, CORRECTLY_ROUNDED) else x * y
    if mode == CORRECTLY_ROUNDED:
        # fsum rounds the exact sum once. With Inf or NaN among the terms, every order of adding agrees.
        exact = [
            math.fsum(x.data) + 0.0 if np.isfinite(x).all() else x.sum() for x in terms.reshape(-1, terms.shape[-1])
        ]
        return np.reshape(exact, terms.shape[:-1])
    if mode == FLOAT_BLOCK:
        terms = _add_runs(terms, BLOCK)
    sums = _add_runs(terms.astype(np.float64), SEGMENT // BLOCK if mode == FLOAT_BLOCK else SEGMENT)
    while sums.shape[-1] > 1:
        sums = _add_runs(sums, GROUP)
    return sums[..., 0]


def _add_runs(terms: NDArray[Any], length: int) -> NDArray[Any]:
    """Adds each run of `length` terms left to right from +0, in the terms' own type. The last may be short."""
    *rest, count = terms.shape
    length = min(length, count)
    runs = -(-count // length)
    padded = np.zeros((*rest, runs * length), terms.dtype)
    padded[..., :count] = terms
    padded[..., ::length] += 0  # Starting from +0 turns a first term of -0 into +0.
    # A cumulative sum is sequential by its definition; numpy's plain sum is pairwise.
    return np.cumsum(padded.reshape(*rest, runs, length), axis=-1)[..., -1]
