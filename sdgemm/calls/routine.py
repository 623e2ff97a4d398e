"""The Routine, which says what one kind of call does, and the check that its labelled arguments line up."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar

from ..core.layout import Axis
from .recorder import Recorder

ROWS, COLUMNS = -2, -1  # the axes of a matrix, or of each matrix in a batch


class Routine(ABC):
    """What a call does, apart from its arrays and its Options.

    It is part of the key under which a prepared call is kept. So a subclass is a frozen dataclass, whose fields are
    the call's flags, or else has a few instances that all calls share.
    """

    # The name by which arrays/rule.py decides what types this routine takes. If it is empty, the call's mode decides.
    consumer: ClassVar[str] = ""
    activity: ClassVar[str] = "Multiplying"  # the label of its progress bar

    @abstractmethod
    def record(self, recorder: Recorder) -> Sequence[Any]:
        """Check the arguments, record the work, and return the call's results, with a View for each array.

        Such a View is one that the recorder gave, and not a part or a transpose of one.

        If a GPU that we chose fails, the whole call starts again on the CPU. So only the last operation may overwrite
        values of an argument that the call depends on.
        """

    def paired_axes(self, dimensions: Mapping[str, int]) -> Iterable[tuple[Axis, Axis]]:
        """Return the axes whose elements are paired by position, given each argument's number of dimensions."""
        return ()


def check_pairing(routine: Routine, dimensions: Mapping[str, int], unlike: Mapping[tuple[Axis, Axis], str]) -> None:
    """Raise a ValueError if the routine pairs two axes that are listed in `unlike`, as having different labels."""
    for pair in routine.paired_axes(dimensions):
        if difference := unlike.get(pair):
            first, second = (_describe(*axis, dimensions[axis[0]]) for axis in pair)
            raise ValueError(f"{first} and {second} have {difference}")


def _describe(name: str, axis: int, dimensions: int) -> str:
    owner = f"{name}'" if name.endswith("ies") else f"{name}'s"
    if axis < ROWS:
        return f"{owner} axis {axis + dimensions}"
    return f"{owner} {'rows' if axis == ROWS or dimensions == 1 else 'columns'}"
