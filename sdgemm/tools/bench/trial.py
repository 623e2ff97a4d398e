"""The Trial, which is one random call of a routine in the sweep."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from .cases import Case
from .inputs import Reshaper

# Given a, b, column j of the result, and i and j, it returns a number, and terms that should add up to that number.
Definition = Callable[[NDArray[Any], NDArray[Any], NDArray[Any], int, int], tuple[Any, NDArray[Any]]]


@dataclass(frozen=True)
class Trial:
    """One random call of a routine."""

    case: Case
    form: str  # its flags or its variant, in words
    ours: Callable[..., Any]  # called as ours(a, b, device=...)
    peer_name: str
    peer: Callable[[Any, Any], Any]
    definition: Definition
    prepare: Reshaper | None = None  # gives the operands the type or the structure that the routine needs
    tolerance: float = 1e-11  # for the definition, relative to the sum of the terms' sizes
    share: float = 1.0  # the peer's floating-point operations, as a multiple of the case's
    results: int = 0  # how many elements the peer makes, if that is not m * n
    # The operands that hold a user's data: "a" or "b" as it stands, or "A" or "B" transposed. Their rows are samples.
    data: str = "aB"
