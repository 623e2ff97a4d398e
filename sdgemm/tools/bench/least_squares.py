"""Draws the sweep's cases of `linalg.lstsq`. aᵀ has the observations, and b has the right-hand sides."""

from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from ...linalg import lstsq
from . import inputs
from .cases import Case
from .trial import Trial

_PEER_SLOWNESS = 8  # of a QR factorisation of tall data, beside a product of as many operations


def _solvable(wide: list[str], a: Any, b: Any) -> inputs.Pair:
    """Return operands with no NaN or Inf and with independent columns, of which those named are float64."""
    a = np.nan_to_num(a, posinf=0, neginf=0)
    a[np.diag_indices(len(a))] += abs(a).max(axis=1) * np.float32(np.pi) + 1
    return inputs.in_float64(wide, a, b)


def _ours(a: Any, b: Any, device: Any) -> Any:
    return lstsq(a.T, b, device=device).x


def converted_lstsq(a: Any, b: Any) -> Any:
    """Return numpy's or torch's solution, from float64 copies."""
    if isinstance(a, np.ndarray):
        return np.linalg.lstsq(a.T.astype(np.float64, copy=False), b.astype(np.float64, copy=False))[0]
    return import_module("torch").linalg.lstsq(a.T.double(), b.double()).solution


def _normal_equation(a: Any, b: Any, column: Any, i: int, j: int) -> tuple[Any, Any]:
    line = a[i].astype(np.float64)
    return line @ b[:, j], (a @ line) * column


def draw_lstsq(random: np.random.Generator) -> Trial:
    """Return a random Trial."""
    columns, sides = int(2 ** random.uniform(0, 10)), int(random.choice([1, 1, 1, 4, 16]))
    case = Case(columns, sides, int(columns * 2 ** random.uniform(0, 16)) + 1, transposes="tn")
    wide = str(random.choice(["", "b", "a and b"]))
    return Trial(
        case=case,
        form=wide and f"float64 {wide}",
        ours=_ours,
        peer_name="convert, lstsq",
        peer=converted_lstsq,
        definition=_normal_equation,
        prepare=partial(_solvable, wide.split()),
        tolerance=1e-9,
        share=_PEER_SLOWNESS * (columns + 2 * sides) / sides,
        results=20 * columns**2,  # Each of our superaccumulators takes the room of 20 doubles.
        data="A",
    )
