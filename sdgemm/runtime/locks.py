"""The two ways in which one call waits for another: `turn` and `set_up`. Neither can deadlock a nested call.

A signal handler or a `__del__` may call the library while its thread is anywhere within it. So state that changes on
every call has no lock: it is taken from a list, and put back afterwards. And a thread that others may be waiting for
never waits for a lock in `turn`.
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

_COMPILERS_STACK = 16 << 20  # bytes of stack for a thread that runs a compiler


class _ThisThread(threading.local):
    is_awaited = False  # Another thread may be waiting for this one.
    is_setting_up = False  # This thread is running a job of `set_up`.


_this_thread = _ThisThread()
_set_up_lock, _stack_size_lock = threading.Lock(), threading.RLock()


def _renew_locks() -> None:
    """Replace the locks in a forked child, where a thread that held one does not exist to release it."""
    global _set_up_lock, _stack_size_lock
    _set_up_lock, _stack_size_lock = threading.Lock(), threading.RLock()


in_forked_child(_renew_locks)


@contextmanager
def turn(lock: LockType) -> Iterator[None]:
    """Hold the lock for the length of a `with` block, unless waiting for it could deadlock.

    Since the block may run without the lock, this can save memory by making calls take turns, but cannot protect any
    state.
    """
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
    """Start a thread that calls will wait for. Return False if the system refuses one, or Python is ending."""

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
    """Run a job that starts a driver or compiles, and return its result. Such jobs run one at a time.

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
        previous_size = threading.stack_size(_COMPILERS_STACK)  # Python has only this one setting, for all new threads.
        try:
            started = start_thread(run, "sdgemm-set-up", daemon=False)
        finally:
            threading.stack_size(previous_size)
    if not started:
        run()
    if isinstance(result := outcome.get(), BaseException):
        raise result
    return result[0]
