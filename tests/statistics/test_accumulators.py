"""Moments and Gram under threads, fork and signals, and their pickles under damage."""

import multiprocessing
import pickle
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from sdgemm import Gram, Moments
from sdgemm.statistics import moments, running_gram
from sdgemm.statistics.exact_moments import MergedSums
from sdgemm.statistics.routines import CopyOfRows
from tests.support.needs import posix_only

ROWS = np.tile(np.float32([1, 2]), (700, 1))
ONE_UPDATE = 700 * np.array([[1, 2], [2, 4]])
either = pytest.mark.parametrize("make", [Moments, Gram])


def updates_in(accumulator):
    """How many times ROWS has been added, which must be a whole number and the same for each sum."""
    (count,) = set(((accumulator.gram() if type(accumulator) is Moments else accumulator.result()) / ONE_UPDATE).flat)
    assert count % 1 == 0
    return count


@pytest.fixture
def _frequent_switches():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(interval)


def in_the_middle_of_the_next_update(monkeypatch, action):
    """Runs the action once, after an update has read the state and before it has replaced it."""
    actions, call = [action], moments.call

    def interrupted(routine, *arguments, **keywords):
        if isinstance(routine, MergedSums | CopyOfRows) and actions:
            actions.pop()()
        return call(routine, *arguments, **keywords)

    for module in (moments, running_gram):
        monkeypatch.setattr(module, "call", interrupted)


@either
@pytest.mark.usefixtures("_frequent_switches")
def test_threads_lose_no_row_and_see_only_whole_updates(make):
    shared = make(2)

    def work(_):
        for done in range(1, 41):
            assert shared.update(ROWS) is shared
            assert done <= updates_in(pickle.loads(pickle.dumps(shared))) <= updates_in(shared)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    assert updates_in(shared) == 160


@pytest.mark.usefixtures("_frequent_switches")
def test_two_moments_can_be_added_both_ways_while_they_are_updated():
    a, b = Moments(2), Moments(2)

    def work(first, second):
        for _ in range(40):
            total = first.update(ROWS) + second
            assert updates_in(total) * len(ROWS) == total.count

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(work, (a, b), (b, a)))
    assert updates_in(a + b) == 80


@either
def test_a_signal_handler_can_update_in_the_middle_of_an_update(make, monkeypatch):
    shared = make(2).update(ROWS)
    in_the_middle_of_the_next_update(monkeypatch, lambda: signal.raise_signal(signal.SIGINT))
    previous = signal.signal(signal.SIGINT, lambda *_: shared.update(ROWS))
    try:
        shared.update(ROWS)
    finally:
        signal.signal(signal.SIGINT, previous)
    assert updates_in(shared) == 3


@either
@posix_only
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_child_forked_during_another_threads_update_can_update(make, monkeypatch):
    shared, meeting = make(2, device="native:0").update(ROWS), threading.Barrier(2, timeout=60)
    in_the_middle_of_the_next_update(monkeypatch, lambda: (meeting.wait(), meeting.wait()))
    thread = threading.Thread(target=shared.update, args=(ROWS,))
    thread.start()
    meeting.wait()
    fork = multiprocessing.get_context("fork")
    child = fork.Process(target=lambda: sys.exit(int(updates_in(shared.update(ROWS)))), daemon=True)
    child.start()
    child.join(50)
    meeting.wait()
    thread.join()
    assert (child.exitcode, updates_in(shared)) == (2, 2)


@either
def test_a_vector_is_the_rows_of_one_column(make):
    assert pickle.dumps(make(1).update(ROWS[:, 1])) == pickle.dumps(make(1).update(ROWS[:, 1:]))


@pytest.mark.parametrize(
    "make", [lambda: Moments(2).update(ROWS), lambda: Gram(2).update(np.ones((4097, 2))).update(ROWS[:2], [0.5, 3])]
)
def test_every_flipped_bit_of_the_stored_state_is_detected(make):
    accumulator = make()
    state = accumulator.__getstate__()

    def flipped(value):
        if isinstance(value, int):
            return [value ^ 1 << bit for bit in range(32)]
        if isinstance(value, str):
            return [x.decode("latin-1") for x in flipped(value.encode())]
        return [(int.from_bytes(value) ^ 1 << bit).to_bytes(len(value)) for bit in range(8 * len(value))]

    for name, value in state.items():
        others = {key: x for key, x in state.items() if key != name}
        for change in [{name: x} for x in flipped(value)] + [{key: value} for key in flipped(name)]:
            with pytest.raises(ValueError, match="damaged"):
                accumulator.__setstate__(others | change)
    assert accumulator.__getstate__() == state
