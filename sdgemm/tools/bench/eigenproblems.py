"""Draws the sweep's trials of eigh."""

from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...linalg import eigh
from .cases import Case
from .inputs import Pair
from .trial import Trial


def _finite_and_symmetric(a: NDArray[Any], b: NDArray[Any]) -> Pair:
    a = np.where(np.isfinite(a), a, 0).astype(np.float64)
    return a + a.T, b


def _peer(a: Any, _: Any) -> Any:
    return (np if isinstance(a, np.ndarray) else import_module("torch")).linalg.eigh(a)[1]


def _definition(a: Any, _: Any, vector: Any, i: int, j: int) -> tuple[Any, Any]:
    """Return element i of each side of λx = Ax. Both have A's norm added, since the error is relative to that."""
    norm = np.linalg.norm(a)
    return np.linalg.eigvalsh(a)[j] * vector[i] / (vector @ vector) + norm, np.append(a[i] * vector, norm)


def draw_eigh(random: np.random.Generator) -> Trial:
    """Return a Trial that decomposes a random symmetric matrix."""
    order = int(2 ** random.uniform(1.6, 11))
    return Trial(
        case=Case(order, 1, order),
        form="",
        ours=lambda a, _, device: eigh(a, device=device).eigenvectors,
        peer_name="numpy's or torch's eigh",
        peer=_peer,
        definition=_definition,
        prepare=_finite_and_symmetric,
        share=4 * order + 2000,  # Small matrices take LAPACK far longer than their operations would suggest.
        results=order**2,
        data="a",
    )
