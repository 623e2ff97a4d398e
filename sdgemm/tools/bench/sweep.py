"""Draws random shapes, types and layouts, to find slow cases that the fixed suites miss."""

from collections.abc import Callable, Iterator
from itertools import islice
from statistics import geometric_mean
from typing import Any

import numpy as np

from ...core.arithmetic import DOUBLE_PRODUCT
from ...core.device import Device
from ...core.memory import free_host_memory
from ...core.rates import flops
from .cases import Case

BASELINE_SECONDS = 100e-6, 0.1  # A case is kept if the baseline's time lies between these.
TARGETS = {"geometric_mean": 1.8, "worst": 0.8}
_NARROW_TYPES = ("float16", "bfloat16", "int16", "int8", "uint8")
_WORST_SHOWN = 5


def most_elements(device: Device) -> int:
    """Return the most elements that a case may have in its two operands together, and in its result.

    The baseline needs 12 bytes for each element, since it holds it in both float32 and float64.
    """
    memory = min(device.memory, 4 * device.max_allocation, 4 * free_host_memory())
    return min(1 << (27 if device.kind == "cpu" else 29), memory // 96)


def draws(seed: int) -> Iterator[Case]:
    """Yield random cases without end. The lengths are log-uniform, from 1 to 2^20."""
    random = np.random.default_rng(seed)
    while True:
        m, n, k, batch = (int(2**power) for power in random.uniform(0, 20, 4))
        transposes, dtype = "".join(random.choice(list("nt"), 2)), str(random.choice(_NARROW_TYPES))
        is_batch, is_narrow = random.random(2) < (0.25, 0.5)
        yield Case(m, n, k, batch if is_batch else 1, transposes, dtype=dtype if is_narrow else "float32")


def sweep_cases(count: int, seed: int, device: Device, baseline_seconds: Callable[[Case], float]) -> Iterator[Case]:
    """Return the first `count` random cases that fit in memory and take the baseline a suitable time."""
    least, most = BASELINE_SECONDS
    size = most_elements(device)

    def is_kept(case: Case) -> bool:
        if max(sum(case.operand_sizes), case.batch * case.m * case.n) > size:
            return False
        return case.flops < 3 * most * flops(device, DOUBLE_PRODUCT) and least <= baseline_seconds(case) <= most

    return islice(filter(is_kept, draws(seed)), count)


def summary(seed: int, cases: list[dict[str, Any]]) -> dict[str, Any]:
    """Return a sweep's geometric mean and its worst cases. `cases` are the measured entries that run.py makes."""
    ranked = sorted((case["rows"][0]["times_baseline"], case["name"]) for case in cases)
    return {
        "seed": seed,
        "count": len(ranked),
        "geometric_mean": geometric_mean(ratio for ratio, _ in ranked),
        "slower_than_baseline": sum(ratio < 1 for ratio, _ in ranked),
        "worst": [{"name": name, "times_baseline": ratio} for ratio, name in ranked[:_WORST_SHOWN]],
        "targets": TARGETS,
    }
