"""The interface that each family of product kernels gives the planner."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import ClassVar, Self

from ...core.device import Device
from ...core.launch import Launch
from ..job import Job
from ..problem import Problem


@dataclass(frozen=True)
class Family(ABC):
    """A way to multiply. Each subclass is one family of kernels, and its fields are the family's parameters."""

    path: ClassVar[str]  # its name, for `path=` and `explain`
    in_native_engine: ClassVar[bool] = False

    @classmethod
    @abstractmethod
    def search_space(cls, device: Device) -> Iterator[Self]:
        """Parameters worth timing on this device. Some may be illegal."""

    @abstractmethod
    def constraints(self, device: Device, mode: str) -> Iterator[tuple[bool, str]]:
        """Each rule that the parameters must obey, and whether they do. A rule may assume those before it."""

    @abstractmethod
    def launches(self, job: Job, device: Device) -> list[Launch]: ...

    def violation(self, device: Device, mode: str) -> str | None:
        if not all(isinstance(value, int) and value > 0 for value in asdict(self).values()):
            return "every parameter is a positive integer"
        if device.is_native and not self.in_native_engine:
            return "the device is an OpenCL or CUDA one"
        if device.miscompiles_emulations and self.is_emulated(device):
            return "the driver is not PoCL 5, which miscompiles this path"
        return next((rule for holds, rule in self.constraints(device, mode) if not holds), None)

    def scratch_bytes(self, shape: tuple[int, ...], device: Device, mode: str) -> int:
        """The scratch that suffices for a Job of this shape, and for every smaller one."""
        return 0

    def leaner(self) -> Self:
        """The same kernel with less scratch, or itself if it has none to spare."""
        return self

    @property
    def instruction(self) -> str | None:
        """The matrix instruction that it uses, which is checked on each device before it is trusted."""
        return None

    def is_emulated(self, device: Device) -> bool:
        """Whether the device lacks that instruction, so that its portable emulation would run, which is for tests."""
        return False

    def takes(self, problem: Problem) -> bool:
        """Whether its kernels can read the problem's operands."""
        return True

    def repays(self, problem: Problem) -> bool:
        """Whether a problem of its shape class is large enough for it."""
        return True

    def slowness(self, device: Device) -> int:
        """Roughly how many times slower than the device's best this is. It keeps each launch short."""
        return 1

    @property
    def wants_few_rows(self) -> bool:
        """Whether the tile is so wide that the result's shorter side should be its rows."""
        return False
