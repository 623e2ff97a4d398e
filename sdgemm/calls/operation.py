"""The Operation: one piece of a routine's work, before it has a device.

There are two kinds. A KernelOperation (kernel_operation.py) runs one kernel that is not a product, and a
ProductOperation (gemm/operation.py) multiplies matrices.
"""

from abc import ABC, abstractmethod

from ..core.launch import Scalars
from .placement import Demand
from .plan import Plan, Site
from .views import View


class Operation(ABC):
    views: tuple[View | None, ...]  # one for each of its arrays, or None for an array that it does without
    written: range  # the positions of those that it writes
    scalars: Scalars | None = None  # None if it takes those of the call

    @abstractmethod
    def demand(self) -> Demand:
        """Return how much work it is, for the choice of a device."""

    @abstractmethod
    def plan(self, site: Site, is_dry_run: bool) -> Plan:
        """Return how it is to run there, or raise a LimitError if no block of it fits in the site's memory.

        Planning may try a kernel on the device, unless it is a dry run.
        """
