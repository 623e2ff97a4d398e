"""The reference for `sqdist`, the squared Euclidean distances between rows."""

from __future__ import annotations  # so that help() shows the names of types, and not their expansions

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..arrays.rule import as_array
from ..core.arithmetic import CENTRE_ROWS, GROUP, SEGMENT, sums_per_level
from ..core.array_types import Float64Array, RealArray
from .products import fused_sums

_WAYS = 4  # interleaved partial sums in a distance that is summed directly


@np.errstate(all="ignore")
def sqdist(x: RealArray, y: RealArray | None = None) -> Float64Array:
    """Return the squared Euclidean distances that `sdgemm.sqdist` must give.

    Each is |a|² + |b|² - 2 a·b for the centred rows. Where that may have cancelled too far, the squared differences are
    summed directly.

    Parameters
    ----------
    x : ndarray or nested list of shape (m, k)
        One point in each row, of float32 or a narrower type.
    y : ndarray or nested list of shape (n, k), optional
        The other points. The default is `x`.

    Returns
    -------
    ndarray of shape (m, n)
        The squared distance from each row of `x` to each row of `y`, in float64.

    Raises
    ------
    ValueError
        A list or an integer array holds a number that float32 would round.

    Examples
    --------
    >>> from sdgemm import reference
    >>> reference.sqdist([[512695]], [[512804], [512695]]).tolist()
    [[11881.0, 0.0]]
    """
    given = as_array("x", x, "sqdist"), as_array("y", x if y is None else y, "sqdist")
    left, right = (rows.astype(np.float32).astype(np.float64) for rows in given)
    k, centre = left.shape[1], _centre(left if len(left) > len(right) else right)
    a, b = left - centre, right - centre
    norms = fused_sums(a, a)[:, None] + fused_sums(b, b)
    distances = norms + -2 * fused_sums(a[:, None], b)
    threshold = 2 * (min(k, SEGMENT) + GROUP * len(sums_per_level(k))) * 2**-53 / 1e-7
    i, j = np.nonzero(~(distances > threshold * norms))
    distances[i, j] = _direct_sums((left[i] - right[j]) ** 2)
    return np.asarray(distances)


def _centre(rows: NDArray[Any]) -> NDArray[Any]:
    """Return for each column the median of a sample, if two thirds of the sample lie close to it, and otherwise 0."""
    if len(rows) < CENTRE_ROWS:
        return np.zeros(rows.shape[1])
    sample = rows[:: len(rows) // CENTRE_ROWS][:CENTRE_ROWS]
    median = np.sort(sample, axis=0)[CENTRE_ROWS // 2]  # NaN sorts last.
    close = (64 * abs(sample - median) < abs(median)).sum(axis=0)
    return np.where(3 * close >= 2 * CENTRE_ROWS, median, 0)


def _direct_sums(terms: NDArray[Any]) -> NDArray[Any]:
    """Return each row's sum, in the kernel's order.

    Four partial sums take the row's terms in turn. The terms left over are added up first, and then those four sums.
    """
    whole = terms.shape[1] // _WAYS * _WAYS
    ways, total = np.zeros((len(terms), _WAYS)), np.zeros(len(terms))
    for first in range(0, whole, _WAYS):
        ways += terms[:, first : first + _WAYS]
    for term in (*terms.T[whole:], *ways.T):
        total += term
    return total
