"""Samples of a test's parameters. Each case compiles kernels of its own, which on a CPU takes seconds."""

import os
from itertools import product

import pytest

from tests.support.devices import PATHS_AND_MODES, devices_under_test

LONG = os.environ.get("SDGEMM_TEST_PROFILE") == "long"
EXHAUSTIVE = LONG or any(x.kind == "gpu" for x in devices_under_test())


def sampled(cases, sample, whole=EXHAUSTIVE):
    """Return `cases` for parametrize. Unless `whole`, those that are not in `sample` are marked to be deselected."""
    sample = list(sample)
    return [
        pytest.param(
            *case if type(case) is tuple else [case], marks=() if whole or case in sample else pytest.mark.unsampled
        )
        for case in cases
    ]


def crossed(*axes):
    """Return every combination for parametrize. The sample is as few as take in every value of each axis."""
    axes = [list(axis) for axis in axes]
    diagonal = [tuple(axis[index % len(axis)] for axis in axes) for index in range(max(map(len, axes)))]
    return sampled(product(*axes), diagonal)


_FEW = [
    ("direct", "float-block"),
    ("packed", "float-product"),
    ("packed", "correctly-rounded"),
    ("thin", "double-product"),
    ("tensor", "double-product"),
    ("wgmma", "correctly-rounded"),
]
EACH_PATH_AND_EACH_MODE = sampled(PATHS_AND_MODES, _FEW)
