"""Allocates, copies and loads kernels through CUDA, in each device's primary context, as torch, CuPy and JAX do."""

import weakref
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from cuda.bindings import driver

from ...core.device import Device
from ...core.launch import Kernel
from ...core.memory import host_bytes_at
from ..base import Address, Event, HostBytes, Stream
from ..fork import check_not_forked, inherited_driver
from ..locks import set_up
from .devices import checked
from .nvrtc import compile_cubin


class _Context:
    """A device's primary context, and the kernels that have been loaded into it."""

    def __init__(self, device: Device) -> None:
        self.device = device
        ordinal = int(device.id.removeprefix("cuda:"))
        # A vGPU has no memory pools, nor has a GPU in Windows' TCC mode.
        pools = driver.CUdevice_attribute.CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED
        self.has_memory_pools = bool(checked(driver.cuDeviceGetAttribute(pools, ordinal)))
        self.handle = set_up(lambda: checked(driver.cuDevicePrimaryCtxRetain(ordinal)))
        self._address = int(self.handle)
        self._functions: dict[Kernel, Any] = {}

    def call(self, function: Callable[..., tuple[Any, ...]], *arguments: object) -> Any:
        """Call a driver function in this context and return its value, leaving the thread in the context it had."""
        if int(checked(driver.cuCtxGetCurrent()) or 0) == self._address:
            return checked(function(*arguments))
        checked(driver.cuCtxPushCurrent(self.handle))
        try:
            return checked(function(*arguments))
        finally:
            checked(driver.cuCtxPopCurrent())

    def function(self, kernel: Kernel) -> Any:
        """Return the driver's handle for a kernel, which is compiled and loaded on first use."""
        return self._functions.get(kernel) or set_up(lambda: self._functions.get(kernel) or self._compile(kernel))

    def _compile(self, kernel: Kernel) -> Any:
        module = self.call(driver.cuModuleLoadData, compile_cubin(kernel, self.device))
        function = self.call(driver.cuModuleGetFunction, module, kernel.name.encode())
        limit = driver.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
        self.call(driver.cuFuncSetAttribute, function, limit, kernel.local_bytes)
        self._functions[kernel] = function
        return function


context_of = cache(_Context)


class _Owner:
    """A token for some device memory, which is freed when the token is dropped."""


class CudaEvent:
    """An event that completes when the work already enqueued on a stream has."""

    def __init__(self, context: _Context, stream: Any) -> None:
        self._context = context
        self.handle = context.call(driver.cuEventCreate, driver.CUevent_flags.CU_EVENT_DISABLE_TIMING)
        _on_release(self, context.call, driver.cuEventDestroy, self.handle)
        context.call(driver.cuEventRecord, self.handle, stream)

    def wait(self) -> None:
        self._context.call(driver.cuEventSynchronize, self.handle)


class CudaStream(Stream):
    """Work on a CUDA stream. `allocator` lets a framework supply memory that is ordered on the same stream."""

    def __init__(self, device: Device, handle: int, allocator: Callable[[int], Address] | None = None) -> None:
        self.device, self.handle = device, driver.CUstream(handle)
        self._context, self._allocator = context_of(device), allocator

    def allocate(self, size: int) -> Address:
        if self._allocator:
            return self._allocator(size)
        if self._context.has_memory_pools:
            address = int(self._context.call(driver.cuMemAllocAsync, size, self.handle))
        else:
            address = int(self._context.call(driver.cuMemAlloc, size))
        _on_release(owner := _Owner(), self._free, address)  # This also keeps the stream until then.
        return Address(owner, address)

    def _free(self, address: int) -> None:
        if self._context.has_memory_pools:
            self._context.call(driver.cuMemFreeAsync, address, self.handle)
        else:
            self._context.call(driver.cuStreamSynchronize, self.handle)
            self._context.call(driver.cuMemFree, address)

    def allocate_pinned(self, size: int) -> HostBytes:
        address = int(self._context.call(driver.cuMemAllocHost, size))
        owner = host_bytes_at(address)
        _on_release(owner, self._context.call, driver.cuMemFreeHost, address)
        return np.ndarray(size, np.uint8, owner)

    def upload(self, target: Address, source: HostBytes) -> None:
        self._copy(target.offset, source.ctypes.data, source.nbytes)

    def download(self, target: HostBytes, source: Address) -> None:
        self._copy(target.ctypes.data, source.offset, target.nbytes)

    def copy(self, target: Address, source: Address, size: int) -> None:
        self._copy(target.offset, source.offset, size)

    def _copy(self, target: int, source: int, size: int) -> None:
        self._context.call(driver.cuMemcpyAsync, target, source, size, self.handle)

    def mark(self) -> Event:
        return CudaEvent(self._context, self.handle)

    def precede(self, other: int) -> None:
        """Make another stream's future work wait for what has been enqueued here."""
        event = CudaEvent(self._context, self.handle)
        self._context.call(driver.cuStreamWaitEvent, other, event.handle, 0)


def _on_release(owner: object, *call: Any) -> None:
    """Have `call`, a function and its arguments, run when `owner` is garbage-collected."""
    weakref.finalize(owner, _release, *call).atexit = False  # At exit the driver frees everything, and may be gone.


def _release(function: Callable[..., object], *arguments: object) -> None:
    """Call a function that frees a driver's object, except in a forked child, which cannot use the driver."""
    if not inherited_driver():
        function(*arguments)


def open_stream(device: Device) -> CudaStream:
    check_not_forked()
    context = context_of(device)
    stream = CudaStream(device, int(context.call(driver.cuStreamCreate, driver.CUstream_flags.CU_STREAM_NON_BLOCKING)))
    _on_release(stream, context.call, driver.cuStreamDestroy, stream.handle)  # Work that is enqueued still runs.
    return stream
