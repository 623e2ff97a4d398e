"""Chooses the device for work on host arrays. The bits are the same on all of them, so only time matters."""

from collections.abc import Callable
from typing import NamedTuple

from ..core.arithmetic import DOUBLE_PRODUCT
from ..core.device import Device
from ..core.rates import flops
from ..runtime import discovery

# Rough figures suffice, because near the break-even point either choice is good.
_NOT_WORTH_A_DRIVER = 2e-3  # Work that takes the CPU fewer seconds than this stays there.
_GPU_EXTRA_SECONDS = 150e-6
_BUS_BYTES_PER_SECOND = 12e9
_CORE_BYTES_PER_SECOND = 6e9


class Demand(NamedTuple):
    """How much work there is, and what it needs of a device."""

    flops: int
    bytes: int  # of its arrays, which a GPU would have to copy
    mode: str = DOUBLE_PRODUCT  # It runs at the rate of a product in this mode.
    forces_path: bool = False  # The caller has forced a kernel family, and so means the best device for large work.
    needs_driver: bool = False  # The native engine lacks that family.


def choose_device(demand: Demand, wanted: object) -> Device:
    """Return the device that the caller or SDGEMM_DEVICE asks for, or else the one that would finish first."""
    if demand.forces_path:
        device = discovery.best_device(wanted)
        if device.is_native and demand.needs_driver and discovery.wanted_or_set(wanted) in (None, "cpu"):
            return discovery.opencl_cpu() or device
        return device
    chosen = discovery.chosen_device(wanted)
    if chosen is None or discovery.wanted_or_set(wanted) == "gpu":  # Which GPU is fastest depends on the mode.
        chosen = fastest_device(demand, None if chosen else discovery.best_cpu(), discovery.best_gpus)
    # With no usable device, devices() raises a DeviceError that says what to install.
    return chosen or discovery.devices()[0]


def fastest_device(demand: Demand, cpu: Device | None, gpus: Callable[[], list[Device]]) -> Device | None:
    """Return the device that would finish first. `gpus` starts their drivers, so it is called only if one could win."""
    round_trip = _GPU_EXTRA_SECONDS + demand.bytes / _BUS_BYTES_PER_SECOND

    def seconds(device: Device) -> float:
        moving = round_trip if device.kind == "gpu" else demand.bytes / _CORE_BYTES_PER_SECOND / device.compute_units
        return moving + demand.flops / flops(device, demand.mode)

    if cpu and seconds(cpu) < max(round_trip, _NOT_WORTH_A_DRIVER):
        return cpu
    return min([*gpus(), *([cpu] if cpu else [])], key=seconds, default=None)
