"""Which of a test's cases are run, of all the devices, paths and modes that it is parametrised over."""

from itertools import filterfalse
from zlib import crc32

from sdgemm.core.device import Device
from sdgemm.gemm.families import PATHS, Int8Cpu, Tensor, needs_a_driver
from sdgemm.gemm.families.family import Family
from tests.support.devices import devices_under_test
from tests.support.extent import LONG


def devices_of(item):
    return [x for x in _values(item) if isinstance(x, Device) and x in devices_under_test()]


def selected(items):
    """PoCL takes seconds to compile each kernel, and most are those that the native engine has already run. So outside
    the long profile it takes only the tests that are marked for it, and of each, one case for each path."""
    groups = {}
    for item in filterfalse(_is_impossible, items):
        on_pocl = any(x.kind == "cpu" and not x.is_native for x in devices_of(item))
        if LONG or not on_pocl or "opencl_device" in item.fixturenames:
            groups[item] = [item]
        elif _is_marked_for_pocl(item):
            groups.setdefault((item.function, *(x for x in _paths(item) if isinstance(x, str))), []).append(item)
    return [alike[crc32(alike[0].nodeid.encode()) % len(alike)] for alike in groups.values()]


def _is_marked_for_pocl(item):
    mark = item.get_closest_marker("on_pocl")
    return mark and set(mark.args) <= set(_paths(item))


def _values(item):
    given = item.callspec.params if hasattr(item, "callspec") else {}
    return [x for value in given.values() for x in (value if type(value) is tuple else [value])]


def _paths(item):
    return [x for x in _values(item) if isinstance(x, Family) or (isinstance(x, str) and x in PATHS)]


def _is_impossible(item):
    """Some paths exist on one side only."""
    paths, devices = _paths(item), [x for x in _values(item) if isinstance(x, Device)]
    if any(x in ("tensor", "packed-tensor", "mma", "wgmma", "mfma") or isinstance(x, Tensor) for x in paths):
        return any(x.is_native or x.miscompiles_emulations for x in devices)
    if any(x in ("int8", "vector") or isinstance(x, Int8Cpu) for x in paths):
        return not all(x.is_native for x in devices)
    return any(x.is_native for x in devices) and any(map(needs_a_driver, paths))
