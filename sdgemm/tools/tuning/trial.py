"""Checks and times one candidate configuration. A separate process does so, since a failing driver may crash it."""

import multiprocessing
import os
import signal
from functools import lru_cache
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

import numpy as np

from ... import reference
from ...core.choices import Mode
from ...core.device import Device
from ...core.errors import DeviceError
from ...gemm.families.family import Family
from ...gemm.functions import sdgemm
from ...runtime.discovery import find_device
from ..bench.cases import Case
from ..bench.checking import Sample
from ..bench.contenders import ours
from ..bench.places import Host, Place, home_of, random_pool
from ..bench.timing import time_in_turns
from .candidates import representatives


class Trial(NamedTuple):
    """A contest on one case between the best configuration so far, the incumbent, and a candidate."""

    mode: Mode
    case: Case
    incumbent: Family
    candidate: Family


class Outcome(NamedTuple):
    """The result of a trial. If both fields are None, the candidate worked but was not clearly faster."""

    speedup: float | None = None  # over the incumbent, if the candidate is faster by more than the noise
    failure: str | None = None  # why the candidate could not be used


def clear_speedup(incumbent: list[float], candidate: list[float]) -> float | None:
    """Return the ratio of the best times if the candidate is over 3 % faster and won every round, or else None."""
    ratio = min(incumbent) / min(candidate)
    return ratio if ratio > 1.03 and all(x > y for x, y in zip(incumbent, candidate, strict=True)) else None


@lru_cache(maxsize=1)
def _places(device: Device) -> tuple[Host, Place]:
    host = Host(random_pool(list(representatives(device).values())), device)
    return host, home_of(host, device)


@lru_cache(maxsize=16)
def _sample(case: Case, device: Device) -> Sample:
    return Sample(case, _places(device)[0])


def run_trial(device: Device, trial: Trial) -> Outcome:
    """Check the candidate's bits, and time it against the incumbent. Raise DeviceError if any bit is wrong."""
    mode, case, incumbent, candidate = trial
    host, home = _places(device)
    # This product has partial tiles along every axis, and its k is longer than one segment of a sum.
    a, b = host.operands(Case(min(case.m, 131) + 2, min(case.n, 67), 4096 + 37, transposes=case.transposes))
    cd = sdgemm(a, b, mode=mode, device=device, path=candidate).cd  # type: ignore[call-overload]
    if not np.array_equal(cd, reference.sdgemm(a, b, mode=mode)[0]):
        raise DeviceError("it gave wrong bits")
    pair = [ours(case, home, mode, family) for family in (incumbent, candidate)]
    for contender in pair:
        _sample(case, device).checked_values(contender)
    if not clear_speedup(*time_in_turns(pair, 2, (0, 0))):
        return Outcome()
    # The verdict comes from fresh rounds, so that luck in the first two does not count.
    return Outcome(clear_speedup(*time_in_turns(pair, 7, (0, 0))))


def _serve(device_id: str, pipe: Connection) -> None:
    """Run trials from the pipe and send back their outcomes. This is the worker process's main function."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # Silence stderr, since a compiler's complaints about a candidate are of no use to the user.
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    device = find_device(device_id)
    while True:
        trial = pipe.recv()
        try:
            pipe.send(run_trial(device, trial))
        except (DeviceError, MemoryError) as error:
            pipe.send(Outcome(failure=str(error).splitlines()[0]))


class Worker:
    """The process that runs trials. It is replaced after any failure, which may have left the device unusable."""

    def __init__(self, device: Device) -> None:
        self._device = device
        self._process: Any = None

    def run(self, trial: Trial, timeout: float) -> Outcome | None:
        """Return the trial's outcome, or None if it takes more than `timeout` seconds."""
        if self._process is None:
            context = multiprocessing.get_context("spawn")
            self._pipe, theirs = context.Pipe()
            self._process = context.Process(target=_serve, args=(self._device.id, theirs), daemon=True)
            self._process.start()
            theirs.close()
        try:
            self._pipe.send(trial)
            outcome: Outcome | None = self._pipe.recv() if self._pipe.poll(timeout) else None
        except (EOFError, OSError):
            outcome = Outcome(failure="it ended its process")
        if outcome is None or outcome.failure:
            self.close()
        return outcome

    def close(self) -> None:
        if self._process is not None:
            self._process.kill()
            self._process.join()
            self._pipe.close()
            self._process = None
