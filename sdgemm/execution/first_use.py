"""Tries a matrix instruction on a known case before it is trusted on a device."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import reference
from ..core.arithmetic import DOUBLE_PRODUCT, INTEGER
from ..core.device import Device
from ..core.errors import DeviceError
from ..core.layout import row_major
from ..core.plan import Family, Plan
from ..core.problem import Problem, Request, make_problem
from ..families import OnInt8
from ..planning.planner import make_plan
from ..runtime.discovery import failed_to_start
from ..runtime.native.library import library
from .operation import Operation
from .staged import run_staged

# Threads that meet an instruction together each try it, so that none waits for another.
_trusted: set[tuple[Device, str]] = set()
_set_aside: dict[Device, set[str]] = {}  # paths


def current_plan(problem: Problem, device: Device, on_host: bool, path: object, memory_limit: int | None) -> Plan:
    """The plan, given what is known so far. Nothing is run."""
    return make_plan(problem, device, on_host, path, memory_limit, frozenset(_set_aside.get(device, ())))


def trusted_plan(problem: Problem, device: Device, on_host: bool, path: object, memory_limit: int | None) -> Plan:
    while True:
        plan = current_plan(problem, device, on_host, path, memory_limit)
        family = plan.family
        if family.instruction is None or (device, family.instruction) in _trusted:
            return plan
        if not (fault := _fault(family, device)):
            _trusted.add((device, family.instruction))
        elif family.path not in (set_aside := _set_aside.setdefault(device, set())):
            set_aside.add(family.path)
            message = f"The {family.path} path is set aside on {device.name}, and a slower one is used: {fault}"
            warnings.warn(message, RuntimeWarning, stacklevel=2)


def _fault(family: Family, device: Device) -> str | None:
    if device.is_native and not library.sdgemm_allow_amx():
        return "the system does not let this process use AMX."
    mode, (a, b, expected) = (INTEGER, _int8_case()) if isinstance(family, OnInt8) else (DOUBLE_PRODUCT, _float_case())
    cd = np.zeros_like(expected)
    layouts = (row_major(x.dtype.name, x.shape) for x in (a, b))
    problem, _ = make_problem(Request(mode, next(layouts), next(layouts), None, None, True, False, True, False, True))
    plan = make_plan(problem, device, True, family)
    places = Operation.of(
        plan, [(0, x if isinstance(x, int) else x.ctypes.data) for x in (a, b, 0, 0, 0, cd, 0, 0)]
    ).places
    try:
        run_staged(plan, [address for _, address in places], 1.0, 0.0)
    except DeviceError as error:
        if isinstance(error, MemoryError) or failed_to_start(device):  # That says nothing about the instruction.
            raise
        return str(error)
    return None if cd.tobytes() == expected.tobytes() else "its result for a known product has wrong bits."


def _float_case() -> tuple[NDArray[Any], ...]:
    m, n, k = 19, 11, 37
    random = np.random.default_rng(0)
    # With magnitudes this far apart nearly every add rounds, so another order or another lane shows.
    a, b = (np.ldexp(random.standard_normal(s), random.integers(-12, 12, s)).astype("f4") for s in ((m, k), (k, n)))
    a[0], b[:, 0] = np.ldexp(a[0], -135), np.ldexp(b[:, 0], -135)  # subnormals
    return a, b, reference.sdgemm(a, b, mode=DOUBLE_PRODUCT)[0]


def _int8_case() -> tuple[NDArray[Any], ...]:
    m, n, k = 67, 35, 133
    a, b = (np.random.default_rng(shape).integers(-128, 128, shape, np.int8) for shape in ((m, k), (k, n)))
    return a, b, reference.int8_gemm(a, b)
