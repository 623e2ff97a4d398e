"""The products whose accuracy a report measures, and the built-in list of them."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .inputs import FAMILIES, Floats, Source, conditioned_dot, normal

CONDITIONED, SQUARED_DISTANCE, TIMED = "chosen condition", "squared distance", "timed"

DEPTHS = tuple(4**power for power in range(12))  # the values of k
CONDITIONS = tuple(10**power for power in range(0, 31, 2))
CONDITIONED_DEPTH = 256
NEIGHBOURS = (512695, 512804)  # two close numbers, for the squared distance
TIMED_SIDE = 1024

_DOTS_PER_CONDITION = 64
_TERMS_PER_CASE = 1 << 23  # as many as can be summed exactly in a tenth of a second
_TIMED_SAMPLE = 512


@dataclass(frozen=True)
class AccuracyCase:
    """A batch of products, and the elements of its result that are to be checked."""

    family: str  # the kind of input, by which the report groups its cases
    a: Floats  # (members, m, k)
    b: Floats  # (members, k, n)
    sample: NDArray[np.intp]  # the elements to check, as indices into the flattened result
    timed: bool = False
    unrounded: tuple[NDArray[Any], NDArray[Any]] | None = None  # the float64 that a and b were rounded from


def built_in_cases(seed: int) -> list[Callable[[], AccuracyCase]]:
    """Return a function that makes each built-in case. Made all at once, the cases would take gigabytes."""
    return [
        *(partial(_random_case, seed, family, k) for family in FAMILIES for k in DEPTHS),
        *(partial(_conditioned_case, seed, condition) for condition in CONDITIONS),
        _squared_distance_case,
        partial(_timed_case, seed),
    ]


def _whole(family: str, a: Floats, b: Floats) -> AccuracyCase:
    """Return a case in which every element is checked."""
    return AccuracyCase(family, a, b, np.arange(a.shape[0] * a.shape[1] * b.shape[2]))


def _random_case(seed: int, family: str, k: int) -> AccuracyCase:
    source, draw = Source(seed, f"{family} {k}"), FAMILIES[family].draw
    side = min(12, max(3, math.isqrt(_TERMS_PER_CASE // k)))
    return _whole(family, source.fill((1, side, k), draw), source.fill((1, k, side), draw))


def _conditioned_case(seed: int, condition: int) -> AccuracyCase:
    source = Source(seed, f"{CONDITIONED} {condition}")
    dots = np.array([conditioned_dot(source, CONDITIONED_DEPTH, float(condition)) for _ in range(_DOTS_PER_CONDITION)])
    return _whole(CONDITIONED, dots[:, 0, None, :].copy(), dots[:, 1, :, None].copy())


def _squared_distance_case() -> AccuracyCase:
    """Return (x - y)^2 as x^2 - 2xy + y^2, which is how libraries turn distances into matrix products."""
    x, y = NEIGHBOURS
    return _whole(SQUARED_DISTANCE, np.array([[[x, -2 * x, y]]], np.float32), np.array([[[x], [y], [y]]], np.float32))


def _timed_case(seed: int) -> AccuracyCase:
    source = Source(seed, TIMED)
    a, b = (source.fill((1, TIMED_SIDE, TIMED_SIDE), normal) for _ in range(2))
    return AccuracyCase(TIMED, a, b, source.choose(TIMED_SIDE**2, _TIMED_SAMPLE), timed=True)
