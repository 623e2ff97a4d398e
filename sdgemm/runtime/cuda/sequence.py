"""Lays out the kernel arguments of CUDA launches once, so that enqueueing them adds little to the driver's cost."""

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
    """A sequence of launches that can be enqueued any number of times.

    Calls that overlap in time each take their own set of kernel arguments. cuLaunchKernel copies the arguments, so a
    set is free again as soon as its launches are enqueued.
    """

    def __init__(self, device: Device, launches: Sequence[Launch], slots: int) -> None:
        self.device, self.launches, self.slots = device, launches, slots
        self._lay_out = partial(_Parameters, device, launches, slots)
        self._free = [self._lay_out()]

    def __call__(self, stream: CudaStream, buffers: Sequence[Any], offsets: Sequence[int], scalars: Scalars) -> None:
        try:
            parameters = self._free.pop()
        except IndexError:
            parameters = self._lay_out()
        parameters.launch(stream, offsets, scalars)
        self._free.append(parameters)


def joined(sequences: Sequence[Any]) -> BoundLaunches:
    """Return the BoundLaunches of one call as one, which writes the addresses and looks at the context only once."""
    first = sequences[0]
    return BoundLaunches(first.device, [launch for x in sequences for launch in x.launches], first.slots)


class _Parameters:
    """One set of kernel arguments for a sequence of launches, in the form that cuLaunchKernel takes."""

    def __init__(self, device: Device, launches: Sequence[Launch], slots: int) -> None:
        self._context = context_of(device)
        self._addresses = (ctypes.c_uint64 * slots)()  # Every launch's list of parameters points in here.
        self._pack_addresses = struct.Struct(f"{slots}Q").pack_into
        self._calls: list[tuple[tuple[Any, ...], int]] = []
        self._scaled = []  # the structs that take each call's scalars
        self._kept = []  # the ctypes objects whose addresses are in use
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
        """Write this call's addresses and scalars into the arguments, and enqueue every launch."""
        self._pack_addresses(self._addresses, 0, *offsets)
        for pack_into, arguments, count in self._scaled:
            pack_into(arguments, 0, *scalars[:count])
        self._context.call(self._launch_all, stream.handle)

    def _launch_all(self, handle: Any) -> tuple[Any, ...]:
        """Enqueue the launches until one fails, and return the driver's last reply."""
        reply: tuple[Any, ...] = (0,)
        for arguments, parameters in self._calls:
            reply = driver.cuLaunchKernel(*arguments, handle, parameters, 0)
            if reply[0]:
                break
        return reply
