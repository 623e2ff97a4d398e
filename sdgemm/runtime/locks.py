"""The two ways in which one call waits for another, arranged so that a call made inside a call cannot deadlock.

A signal handler or a `__del__` may call the library while its thread is anywhere within it. So what changes on every
call is taken from a list and put back, with no lock, and a thread that others may wait for never waits for a turn.
"""

import sys
import threading
from _thread import LockType
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from queue import SimpleQueue
from typing import TypeVar

from .fork import in_forked_child

T = TypeVar("T")

_COMPILERS_STACK = 16 << 20


class _ThisThread(threading.local):
    is_awaited = False  # Another thread may be waiting for this one.
    is_setting_up = False


_this_thread = _ThisThread()
_set_up_lock, _stack_size_lock = threading.Lock(), threading.RLock()


def _renew_locks() -> None:
    global _set_up_lock, _stack_size_lock
    _set_up_lock, _stack_size_lock = threading.Lock(), threading.RLock()


in_forked_child(_renew_locks)


@contextmanager
def turn(lock: LockType) -> Iterator[None]:
    """Holds the lock, unless waiting for it could deadlock. So it may save memory, but cannot protect any state."""
    if _this_thread.is_awaited:
        yield
        return
    try:
        _this_thread.is_awaited = True
        with lock:
            yield
    finally:
        _this_thread.is_awaited = False


def start_thread(work: Callable[[], object], name: str, daemon: bool) -> bool:
    """Starts a thread that calls will wait for. Returns False if the system refuses one, or Python is ending."""

    def run() -> None:
        _this_thread.is_awaited = True
        work()

    if sys.is_finalizing():
        return False
    try:
        threading.Thread(target=run, name=name, daemon=daemon).start()
    except RuntimeError:
        return False
    return True


def set_up(work: Callable[[], T]) -> T:
    """Returns the result of work that starts a driver or compiles. Such jobs run one at a time.

    Each has a thread of its own, since a compiler needs more stack than the caller's thread may have, and so that no
    signal handler runs in the middle of it.
    """
    if _this_thread.is_setting_up:
        return work()
    outcome: SimpleQueue[tuple[T] | BaseException] = SimpleQueue()

    def run() -> None:
        was_awaited = _this_thread.is_awaited
        try:
            _this_thread.is_setting_up = _this_thread.is_awaited = True
            with _set_up_lock:
                outcome.put((work(),))
        except BaseException as error:
            outcome.put(error)
        finally:
            _this_thread.is_setting_up, _this_thread.is_awaited = False, was_awaited

    with _stack_size_lock:
        programs_size = threading.stack_size(_COMPILERS_STACK)  # Python has only this one setting, for all new threads.
        try:
            started = start_thread(run, "sdgemm-set-up", daemon=False)
        finally:
            threading.stack_size(programs_size)
    if not started:
        run()
    if isinstance(result := outcome.get(), BaseException):
        raise result
    return result[0]
