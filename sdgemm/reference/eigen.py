"""The reference for eigh. docs/reference/eigh.md states its order of operations."""

from __future__ import annotations  # so that help() shows the names of types, and not their expansions

from math import frexp, sqrt
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.arithmetic import DOUBLE_PRODUCT, EIGH_BAND_ROWS, EIGH_LANES, EIGH_LEAF_ROWS, EIGH_REFLECTORS, ceil_div
from ..core.array_types import Float64Array, RealArray
from .products import as_operand, sdgemm

Doubles = NDArray[np.float64]

_NEGLIGIBLE = 2.0**-150


@np.errstate(all="ignore")
def eigh(a: RealArray) -> tuple[Float64Array, Float64Array]:
    """Return the eigenvalues and eigenvectors that `sdgemm.linalg.eigh` must give.

    Parameters
    ----------
    a : ndarray or nested list of shape (n, n)
        A real symmetric matrix, of which only the lower triangle is read. That must be finite, which is not checked.

    Returns
    -------
    eigenvalues : ndarray of shape (n,)
        The eigenvalues in ascending order, in float64.
    eigenvectors : ndarray of shape (n, n)
        A float64 matrix whose column i belongs to eigenvalue i.

    Examples
    --------
    A repeated eigenvalue allows many bases. The reference says which one the library gives.

    >>> from sdgemm import linalg, reference
    >>> a = [[2, 1, 1], [1, 2, 1], [1, 1, 2]]
    >>> values, vectors = reference.eigh(a)
    >>> values.round(12).tolist()
    [1.0, 1.0, 4.0]
    >>> vectors.tobytes() == linalg.eigh(a).eigenvectors.tobytes()
    True
    """
    lower = np.tril(as_operand(a, "a"))
    if not (n := len(lower)):
        return np.zeros(0), lower
    scale = 2.0 ** min(max(frexp(abs(lower).max())[1] - 1, -1022), 1022)
    diagonal, couplings, reflectors, tau = _tridiagonalise((lower + np.tril(lower, -1).T) / scale)
    values, vectors = _divide_and_conquer(diagonal, couplings, 0, 0)  # The eigenvectors are rows until the end.
    for first in range(2, n, EIGH_REFLECTORS):
        end = min(n, first + EIGH_REFLECTORS)
        v = reflectors[first:end, :end]
        y = v.copy()
        for i in range(len(v)):
            y[i] *= tau[first + i]
            y[i + 1 :] -= _in_lanes(v[i + 1 :] * v[i])[:, None] * y[i]
        vectors[:, :end] -= _product(_product(vectors[:, :end], y.T), v)
    vectors *= np.sign(vectors[range(n), abs(vectors).argmax(axis=1)])[:, None]
    order = np.argsort(values, kind="stable")
    return values[order] * scale + 0.0, vectors[order].T + 0.0


def _product(a: Doubles, b: Doubles) -> Doubles:
    return sdgemm(a, b, mode=DOUBLE_PRODUCT)[0]


def _in_lanes(terms: Doubles, operation: np.ufunc = np.add) -> Any:
    """Return the sum or product along the last axis. Term i joins lane i % 8, and the lanes are joined by halves."""
    *rest, count = terms.shape
    groups = count // EIGH_LANES + 1
    padded = np.full((*rest, groups * EIGH_LANES), float(operation.identity))
    padded[..., :count] = terms
    lanes = operation.accumulate(padded.reshape(*rest, groups, EIGH_LANES), axis=-2)[..., -1, :]
    while half := lanes.shape[-1] // 2:
        lanes = operation(lanes[..., :half], lanes[..., half:])
    return lanes[..., 0][()]


