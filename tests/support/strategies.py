"""Hypothesis strategies for whole calls."""

from dataclasses import dataclass

import numpy as np
from hypothesis import strategies as st

from tests.support.bits import rough

TILE_EDGES = sorted({edge + off for edge in (2, 4, 6, 8, 12, 16, 24, 32, 64, 96, 128) for off in (-1, 0, 1)} | {0})
K_EDGES = sorted({edge + off for edge in (1, 4, 16, 32, 64, 256, 512) for off in (-1, 0, 1)})
LONG_K = [edge + off for edge in (4096, 8192, 65536, 69632, 131072) for off in (-1, 0, 1, 17)]
SPECIALS = np.array([0.0, -0.0, np.inf, -np.inf, np.nan, 1e-45, -1e-45, 1.1e-38, 3.4e38, -3.4e38], np.float32)

scalars = st.sampled_from([1.0, 0.0, -1.0, 1 + 2.0**-40, 1 / 3, -0.7, 1e-300, 1e300, -0.0, np.inf]) | st.floats(-4, 4)


def _sliced(x):
    """Every other element of rows that start at an odd one, among NaN."""
    parent = np.full((*x.shape[:-1], 2 * x.shape[-1] + 3), np.nan, x.dtype)
    view = parent[..., 1::2][..., : x.shape[-1]]
    view[...] = x
    return view


def _padded(x):
    """Rows that start on 16-byte boundaries, and end in NaN."""
    parent = np.full((*x.shape[:-1], x.shape[-1] // 4 * 4 + 8), np.nan, x.dtype)
    parent[..., : x.shape[-1]] = x
    return parent[..., : x.shape[-1]]


def _unaligned(x):
    view = np.ndarray(x.shape, x.dtype, np.empty(x.nbytes + 1, np.uint8), 1)
    view[...] = x
    return view


# Each gives the same values, laid out another way.
LAYOUTS = {
    "rows": np.copy,
    "columns": lambda x: x.mT.copy().mT,
    "padded rows": _padded,
    "padded columns": lambda x: _padded(x.mT).mT,
    "sliced": _sliced,
    "reversed": lambda x: x[..., ::-1, ::-1].copy()[..., ::-1, ::-1],
    "swapped": lambda x: x.astype(x.dtype.newbyteorder()),
    "unaligned": _unaligned,
}


def _values(kind, shape, seed):
    values = rough(*shape, seed=seed)
    random = np.random.default_rng(seed)
    if kind == "subnormal":
        return np.ldexp(values, -72 if seed % 4 else -135)
    if kind == "huge":
        return np.ldexp(values, 56)
    if kind == "special" and values.size:
        values.flat[random.integers(values.size, size=3)] = random.choice(SPECIALS, 3)
    if kind == "zeros":
        values *= random.random(shape) < 0.05  # of both signs
    return values


@dataclass(frozen=True)
class Case:
    """A call's arguments, small enough for Hypothesis to print and shrink."""

    batch: tuple
    m: int
    n: int
    k: int
    values: str
    layouts: tuple
    alpha: float
    beta: float
    seed: int

    def arguments(self):
        a = _values(self.values, (*self.batch, self.m, self.k), self.seed)
        b = _values(self.values, (*self.batch[self.seed % 2 :], self.k, self.n), self.seed + 1)
        cd = rough(*self.batch, self.m, self.n, seed=self.seed + 2, dtype=np.float64)
        a, b, cd = (LAYOUTS[name](x) for name, x in zip(self.layouts, (a, b, cd), strict=True))
        return a, b, self.alpha, self.beta, cd


def cases(sides=TILE_EDGES, depths=K_EDGES, batches=((), (), (3,), (2, 2))):
    layout = st.sampled_from(list(LAYOUTS))
    return st.builds(
        Case,
        st.sampled_from(batches),
        st.sampled_from(sorted(sides, key=lambda side: side == 0)),
        st.sampled_from(sorted(sides, key=lambda side: side == 0)),
        st.sampled_from(sorted(depths, key=lambda depth: depth == 0)),
        st.sampled_from(["rough", "subnormal", "huge", "special", "zeros"]),
        st.tuples(layout, layout, layout),
        scalars,
        scalars,
        st.integers(0, 1000),
    )
