"""The interface that each runtime implements."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from ..core.device import Device
from ..core.launch import Kernel

Buffer = Any  # device memory, of the runtime's own type
HostBytes = NDArray[np.uint8]


class Memory:
    """A CUDA buffer: an address, and whatever keeps it allocated."""

    __slots__ = ("__weakref__", "address", "owner")

    def __init__(self, address: int, owner: object = None) -> None:
        self.address, self.owner = address, owner


class Event(Protocol):
    def wait(self) -> None: ...


class Stream(ABC):
    """Work on one device, done in the order given. Only `Event.wait` blocks. One thread uses a Stream at a time.

    Failures are raised as MemoryError or DeviceError.
    """

    device: Device

    @abstractmethod
    def launch(self, kernel: Kernel, groups: int, job: bytes, buffers: Sequence[Buffer | None]) -> None:
        """Compiles the kernel if it is new, and enqueues it."""

    @abstractmethod
    def allocate(self, size: int) -> Buffer:
        """Memory that lives until it is dropped and the work already enqueued here is done."""

    def borrow_workspace(self, size: int) -> Buffer:
        return self.allocate(size)

    def return_workspace(self, buffer: Buffer) -> None:  # noqa: B027
        """Says that all work on a borrowed buffer has been enqueued."""

    @abstractmethod
    def allocate_pinned(self, size: int) -> HostBytes:
        """Host memory that the device copies to and from at full speed."""

    def wrap(self, address: int, size: int, writable: bool) -> Buffer:
        """Host memory as a buffer, on a device that shares it."""
        raise NotImplementedError

    @abstractmethod
    def upload(self, buffer: Buffer, offset: int, source: HostBytes) -> None:
        """The source must stay alive and unchanged until the copy is done."""

    @abstractmethod
    def download(self, target: HostBytes, buffer: Buffer, offset: int) -> None: ...

    @abstractmethod
    def copy(self, target: Buffer, source: Buffer, offset: int, size: int) -> None:
        """Copies bytes from `offset` in the source to the start of the target."""

    @abstractmethod
    def mark(self) -> Event:
        """An event that completes when everything enqueued so far has."""
