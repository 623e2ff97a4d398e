"""The interface that each runtime implements."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from ..core.device import Device
from ..core.launch import Launch, Scalars

HostBytes = NDArray[np.uint8]


class Address(NamedTuple):
    """A place in a device's memory.

    In OpenCL it is a buffer and an offset into it. Elsewhere the offset is the address itself, and `buffer` is
    only what keeps the memory allocated.
    """

    buffer: Any
    offset: int

    def plus(self, offset: int) -> "Address":
        return Address(self.buffer, self.offset + offset)


class Event(Protocol):
    """A point in a stream's work, which the host can wait for."""

    def wait(self) -> None: ...


class Stream(ABC):
    """A queue of work on one device, which is done in the order given.

    Only `Event.wait` blocks, and only one thread may use a Stream at a time.

    Failures are raised as MemoryError or DeviceError.
    """

    device: Device

    @abstractmethod
    def allocate(self, size: int) -> Address:
        """Return new device memory, which lives until it is dropped and the work already enqueued here is done."""

    def borrow(self, size: int) -> Address:
        """Return working memory for one call, which may be what an earlier call gave back."""
        return self.allocate(size)

    def give_back(self, buffer: Any) -> None:  # noqa: B027
        """Offer borrowed memory to later calls. All the work on it must have been enqueued."""

    def allocate_pinned(self, size: int) -> HostBytes:
        """Return host memory that the device copies to and from at full speed."""
        return np.empty(size, np.uint8)

    def wrap(self, address: int, size: int, writable: bool) -> Address:
        """Return the Address by which kernels reach host memory, on a device that shares it."""
        return Address(None, address)

    @abstractmethod
    def upload(self, target: Address, source: HostBytes) -> None:
        """Enqueue a copy from the host. The source must stay alive and unchanged until the copy is done."""

    @abstractmethod
    def download(self, target: HostBytes, source: Address) -> None:
        """Enqueue a copy to the host."""

    @abstractmethod
    def copy(self, target: Address, source: Address, size: int) -> None:
        """Enqueue a copy of `size` bytes within the device."""

    @abstractmethod
    def mark(self) -> Event:
        """Return an event that completes when everything enqueued so far has."""


class Bound(Protocol):
    """Launches that have been laid out for their driver once, and can then be enqueued any number of times.

    Their bindings name slots. Slot i is at `buffers[i]` and `offsets[i]`, as in an Address. A negative slot counts
    from the last.
    """

    def __call__(self, stream: Any, buffers: Sequence[Any], offsets: Sequence[int], scalars: Scalars, /) -> None: ...


class Runtime(Protocol):
    """The functions that each of the packages native, cuda and opencl offers."""

    def find_devices(self) -> tuple[list[Device], list[str]]:
        """Return the usable devices, and the reason why each other device or driver is not usable."""

    def open_stream(self, device: Device, /) -> Stream:
        """Return a new stream that belongs to this library, and not to a caller."""

    def bind(self, device: Device, launches: Sequence[Launch], slots: int, /) -> Bound:
        """Lay the launches out for the driver, for calls that have so many slots."""
