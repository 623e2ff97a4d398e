"""The OpenCL runtime."""

import threading
from collections import deque
from collections.abc import Callable, Sequence
from functools import cache, wraps
from typing import Any, ParamSpec, TypeVar
from weakref import WeakValueDictionary

import numpy as np
import platformdirs
import pyopencl as cl

from ..core.device import Device
from ..core.errors import DeviceError, format_bytes
from ..core.launch import Kernel
from ..core.memory import host_bytes_at
from . import pocl
from .base import Buffer, Event, HostBytes, Stream
from .cache import cached_binary, is_writable
from .opencl_devices import describe, handle_of
from .sources import kernel_source

P = ParamSpec("P")
T = TypeVar("T")

_READ_WRITE = cl.mem_flags.READ_WRITE
_WRAP_FLAGS = (cl.mem_flags.USE_HOST_PTR | cl.mem_flags.READ_ONLY, cl.mem_flags.USE_HOST_PTR | _READ_WRITE)
_OUT_OF_MEMORY = (cl.status_code.MEM_OBJECT_ALLOCATION_FAILURE, cl.status_code.OUT_OF_HOST_MEMORY)


def _translated(method: Callable[P, T]) -> Callable[P, T]:
    @wraps(method)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        try:
            return method(*args, **kwargs)
        except cl.Error as error:
            if error.code in _OUT_OF_MEMORY:
                raise MemoryError(f"The device is out of memory ({error}). Pass a smaller memory_limit.") from error
            raise DeviceError(f"OpenCL failed: {error}. Another device may work: see sdgemm.devices().") from error

    return call


class _Programs:
    """The kernels compiled for one device in one context."""

    def __init__(self, context: Any, handle: Any) -> None:
        self.context, self.handle, self.device = context, handle, describe(handle)
        self.kernels: dict[Kernel, Any] = {}
        self.lock = threading.Lock()  # A kernel object holds its arguments, so threads take turns at it.

    def compile(self, kernel: Kernel) -> Any:
        # pyopencl's public Program would add flags from the environment, and turn compiler remarks into warnings.
        source = kernel_source(kernel, self.device)
        options = f"-w -cl-nv-maxrregcount={kernel.registers}" if self.device.ptx_arch else "-w"

        def built(*content: Any) -> Any:
            program = cl._cl._Program(self.context, *content)
            try:
                program._build(options.encode(), [self.handle])
            except cl.Error as error:
                log = program.get_build_info(self.handle, cl.program_build_info.LOG)
                raise DeviceError(f"{self.device.name} cannot compile {kernel.name} ({error}):\n{log}") from error
            return program

        def binary() -> bytes:
            program = built(source)
            index = program.get_info(cl.program_info.DEVICES).index(self.handle)
            return bytes(program.get_info(cl.program_info.BINARIES)[index])

        with _compiler_lock:
            if self.handle.platform.name == pocl.PLATFORM:  # It keeps machine code in a cache of its own.
                program = built(source)
            else:
                program = built(
                    [self.handle], [cached_binary(f"{self.device.driver} {self.device.name} {source}", binary)]
                )
            self.kernels[kernel] = compiled = _entry_point(program, kernel.name)
        return compiled


def _entry_point(program: Any, name: str) -> Any:
    """pyopencl keeps Python glue for each kernel in a database, and fails if that is read-only or damaged."""
    if not is_writable(platformdirs.user_cache_path("pytools")):
        cl._PYOPENCL_NO_CACHE = True
    try:
        return cl.Kernel(program, name)
    except cl.Error:
        raise
    except Exception:
        cl._PYOPENCL_NO_CACHE = True
        return cl.Kernel(program, name)


_compiler_lock = threading.Lock()
_programs_lock = threading.Lock()
_programs: WeakValueDictionary[tuple[int, int], _Programs] = WeakValueDictionary()
_recent_programs: deque[_Programs] = deque(maxlen=2)  # for callers who make a new queue for each call


class _QueueState:
    """What lives as long as a queue does. It holds no reference to the queue, which would keep both alive."""

    def __init__(self, queue: Any) -> None:
        context, handle = queue.context, queue.device
        with _programs_lock:
            key = context.int_ptr, handle.int_ptr
            self.programs = _programs[key] = _programs.get(key) or _Programs(context, handle)
            if self.programs not in _recent_programs:
                _recent_programs.append(self.programs)
        self.in_order = not queue.properties & cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE
        self.spare: deque[tuple[Buffer, Any]] = deque(maxlen=1)  # the last workspace, and the last work on it


