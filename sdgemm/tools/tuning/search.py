"""The search: each mode and shape class gets a candidate in turn, until the time is up."""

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
    total: int
    tried: int = 0
    failures: list[tuple[Family, str]] = field(default_factory=list)
    gains: dict[tuple[str, str], tuple[Family, float]] = field(default_factory=dict)


def search(device: Device, modes: Sequence[Mode], seconds: float, advance: Callable[[float], None]) -> Findings:
    """Each gain is saved when it is found, so an interrupted search loses nothing."""
    with warnings.catch_warnings(action="ignore"):  # A stale or damaged file is about to be replaced.
        tuning = dict(load_tuning(device))
    save_tuning(device, tuning)  # If it cannot be written, say so before the search.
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
