"""Runs every method on every case, and collects all the figures that a report gives."""

import hashlib
import os
import platform
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from importlib import metadata
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ... import __version__
from ...core.device import Device
from .cases import AccuracyCase
from .measures import Measures, RoundingLoss, Truth
from .methods import Method, methods

_IDLE_SECONDS = 0.3  # A BLAS's threads spin for a while after a call, and would slow ours.
_ROUNDS = 5
_CALLS_PER_TURN = 3
_TIMING_SECONDS = 1.0  # A method that has taken this long is not timed again.
_BLAS_SETTINGS = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OMP_NUM_THREADS")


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

    def milliseconds(self, method: str) -> float:
        seconds = self.methods[method].seconds
        assert seconds, "the case is timed"
        return 1000 * seconds

    def gflops(self, method: str) -> float:
        return 2 * self.members * self.m * self.n * self.k / self.milliseconds(method) / 1e6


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
    """Make each case, and measure every method on it."""
    inputs, results = hashlib.sha256(), hashlib.sha256()
    outcomes, broken = [], 0
    for make in makers:
        case = make()
        inputs.update(_bits(case.a))
        inputs.update(_bits(case.b))
        truth, measures = Truth(case, device), {}
        seconds = _best_times(methods(device), case) if case.timed else {}
        for method in methods(device):
            result = _multiply(method, case)
            measures[method.name] = truth.measure(method, result, seconds.get(method.name))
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


def _multiply(method: Method, case: AccuracyCase) -> NDArray[Any]:
    with np.errstate(all="ignore"):
        return method.multiply(case.a, case.b)


def _best_times(contenders: Sequence[Method], case: AccuracyCase) -> dict[str, float]:
    """Return each method's shortest time for a whole call, in seconds.

    The methods take turns in several rounds, so that a slow spell of the machine does not fall on one of them alone.
    A round starts with a pause, and numpy's methods come last in it, so that its threads are idle while ours run.
    """
    times: dict[str, list[float]] = {method.name: [] for method in contenders}
    for _ in range(_ROUNDS):
        time.sleep(_IDLE_SECONDS)
        for method in contenders:
            taken = times[method.name]
            if sum(taken) < _TIMING_SECONDS:
                _multiply(method, case)  # This call is not timed. It loads kernels, wakes threads and fills caches.
            for _ in range(_CALLS_PER_TURN):
                if sum(taken) < _TIMING_SECONDS:
                    start = time.perf_counter()
                    _multiply(method, case)
                    taken.append(time.perf_counter() - start)
    return {name: min(taken) for name, taken in times.items()}


def _bits(array: NDArray[Any]) -> memoryview:
    """Return the array's bytes in little-endian order, so that its digest is the same on every machine."""
    return np.ascontiguousarray(array, array.dtype.newbyteorder("<")).data


def _environment(device: Device) -> dict[str, str]:
    return {
        "device": device.name,
        "compute units": str(device.compute_units),
        "driver": device.driver,
        "system": f"{platform.system()} {platform.machine()}",
        "sdgemm": __version__,
        "Python": platform.python_version(),
        "numpy": np.__version__,
        "numpy's BLAS": _blas(),
        "mpmath": _version("mpmath"),
        "pyopencl": _version("pyopencl"),
    }


def _blas() -> str:
    """Return the name and version of numpy's BLAS, with any environment variables that may be slowing it."""
    blas = np.show_config("dicts").get("Build Dependencies", {}).get("blas", {})
    settings = [f"{name}={os.environ[name]}" for name in _BLAS_SETTINGS if name in os.environ]
    return ", ".join([f"{blas.get('name', 'unknown')} {blas.get('version', '')}".strip(), *settings])


def _version(package: str) -> str:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return "not installed"
