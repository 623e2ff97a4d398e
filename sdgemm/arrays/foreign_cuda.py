"""Reads the CUDA arrays of a library that tells us neither its current stream nor when it reuses memory.

Our work goes on the legacy default stream, with which both DLPack and the CUDA Array Interface can synchronise.
Afterwards the CUDA Array Interface demands that the producer's stream wait for that work, or else that the host does.
DLPack does not name the producer's stream, so there the host waits. Every array is kept alive until the work is done.
"""

from concurrent.futures import ThreadPoolExecutor
from functools import cache
from math import prod
from typing import Any, NamedTuple

import numpy as np
from cuda.bindings import driver
from cuda.core.utils import StridedMemoryView

from ..core.layout import ITEM_SIZES, Layout
from ..runtime.base import Address, Event
from ..runtime.cuda.devices import checked
from ..runtime.cuda.stream import CudaStream, context_of
from ..runtime.discovery import cuda_device
from .base import Arrays, check_one_place, check_same_device, device_layout, too_large

LEGACY_STREAM = 1  # the handle of CUDA's legacy default stream, in the driver and in both protocols


@cache
def _keeper() -> ThreadPoolExecutor:
    """Return the thread that keeps arrays alive until the GPU has done with them."""
    return ThreadPoolExecutor(1, "sdgemm-keeper")


def _keep_until(done: Event, held: list[Any]) -> None:
    done.wait()
    held.clear()


def hand_over(stream: CudaStream, consumer: int | None) -> None:
    """Make a DLPack consumer's stream wait for ours. None means the legacy stream, and -1 asks for no ordering."""
    if consumer not in (None, -1, LEGACY_STREAM):
        stream.precede(int(consumer or 0))


class DeviceArray:
    """A result for a library that offers no way to make one of its own. Any library can take it without a copy."""

    def __init__(self, shape: tuple[int, ...], dtype: str, memory: Address, stream: CudaStream) -> None:
        self.shape, self.dtype = shape, np.dtype(dtype)
        self._memory, self._stream = memory, stream
        self.__cuda_array_interface__ = {
            "version": 3,
            "shape": self.shape,
            "typestr": self.dtype.str,
            "data": (memory.offset, False),
            "strides": None,
            "stream": LEGACY_STREAM,
        }

    def __dlpack_device__(self) -> tuple[int, int]:
        return 2, int(self._stream.device.id.removeprefix("cuda:"))

    def __dlpack__(self, *, stream: int | None = None, **options: Any) -> Any:
        hand_over(self._stream, stream)
        return StridedMemoryView.from_cuda_array_interface(self, -1).__dlpack__(**options)


class _Shared(NamedTuple):
    """An array, as one of the protocols describes it."""

    address: int
    ordinal: int | None  # An empty array has no memory, and so may not know its device.
    layout: Layout
    readonly: bool
    owner: Any = None  # the DLPack view, which keeps the memory alive


def _layout(name: str, dtype: Any, shape: tuple[int, ...], strides: Any, address: int) -> Layout:
    """Return an array's layout. As in both protocols, having no strides means that it is row-major."""
    strides = strides or [dtype.itemsize * prod(shape[axis + 1 :]) for axis in range(len(shape))]
    return device_layout(name, dtype, tuple(shape), tuple(strides), address)


def _by_dlpack(name: str, array: Any) -> _Shared:
    """Describe an array through DLPack, which makes the legacy stream wait for the array's producer."""
    try:
        view = StridedMemoryView.from_dlpack(array, LEGACY_STREAM)
    except BufferError as error:
        raise TypeError(f"{name} cannot be read through DLPack ({error}). Pass a plain copy.") from error
    dtype = np.dtype(view.dtype)
    layout = _layout(name, dtype, view.shape, [x * dtype.itemsize for x in view.strides or ()], view.ptr)
    return _Shared(view.ptr, view.device_id if view.ptr else None, layout, view.readonly, view)


