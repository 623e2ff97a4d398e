"""Launches whose parameters are laid out once, so that enqueueing them costs little more than the driver does."""

import ctypes
import struct
from collections.abc import Sequence
from functools import partial
from typing import Any

from cuda.bindings import driver

from ...core.device import Device
from ...core.launch import Launch, Scalars
from .stream import CudaStream, context_of


class BoundLaunches:
    """Calls that overlap each take parameters of their own. cuLaunchKernel copies them, so they are soon free again."""

    def __init__(self, device: Device, launches: Sequence[Launch], slots: int) -> None:
        self._lay_out = partial(_Parameters, device, launches, slots)
        self._free = [self._lay_out()]

    def __call__(self, stream: CudaStream, buffers: Sequence[Any], offsets: Sequence[int], scalars: Scalars) -> None:
        try:
            parameters = self._free.pop()
        except IndexError:
            parameters = self._lay_out()
        parameters.launch(stream, offsets, scalars)
        self._free.append(parameters)


class _Parameters:
    def __init__(self, device: Device, launches: Sequence[Launch], slots: int) -> None:
        self._context = context_of(device)
        self._addresses = (ctypes.c_uint64 * slots)()  # Every launch's list of parameters points in here.
        self._pack_addresses = struct.Struct(f"{slots}Q").pack_into
        self._calls: list[tuple[tuple[Any, ...], int]] = []
        self._scaled, self._kept = [], []
        for launch in launches:
            arguments = ctypes.create_string_buffer(launch.argument_bytes())
            buffers = [ctypes.addressof(self._addresses) + 8 * (slot % slots) for slot, _ in launch.bindings]
            parameters = (ctypes.c_void_p * (1 + len(buffers)))(ctypes.addressof(arguments), *buffers)
            shape = launch.groups, 1, 1, launch.kernel.threads, 1, 1, launch.kernel.local_bytes
            self._calls.append(((self._context.function(launch.kernel), *shape), ctypes.addressof(parameters)))
            self._kept.append((arguments, parameters))
            if launch.scalars is None and (count := launch.kernel.signature.scalars):
                self._scaled.append((struct.Struct(f"{count}d").pack_into, arguments, count))

    def launch(self, stream: CudaStream, offsets: Sequence[int], scalars: Scalars) -> None:
        self._pack_addresses(self._addresses, 0, *offsets)
        for pack_into, arguments, count in self._scaled:
            pack_into(arguments, 0, *scalars[:count])
        self._context.call(self._launch_all, stream.handle)

    def _launch_all(self, handle: Any) -> tuple[Any, ...]:
        reply: tuple[Any, ...] = (0,)
        for arguments, parameters in self._calls:
            reply = driver.cuLaunchKernel(*arguments, handle, parameters, 0)
            if reply[0]:
                break
        return reply
