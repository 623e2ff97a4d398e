"""Runs a benchmark, and returns its figures as plain data that can be written as JSON."""

import datetime
import os
import platform
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, replace
from importlib.metadata import PackageNotFoundError, version
from typing import Any, NamedTuple

from ... import __version__
from ...core.device import Device
from ...core.errors import DeviceError
from ...runtime.discovery import has_cuda_extra
from . import script, sweep
from .cases import Case
from .checking import Sample
from .comparison import Comparison
from .contenders import Contender, clblast_peers, numpy_peers, ours, torch_peers, torch_round_trip
from .float_product_peers import float_product_peers
from .limits import measure_limits
from .places import Host, Torch, home_of, random_pool, torch_place
from .rivals import find_blis, rival_peers
from .timing import host_seconds, time_in_turns

FORMAT_VERSION = 1
# The pause after a peer's turn on a CPU, in seconds. OpenBLAS's threads spin for a tenth of a second after a call.
_CPU_REST = 0.25
_ROUND_TRIP_TARGET = 2.0  # the speed target on a GPU when the operands and results are numpy arrays


class Agenda(NamedTuple):
    """Everything that one run is to measure."""

    cases: list[Case]
    routines: Sequence[Comparison] = ()
    script: bool = False  # whether to time the script of script.py
    sweep: int = 0  # the number of random cases
    seed: int = 0  # chooses the random cases
    swept: Sequence[str] = ()  # the routines that they are drawn from; by default, all whose peers are installed

    @property
    def length(self) -> int:
        return len(self.cases) + len(self.routines) + self.script + self.sweep


def run_agenda(device: Device, agenda: Agenda, rounds: int, on_case: Callable[[], None]) -> dict[str, Any]:
    """Check and time everything on the agenda, and return the figures. `on_case` is called after each item."""
    cases, routines = agenda.cases, agenda.routines
    room = sweep.most_elements(device) if agenda.sweep else 0
    host = Host(random_pool(cases + [routine.case for routine in routines], room), device)
    home, on_cpu = home_of(host, device), device.kind == "cpu"
    torch = home if isinstance(home, Torch) else None if on_cpu else torch_place(host, device)
    places = [home, torch] if torch and torch is not home and has_cuda_extra() and device.ptx_arch else [home]
    if agenda.sweep and not (on_cpu or torch):
        raise DeviceError(f"--sweep needs the baseline, which on {device.name} takes torch with CUDA. Install it.")
    limits = measure_limits(device)

    def peers(case: Case) -> Iterator[Contender]:
        """Return the case's peers on this device, with the baseline first."""
        return numpy_peers(case, host) if on_cpu else torch_peers(case, torch) if torch else iter(())

    def groups(case: Case) -> Iterator[tuple[Case, list[Contender]]]:
        """Yield each group of contenders that are timed together. On a GPU, a second group may use numpy arrays."""
        contenders = [ours(case, place, mode) for place in places for mode in case.modes]
        contenders += peers(case)
        for optional_peers in (rival_peers, clblast_peers, float_product_peers):
            contenders += optional_peers(case, host, device)
        yield case, contenders
        if case.all_peers and not on_cpu:
            round_trip = [torch_round_trip(case, host, torch)] if torch else []
            remark = f"{case.remark}, numpy in and out".removeprefix(", ")
            target = case.target and _ROUND_TRIP_TARGET
            yield replace(case, remark=remark, target=target), [ours(case, host, case.modes[0]), *round_trip]

    measured: list[dict[str, Any]] = []
    for whole in cases:
        sample = Sample(whole, host)
        for case, contenders in groups(whole):
            errors = [sample.error(contender) for contender in contenders]
            rows = _measure(case.flops, contenders, rounds, on_cpu)
            for row, error in zip(rows, errors, strict=True):
                row |= {"error": error, "target": case.target_for(row["mode"])}
                if floor := limits.floor(case, row["mode"]):
                    row |= {"share_of_limit": floor[0] / row["seconds"], "limit": floor[1]}
            measured.append(_entry(case, rows))
        on_case()
    for routine in routines:
        contenders = routine.contenders(places, host if on_cpu else torch)
        routine.check(contenders)
        rows = _measure(routine.case.flops * routine.share, contenders, rounds, on_cpu)
        for row in rows[: len(places)]:
            row["target"] = routine.target
        measured.append({"name": routine.name, "rows": rows})
        on_case()
    if agenda.script:
        rows = _measure(0, script.script_contenders(host), rounds, on_cpu)
        measured.append({"name": script.NAME, "rows": [rows[0] | {"target": script.TARGET}, rows[1]]})
        on_case()
    for drawn in sweep.sweep_cases(agenda.sweep, agenda.seed, device, agenda.swept or sweep.available_routines(device)):
        contenders = sweep.checked_contenders(drawn, home, torch or host)
        rows = _measure(drawn.trial.case.flops * drawn.trial.share, contenders, rounds, on_cpu, in_detail=False)
        measured.append(
            _entry(drawn.trial.case, rows) | {"name": drawn.name, "routine": drawn.routine, "data": drawn.data}
        )
        on_case()
    return {
        "format_version": FORMAT_VERSION,
        "date": datetime.date.today().isoformat(),
        "device": {key: asdict(device)[key] for key in ("id", "name", "kind", "driver", "compute_units")},
        "versions": {"sdgemm": __version__, "python": platform.python_version(), **dict(_versions())},
        "environment": {key: value for key, value in os.environ.items() if key.startswith(("OPENBLAS_", "OMP_NUM"))},
        "limits": asdict(limits),
        "cases": measured,
        "sweep": sweep.summary(agenda.seed, measured[-agenda.sweep :], device) if agenda.sweep else None,
    }


