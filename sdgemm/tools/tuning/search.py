"""The tuner's search, which tries one candidate for each mode and shape class in turn, until the time is up."""

import time
import warnings
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from itertools import zip_longest

from ...core.choices import Mode
from ...core.device import Device
from ...gemm.families.family import Family
from ...gemm.planning.choose import shipped_family
from ...gemm.planning.tuned import load_tuning, save_tuning
from .candidates import candidates, representatives
from .trial import Trial, Worker

_MOST_TRIAL_SECONDS = 90


@dataclass
class Findings:
    """What a search tried and found."""

    total: int  # the number of candidates, tried or not
    tried: int = 0
    failures: list[tuple[Family, str]] = field(default_factory=list)
    # For each (mode, shape class) that improved, this holds the best configuration and its speedup.
    gains: dict[tuple[str, str], tuple[Family, float]] = field(default_factory=dict)


def search(device: Device, modes: Sequence[Mode], seconds: float, advance: Callable[[float], None]) -> Findings:
    """Search for about `seconds`, and save the faster configurations in the device's tuning file.

    Each gain is saved when it is found, so an interrupted search loses nothing. `advance` is given the seconds that
    each trial took.
    """
    with warnings.catch_warnings(action="ignore"):  # A stale or damaged file is about to be replaced.
        tuning = dict(load_tuning(device))
    save_tuning(device, tuning)  # If the file cannot be written, this fails before any time is spent.
    cases = representatives(device)
    best = {
        (mode, shape): tuning.get((mode, shape)) or shipped_family(device, mode, shape)
        for mode in modes
        for shape in cases
    }
    queues = [[(key, x) for x in candidates(device, key[0], cases[key[1]], family)] for key, family in best.items()]
    order = [entry for turn in zip_longest(*queues) for entry in turn if entry]

    findings, deadline = Findings(len(order)), time.monotonic() + seconds
    with closing(Worker(device)) as worker:
        for key, candidate in order:
            start = time.monotonic()
            trial = Trial(key[0], cases[key[1]], best[key], candidate)
            outcome = worker.run(trial, max(0, min(deadline - start, _MOST_TRIAL_SECONDS)))
            advance(time.monotonic() - start)
            if outcome is None and time.monotonic() >= deadline:
                break
            findings.tried += 1
            if outcome is None or outcome.failure:
                findings.failures.append((candidate, (outcome and outcome.failure) or "it took too long"))
            elif outcome.speedup:
                best[key] = tuning[key] = candidate
                findings.gains[key] = candidate, outcome.speedup * findings.gains.get(key, (None, 1.0))[1]
                save_tuning(device, tuning)
    return findings
