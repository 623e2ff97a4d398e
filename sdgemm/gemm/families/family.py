"""The interface that each family of product kernels gives the planner."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import ClassVar, Self

from ...core.device import Device
from ...core.launch import Launch
from ..job import Job
from ..problem import Problem
from .repair import repairs_partial_sums


@dataclass(frozen=True)
class Family(ABC):
    """A way to multiply. Each subclass is one family of kernels, and its fields are the family's parameters."""

    path: ClassVar[str]  # the name that `path=` takes and `explain` shows
    in_native_engine: ClassVar[bool] = False  # whether the native engine is built with its kernels

    @classmethod
    @abstractmethod
    def search_space(cls, device: Device) -> Iterator[Self]:
        """Yield the parameters that the tuner should time on this device. Some may break the constraints."""

    @abstractmethod
    def constraints(self, device: Device, mode: str) -> Iterator[tuple[bool, str]]:
        """Yield, for each rule that the parameters must obey, whether it holds and its wording.

        The caller stops at the first rule that is broken, so a rule may assume those before it.
        """

    @abstractmethod
    def launches(self, job: Job, device: Device) -> list[Launch]:
        """Return the launches that compute the job, in order."""

    def violation(self, device: Device, mode: str) -> str | None:
        """Return the wording of the first rule that the parameters break, or None if they are legal."""
        if not all(isinstance(value, int) and value > 0 for value in asdict(self).values()):
            return "every parameter is a positive integer"
        if device.is_native and not self.in_native_engine:
            return "the device is an OpenCL or CUDA one"
        if device.miscompiles_emulations and self.is_emulated(device):
            return "the driver is not PoCL 5, which miscompiles this path"
        return next((rule for holds, rule in self.constraints(device, mode) if not holds), None)

    def scratch_bytes(self, shape: tuple[int, ...], device: Device, mode: str) -> int:
        """Return the bytes of scratch memory that suffice for a Job of this shape, and for every smaller one."""
        return 0

    def leaner(self) -> Self:
        """Return parameters for the same kernel that need less scratch memory, or these if there are none."""
        return self

    @property
    def instruction(self) -> str | None:
        """The matrix instruction, if any, which must pass a check on each device before it is trusted."""
        return None

    def is_emulated(self, device: Device) -> bool:
        """Return whether the device lacks the family's instruction, so that a portable emulation of it would run.

        Emulations are slow and serve the tests. The planner takes one only if `path` asks for it.
        """
        return False

    def ends_in_fold(self, problem: Problem) -> bool:
        """Return whether the fold kernel must store the results. Most families store only whole tiles of real ones."""
        return problem.parts > 1 or problem.triangle.sign != 0 or repairs_partial_sums(problem)

    def takes(self, problem: Problem) -> bool:
        """Return whether the family's kernels can read the problem's operands."""
        return True

    def repays(self, problem: Problem) -> bool:
        """Return whether the problem is large enough, within its shape class, to be worth giving to this family."""
        return True

    def slowness(self, device: Device) -> int:
        """Return roughly how many times slower this family is than the device's best.

        The planner gives a slower family smaller steps, so that no launch runs for long.
        """
        return 1

    @property
    def wants_few_rows(self) -> bool:
        """Whether the tile is so wide that the product should be turned to make the result's shorter side its rows."""
        return False