def _tridiagonalise(a: Doubles) -> tuple[Doubles, Doubles, Doubles, Doubles]:
    """Return the diagonal, the elements that couple i - 1 and i, the reflectors as rows, and their factors."""
    n = len(a)
    couplings, reflectors, tau = np.zeros(n + 1), np.zeros((n, n)), np.zeros(n)
    for m in range(n - 1, 0, -1):
        row, v = a[m, : m - 1], reflectors[m, :m]
        alpha = couplings[m] = a[m, m - 1]
        if (squares := _in_lanes(row * row)) > _NEGLIGIBLE**2:
            beta = couplings[m] = sqrt(alpha * alpha + squares) * (1 if alpha < 0 else -1)
            v[:], tau[m] = np.append(row / (alpha - beta), 1), (beta - alpha) / beta
            w = tau[m] * _symmetric_times(a[:m, :m], v)
            w -= 0.5 * tau[m] * _in_lanes(w * v) * v
            a[:m, :m] -= v[:, None] * w + w[:, None] * v
    return a.diagonal(), couplings, reflectors, tau


def _symmetric_times(a: Doubles, v: Doubles) -> Doubles:
    """Return a @ v. Each element is summed along its row to the end of its diagonal block, and then down its column."""
    blocks = np.arange(len(v)) // EIGH_LANES
    is_below = blocks[:, None] > blocks
    terms = np.where(is_below, a * v[:, None], 0)
    np.fill_diagonal(terms, _in_lanes(np.where(is_below.T, 0, a * v)))
    shares = [np.cumsum(terms[i : i + EIGH_BAND_ROWS], axis=0)[-1] for i in range(0, len(v), EIGH_BAND_ROWS)]
    return np.asarray(np.cumsum(shares, axis=0)[-1])


def _divide_and_conquer(diagonal: Doubles, couplings: Doubles, block: int, level: int) -> tuple[Doubles, Doubles]:
    """Return the unsorted eigenvalues and eigenvectors of one block, once it has been torn from its neighbours."""
    n = len(diagonal)
    start, end = block * n >> level, (block + 1) * n >> level
    if ceil_div(n, 1 << level) <= EIGH_LEAF_ROWS:
        d = diagonal[start:end].copy()
        d[0] -= abs(couplings[start])
        d[-1] -= abs(couplings[end])
        return _implicit_ql(d, np.append(couplings[start + 1 : end], 0))
    (d1, q1), (d2, q2) = (_divide_and_conquer(diagonal, couplings, 2 * block + i, level + 1) for i in (0, 1))
    coupling = couplings[start + len(d1)]
    values, u = _merge(np.append(d1, d2), np.append(q1[:, -1], np.sign(coupling) * q2[:, 0]), abs(coupling))
    return values, np.hstack([_product(u[:, : len(d1)], q1), _product(u[:, len(d1) :], q2)])


def _implicit_ql(d: Doubles, e: Doubles) -> tuple[Doubles, Doubles]:
    """Return the eigenvalues and eigenvectors of the tridiagonal matrix in which e[i] couples i and i + 1."""
    vectors, tolerance = np.eye(len(d)), 2.0**-53 * max(_NEGLIGIBLE, *abs(d), *abs(e))

    def rotate(i: int, cosine: float, sine: float) -> None:
        x, y = vectors[i : i + 2]
        vectors[i : i + 2] = cosine * x - sine * y, sine * x + cosine * y

    for top in range(len(d)):
        while (bottom := top + int(np.argmax(abs(e[top:]) <= tolerance))) > top:
            ratio = (d[top + 1] - d[top]) / (2 * e[top])
            tangent = 1 / (ratio + sqrt(ratio * ratio + 1) * (-1 if ratio < 0 else 1))
            to_shift = tangent * e[top]
            if bottom == top + 1:
                cosine = 1 / sqrt(tangent * tangent + 1)
                d[top], d[bottom], e[top], e[bottom] = d[top] - to_shift, d[bottom] + to_shift, 0, 0
                rotate(top, cosine, tangent * cosine)
                break
            pivot = d[bottom] - d[top] + to_shift
            sine, cosine, moved, i = 1.0, 1.0, 0.0, bottom
            while i > top:
                bulge, coupling = sine * e[i - 1], cosine * e[i - 1]
                if (squares := bulge * bulge + pivot * pivot) < 2.0**-900:
                    pivot = 0.0
                    break
                e[i] = sqrt(squares)
                sine, cosine, lower = bulge / e[i], pivot / e[i], d[i] - moved
                mixed = (d[i - 1] - lower) * sine + 2 * cosine * coupling
                moved, pivot = sine * mixed, cosine * mixed - coupling
                d[i] = lower + moved
                i -= 1
                rotate(i, cosine, sine)
            d[i], e[i], e[bottom] = d[i] - moved, pivot, 0
    return d, vectors


