"""Benchmarks Moments and pairwise correlation against numpy, torch and pandas."""

from collections.abc import Iterator
from dataclasses import replace
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np

from ... import Moments, corr
from .cases import Case
from .comparison import Comparison
from .inputs import Pair


def finished_statistics(on_cpu: bool) -> Iterator[Comparison]:
    """Yield the comparisons for a covariance from Moments, and for a correlation with missing values."""
    usual = Comparison(
        "Moments, 2^20 x 256", Case(2**20, 1, 256), _cov_from_moments,
        "numpy.cov" if on_cpu else "convert, torch.cov",
        lambda x, _: np.cov(x.T) if on_cpu else import_module("torch").cov(x.double().T),
        0.8 if on_cpu else 1.0, share=128,
    )  # fmt: skip
    yield usual
    yield replace(usual, name="Moments, 2^16 x 256, heavy tails", case=Case(2**16, 1, 256, reshape=_cubed), target=None)
    if on_cpu and find_spec("pandas"):
        yield Comparison(
            "pairwise corr, 100,000 x 200, 5 % missing", Case(100_000, 1, 200, reshape=_with_holes),
            lambda x, _, device: corr(x, missing="pairwise", device=device),
            "pandas", lambda x, _: import_module("pandas").DataFrame(x).corr().to_numpy(), 10, share=100,
        )  # fmt: skip


def _cov_from_moments(x: Any, _: Any, device: Any) -> Any:
    return Moments(x.shape[1], device=device).update(x).cov()


def _cubed(x: Any, other: Any) -> Pair:
    return x * x * x, other


def _with_holes(x: Any, other: Any) -> Pair:
    return np.where(np.random.default_rng(0).random(x.shape) < 0.05, np.float32("nan"), x), other
