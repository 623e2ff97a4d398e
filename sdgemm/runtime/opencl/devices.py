"""Finds and describes OpenCL devices."""

from dataclasses import replace
from functools import cache
from itertools import count
from typing import Any

import pyopencl as cl

from ...core.device import Device
from ...core.errors import DeviceError
from ...core.extras import install_advice
from ..fork import check_not_forked, started_drivers
from ..locks import set_up
from . import pocl
from .unofficial import build_program

_CPU_DRIVERS = "conda install -c conda-forge pocl, or apt install pocl-opencl-icd"
_NO_DRIVER = (
    "No OpenCL driver was found. Only GPUs, pyopencl arrays and sdgemm.buffers need one. Install your GPU's driver, "
    f"or for the CPU: {install_advice('pocl')} (x86-64 Linux), {_CPU_DRIVERS}."
)
_VENDORS = {0x10DE: "nvidia", 0x1002: "amd"}

# The kernel's name tells how many doubles a vector holds in the code that the compiler really makes.
_WIDTH_PROBE = """
#if defined(__AVX512F__)
kernel void width_8() {}
#elif defined(__AVX__)
kernel void width_4() {}
#elif defined(__SSE2__) || defined(__aarch64__)
kernel void width_2() {}
#else
kernel void width_0() {}
#endif
"""

_numbers = count()  # the numbers for devices' ids
_described: dict[int, Device | str] = {}  # each device, or why it cannot be used, by the address of its handle
_handles: dict[str, Any] = {}  # pyopencl's devices, by our ids


@cache
def find_devices() -> tuple[list[Device], list[str]]:
    """Start the drivers, and return the usable devices and the reason why each other one is not usable."""
    started_drivers.add("opencl")
    return set_up(_find_devices)


def describe(handle: Any) -> Device:
    """Return the Device for a caller's pyopencl device, which need not be one that is listed."""
    if (found := _described.get(handle.int_ptr)) is None:
        check_not_forked()
        find_devices()
        found = set_up(lambda: _register(handle))
    if isinstance(found, str):
        raise DeviceError(found)
    return found


def handle_of(device: Device) -> Any:
    """Return the pyopencl device for a Device."""
    return _handles[device.id]


@cache
def _find_devices() -> tuple[list[Device], list[str]]:
    pocl.prepare_cache()
    # A driver that is registered twice is listed twice, so platforms that also have the same devices count once.
    # Intel's driver lists each model of GPU under a platform of its own, with the same name and version. Those after
    # the first are numbered last, which keeps the ids of all other devices stable.
    platforms: dict[tuple[str, str], dict[tuple[str, ...], list[Any]]] = {}
    for platform in _listed(cl.get_platforms):
        handles = _listed(platform.get_devices)
        platforms.setdefault((platform.name, platform.version), {}).setdefault(tuple(x.name for x in handles), handles)
    ranked = [(rank > 0, x) for alike in platforms.values() for rank, x in enumerate(alike.values())]
    found = [_register(handle) for _, handles in sorted(ranked, key=lambda entry: entry[0]) for handle in handles]
    reasons = [x for x in found if isinstance(x, str)]
    return [x for x in found if isinstance(x, Device)], reasons if found else [_NO_DRIVER]


def _listed(query: Any) -> list[Any]:
    """Return what an OpenCL query lists, or an empty list if it fails."""
    try:
        return list(query())
    except cl.Error:
        return []


def _register(handle: Any) -> Device | str:
    """Return the Device for a pyopencl device, or why it cannot be used. A new device gets the next id."""
    if handle.int_ptr not in _described:
        try:
            _check_arithmetic(handle)
            device = _describe(handle, f"opencl:{next(_numbers)}")  # It keeps its number even if it cannot compile.
            device = replace(device, vector_width=_compiled_width(handle, device)) if device.kind == "cpu" else device
            _described[handle.int_ptr], _handles[device.id] = device, handle
        except DeviceError as refusal:
            _described[handle.int_ptr] = str(refusal)
        except cl.Error as error:
            _described[handle.int_ptr] = f"An OpenCL device cannot be queried: {error}. Check its driver."
    return _described[handle.int_ptr]


def _check_arithmetic(handle: Any) -> None:
    """Raise a DeviceError if a device lacks float64 or subnormal floats, or if its driver cannot link kernels."""
    name = handle.name.strip()
    if "cl_khr_fp64" not in handle.extensions:
        raise DeviceError(f"{name} has no float64. Use another device.")
    if not handle.single_fp_config & cl.device_fp_config.DENORM:
        raise DeviceError(f"{name} flushes subnormal floats to zero, which would change results. Use another device.")
    if handle.platform.name == pocl.PLATFORM and handle.type & cl.device_type.CPU and not pocl.can_link():
        raise DeviceError(pocl.NO_LINKER)


def _compiled_width(handle: Any, device: Device) -> int:
    """Return how many doubles a vector holds in the code that a CPU's driver really compiles.

    A driver may report the processor's vectors, and yet compile for an older processor, or fail to compile at all.
    """
    try:
        program = build_program(cl.Context([handle]), handle, _WIDTH_PROBE, "-w")
    except (DeviceError, cl.Error) as error:
        raise DeviceError(
            f"{device.id}, {device.name} ({device.driver}), cannot compile for this processor: "
            f"{str(error).splitlines()[0]}. Host arrays do not need it. For pyopencl arrays and sdgemm.buffers on "
            f"the CPU, install a newer driver: {_CPU_DRIVERS}."
        ) from error
    width = int(program.get_info(cl.program_info.KERNEL_NAMES).removeprefix("width_"))
    # Some drivers compile in two stages, the first for no particular processor, so the probe finds no width.
    return width or int(handle.native_vector_width_double)


def _describe(handle: Any, id: str) -> Device:
    name, platform = handle.name.strip(), handle.platform
    is_cpu = bool(handle.type & cl.device_type.CPU)
    ptx_arch = 0
    if platform.name == "NVIDIA CUDA":
        ptx_arch = 10 * handle.compute_capability_major_nv + handle.compute_capability_minor_nv
    return Device(
        id=id,
        name=name,
        kind="cpu" if is_cpu else "gpu",
        memory=handle.global_mem_size,
        driver=f"{platform.name} {handle.driver_version}",
        vendor=_VENDORS.get(handle.vendor_id, "other") if not is_cpu else "other",
        compute_units=handle.max_compute_units,
        max_allocation=handle.max_mem_alloc_size,
        max_threads=handle.max_work_group_size,
        # NVIDIA's OpenCL reports 48 KB, yet takes larger static arrays. Only sm_90's limit has been tried.
        # On other NVIDIA GPUs we keep to the 48 KB. The driver reserves one byte of that, which takes 128 bytes once
        # our array is aligned (see LOCAL_ARRAY in kernels/common/dialect.cl).
        local_memory=200 << 10 if ptx_arch == 90 else handle.local_mem_size - 128 * bool(ptx_arch),
        ptx_arch=ptx_arch,
        shares_host_memory=is_cpu and platform.name == pocl.PLATFORM,
        target=name.partition(":")[0] if name.startswith("gfx") else "",  # AMD's driver names a GPU by its target.
    )
