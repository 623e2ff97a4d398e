"""Runs every method on every case, and collects all the figures that a report gives."""

import hashlib
import platform
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import mpmath
import numpy as np
import pyopencl
from numpy.typing import NDArray

from ... import __version__
from ...core.device import Device
from .cases import AccuracyCase
from .measures import Measures, RoundingLoss, Truth
from .methods import Method, methods

_IDLE_SECONDS = 0.3  # A BLAS's threads spin for a while after a call, and would slow ours.
_TIMINGS = 5
_TIMING_SECONDS = 1.0  # A method that has taken this long is not timed again.


@dataclass(frozen=True)
class CaseResults:
    """The shape and conditioning of one case, and every method's measures on it."""

    family: str
    members: int  # the length of the batch
    m: int
    n: int
    k: int
    checked: int  # the number of elements that were checked
    median_condition: float
    worst_condition: float
    methods: dict[str, Measures]
    rounding: RoundingLoss | None

    def gflops(self, method: str) -> float:
        seconds = self.methods[method].seconds
        assert seconds, "the case is timed"
        return 2 * self.members * self.m * self.n * self.k / seconds / 1e9


@dataclass(frozen=True)
class Survey:
    """The results of all cases, and a record of where and on what they were measured."""

    environment: dict[str, str]
    seed: int
    input_digest: str
    # This covers every bit of sdgemm's results, checked or not. numpy's are left out, as they differ between machines.
    result_digest: str
    broken_bounds: int  # the number of sdgemm's results whose error exceeds their bound
    cases: list[CaseResults]

    def of(self, *families: str) -> list[CaseResults]:
        """Return the results of the cases in these families of input."""
        return [case for case in self.cases if case.family in families]


def run_survey(makers: Iterable[Callable[[], AccuracyCase]], device: Device, seed: int) -> Survey:
    inputs, results = hashlib.sha256(), hashlib.sha256()
    outcomes, broken = [], 0
    for make in makers:
        case = make()
        inputs.update(_bits(case.a))
        inputs.update(_bits(case.b))
        truth, measures = Truth(case, device), {}
        if case.timed:
            time.sleep(_IDLE_SECONDS)
        for method in methods(device):
            result, seconds = _run(method, case)
            measures[method.name] = truth.measure(method, result, seconds)
            if method.mode:
                results.update(_bits(np.where(np.isnan(result), np.nan, result)))  # A NaN's bits are not promised.
                broken += measures[method.name].broken_bounds
        (members, m, k), n, conditions = case.a.shape, case.b.shape[-1], np.sort(truth.conditions).tolist()
        median = conditions[len(conditions) // 2]
        outcomes.append(
            CaseResults(
                case.family, members, m, n, k, len(conditions), median, conditions[-1], measures, truth.rounding
            )
        )
    return Survey(_environment(device), seed, inputs.hexdigest(), results.hexdigest(), broken, outcomes)


def _run(method: Method, case: AccuracyCase) -> tuple[NDArray[Any], float | None]:
    """Return the method's result, and its best time if the case is timed.

    The first call loads kernels, and is not timed.
    """
    times: list[float] = []
    with np.errstate(all="ignore"):
        result = method.multiply(case.a, case.b)
        while case.timed and len(times) < _TIMINGS and sum(times) < _TIMING_SECONDS:
            start = time.perf_counter()
            result = method.multiply(case.a, case.b)
            times.append(time.perf_counter() - start)
    return result, min(times, default=None)


def _bits(array: NDArray[Any]) -> memoryview:
    """Return the array's bytes in little-endian order, so that its digest is the same on every machine."""
    return np.ascontiguousarray(array, array.dtype.newbyteorder("<")).data


def _environment(device: Device) -> dict[str, str]:
    blas = np.show_config("dicts").get("Build Dependencies", {}).get("blas", {})
    return {
        "device": device.name,
        "compute units": str(device.compute_units),
        "driver": device.driver,
        "system": f"{platform.system()} {platform.machine()}",
        "sdgemm": __version__,
        "Python": platform.python_version(),
        "numpy": np.__version__,
        "numpy's BLAS": f"{blas.get('name', 'unknown')} {blas.get('version', '')}".strip(),
        "mpmath": mpmath.__version__,
        "pyopencl": pyopencl.VERSION_TEXT,
    }
