"""Times contenders in turns, so that a machine's changing moods fall on all of them alike."""

import time
from collections.abc import Callable, Sequence
from typing import Any, Protocol

_LEAST_SECONDS = 0.02  # Short calls are repeated back to back until a turn is this long.
_MOST_SECONDS = 8.0  # A contender that has taken this long gets no more turns.


class Timed(Protocol):
    @property
    def call(self) -> Callable[[], Any]: ...

    @property
    def place(self) -> Any: ...


def _turn(contender: Timed, repeats: int) -> float:
    call = contender.call
    start = time.perf_counter()
    for _ in range(repeats):
        call()
    contender.place.wait()
    return (time.perf_counter() - start) / repeats


def time_in_turns(contenders: Sequence[Timed], rounds: int, rest: float) -> list[list[float]]:
    """Seconds a call, for each contender and round. `rest` lets one's threads go idle before the next starts."""
    repeats = []
    for contender in contenders:
        if (once := _turn(contender, 1)) < _LEAST_SECONDS:
            once = _turn(contender, 3)
        repeats.append(int(_LEAST_SECONDS / once) + 1)
    seconds: list[list[float]] = [[] for _ in contenders]
    for _ in range(rounds):
        for contender, count, taken in zip(contenders, repeats, seconds, strict=True):
            if sum(taken) < _MOST_SECONDS:
                time.sleep(rest)
                if count > 1:
                    _turn(contender, count)  # Cores that have rested are slow to start.
                taken.append(_turn(contender, count))
    return seconds


def host_seconds(contender: Timed) -> float:
    """How long an asynchronous call keeps the host, at the median of a short burst."""
    taken, deadline = [], time.perf_counter() + 0.5
    for _ in range(21):
        if time.perf_counter() > deadline:
            break
        start = time.perf_counter()
        contender.call()
        taken.append(time.perf_counter() - start)
    contender.place.wait()
    return sorted(taken)[len(taken) // 2]


def warm_seconds(contender: Timed) -> float:
    """A quick figure. A short call's first few runs can take several times as long as the rest."""
    first = _turn(contender, 1)
    return first if first > 1 else min(_turn(contender, 1) for _ in range(2 if first > _LEAST_SECONDS / 10 else 20))
