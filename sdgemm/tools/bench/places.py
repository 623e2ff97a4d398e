"""Where operands live during a measurement. Each place keeps one pool of random floats, and cuts views from it."""

import ctypes
import re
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
    """Normally distributed floats, enough for any one case."""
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
    name: str
    host: "Host"
    call_device: Device | None = None  # what to pass as `device=`

    def operands(self, case: Case) -> tuple[Any, Any]:
        if case.reshape:
            a, b = _reshaped(case, self.host)
            return ((placed := self.put(b)).T, placed) if a.base is b else (self.put(a), self.put(b))
        if case.dtype != "float32":
            return self.narrow_operands(case)

        def cut(start: int, rows: int, columns: int, transposed: bool) -> Any:
            shape, steps = (rows, columns), (1, rows) if transposed else (columns, 1)
            if case.batch > 1:
                return self.view(start, (case.batch, *shape), (rows * columns, *steps))
            return self.view(start, shape, steps)

        second = -(-case.operand_sizes[0] // 64) * 64
        return cut(0, case.m, case.k, case.transposes[0] == "t"), cut(second, case.k, case.n, case.transposes[1] == "t")

    def narrow_operands(self, case: Case) -> tuple[Any, Any]:
        a, b = (narrowed(x, case.dtype) for x in self.operands(replace(case, dtype="float32")))
        return a, b

    @abstractmethod
    def view(self, start: int, shape: tuple[int, ...], steps: tuple[int, ...]) -> Any: ...

    @abstractmethod
    def put(self, array: NDArray[Any]) -> Any:
        """A row- or column-major matrix, here, in the same layout."""

    @abstractmethod
    def wait(self) -> None: ...

    @abstractmethod
    def element(self, array: Any, index: tuple[int, ...]) -> Any: ...

    def peak_bytes(self, call: Callable[[], Any]) -> int | None:
        """The most memory that the call holds at once, its results included; None where that cannot be seen."""
        return None


class Host(Place):
    name = "numpy"

    def __init__(self, pool: NDArray[np.float32], device: Device) -> None:
        self.pool, self.call_device, self.host = pool, device, self

    def put(self, array: NDArray[Any]) -> Any:
        return array

    def view(self, start: int, shape: tuple[int, ...], steps: tuple[int, ...]) -> Any:
        return np.ndarray(shape, np.float32, self.pool, 4 * start, [4 * step for step in steps])

    def wait(self) -> None:
        pass

    def element(self, array: Any, index: tuple[int, ...]) -> Any:
        return np.asarray(array)[index].item()

    def peak_bytes(self, call: Callable[[], Any]) -> int | None:
        def status(field: str) -> int:
            return 1024 * int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0])

        assert self.call_device
        if self.call_device.kind == "cpu":
            with suppress(OSError, AttributeError):  # It takes Linux and glibc.
                release_memory(self.call_device)
                ctypes.CDLL(None).malloc_trim(0)
                Path("/proc/self/clear_refs").write_text("5")  # resets the high-water mark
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
    name = "pyopencl"

    def __init__(self, host: Host, device: Device) -> None:
        import pyopencl.array
        import pyopencl.tools

        from ...runtime.opencl import open_stream

        self._cl, self.queue, self.host = pyopencl, open_stream(device).queue, host
        self._pool = pyopencl.array.to_device(self.queue, host.pool)
        # Results come from the operands' allocator. A pool is what torch gives its own.
        self._allocator = pyopencl.tools.MemoryPool(pyopencl.tools.ImmediateAllocator(self.queue))

    def view(self, start: int, shape: tuple[int, ...], steps: tuple[int, ...]) -> Any:
        where = {"data": self._pool.base_data, "offset": 4 * start, "strides": tuple(4 * step for step in steps)}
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


class Torch(Place):
    name = "torch"

    def __init__(self, host: Host, ordinal: int) -> None:
        import torch

        self._cuda, self.place = torch.cuda, torch.device("cuda", ordinal)
        self._from_numpy, self.host = torch.from_numpy, host
        self._pool = self.put(host.pool)

    def put(self, array: NDArray[Any]) -> Any:
        return self._from_numpy(array).to(self.place)

    def view(self, start: int, shape: tuple[int, ...], steps: tuple[int, ...]) -> Any:
        return self._pool.as_strided(shape, steps, start)

    def wait(self) -> None:
        self._cuda.synchronize(self.place)

    def element(self, array: Any, index: tuple[int, ...]) -> Any:
        return array[index].item()

    def peak_bytes(self, call: Callable[[], Any]) -> int | None:
        self._cuda.reset_peak_memory_stats(self.place)
        before = self._cuda.memory_allocated(self.place)
        call()
        return int(self._cuda.max_memory_allocated(self.place) - before)


def torch_place(host: Host, device: Device) -> Torch | None:
    """The same GPU through torch, if torch is installed and sees it."""
    with suppress(ImportError):
        import torch

        for ordinal in range(torch.cuda.device_count()):
            if torch.cuda.get_device_name(ordinal) == device.name and device.id.split(":")[0] != "cuda":
                return Torch(host, ordinal)
            if device.id == f"cuda:{ordinal}":
                return Torch(host, ordinal)
    return None


def home_of(host: Host, device: Device) -> Place:
    """Where the device's own users keep their data."""
    if device.kind == "cpu":
        return host
    if device.id.startswith("opencl:"):
        return OpenCL(host, device)
    if place := torch_place(host, device):
        return place
    raise DeviceError(
        f"Measuring {device.id} takes torch with CUDA, to hold the data. Install it, or name an OpenCL id."
    )
