"""Tries a matrix instruction on a known case before it is trusted on a device."""

import threading
import warnings

import numpy as np

from .. import reference
from ..core.device import Device
from ..core.errors import DeviceError
from ..core.layout import row_major
from ..core.plan import Plan
from ..core.problem import Problem, Request, make_problem
from ..paths import Tensor
from ..planning.planner import make_plan
from .host import run_on_host

_lock = threading.Lock()
_trusted: set[tuple[Device, int, int]] = set()
_set_aside: dict[Device, frozenset[str]] = {}
_NONE: frozenset[str] = frozenset()


def current_plan(problem: Problem, device: Device, on_host: bool, path: object, memory_limit: int | None) -> Plan:
    """The plan, given what is known so far. Nothing is run."""
    return make_plan(problem, device, on_host, path, memory_limit, _set_aside.get(device, _NONE))


def trusted_plan(problem: Problem, device: Device, on_host: bool, path: object, memory_limit: int | None) -> Plan:
    plan = current_plan(problem, device, on_host, path, memory_limit)
    config = plan.config
    if not isinstance(config, Tensor) or (instruction := (device, config.mma_m, config.mma_k)) in _trusted:
        return plan
    with _lock:
        if instruction not in _trusted and device not in _set_aside:
            if fault := _fault(config, device):
                _set_aside[device] = frozenset({config.path})
                message = f"The tensor path is set aside on {device.name}, and a slower one is used: {fault}"
                warnings.warn(message, RuntimeWarning, stacklevel=2)
            else:
                _trusted.add(instruction)
    return current_plan(problem, device, on_host, path, memory_limit)


def _fault(config: Tensor, device: Device) -> str | None:
    m, n, k = 19, 11, 37
    random = np.random.default_rng(0)
    # With magnitudes this far apart nearly every add rounds, so another order or another lane shows.
    a, b = (np.ldexp(random.standard_normal(s), random.integers(-12, 12, s)).astype("f4") for s in ((m, k), (k, n)))
    a[0], b[:, 0] = np.ldexp(a[0], -135), np.ldexp(b[:, 0], -135)  # subnormals
    cd = np.full((m, n), np.nan)
    layouts = row_major("float32", a.shape), row_major("float32", b.shape)
    problem, _ = make_problem(Request("double-product", *layouts, None, None, True, False, True, False, True))
    plan = make_plan(problem, device, True, config)
    operands = (b, a) if plan.transposed else (a, b)
    try:
        run_on_host(plan, [*(x.ctypes.data for x in operands), 0, 0, 0, cd.ctypes.data, 0], 1.0, 0.0)
    except DeviceError as error:
        return str(error)
    expected, _ = reference.sdgemm(a, b, mode="double-product")
    return None if cd.tobytes() == expected.tobytes() else "its result for a known product has wrong bits."
