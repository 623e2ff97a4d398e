"""The arithmetic, restated in plain numpy. Tests hold every kernel to it bit for bit.

It is slow, and the library never answers a call through it.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .core.arithmetic import BLOCK, DOUBLE_PRODUCT, FLOAT_BLOCK, FLOAT_PRODUCT, GROUP, MODES, SEGMENT
from .core.errors import check_choice

__all__ = ["sdgemm"]


def sdgemm(
    a: ArrayLike,
    b: ArrayLike,
    alpha: float = 1.0,
    beta: float = 0.0,
    cd: ArrayLike | None = None,
    *,
    mode: str = FLOAT_PRODUCT,
) -> tuple[NDArray[np.float64], NDArray[np.float32]]:
    """The CD and C that `sdgemm.sdgemm` must give, as new arrays. `cd` is only read."""
    check_choice("mode", mode, MODES)
    if beta != 0 and cd is None:
        raise ValueError(f"beta is {beta}, so CD is read. Pass cd, or beta=0.")
    a, b = np.asarray(a, np.float32), np.asarray(b, np.float32)
    if a.ndim < 2 or b.ndim < 2 or a.shape[-1] != b.shape[-2]:
        raise ValueError(f"a has shape {a.shape} and b has shape {b.shape}, which do not multiply.")
    shape = (*np.broadcast_shapes(a.shape[:-2], b.shape[:-2]), a.shape[-2], b.shape[-1])
    with np.errstate(all="ignore"):
        kept = None if beta == 0 else np.float64(beta) * np.asarray(cd, np.float64)
        if alpha == 0 or a.shape[-1] == 0:
            result = np.zeros(shape) if kept is None else kept
        else:
            sums = np.empty(shape)
            for i in range(a.shape[-2]):
                sums[..., i, :] = _dot(a[..., i, None, :], b.swapaxes(-1, -2), mode)
            result = np.float64(alpha) * sums
            if kept is not None:
                result = result + kept
        return result, result.astype(np.float32)


def _dot(x: NDArray[np.float32], y: NDArray[np.float32], mode: str) -> NDArray[Any]:
    terms = x.astype(np.float64) * y if mode == DOUBLE_PRODUCT else x * y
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
