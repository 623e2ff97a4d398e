"""Launches whose parameters are laid out once, so that a call that repeats them costs little more than the driver."""

import ctypes
import struct
from collections.abc import Iterable, Sequence
from typing import Any

from cuda.bindings import driver

from ..core.device import Device
from ..core.launch import CALL_FIELDS, NOWHERE, UNSCALED, Launch
from .cuda import CudaStream, context_of

_SCALARS = struct.Struct("2d")  # the real alpha and beta, with which a Job starts
_ADDRESSES = struct.Struct(f"{NOWHERE}Q")


class Replay:
    def __init__(self, device: Device, launches: Iterable[tuple[Launch, Sequence[int]]]) -> None:
        """Each launch comes with the offset of its block in each of the Problem's arrays."""
        self._context = context_of(device)
        self._addresses = (ctypes.c_uint64 * (NOWHERE + 1))()  # Every launch's list of parameters points in here.
        self._calls: list[tuple[tuple[Any, ...], int]] = []
        self._final_jobs, self._kept = [], []
        for (kernel, groups, bindings, fixed_fields, final), starts in launches:
            offsets = (offset + (*starts, 0, 0)[source] for source, offset in bindings)
            job = ctypes.create_string_buffer(CALL_FIELDS.pack(*UNSCALED, *offsets) + fixed_fields)
            buffers = [ctypes.addressof(self._addresses) + 8 * source for source, _ in bindings]
            parameters = (ctypes.c_void_p * (1 + len(buffers)))(ctypes.addressof(job), *buffers)
            with self._context.lock:
                function = self._context.function(kernel)
            shape = groups, 1, 1, kernel.threads, 1, 1, kernel.local_bytes
            self._calls.append(((function, *shape), ctypes.addressof(parameters)))
            self._kept.append((job, parameters))
            if final:
                self._final_jobs.append(job)

    def run(self, stream: CudaStream, addresses: Sequence[int], alpha: float, beta: float) -> None:
        """`addresses` are those of the Problem's arrays and of the workspace."""
        with self._context.lock:
            _ADDRESSES.pack_into(self._addresses, 0, *addresses)
            for job in self._final_jobs:
                _SCALARS.pack_into(job, 0, alpha, beta)
            self._context.call(self._launch_all, stream.handle)

    def _launch_all(self, handle: Any) -> tuple[Any, ...]:
        for arguments, parameters in self._calls:
            reply: tuple[Any, ...] = driver.cuLaunchKernel(*arguments, handle, parameters, 0)
            if reply[0]:
                break
        return reply
