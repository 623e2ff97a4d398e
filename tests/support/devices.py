"""The devices that tests run on, and descriptions of some that need not be present."""

import os
from functools import cache

import pyopencl as cl

import sdgemm
from sdgemm.core.arithmetic import CORRECTLY_ROUNDED, DOUBLE_PRODUCT, MODES
from sdgemm.core.device import Device
from sdgemm.gemm.families import PATHS
from sdgemm.runtime.native_build import INSTRUCTION_SETS, describe
from sdgemm.runtime.opencl.devices import handle_of

INT8_UNITS = ("mma", "wgmma", "mfma", "int8")
_ONLY_MODE = dict.fromkeys(("tensor", "packed-tensor"), DOUBLE_PRODUCT) | dict.fromkeys(INT8_UNITS, CORRECTLY_ROUNDED)
# The three on int8 units differ only in the int8 product, which tests/gemm/int8 tries on each.
PATHS_AND_MODES = [(path, mode) for path in PATHS for mode in MODES if _ONLY_MODE.get(path, mode) == mode]
PATHS_AND_MODES = [(path, mode) for path, mode in PATHS_AND_MODES if path not in ("mma", "mfma")]

H100 = Device(
    "cuda:0", "H100", "gpu", 80 << 30, "CUDA", "nvidia", 132, 80 << 30, 1024, 200 << 10, ptx_arch=90, target="sm_90a"
)
A100 = Device("opencl:0", "A100", "gpu", 40 << 30, "OpenCL", "nvidia", 108, 10 << 30, 1024, 49_024, ptx_arch=80)
T4 = Device("opencl:1", "T4", "gpu", 16 << 30, "OpenCL", "nvidia", 40, 4 << 30, 1024, 49_024, ptx_arch=75)
RADEON = Device("opencl:2", "Radeon", "gpu", 8 << 30, "OpenCL", "amd", 60, 2 << 30, 256, 32 << 10)
MI250 = Device("opencl:5", "gfx90a", "gpu", 64 << 30, "OpenCL", "amd", 110, 1 << 35, 256, 64 << 10, target="gfx90a")
AVX2 = Device("opencl:3", "AVX2", "cpu", 16 << 30, "PoCL", "other", 8, 4 << 30, 4096, 512 << 10, 4, 0, True)
AVX512 = Device("opencl:4", "AVX-512", "cpu", 1 << 39, "PoCL", "other", 192, 1 << 37, 4096, 1 << 20, 8, 0, True)
NATIVE = [describe(x, x.name, 12, units=-1) for sets in INSTRUCTION_SETS.values() for x in sets]
DESCRIBED = (H100, A100, T4, RADEON, MI250, AVX2, AVX512, *NATIVE)


@cache
def devices_under_test():
    wanted = os.environ.get("SDGEMM_DEVICE")
    found = [device for device in sdgemm.devices() if not wanted or wanted in (device.id, device.kind)]
    # A second OpenCL driver for the CPU would add nothing but compiling, so the first stands for the others.
    found = [x for x in found if x not in [y for y in found if y.kind == "cpu" and not y.is_native][1:]]
    assert found, f"SDGEMM_DEVICE is {wanted!r}, which matches no device"
    return found


@cache
def queue_on(device):
    return cl.CommandQueue(cl.Context([handle_of(device)]))
