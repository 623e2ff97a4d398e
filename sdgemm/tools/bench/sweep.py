"""Measures random calls of every routine, to find slow cases that the fixed suites miss.

Each case is timed beside its peer on normally distributed data, and beside itself on one other kind of data.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from importlib.util import find_spec
from itertools import cycle, islice
from statistics import geometric_mean
from typing import Any, NamedTuple
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from ...core.arithmetic import DOUBLE_PRODUCT, MODES
from ...core.device import Device
from ...core.errors import DeviceError
from ...core.memory import free_host_memory
from ...core.rates import flops
from .cases import Case
from .checking import Sample
from .contenders import Contender
from .inputs import KINDS_OF_DATA, Pair
from .places import Place
from .swept import ROUTINES
from .trial import Trial

PEER_SECONDS = 100e-6, 0.1  # A case is kept if its peer should take a time between these.
TARGETS = {"geometric_mean": 1.8, "worst": 0.8}  # for real products in double-product
DATA_TARGET = 0.25  # for any routine on any kind of data, beside itself on normal data
_MOST_PREPARED = 1 << 25  # elements of operands that must be made on the host, and not just viewed in the pool
_BYTES_PER_SECOND = {"cpu": 10e9, "gpu": 2e12}
_CHECKED, _WORST_SHOWN = 3, 5


class Drawn(NamedTuple):
    routine: str
    trial: Trial
    data: str | None  # the other kind of data on which it is timed

    @property
    def name(self) -> str:
        return ", ".join(filter(None, (f"{self.routine}: {self.trial.case.name}", self.trial.form)))


def most_elements(device: Device) -> int:
    """Return the most elements that a case may have in its two operands together, and in its result.

    The peer needs 12 bytes for each element, since it holds it in both float32 and float64.
    """
    memory = min(device.memory, 4 * device.max_allocation, 4 * free_host_memory())
    return min(1 << (27 if device.kind == "cpu" else 29), memory // 96)


def available_routines(device: Device) -> list[str]:
    """Return the routines whose peers are installed."""
    return [name for name, x in ROUTINES.items() if device.kind == "gpu" or not x.needs or find_spec(x.needs)]


def sweep_cases(count: int, seed: int, device: Device, routines: Sequence[str]) -> Iterator[Drawn]:
    """Return `count` random cases, of each routine in turn. A routine's cases do not depend on the other routines."""
    streams = [_cases_of(routine, seed, device) for routine in routines]
    return map(next, islice(cycle(streams), count))


def _cases_of(routine: str, seed: int, device: Device) -> Iterator[Drawn]:
    random, most = np.random.default_rng([seed, crc32(routine.encode())]), most_elements(device)
    while True:
        trial, data = ROUTINES[routine].draw(random), str(random.choice(list(KINDS_OF_DATA)))
        case = trial.case
        inputs, results = sum(case.operand_sizes), trial.results or case.batch * case.m * case.n
        is_small = inputs <= _MOST_PREPARED
        if max(inputs, results * (20 if routine == "Moments" else 1)) > most or not (is_small or routine in MODES):
            continue
        # The peer reads each operand, writes a copy and reads that. It does much the same to the results.
        seconds = trial.share * case.flops / flops(device, DOUBLE_PRODUCT)
        seconds += 20 * (inputs + results) / _BYTES_PER_SECOND[device.kind]
        if PEER_SECONDS[0] <= seconds <= PEER_SECONDS[1]:
            yield Drawn(routine, trial, data if is_small and trial.data else None)


