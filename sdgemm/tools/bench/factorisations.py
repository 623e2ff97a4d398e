"""Draws the sweep's calls of `linalg.cholesky` and `linalg.solve`, whose peers are numpy's or torch's in float64."""

from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...linalg import cholesky, solve
from . import inputs
from .cases import Case
from .trial import Trial


def _peers(x: Any) -> Any:
    return (np if isinstance(x, np.ndarray) else import_module("torch")).linalg


def definite(a: NDArray[Any], b: NDArray[Any]) -> inputs.Pair:
    """Return an A of float64 that is symmetric and positive definite."""
    return (a + a.T) / np.float64(4 * len(a)) + np.eye(len(a)), b


def draw_cholesky(random: np.random.Generator) -> Trial:
    """Return a Trial that factorises `a`."""
    size = int(2 ** random.uniform(4, 12))
    return Trial(
        case=Case(size, 1, size),
        form="",
        ours=lambda a, _, device: cholesky(a, upper=False, device=device),
        peer_name="cholesky",
        peer=lambda a, _: _peers(a).cholesky(a),
        definition=lambda a, _, column, i, j: (column[i], np.linalg.cholesky(a)[i, j : j + 1]),
        prepare=definite,
        tolerance=1e-8,
        share=size / 6,
        results=size**2,
        data="",
    )


def draw_solve(random: np.random.Generator) -> Trial:
    """Return a Trial that solves for one right-hand side."""
    size = int(2 ** random.uniform(4, 12))
    return Trial(
        case=Case(size, 1, size),
        form="",
        ours=solve,
        peer_name="solve",
        peer=lambda a, b: _peers(a).solve(a, b),
        definition=lambda a, b, column, i, j: (b[i, j], a[i] * column),
        prepare=lambda a, b: inputs.in_float64(["a", "b"], a, b),
        share=size / 3,
        data="",
    )
