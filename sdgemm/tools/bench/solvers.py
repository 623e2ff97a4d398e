"""Benchmarks the factorisations, the solvers and a weighted mean against numpy, torch and xarray."""

from collections.abc import Iterator
from importlib import import_module
from importlib.util import find_spec
from math import gcd
from typing import Any

import numpy as np

from ... import linalg, mean
from . import inputs
from .cases import Case
from .comparison import Comparison
from .factorisations import definite
from .least_squares import converted_lstsq


# fmt: off
def solvers(on_cpu: bool) -> Iterator[Comparison]:
    """Yield the comparisons of the suite `linalg`. Only lstsq works on a GPU itself."""
    rows = 500_000 if on_cpu else 4_000_000
    yield Comparison(
        f"lstsq, {rows:,} x 100", Case(100, 1, rows, transposes="tn"),
        lambda a, b, device: linalg.lstsq(a.T, b, device=device).x, "convert, lstsq", converted_lstsq, 3, share=100,
    )
    if not on_cpu:
        return
    yield Comparison(
        "cholesky, 2000", Case(2000, 1, 2000, reshape=definite), lambda a, _, device: linalg.cholesky(a, device=device),
        "numpy's", lambda a, _: np.linalg.cholesky(a), 0.7, share=2000 / 6,
    )
    yield Comparison(
        "solve, 2000", Case(2000, 1, 2000, reshape=lambda a, b: inputs.in_float64(["a", "b"], a, b)), linalg.solve,
        "numpy's", np.linalg.solve, 0.7, share=2000 / 3, tolerance=1e-8,
    )
    yield Comparison(
        "eigh, 1000", Case(1000, 1, 1000, reshape=definite),
        lambda a, _, device: linalg.eigh(a, device=device).eigenvalues[:, None],
        "numpy's", lambda a, _: np.linalg.eigh(a).eigenvalues[:, None], 0.5, share=2000,
    )
    if find_spec("xarray"):
        yield Comparison(
            "area-weighted mean of 365 maps of 180 x 360, with NaN", Case(365, 1, 180 * 360, reshape=_with_land),
            _our_mean, "convert, xarray's", _xarrays_mean, 1,
        )
# fmt: on


def _with_land(maps: Any, other: Any) -> inputs.Pair:
    return np.where(np.random.default_rng(0).random(maps.shape[1]) < 0.3, np.float32("nan"), maps), other


def _labelled(maps: Any) -> tuple[Any, Any]:
    """Return the maps and the areas of their cells as xarray's arrays."""
    array, latitudes = import_module("xarray").DataArray, gcd(180, maps.shape[1])
    areas = np.sin(np.pi * (np.arange(latitudes) + 0.5) / latitudes)
    return array(maps.reshape(len(maps), latitudes, -1), dims=("time", "lat", "lon")), array(areas, dims="lat")


def _our_mean(maps: Any, _: Any, device: Any) -> Any:
    data, areas = _labelled(maps)
    return mean(data, ("lat", "lon"), weights=areas, missing="skip", device=device).to_numpy()[:, None]


def _xarrays_mean(maps: Any, _: Any) -> Any:
    data, areas = _labelled(maps)
    return data.astype(np.float64).weighted(areas).mean(("lat", "lon")).to_numpy()[:, None]