def _merge(d: Doubles, z: Doubles, rho: float) -> tuple[Doubles, Doubles]:
    """Return the eigenvalues and eigenvectors of diag(d) + rho z zᵀ."""
    kept, rotations = _deflate(d, z, rho)
    poles, weights, u = d[kept], rho * z[kept] * z[kept], np.eye(len(d))
    if kept:
        origins, offsets = np.transpose([_secular_root(poles, weights, rho, place) for place in range(len(kept))])
        for place, (i, pole) in enumerate(zip(kept, poles, strict=True)):
            to_roots = origins - pole + offsets
            ratios = to_roots / (poles - pole)
            below, above = _in_lanes(ratios[:place], np.multiply), _in_lanes(ratios[place + 1 :], np.multiply)
            z[i] = np.sign(z[i]) * sqrt(to_roots[place] * below * above)
        u[np.ix_(kept, kept)] = z[kept] / (poles - origins[:, None] - offsets[:, None])
        u *= 1 / np.sqrt(_in_lanes(u * u))[:, None]
        d[kept] = origins + offsets
    for p, q, cosine, sine in reversed(rotations):
        u[:, p], u[:, q] = cosine * u[:, p] + sine * u[:, q], cosine * u[:, q] - sine * u[:, p]
    return d, u


def _deflate(d: Doubles, z: Doubles, rho: float) -> tuple[list[int], list[tuple[int, int, float, float]]]:
    """Rotate d and z in place. Return the indices of the poles that remain, in ascending order, and the rotations."""
    tolerance = 2.0**-51 * max(_NEGLIGIBLE, rho, *abs(d))
    kept: list[int] = []
    rotations = []
    for q in np.argsort(d, kind="stable").tolist():
        if rho * abs(z[q]) <= tolerance:
            continue
        if kept:
            p = kept[-1]
            length, gap = sqrt(z[p] * z[p] + z[q] * z[q]), d[q] - d[p]
            cosine, sine = z[q] / length, z[p] / length
            if abs(gap * cosine * sine) <= tolerance:
                d[p], d[q], z[q] = d[p] + gap * sine * sine, d[q] - gap * sine * sine, length
                rotations.append((kept.pop(), q, cosine, sine))
        kept.append(q)
    return kept, rotations


def _secular_root(poles: Doubles, weights: Doubles, rho: float, place: int) -> tuple[float, float]:
    """Return the root of 1 + Σ weights / (poles - x) that lies above a pole, as the nearer pole and an offset."""
    is_last = place + 1 == len(poles)
    gap = 4 * rho if is_last else poles[place + 1] - poles[place]
    origin, other, offset, low, high, is_first = poles[place], gap, gap / 2, 0.0, gap, True
    while True:
        inverses = 1 / (poles - origin - offset)
        terms = np.array([weights * inverses, weights * inverses * inverses])
        (below, below_slope), (above, above_slope) = _in_lanes(terms[:, : place + 1]), _in_lanes(terms[:, place + 1 :])
        f = 1 + below + above
        if abs(f) <= 2.0**-51 * (1 - below + above):
            return origin, offset
        if is_first and f < 0 and not is_last:
            origin, other, offset, high = poles[place + 1], -gap, -offset, 0.0
        low, high = (offset, high) if f < 0 else (low, offset)
        near_slope, far_slope = (below_slope, above_slope) if other > 0 else (above_slope, below_slope)
        to_other = other - offset
        base = f + offset * near_slope - to_other * far_slope
        near, far = offset * offset * near_slope, to_other * to_other * far_slope
        rest = base * other + far
        total, root = rest + near, sqrt((rest - near) * (rest - near) + 4 * near * far)
        better = 2 * near * other / (total + root) if total > 0 else (total - root) / (2 * base)
        if abs(better - offset) <= 2.0**-51 * abs(offset):
            return origin, offset
        if not (low < better < high or low < (better := (low + high) / 2) < high):
            return origin, offset
        offset, is_first = better, False
