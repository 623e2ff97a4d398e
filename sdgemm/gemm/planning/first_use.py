"""Tries a matrix instruction on a known product before it is trusted on a device, and avoids it if that fails."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ... import reference
from ...calls.plan import Site
from ...calls.staging import run_staged
from ...calls.views import View
from ...core.arithmetic import DOUBLE_PRODUCT, INTEGER
from ...core.device import Device
from ...core.errors import DeviceError
from ...core.launch import UNSCALED
from ...core.layout import row_major
from ...runtime.base import Address
from ...runtime.discovery import failed_to_start
from ...runtime.native.library import library
from ..families import Family, OnInt8
from ..forms import Factor
from ..problem import CD, A, B, Problem, make_problem
from .planner import make_plan
from .schedule import ProductPlan

# Threads that meet a new instruction together each try it, so that none waits for another.
_trusted: set[tuple[Device, str]] = set()
_set_aside: dict[Device, set[str]] = {}  # the paths that have failed on each device


def current_plan(problem: Problem, site: Site, path: str | Family | None) -> ProductPlan:
    """Return the plan that avoids the paths which are known to fail. Nothing is run."""
    return make_plan(problem, site, path, frozenset(_set_aside.get(site.device, ())))


def trusted_plan(problem: Problem, site: Site, path: str | Family | None) -> ProductPlan:
    """Return a plan whose matrix instruction, if it has one, has given the right bits on the device."""
    while True:
        plan = current_plan(problem, site, path)
        family, device = plan.family, site.device
        if family.instruction is None or (device, family.instruction) in _trusted:
            return plan
        if not (fault := _fault(family, device)):
            _trusted.add((device, family.instruction))
        elif family.path not in (set_aside := _set_aside.setdefault(device, set())):
            set_aside.add(family.path)
            message = f"The {family.path} path is set aside on {device.name}, and a slower one is used: {fault}"
            warnings.warn(message, RuntimeWarning, stacklevel=2)


def _fault(family: Family, device: Device) -> str | None:
    """Run a known product, and return what went wrong, if anything did."""
    if device.is_native and not library.sdgemm_allow_amx():
        return "the system does not let this process use AMX."
    mode, (a, b, expected) = (INTEGER, _int8_case()) if isinstance(family, OnInt8) else (DOUBLE_PRODUCT, _float_case())
    arrays = {A: a, B: b, CD: np.zeros_like(expected)}
    views = {index: View(row_major(x.dtype.name, x.shape), 0) for index, x in arrays.items()}
    plan = make_plan(make_problem(mode, Factor(views[A]), Factor(views[B]), views[CD]), Site(device, True), family)
    addresses = [
        Address(None, arrays[index].ctypes.data if index in arrays else 0) for index in range(len(plan.arrays))
    ]
    try:
        run_staged(plan, plan.arranged(addresses), UNSCALED)
    except DeviceError as error:
        if isinstance(error, MemoryError) or failed_to_start(device):  # That says nothing about the instruction.
            raise
        return str(error)
    return None if arrays[CD].tobytes() == expected.tobytes() else "its result for a known product has wrong bits."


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
