"""Finds and describes OpenCL devices."""

import threading
from contextlib import nullcontext
from functools import cache
from typing import Any

import pyopencl as cl

from ..core.device import Device
from ..core.errors import DeviceError
from . import pocl
from .fork import note_driver_start

_NO_DRIVER = (
    "No OpenCL device was found. Install your GPU's driver, or for the CPU: pip install 'pyopencl[pocl]' "
    "(x86-64 Linux), apt install pocl-opencl-icd, or conda install -c conda-forge pocl."
)
_VENDORS = {0x10DE: "nvidia", 0x1002: "amd"}

_lock = threading.RLock()
_described: dict[int, Device] = {}
_handles: dict[str, Any] = {}


def find_devices() -> tuple[list[Device], list[str]]:
    """The usable devices, and why there are not more."""
    with _lock:
        return _find_devices()


def describe(handle: Any) -> Device:
    """The Device for a caller's pyopencl device, which need not be one that is listed."""
    if (device := _described.get(handle.int_ptr)) is None:
        with _lock:
            _find_devices()
            device = _described.get(handle.int_ptr) or _register(handle)
    return device


def handle_of(device: Device) -> Any:
    return _handles[device.id]


@cache
def _find_devices() -> tuple[list[Device], list[str]]:
    pocl.prepare_cache()
    note_driver_start()
    devices, reasons, seen = [], [], set()
    for platform in _or_none(cl.get_platforms):
        # A driver that is registered twice is listed twice.
        if (platform.name, platform.version) in seen:
            continue
        seen.add((platform.name, platform.version))
        with pocl.pinning_new_workers() if platform.name == pocl.PLATFORM else nullcontext():
            handles = _or_none(platform.get_devices)
        for handle in handles:
            try:
                devices.append(_register(handle))
            except DeviceError as refusal:
                reasons.append(str(refusal))
    return devices, reasons if devices or reasons else [_NO_DRIVER]


def _or_none(query: Any) -> list[Any]:
    try:
        return list(query())
    except cl.Error:
        return []


def _register(handle: Any) -> Device:
    name, platform = handle.name.strip(), handle.platform
    is_pocl = platform.name == pocl.PLATFORM
    is_cpu = bool(handle.type & cl.device_type.CPU)
    if "cl_khr_fp64" not in handle.extensions:
        raise DeviceError(f"{name} has no float64. Use another device; pip install 'pyopencl[pocl]' adds the CPU.")
    if not handle.single_fp_config & cl.device_fp_config.DENORM:
        raise DeviceError(f"{name} flushes subnormal floats to zero, which would change results. Use another device.")
    if is_pocl and is_cpu and not pocl.can_link():
        raise DeviceError(pocl.NO_LINKER)

    ptx_arch = 0
    if platform.name == "NVIDIA CUDA":
        ptx_arch = 10 * handle.compute_capability_major_nv + handle.compute_capability_minor_nv
    device = Device(
        id=f"opencl:{len(_handles)}",
        name=name,
        kind="cpu" if is_cpu else "gpu",
        memory=handle.global_mem_size,
        driver=f"{platform.name} {handle.driver_version}",
        vendor=_VENDORS.get(handle.vendor_id, "other") if not is_cpu else "other",
        compute_units=handle.max_compute_units,
        max_allocation=handle.max_mem_alloc_size,
        max_threads=handle.max_work_group_size,
        # NVIDIA's OpenCL reports 48 KB, yet takes larger static arrays. Only sm_90's limit has been tried.
        # Of the 48 KB it keeps one byte, which costs a line (see LOCAL_ARRAY in kernels/dialect.cl).
        local_memory=200 << 10 if ptx_arch == 90 else handle.local_mem_size - 128 * bool(ptx_arch),
        vector_width=handle.native_vector_width_double if is_cpu else 1,
        ptx_arch=ptx_arch,
        shares_host_memory=is_pocl and is_cpu,
        target=name.partition(":")[0] if name.startswith("gfx") else "",  # AMD's driver names a GPU by its target.
    )
    _described[handle.int_ptr], _handles[device.id] = device, handle
    return device
