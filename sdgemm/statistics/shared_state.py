"""Holds the state of an accumulator that several threads may update, with no lock.

A lock could deadlock. Its holder might be a thread that does not exist in a forked child, or the very call that a
signal handler has interrupted.
"""

from collections.abc import Callable
from typing import Generic, TypeVar

State = TypeVar("State")


class _Version(Generic[State]):
    """One value of the state, in a linked list that leads to the latest."""

    def __init__(self, state: State) -> None:
        self.state: State | None = state  # It is dropped once there is a later version.
        self.later: dict[str, _Version[State]] = {}  # `setdefault` on this is an atomic compare-and-swap.


class SharedState(Generic[State]):
    """Holds an immutable value, which is replaced whole."""

    def __init__(self, state: State) -> None:
        self._recent = _Version(state)  # the latest version, or one that leads to it

    def get(self) -> State:
        return self._latest()[1]

    def change(self, function: Callable[[State], State]) -> None:
        """Replace the state by `function(state)`. If another change gets in first, the function is called again."""
        while True:
            version, state = self._latest()
            changed = _Version(function(state))
            if version.later.setdefault("next", changed) is changed:
                self._recent, version.state = changed, None
                return

    def _latest(self) -> tuple[_Version[State], State]:
        """Return the latest version and its state, which is read here since another thread may drop it at any time."""
        version = self._recent
        while (state := version.state) is None or version.later:
            version = version.later["next"]
        return version, state