def _by_interface(name: str, interface: dict[str, Any]) -> _Shared:
    """Describe an array from its `__cuda_array_interface__`.

    cuda.core is not used for this, because it refuses versions before 3, and needs the calling thread to have the
    array's context.
    """
    if interface.get("mask") is not None:
        raise TypeError(f"{name} has a mask, which would be ignored. Pass an array with no mask.")
    (address, readonly), shape = interface["data"], interface["shape"]
    address = address if prod(shape) else 0  # Before version 2, an empty array's address may be anything.
    attribute = driver.CUpointer_attribute.CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL
    ordinal = int(checked(driver.cuPointerGetAttribute(attribute, address))) if address else None
    layout = _layout(name, np.dtype(interface["typestr"]), shape, interface.get("strides"), address)
    return _Shared(address, ordinal, layout, readonly)


class ForeignCudaArrays(Arrays):
    """Another library's arrays on one CUDA device."""

    stream: CudaStream

    def __init__(self, given: dict[str, Any], device: object) -> None:
        self._like, self._held = next(iter(given.values())), list[Any]()
        self.buffers, self.offsets, self._layouts, self._writable = [None], [0], list[Layout](), list[bool]()
        self._producers: set[int | None] = set()  # the arrays' own streams, with None for one that is not known
        self._unordered: list[dict[str, Any]] = []  # the interfaces whose streams ours has yet to wait for
        ordinals = {name: x for name, array in given.items() if (x := self._add(array, name)) is not None}
        if ordinals:
            check_one_place({name: f"cuda:{ordinal}" for name, ordinal in ordinals.items()})
        self.stream = CudaStream(cuda_device(next(iter(ordinals.values()), 0)), LEGACY_STREAM)
        check_same_device(self.stream.device, device)
        self._follow_producers()
        self.signature = self.stream.device, *given, *self._layouts, *self._writable

    def _add(self, array: Any, name: str) -> int | None:
        """Give an array the next slot, and return its device's ordinal if that is known."""
        # Nothing can overwrite an immutable array, so its producer need not wait for us.
        interface = {} if self.immutable else getattr(array, "__cuda_array_interface__", {})
        if not self.immutable:
            self._producers.add(interface.get("stream"))
        if hasattr(array, "__dlpack__"):
            shared = _by_dlpack(name, array)
        else:
            shared = _by_interface(name, interface)
            self._unordered.append(interface)
        self._layouts.append(shared.layout)
        self._writable.append(not (shared.readonly or self.immutable))
        self._held += array, shared
        self.buffers.append(array)
        self.offsets.append(shared.address)
        return shared.ordinal

    def _follow_producers(self) -> None:
        """Make our work wait for whatever is still writing the arrays that came by the CUDA Array Interface."""
        interfaces, self._unordered = self._unordered, []
        if any(x["version"] < 3 for x in interfaces):  # Such a version names no stream, so wait for them all.
            context_of(self.stream.device).call(driver.cuCtxSynchronize)
        for theirs in {x.get("stream") or LEGACY_STREAM for x in interfaces} - {LEGACY_STREAM}:
            CudaStream(self.stream.device, theirs).precede(LEGACY_STREAM)

    def layout(self, slot: int) -> Layout:
        return self._layouts[slot - 1]

    def is_writable(self, slot: int) -> bool:
        return self._writable[slot - 1]

    def new(self, shape: tuple[int, ...], dtype: str) -> Any:
        if hasattr(self._like, "__array_namespace__"):
            namespace = self._like.__array_namespace__()
            self._add(array := namespace.empty(shape, dtype=getattr(namespace, dtype), device=self._like.device), "")
            self._follow_producers()
            return array
        try:
            memory = self.stream.allocate(max(1, prod(shape)) * ITEM_SIZES[dtype])
        except MemoryError as error:
            raise too_large(shape, dtype, f"{self.stream.device.id} has no room for it") from error
        self.buffers.append(memory.buffer)
        self.offsets.append(memory.offset)
        return DeviceArray(shape, dtype, memory, self.stream)

    def finish(self, borrowed: Address | None) -> None:
        # The producers' next use of an output, or write to an input, must follow our work.
        if None in self._producers:
            self.stream.mark().wait()
            return
        for theirs in self._producers:
            hand_over(self.stream, theirs)
        _keeper().submit(_keep_until, self.stream.mark(), self._held)
