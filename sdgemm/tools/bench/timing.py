"""Times contenders in alternating turns, so that changes in a machine's speed affect all of them alike."""

import time
from collections.abc import Callable, Sequence
from typing import Any, Protocol

_LEAST_SECONDS = 0.02  # Short calls are repeated back to back until a turn is this long.
_MOST_SECONDS = 8.0  # A contender that has taken this long gets no more turns.


class Timed(Protocol):
    """What timing needs of a contender: its call, and a place whose `wait` waits for the device."""

    @property
    def call(self) -> Callable[[], Any]: ...

    @property
    def place(self) -> Any: ...


def _turn(contender: Timed, repeats: int) -> float:
    """Make the call `repeats` times, wait for the device, and return the mean seconds per call."""
    call = contender.call
    start = time.perf_counter()
    for _ in range(repeats):
        call()
    contender.place.wait()
    return (time.perf_counter() - start) / repeats


def time_in_turns(contenders: Sequence[Timed], rounds: int, rests: Sequence[float]) -> list[list[float]]:
    """Return the seconds per call, for each contender and each round.

    Each contender's turn is followed by a pause of so many seconds as `rests` gives it, to let its threads go idle.
    """
    repeats = []
    for contender, rest in zip(contenders, rests, strict=True):
        if (once := _turn(contender, 1)) < _LEAST_SECONDS:
            once = _turn(contender, 3)
        repeats.append(int(_LEAST_SECONDS / once) + 1)
        time.sleep(rest)
    seconds: list[list[float]] = [[] for _ in contenders]
    for _ in range(rounds):
        for contender, count, rest, taken in zip(contenders, repeats, rests, seconds, strict=True):
            if sum(taken) < _MOST_SECONDS:
                if count > 1:
                    _turn(contender, count)  # This turn only warms up, since idle cores are slow to start.
                taken.append(_turn(contender, count))
                time.sleep(rest)
    return seconds


def host_seconds(contender: Timed) -> float:
    """Return how long an asynchronous call takes to return to its caller, as the median of a short burst."""
    taken, deadline = [], time.perf_counter() + 0.5
    for _ in range(21):
        if time.perf_counter() > deadline:
            break
        start = time.perf_counter()
        contender.call()
        taken.append(time.perf_counter() - start)
    contender.place.wait()
    return sorted(taken)[len(taken) // 2]
