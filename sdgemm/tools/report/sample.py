"""Cuts a user's product down to a case that can be timed and checked in seconds."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...accuracy.bounds import magnitudes
from ...core.device import Device
from ...gemm.functions import matmul
from .cases import AccuracyCase
from .inputs import Source

OWN = "your matrices"

# These limit the part of the product that is computed, and the number of its elements that are checked exactly.
_MOST_SIDE = 1024
_MOST_RESULTS = 1 << 20
_MOST_OPERAND = 1 << 24  # elements in the part of A, and in the part of B
_MOST_TERMS = 1 << 32
_MOST_CHECKED, _FEWEST_CHECKED = 4096, 16
_MOST_EXACT_TERMS = 1 << 27


def result_shape(a: NDArray[Any], b: NDArray[Any]) -> tuple[int, ...]:
    try:
        batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    except ValueError:
        raise ValueError(
            f"A has shape {a.shape} and B has shape {b.shape}, whose batches do not broadcast. "
            "Give them the same leading dimensions, or 1."
        ) from None
    return (*batch, a.shape[-2], b.shape[-1])


def sample_case(
    a: NDArray[Any], b: NDArray[Any], seed: int, device: Device, rounded: bool = False
) -> tuple[AccuracyCase, int]:
    """Return the case, and how many of its elements cannot be checked because they depend on NaN or Inf.

    `rounded` says that a or b holds values that float32 does not.
    """
    if not math.prod(result_shape(a, b)) * a.shape[-1]:
        raise ValueError(f"A has shape {a.shape} and B has shape {b.shape}: there is no sum to check. Pass others.")
    source = Source(seed, OWN)
    dtype: type[np.floating[Any]] = np.float64 if rounded else np.float32
    x, y = (np.ascontiguousarray(part, dtype) for part in _part(a, b, source))
    with np.errstate(under="ignore"):
        floats = x.astype(np.float32, copy=False), y.astype(np.float32, copy=False)
    magnitude = magnitudes(x, y, device).ravel()
    finite = np.isfinite(magnitude)
    if not finite.any():
        raise ValueError(
            "Every element that was tried depends on NaN or Inf, so none can be checked. Replace those values."
        )
    count = min(_MOST_CHECKED, max(_FEWEST_CHECKED, _MOST_EXACT_TERMS // x.shape[-1]))

    # Sums of zeros are always right, and in sparse matrices they would fill the whole sample.
    candidates = np.flatnonzero(finite & (magnitude > 0))
    if not len(candidates):
        candidates = np.flatnonzero(finite)[:count]
    elif len(candidates) > count:
        # A random sample would miss the few elements that cancel most, which decide the digits.
        result, size = matmul(x, y, device=device).ravel()[candidates], magnitude[candidates]
        # Also favour the elements that rounding the inputs moves most, as it does where values underflow.
        if rounded:
            size = size + 2**24 * np.abs(matmul(*floats, device=device).ravel()[candidates] - result)
        left = np.abs(result) / size
        worst, rest = np.split(candidates[np.argsort(left, kind="stable")], [count // 4])
        candidates = np.concatenate([worst, rest[source.choose(len(rest), count - len(worst))]])
    case = AccuracyCase(OWN, *floats, candidates, timed=True, unrounded=(x, y) if rounded else None)
    return case, int(np.count_nonzero(~finite))


def _part(a: NDArray[Any], b: NDArray[Any], source: Source) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return the operands of a random part of the product: some members, rows of A and columns of B, with all of k."""
    *batch, m, n = result_shape(a, b)
    batch, k = batch or [1], a.shape[-1]
    side = max(1, min(_MOST_SIDE, _MOST_OPERAND // k, math.isqrt(_MOST_TERMS // k)))
    rows, columns = (np.sort(source.choose(length, side)) for length in (m, n))
    results, longer = len(rows) * len(columns), max(len(rows), len(columns))
    room = min(_MOST_RESULTS // results, _MOST_OPERAND // (longer * k), _MOST_TERMS // (results * k))
    members = np.sort(source.choose(math.prod(batch), max(1, room)))
    at = np.unravel_index(members[:, None], batch)
    x = np.broadcast_to(a, (*batch, m, k))[(*at, rows)]
    y = np.broadcast_to(b, (*batch, k, n)).mT[(*at, columns)].mT
    return x, y