class OpenCLStream(Stream):
    """One call's work on a queue. Each command waits for the one before, so the queue may be out of order."""

    def __init__(self, queue: Any, wait_for: Sequence[Any] = ()) -> None:
        try:
            self._state: _QueueState = queue._sdgemm_state
        except AttributeError:  # A queue takes no weak references, but it does take attributes.
            self._state = queue._sdgemm_state = _QueueState(queue)
        self.queue, self.context = queue, self._state.programs.context
        self.device = self._state.programs.device
        self._after = list(wait_for)
        self.last_event: Any = None

    def wait_for(self, event: Any) -> None:
        self._after.append(event)

    def _enqueued(self, event: Any) -> None:
        self._after, self.last_event = [event], event

    @_translated
    def launch(self, kernel: Kernel, groups: int, job: bytes, buffers: Sequence[Buffer | None]) -> None:
        programs = self._state.programs
        with programs.lock:
            compiled = programs.kernels.get(kernel) or programs.compile(kernel)
            compiled._set_arg_buf(0, job)
            for index, buffer in enumerate(buffers, 1):
                compiled.set_arg(index, buffer)
            sizes = (groups * kernel.threads,), (kernel.threads,)
            self._enqueued(cl.enqueue_nd_range_kernel(self.queue, compiled, *sizes, None, self._after))

    @_translated
    def allocate(self, size: int) -> Buffer:
        if size > self.device.max_allocation:
            raise MemoryError(
                f"{format_bytes(size)} are needed in one piece, and {self.device.name} allocates at most "
                f"{format_bytes(self.device.max_allocation)}. Multiply in parts, or pass numpy arrays."
            )
        return cl.Buffer(self.context, _READ_WRITE, size)

    def borrow_workspace(self, size: int) -> Buffer:
        try:
            buffer, last_use = self._state.spare.pop()
        except IndexError:
            return self.allocate(size)
        idle = self._state.in_order or last_use.command_execution_status == cl.command_execution_status.COMPLETE
        return buffer if idle and buffer.size >= size else self.allocate(size)

    def return_workspace(self, buffer: Buffer) -> None:
        if self.last_event is not None:
            self._state.spare.append((buffer, self.last_event))

    @_translated
    def allocate_pinned(self, size: int) -> HostBytes:
        buffer = cl.Buffer(self.context, _READ_WRITE | cl.mem_flags.ALLOC_HOST_PTR, size)
        flags = cl.map_flags.READ | cl.map_flags.WRITE
        mapped: HostBytes = cl.enqueue_map_buffer(self.queue, buffer, flags, 0, (size,), np.uint8)[0]
        return mapped

    @_translated
    def wrap(self, address: int, size: int, writable: bool) -> Buffer:
        return cl.Buffer(self.context, _WRAP_FLAGS[writable], size, host_bytes_at(address))

    @_translated
    def upload(self, buffer: Buffer, offset: int, source: HostBytes) -> None:
        self._copy(buffer, source, dst_offset=offset, is_blocking=False)

    @_translated
    def download(self, target: HostBytes, buffer: Buffer, offset: int) -> None:
        self._copy(target, buffer, src_offset=offset, is_blocking=False)

    @_translated
    def copy(self, target: Buffer, source: Buffer, offset: int, size: int) -> None:
        self._copy(target, source, src_offset=offset, byte_count=size)

    def _copy(self, target: Any, source: Any, **how: int) -> None:
        event = cl.enqueue_copy(self.queue, target, source, wait_for=self._after, **how)
        # Dropping pyopencl's event for a host copy would wait for the copy.
        _host_copies.append(event)
        while _host_copies and _retire_host_copy():
            pass
        self._enqueued(event)

    @_translated
    def mark(self) -> Event:
        if self.last_event is None:
            self._enqueued(cl.enqueue_marker(self.queue, wait_for=self._after))
        self.queue.flush()
        return _Event(self.last_event)


_host_copies: deque[Any] = deque()


def _retire_host_copy() -> bool:
    try:
        oldest = _host_copies.popleft()
    except IndexError:
        return False
    done: bool = oldest.command_execution_status <= cl.command_execution_status.COMPLETE
    if not done:
        _host_copies.append(oldest)
    return done


class _Event:
    def __init__(self, event: Any) -> None:
        self._event = event

    @_translated
    def wait(self) -> None:
        self._event.wait()


@cache
def _own_context(handle: Any) -> Any:
    return cl.Context([handle])


@_translated
def open_stream(device: Device) -> OpenCLStream:
    """A stream on a queue of its own."""
    with _programs_lock:
        context = _own_context(handle_of(device))
    return OpenCLStream(cl.CommandQueue(context))
