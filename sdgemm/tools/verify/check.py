"""Runs the known cases on a device, and compares the digests of their results with those in digests.json."""

import hashlib
import json
from collections.abc import Iterable
from functools import cache
from importlib import import_module
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np

from ...core.device import Device
from ...gemm.functions import explain
from .cases import Case

DIGESTS = Path(__file__).with_name("digests.json")  # tests/tools/test_verify.py holds them to sdgemm.reference.


def digest(results: Iterable[Any]) -> str:
    """Return a hash of some arrays' shapes, types and bits. A NaN's sign and payload are not promised, and left out."""
    hashed = hashlib.sha256()
    for result in map(np.asarray, results):
        for part in (result.real, result.imag) if np.iscomplexobj(result) else (result,):
            is_nan = np.isnan(part)
            hashed.update(f"{part.shape} {part.dtype.name}".encode())
            hashed.update(is_nan.tobytes() + np.where(is_nan, 0, part).tobytes())
    return hashed.hexdigest()[:16]


def results_on(device: Device, case: Case) -> tuple[Any, ...]:
    """Run a case, and return the arrays that it gives."""
    routine = attrgetter(case.routine)(import_module("sdgemm"))
    if case.routine in ("Gram", "Moments"):
        (rows,) = case.arguments
        sums = routine(rows.shape[1], device=device).update(rows[:123]).update(rows[123:])
        return (sums.result(),) if case.routine == "Gram" else (sums.mean(), sums.gram(), sums.cov())
    keywords: dict[str, Any] = case.keywords | {"device": device}
    if case.as_if_large:
        large = np.empty((4096, 4096), np.float32)  # Its memory is never touched.
        keywords["path"] = explain(large, large, **keywords).path
    # A product writes into the cd that it is given, and the case must serve the next device too.
    arguments = (x.copy() if isinstance(x, np.ndarray) else x for x in case.arguments)
    results = routine(*arguments, **keywords)
    return results if isinstance(results, tuple) else (results,)


@cache
def _shipped() -> dict[str, str]:
    return dict(json.loads(DIGESTS.read_text(encoding="utf-8")))


def fault(device: Device, case: Case) -> str | None:
    """Return what is wrong with a case on a device, or None if it gives the release's bits."""
    try:
        found = digest(results_on(device, case))
    except Exception as error:  # Whatever a faulty device causes belongs in the report, beside the other cases.
        return f"{type(error).__name__}: {' '.join(str(error).split())}"
    expected = _shipped()[case.name]
    return None if found == expected else f"its digest is {found}, and should be {expected}"
