"""The Plan: how one Problem will run on one device."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from math import prod
from typing import ClassVar, Self

from .arithmetic import ceil_div, public_name
from .device import Device
from .errors import format_bytes
from .launch import Job, Launch
from .problem import M, Problem


@dataclass(frozen=True)
class Family(ABC):
    """A way to multiply. Each subclass is one family of kernels, and its fields are the family's parameters."""

    path: ClassVar[str]  # its name, for `path=` and `explain`
    in_native_engine: ClassVar[bool] = False
    uncut_axes: ClassVar[tuple[int, ...]] = ()  # for a kernel that is not a product, and needs these axes whole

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
        if device.miscompiles_twins and self.is_twin(device):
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

    def is_twin(self, device: Device) -> bool:
        """Whether the device lacks that instruction, so that its portable twin would run, which is for tests."""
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


@dataclass(frozen=True, eq=False)
class Plan:
    """What `explain` returns. It is for reading: its fields may change between releases."""

    problem: Problem  # as it runs, so after any transposition
    transposed: bool
    device: Device
    family: Family
    origin: str  # where its parameters came from
    block: tuple[int, ...]  # the most that one step takes along each of the problem's axes
    staged: tuple[bool, ...]  # which arrays are copied, a block at a time, to where kernels can reach them
    workspace_bytes: int  # scratch and partial sums
    memory_bytes: int  # all working memory, staging included

    @property
    def path(self) -> str:
        return self.family.path

    @property
    def step_count(self) -> int:
        return prod(max(1, ceil_div(whole, part)) for whole, part in zip(self.problem.shape, self.block, strict=True))

    def __repr__(self) -> str:
        def product(shape: tuple[int, ...]) -> str:
            m, n, k = shape[M:]
            members = prod(shape[:M])
            return f"{members} of " * (members != 1) + (f"{n} x {m} x {k}" if self.transposed else f"{m} x {n} x {k}")

        tiles = ", ".join(f"{name}={value}" for name, value in asdict(self.family).items())
        return (
            f"product     {product(self.problem.shape)} (m x n x k), {public_name(self.problem.mode)}\n"
            f"device      {self.device.id} ({self.device.name})\n"
            f"path        {self.path}{', transposed' * self.transposed}\n"
            f"tiles       {tiles}\n"
            f"parameters  {self.origin}\n"
            f"steps       {self.step_count}, of at most {product(self.block)}\n"
            f"workspace   {format_bytes(self.memory_bytes)}"
        )
