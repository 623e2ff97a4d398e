"""Describes the benchmark of a routine other than the plain product: how it and its peer are called and checked."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...core.errors import DeviceError
from .cases import Case
from .contenders import Contender
from .places import Place

_SAMPLE = 64  # the number of elements that are compared


@dataclass(frozen=True)
class Comparison:
    """One of our routines, and the peer against which it is timed and checked."""

    name: str
    case: Case  # supplies the operands a and b
    ours: Callable[..., Any]  # called as ours(a, b, device=...)
    peer_name: str
    peer: Callable[[Any, Any], Any]  # called as peer(a, b), with numpy arrays on a CPU and torch tensors on a GPU
    target: float | None  # our speed target, as a multiple of the peer's speed
    share: float = 1.0  # the routine's floating-point operations, as a multiple of the case's
    tolerance: float = 1e-10  # the largest difference allowed between the two, relative to the largest element
    peer_power: int = 1  # 2 if the peer gives the square roots of our results
    peer_operands: Callable[[Any], Any] = lambda x: x  # prepares each of the peer's operands, and is not timed
    peer_case: Case | None = None  # supplies the peer's operands, if it is our own routine on other data
    upper: bool = False  # whether only the upper triangle is compared

    def contenders(self, places: list[Place], peer_place: Place | None) -> list[Contender]:
        """Return our call in each of the places, and then the peer's, if it has a place."""

        def bound(name: str, place: Place, function: Callable[..., Any], **keywords: Any) -> Contender:
            a, b = place.operands(self.case if keywords else self.peer_case or self.case)
            a, b = (a, b) if keywords else map(self.peer_operands, (a, b))

            def call() -> tuple[Any, ...]:
                results = function(a, b, **keywords)
                return results if isinstance(results, tuple) else (results,)

            return Contender(name, place, call, is_baseline=not keywords)

        ours = [bound("sdgemm", place, self.ours, device=place.call_device) for place in places]
        return ours + ([bound(self.peer_name, peer_place, self.peer)] if peer_place else [])

    def check(self, contenders: list[Contender]) -> None:
        """Raise DeviceError unless every contender agrees with the last one, on a sample of elements."""
        samples = []
        if self.peer_case:  # The peer runs on other data, so its results cannot be compared.
            contenders = [x for x in contenders if not x.is_baseline]
        for contender in contenders:
            result = contender.call()[0]
            contender.place.wait()
            indices = np.random.default_rng(0).integers(0, result.shape, (_SAMPLE, 2))
            indices = (np.sort(indices) if self.upper else indices).tolist()
            samples.append(np.array([contender.place.element(result, tuple(index)) for index in indices]))
        samples[-1] **= self.peer_power if contenders[-1].is_baseline else 1
        if not np.max(np.abs(np.array(samples) - samples[-1])) <= self.tolerance * np.max(np.abs(samples[-1])):
            raise DeviceError(f"{self.name} differs from {self.peer_name}. Please report this, with `sdgemm devices`.")
