"""Runs cases, and gives the figures as plain data."""

import datetime
import os
import platform
from collections.abc import Callable, Iterator
from dataclasses import asdict
from importlib.metadata import PackageNotFoundError, version
from typing import Any

from .. import __version__
from ..core.arithmetic import DOUBLE_PRODUCT
from ..core.device import Device
from ..runtime.discovery import has_cuda_extra
from .cases import Case
from .checking import Sample
from .contenders import BASELINE, Contender, clblast_peers, numpy_peers, ours, torch_peers, torch_round_trip
from .limits import Limits, measure_limits
from .places import Host, Torch, home_of, random_pool, torch_place
from .timing import host_seconds, time_in_turns

FORMAT_VERSION = 1
_CPU_REST = 0.25  # OpenBLAS's threads spin for about a tenth of a second after a call.
_ROUND_TRIP_TARGET = 2.0


def run_cases(device: Device, cases: list[Case], rounds: int, on_case: Callable[[], None]) -> dict[str, Any]:
    pool = random_pool(cases)
    host, home = Host(pool, device), home_of(pool, device)
    torch = home if isinstance(home, Torch) else torch_place(pool, device) if device.kind == "gpu" else None
    limits = measure_limits(device)

    def groups(case: Case) -> Iterator[tuple[str, float | None, list[Contender]]]:
        contenders = [ours(case, home, mode) for mode in case.modes]
        if device.kind == "cpu":
            yield case.name, case.target, [*contenders, *numpy_peers(case, host), *clblast_peers(case, host, device)]
            return
        if torch and torch is not home and has_cuda_extra() and device.ptx_arch:
            contenders += [ours(case, torch, mode) for mode in case.modes]
        peers = torch_peers(case, torch) if torch else ()
        yield case.name, case.target, [*contenders, *peers, *clblast_peers(case, host, device)]
        if case.all_peers:
            round_trip = [torch_round_trip(case, host, torch)] if torch else []
            target = case.target and _ROUND_TRIP_TARGET
            yield f"{case.name}, numpy in and out", target, [ours(case, host, case.modes[0]), *round_trip]

    measured = []
    for case in cases:
        sample = Sample(case, host)
        for name, target, contenders in groups(case):
            rows = _measure(case, contenders, sample, limits, rounds, _CPU_REST if device.kind == "cpu" else 0.01)
            for row in rows:
                row["target"] = target if row["mode"] == DOUBLE_PRODUCT else None
            measured.append({"name": name, "batch": case.batch, "m": case.m, "n": case.n, "k": case.k, "rows": rows})
        on_case()
    return {
        "format_version": FORMAT_VERSION,
        "date": datetime.date.today().isoformat(),
        "device": {key: asdict(device)[key] for key in ("id", "name", "kind", "driver", "compute_units")},
        "versions": {"sdgemm": __version__, "python": platform.python_version(), **dict(_versions())},
        "environment": {key: value for key, value in os.environ.items() if key.startswith(("OPENBLAS_", "OMP_NUM"))},
        "limits": asdict(limits),
        "cases": measured,
    }


def _measure(
    case: Case, contenders: list[Contender], sample: Sample, limits: Limits, rounds: int, rest: float
) -> list[dict[str, Any]]:
    errors = [sample.error(contender) for contender in contenders]
    turns = time_in_turns(contenders, rounds, rest)
    baseline = next(
        (min(x) for x, contender in zip(turns, contenders, strict=True) if contender.name == BASELINE), None
    )
    rows = []
    for contender, error, taken in zip(contenders, errors, turns, strict=True):
        seconds, place = min(taken), contender.place
        floor, limit = limits.floor(case, contender.mode) if contender.mode else (None, None)
        rows.append(
            {
                "name": contender.name,
                "arrays": place.name,
                "mode": contender.mode,
                "seconds": seconds,
                "seconds_each_round": taken,
                "host_seconds": host_seconds(contender) if contender.mode and not isinstance(place, Host) else None,
                "flops_per_second": case.flops / seconds,
                "times_baseline": baseline and baseline / seconds,
                "share_of_limit": floor and floor / seconds,
                "limit": limit,
                "error": error,
                "extra_bytes": _extra_bytes(contender),
            }
        )
    return rows


def _extra_bytes(contender: Contender) -> int | None:
    """The peak, less the results themselves."""
    results: list[Any] = []
    peak = contender.place.peak_bytes(lambda: results.extend(contender.call()))
    contender.place.wait()
    return contender.working_bytes if peak is None else max(0, peak - sum(result.nbytes for result in results))


def _versions() -> Iterator[tuple[str, str]]:
    for name in ("numpy", "pyopencl", "torch", "numkong"):
        try:
            yield name, version(name)
        except PackageNotFoundError:
            continue
