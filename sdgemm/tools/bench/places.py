"""The kinds of array that hold a benchmark's operands: numpy, pyopencl and torch.

Each is a Place. A place keeps one pool of random floats, and most operands are views of that pool.
"""

import ctypes
import re
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...calls.staging import release_memory
from ...core.device import Device
from ...core.errors import DeviceError, format_bytes
from ...core.memory import free_host_memory
from .cases import Case
from .inputs import narrowed


def random_pool(cases: list[Case], least: int = 0) -> NDArray[np.float32]:
    """Return enough normally distributed floats for the operands of any one case, and at least `least` of them."""
    size = max([least, *(sum(case.operand_sizes) for case in cases)]) + 64
    needed = max((4 * case.least_bytes for case in cases), default=0)
    if needed > free_host_memory():
        raise MemoryError(f"These cases need about {format_bytes(needed)} of memory. Name a smaller one with --shape.")
    pool = np.empty(size, np.float32)

    def fill(start: int) -> None:
        np.random.default_rng(start).standard_normal(out=pool[start : start + 2**22], dtype=np.float32)

    with ThreadPoolExecutor() as threads:
        list(threads.map(fill, range(0, size, 2**22)))
    return pool


class Place(ABC):
    """An array library and the memory in which it keeps operands."""

    name: str
    host: "Host"
    call_device: Device | None = None  # what to pass as `device=`

    def operands(self, case: Case) -> tuple[Any, Any]:
        """Return the case's A and B as arrays of this place."""
        if case.reshape:
            a, b = _reshaped(case, self.host)
            return ((placed := self.put(b)).T, placed) if a.base is b else (self.put(a), self.put(b))
        if case.dtype != "float32":
            return self.narrow_operands(case)

        def cut(start: int, rows: int, columns: int, transposed: bool) -> Any:
            shape, strides = (rows, columns), (1, rows) if transposed else (columns, 1)
            if case.batch > 1:
                return self.view(start, (case.batch, *shape), (rows * columns, *strides))
            return self.view(start, shape, strides)

        second = -(-case.operand_sizes[0] // 64) * 64
        return cut(0, case.m, case.k, case.transposes[0] == "t"), cut(second, case.k, case.n, case.transposes[1] == "t")

    def narrow_operands(self, case: Case) -> tuple[Any, Any]:
        """Return A and B for a case whose type is narrower than float32."""
        a, b = (narrowed(x, case.dtype) for x in self.operands(replace(case, dtype="float32")))
        return a, b

    @abstractmethod
    def view(self, start: int, shape: tuple[int, ...], strides: tuple[int, ...]) -> Any:
        """Return a view of the pool. `start` and `strides` count elements."""

    @abstractmethod
    def put(self, array: NDArray[Any]) -> Any:
        """Return a row-major or column-major numpy matrix as an array of this place, in the same layout."""

    @abstractmethod
    def wait(self) -> None:
        """Wait until the device has finished all queued work."""

    @abstractmethod
    def element(self, array: Any, index: tuple[int, ...]) -> Any:
        """Return one element of an array as a Python number."""

    @abstractmethod
    def column(self, matrix: Any, index: int) -> NDArray[Any]:
        """Return one column of a matrix as a numpy array."""

    def peak_bytes(self, call: Callable[[], Any]) -> int | None:
        """Run the call and return its peak memory use, results included. Return None if that cannot be measured."""
        return None


class Host(Place):
    """numpy arrays in the host's memory."""

    name = "numpy"

    def __init__(self, pool: NDArray[np.float32], device: Device) -> None:
        self.pool, self.call_device, self.host = pool, device, self

    def put(self, array: NDArray[Any]) -> Any:
        return array

    def view(self, start: int, shape: tuple[int, ...], strides: tuple[int, ...]) -> Any:
        return np.ndarray(shape, np.float32, self.pool, 4 * start, [4 * stride for stride in strides])

    def wait(self) -> None:
        pass

    def element(self, array: Any, index: tuple[int, ...]) -> Any:
        return np.asarray(array)[index].item()

    def column(self, matrix: Any, index: int) -> NDArray[Any]:
        return np.asarray(matrix)[:, index]

    def peak_bytes(self, call: Callable[[], Any]) -> int | None:
        def status(field: str) -> int:
            return 1024 * int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0])

        assert self.call_device
        if self.call_device.kind == "cpu" and sys.platform == "linux":
            with suppress(OSError, AttributeError):  # This measurement needs glibc, and a /proc that can be written.
                release_memory(self.call_device)
                ctypes.CDLL(None).malloc_trim(0)
                Path("/proc/self/clear_refs").write_text("5")  # This resets the peak resident size, VmHWM.
                before = status("VmRSS")
                results = call()
                peak = max(status("VmHWM"), status("VmRSS")) - before
                del results
                return peak
        return None


