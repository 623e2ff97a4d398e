"""Estimates how fast a device multiplies. The figures only rank devices, so a factor of two does little harm."""

from .arithmetic import CORRECTLY_ROUNDED, FLOAT_BLOCK, FLOAT_PRODUCT, INTEGER
from .device import Device

_GPU_CLOCK, _CPU_CLOCK = 1.6e9, 2.5e9

# A compute unit does this many float64 multiply-adds in a cycle. NVIDIA's other chips do 2, or 4 before sm_75.
_NVIDIA_DOUBLES = {60: 32, 70: 32, 80: 64, 90: 128, 100: 64}
_AMD_DOUBLES = {"gfx906": 16, "gfx908": 32, "gfx90a": 64, "gfx942": 64, "gfx950": 64}


def has_fast_doubles(device: Device) -> bool:
    """Return whether a device is a CPU, or one of the GPUs that are built for float64."""
    return device.kind == "cpu" or device.ptx_arch in _NVIDIA_DOUBLES or device.target in _AMD_DOUBLES


def flops(device: Device, mode: str) -> float:
    """Return roughly how many operations a device does each second in a large product of this mode."""
    if device.kind == "cpu":
        doubles, clock = 2.0 * device.vector_width, _CPU_CLOCK
        floats = 2 * doubles
    elif device.vendor == "nvidia":
        doubles, floats, clock = _NVIDIA_DOUBLES.get(device.ptx_arch, 2 if device.ptx_arch >= 75 else 4), 96, _GPU_CLOCK
    elif device.vendor == "amd":
        doubles, floats, clock = _AMD_DOUBLES.get(device.target, 2), 64, _GPU_CLOCK
    else:  # Intel counts each small vector unit as a compute unit. Only its Max series has fast float64.
        doubles, floats, clock = (16, 16, _GPU_CLOCK) if "GPU Max" in device.name else (0.5, 8, _GPU_CLOCK)
    has_int8_units = device.ptx_arch >= 80 or device.target in ("gfx908", "gfx90a")
    in_mode = {
        FLOAT_PRODUCT: min(doubles / 2, 16),  # Converting each product to float64 limits the rate.
        FLOAT_BLOCK: min(floats / 2, 8 * doubles),
        CORRECTLY_ROUNDED: max(doubles / 4, 32 * has_int8_units),
        INTEGER: 8 * floats if has_int8_units else floats,
    }
    return 2 * in_mode.get(mode, doubles) * clock * device.compute_units
