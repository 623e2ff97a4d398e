"""Which of a test's cases are run, of all the devices, paths and modes that it is parametrised over.

PoCL takes seconds to compile each kernel, and most are kernels that the native engine has already run. So outside the
long profile, a test that runs on every device runs on PoCL only if it is marked, and then one case for each path:

    @pytest.mark.on_pocl                            the first case of each path
    @pytest.mark.on_pocl("thin-float-product")      the case with this id, less its device; for other paths the first
    @pytest.mark.on_pocl(mode="double-product")     the first case of each path that has these arguments
    @pytest.mark.on_pocl(family=Mma)                the same, where the argument may be any instance of a class

A test that asks for OpenCL itself, by the fixture `queue`, `opencl_device` or `opencl_cpu`, runs all its cases.
"""

import pytest

from sdgemm.core.device import Device
from sdgemm.gemm.families import PATHS, Int8Cpu, Tensor, needs_a_driver
from sdgemm.gemm.families.family import Family
from tests.support.devices import devices_under_test
from tests.support.extent import LONG


def device_label(device):
    """Return the part of a case's id that names its device."""
    return f"{device.kind}-{device.id}"


def devices_of(item):
    """Return the real devices among a case's arguments."""
    return [x for x in _values(item) if isinstance(x, Device) and x in devices_under_test()]


def mark_cases_outside_pocls_sample(items):
    """Mark as `unsampled` those cases of one test function that would run on PoCL, and that on_pocl does not choose."""
    on_pocl = [item for item in items if _pocl_of(item) and "opencl_device" not in item.fixturenames]
    if LONG or not on_pocl:
        return
    marker = on_pocl[0].get_closest_marker("on_pocl")
    chosen = _sample(on_pocl, marker.args, marker.kwargs) if marker else []
    for item in on_pocl:
        if item not in chosen:
            item.add_marker(pytest.mark.unsampled)


def _sample(items, ids, arguments):
    """Return one case for each path. A marker that matches no case is an error, so that no test stops unnoticed."""
    matching = [item for item in items if all(_matches(item.callspec.params[name], x) for name, x in arguments.items())]
    if not matching or not set(ids) <= set(map(_id_without_device, matching)):
        known = ", ".join(map(_id_without_device, items))
        raise ValueError(f"on_pocl names a case that {items[0].originalname} does not have. Its cases are: {known}.")
    by_path = {}
    for item in sorted(matching, key=lambda item: _id_without_device(item) not in ids):
        if not (is_impossible(item) or item.get_closest_marker("unsampled")):
            by_path.setdefault(tuple(x for x in _paths(item) if isinstance(x, str)), item)
    return list(by_path.values())


def _matches(value, wanted):
    return isinstance(value, wanted) if isinstance(wanted, type) else value == wanted


def _pocl_of(item):
    return next((x for x in devices_of(item) if x.kind == "cpu" and not x.is_native), None)


def _id_without_device(item):
    return f"-{item.callspec.id}-".replace(f"-{device_label(_pocl_of(item))}-", "-")[1:-1]


def _values(item):
    given = item.callspec.params if hasattr(item, "callspec") else {}
    return [x for value in given.values() for x in (value if type(value) is tuple else [value])]


def _paths(item):
    return [x for x in _values(item) if isinstance(x, Family) or (isinstance(x, str) and x in PATHS)]


def is_impossible(item):
    """Return whether a case asks a device for a path that it lacks: some need a driver, some the native engine."""
    paths, devices = _paths(item), [x for x in _values(item) if isinstance(x, Device)]
    if any(x in ("tensor", "packed-tensor", "mma", "wgmma", "mfma") or isinstance(x, Tensor) for x in paths):
        return any(x.is_native or x.miscompiles_emulations for x in devices)
    if any(x in ("int8", "vector") or isinstance(x, Int8Cpu) for x in paths):
        return not all(x.is_native for x in devices)
    return any(x.is_native for x in devices) and any(map(needs_a_driver, paths))