@lru_cache(maxsize=1)
def _reshaped(case: Case, host: Host) -> tuple[Any, Any]:
    assert case.reshape
    return case.reshape(*host.operands(replace(case, reshape=None)))


class OpenCL(Place):
    """pyopencl arrays in a device's memory."""

    name = "pyopencl"

    def __init__(self, host: Host, device: Device) -> None:
        import pyopencl.array
        import pyopencl.tools

        from ...runtime.opencl import open_stream

        self._cl, self.queue, self.host = pyopencl, open_stream(device).queue, host
        self._pool = pyopencl.array.to_device(self.queue, host.pool)
        # Results are allocated by the operands' allocator. A memory pool makes that as cheap as it is in torch.
        self._allocator = pyopencl.tools.MemoryPool(pyopencl.tools.ImmediateAllocator(self.queue))

    def view(self, start: int, shape: tuple[int, ...], strides: tuple[int, ...]) -> Any:
        where = {"data": self._pool.base_data, "offset": 4 * start, "strides": tuple(4 * stride for stride in strides)}
        return self._cl.array.Array(self.queue, shape, np.float32, allocator=self._allocator, **where)

    def narrow_operands(self, case: Case) -> tuple[Any, Any]:
        def moved(x: NDArray[Any]) -> Any:
            data = self.put(x.ravel("K")).base_data
            return self._cl.array.Array(self.queue, x.shape, x.dtype, "C", self._allocator, data, strides=x.strides)

        a, b = map(moved, self.host.operands(case))
        return a, b

    def put(self, array: NDArray[Any]) -> Any:
        return self._cl.array.to_device(self.queue, array, allocator=self._allocator)

    def wait(self) -> None:
        self.queue.finish()

    def element(self, array: Any, index: tuple[int, ...]) -> Any:
        return array[index].get().item()

    def column(self, matrix: Any, index: int) -> NDArray[Any]:
        return np.asarray(matrix.get()[:, index])


class Torch(Place):
    """torch tensors in a CUDA device's memory."""

    name = "torch"

    def __init__(self, host: Host, ordinal: int) -> None:
        import torch

        self._cuda, self.place = torch.cuda, torch.device("cuda", ordinal)
        self._from_numpy, self.host = torch.from_numpy, host
        self._pool = self.put(host.pool)

    def put(self, array: NDArray[Any]) -> Any:
        return self._from_numpy(array).to(self.place)

    def view(self, start: int, shape: tuple[int, ...], strides: tuple[int, ...]) -> Any:
        return self._pool.as_strided(shape, strides, start)

    def wait(self) -> None:
        self._cuda.synchronize(self.place)

    def element(self, array: Any, index: tuple[int, ...]) -> Any:
        return array[index].item()

    def column(self, matrix: Any, index: int) -> NDArray[Any]:
        return np.asarray(matrix[:, index].cpu())

    def peak_bytes(self, call: Callable[[], Any]) -> int | None:
        self._cuda.reset_peak_memory_stats(self.place)
        before = self._cuda.memory_allocated(self.place)
        call()
        return int(self._cuda.max_memory_allocated(self.place) - before)


def torch_place(host: Host, device: Device) -> Torch | None:
    """Return the place for torch tensors on this GPU, or None if torch is not installed or does not see it."""
    with suppress(ImportError):
        import torch

        for ordinal in range(torch.cuda.device_count()):
            if torch.cuda.get_device_name(ordinal) == device.name and device.id.split(":")[0] != "cuda":
                return Torch(host, ordinal)
            if device.id == f"cuda:{ordinal}":
                return Torch(host, ordinal)
    return None


def home_of(host: Host, device: Device) -> Place:
    """Return the place where users of this device would keep their data."""
    if device.kind == "cpu":
        return host
    if device.id.startswith("opencl:"):
        return OpenCL(host, device)
    if place := torch_place(host, device):
        return place
    raise DeviceError(
        f"Measuring {device.id} takes torch with CUDA, to hold the data. Install it, or name an OpenCL id."
    )