def checked_contenders(drawn: Drawn, home: Place, peer_place: Place) -> list[Contender]:
    """Return our call, the peer's, and then ours on the other data. Both of ours have been checked."""
    trial = drawn.trial

    def bound(name: str, place: Place, case: Case, function: Any, **keywords: Any) -> Contender:
        a, b = place.operands(case)

        def call() -> tuple[Any, ...]:
            results = function(a, b, **keywords)
            return results if isinstance(results, tuple) else (results,)

        return Contender(name, place, call, is_baseline=not keywords)

    def ours(name: str, case: Case) -> Contender:
        contender = bound(name, home, case, trial.ours, device=home.call_device)
        if drawn.routine in MODES and not case.reshape:
            Sample(case, home.host).checked_values(replace(contender, mode=drawn.routine))
        else:
            _check(drawn, case, contender)
        return contender

    normal = replace(trial.case, reshape=trial.prepare)
    contenders = [ours("sdgemm", normal), bound(trial.peer_name, peer_place, normal, trial.peer)]
    if drawn.data:
        contenders.append(ours(f"sdgemm, {drawn.data}", replace(normal, reshape=lambda a, b: _as_kind(drawn, a, b))))
    return contenders


def _as_kind(drawn: Drawn, a: NDArray[Any], b: NDArray[Any]) -> Pair:
    """Return operands that hold the drawn kind of data."""
    assert drawn.data

    def changed(x: NDArray[Any], name: str) -> NDArray[Any]:
        if name not in drawn.trial.data.lower():
            return x
        x = x.copy("K")
        KINDS_OF_DATA[drawn.data or ""](x if name in drawn.trial.data else x.swapaxes(-1, -2))
        return x

    a, b = changed(a, "a"), changed(b, "b")
    return drawn.trial.prepare(a, b) if drawn.trial.prepare else (a, b)


@np.errstate(all="ignore")
def _check(drawn: Drawn, case: Case, contender: Contender) -> None:
    """Raise a DeviceError unless a few elements of the result agree with the routine's definition."""
    result, (a, b) = contender.call()[0], contender.place.host.operands(case)
    if case.batch > 1:
        result, a, b = result[-1], a[-1], b[-1]
    for i, j in np.random.default_rng(0).integers(0, result.shape, (_CHECKED, 2)).tolist():
        value, terms = drawn.trial.definition(a, b, contender.place.column(result, j), i, j)
        total = terms.sum()
        if np.isfinite(total) != np.isfinite(value):
            # A solve's terms hold its own results, so Inf or NaN spreads to them from any later row.
            is_right = drawn.routine.startswith("trs") and not np.isfinite(b[i:, j]).all()
        else:
            is_right = not abs(value - total) > drawn.trial.tolerance * abs(terms).sum() + 1e-40 * len(terms)
        if not is_right:
            raise DeviceError(
                f"{contender.name} gave {value} for {total} in {drawn.name}. Please report this, with `sdgemm devices`."
            )


def summary(seed: int, cases: list[dict[str, Any]], device: Device) -> dict[str, Any]:
    """Return a sweep's figures, as a whole and for each routine. `cases` are the entries that run.py has measured."""
    ranked = sorted((case["rows"][0]["times_baseline"], case["name"]) for case in cases)
    by_routine = {name: [case for case in cases if case["routine"] == name] for name in ROUTINES}
    return {
        "seed": seed,
        "count": len(ranked),
        "geometric_mean": geometric_mean(ratio for ratio, _ in ranked),
        "slower_than_baseline": sum(ratio < 1 for ratio, _ in ranked),
        "worst": [{"name": name, "times_baseline": ratio} for ratio, name in ranked[:_WORST_SHOWN]],
        "targets": TARGETS,
        "routines": {name: _routine_summary(name, own, device) for name, own in by_routine.items() if own},
    }


def _routine_summary(routine: str, cases: list[dict[str, Any]], device: Device) -> dict[str, Any]:
    ranked = sorted((case["rows"][0]["times_baseline"], case["name"]) for case in cases)
    on_data = [
        (case["rows"][0]["seconds"] / case["rows"][2]["seconds"], f"{case['name']}, {case['data']}")
        for case in cases
        if case["data"]
    ]
    targets, worst_data = ROUTINES[routine].targets, min(on_data, default=None)
    return {
        "count": len(cases),
        "geometric_mean": geometric_mean(ratio for ratio, _ in ranked),
        "worst": {"name": ranked[0][1], "ratio": ranked[0][0], "target": targets and targets[device.kind == "cpu"]},
        "worst_data": worst_data and {"name": worst_data[1], "ratio": worst_data[0], "target": DATA_TARGET},
    }