def _entry(case: Case, rows: list[dict[str, Any]]) -> dict[str, Any]:
    return {name: getattr(case, name) for name in ("name", "batch", "m", "n", "k", "dtype")} | {"rows": rows}


def _measure(
    flops: float, contenders: list[Contender], rounds: int, on_cpu: bool, in_detail: bool = True
) -> list[dict[str, Any]]:
    """Time the contenders, and return a row of figures for each. The caller fills in targets, limits and errors.

    Memory is measured only `in_detail`.
    """
    rests = [_CPU_REST if on_cpu and not x.name.startswith("sdgemm") else 0.01 for x in contenders]
    turns = time_in_turns(contenders, rounds, rests)
    baseline = next((min(x) for x, contender in zip(turns, contenders, strict=True) if contender.is_baseline), None)
    rows = []
    for contender, taken in zip(contenders, turns, strict=True):
        seconds, place = min(taken), contender.place
        rows.append(
            {
                "name": contender.name,
                "arrays": place.name,
                "mode": contender.mode,
                "seconds": seconds,
                "seconds_each_round": taken,
                "host_seconds": host_seconds(contender) if contender.mode and not isinstance(place, Host) else None,
                "flops_per_second": flops / seconds,
                "times_baseline": baseline and baseline / seconds,
                "extra_bytes": _extra_bytes(contender) if in_detail else None,
                **dict.fromkeys(("target", "share_of_limit", "limit", "error")),
            }
        )
    return rows


def _extra_bytes(contender: Contender) -> int | None:
    """Return the memory that a call uses beyond its results: as measured if possible, and otherwise as planned."""
    results: list[Any] = []
    peak = contender.place.peak_bytes(lambda: results.extend(contender.call()))
    contender.place.wait()
    return contender.working_bytes if peak is None else max(0, peak - sum(result.nbytes for result in results))


def _versions() -> Iterator[tuple[str, str]]:
    for name in ("numpy", "pyopencl", "torch", "scipy", "scikit-learn", "numkong"):
        try:
            yield name, version(name)
        except PackageNotFoundError:
            continue
    if blis := find_blis():
        yield "BLIS", blis.version
