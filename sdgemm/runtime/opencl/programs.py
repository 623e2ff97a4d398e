"""Compiles OpenCL kernels, and keeps each context's kernels and spare working memory."""

from collections import defaultdict, deque
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
import pyopencl as cl

from ...core.errors import DeviceError
from ...core.launch import Kernel
from ..cache import cached_binary
from ..locks import set_up
from ..sources import kernel_source
from . import pocl
from .devices import describe
from .unofficial import build_program, entry_point

# pyopencl does not say when a program has dropped a context, so only this many recent ones are kept for each device.
_CONTEXTS_KEPT = 8


class Programs:
    """The compiled kernels and the spare working memory of one device in one context."""

    def __init__(self, context: Any, handle: Any) -> None:
        self.context, self.handle, self.device = context, handle, describe(handle)
        self._programs: dict[Kernel, Any] = {}
        # A kernel object holds its arguments, so a launch takes one from here, and puts it back once it is enqueued.
        self.free: defaultdict[Kernel, list[Any]] = defaultdict(list)
        self.spares: dict[int, tuple[Any, Any]] = {}  # each queue's last workspace, and the event of its last use

    def new_kernel_object(self, kernel: Kernel) -> Any:
        """Return a new pyopencl kernel object, compiling the kernel on first use."""

        def made() -> Any:
            if kernel not in self._programs:
                self._programs[kernel] = self._compile(kernel)
            types = [np.dtype(f"V{kernel.signature.size}"), *[None] * len(kernel.signature.buffers)]
            return entry_point(self._programs[kernel], kernel.name, types)

        return set_up(made)

    def _compile(self, kernel: Kernel) -> Any:
        """Return a kernel's built program, through the cache on disk unless the driver is PoCL, which has its own."""
        device, source = self.device, kernel_source(kernel, self.device)
        options = f"-w -cl-nv-maxrregcount={kernel.registers}" if device.ptx_arch else "-w"

        def built(content: str | bytes) -> Any:
            try:
                return build_program(self.context, self.handle, content, options)
            except DeviceError as error:
                raise DeviceError(f"{device.name} cannot compile {kernel.name}:\n{error}") from error

        def binary() -> bytes:
            program = built(source)
            index = program.get_info(cl.program_info.DEVICES).index(self.handle)
            return bytes(program.get_info(cl.program_info.BINARIES)[index])

        has_own_cache = self.handle.platform.name == pocl.PLATFORM
        return built(source if has_own_cache else cached_binary(f"{device.driver} {device.name} {source}", binary))


_in_use: WeakValueDictionary[tuple[int, int], Programs] = WeakValueDictionary()
_recent: defaultdict[int, deque[Programs]] = defaultdict(lambda: deque(maxlen=_CONTEXTS_KEPT))


def programs_for(queue: Any) -> Programs:
    """Return the Programs of a queue's context and device."""
    context, handle = queue.context, queue.device
    if programs := _in_use.get(key := (context.int_ptr, handle.int_ptr)):
        return programs
    programs = _in_use.setdefault(key, Programs(context, handle))
    _recent[handle.int_ptr].append(programs)
    return programs
