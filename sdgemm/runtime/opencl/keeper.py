"""Holds objects until the device has done with them.

pyopencl's `Event.set_callback` would start a thread for each call. Here one thread looks in, while anything is held.
"""

import threading
import time
from collections import deque
from typing import Any

import pyopencl as cl

from ..fork import abandon_in_forked_child

_PAUSE = 0.02  # seconds
_held: deque[tuple[Any, object]] = deque()
_watching = threading.Lock()
abandon_in_forked_child(_held)


def is_done(event: Any) -> bool:
    return bool(event.command_execution_status <= cl.command_execution_status.COMPLETE)


def needs_holding(buffer: Any) -> bool:
    """OpenCL itself keeps a buffer that is in use. It cannot keep the host memory under one, or keep it from a pool."""
    return buffer is not None and (type(buffer) is not cl.Buffer or bool(buffer.flags & cl.mem_flags.USE_HOST_PTR))


def hold(event: Any, things: object) -> None:
    _release_oldest()  # A loop of calls then gets its pool's memory back without waiting for the thread.
    _held.append((event, things))
    if not _watching.locked() and _watching.acquire(blocking=False):
        threading.Thread(target=_watch, name="sdgemm-keeper", daemon=True).start()


def _release_oldest() -> None:
    try:
        oldest = _held.popleft()
    except IndexError:
        return
    if not is_done(oldest[0]):
        _held.append(oldest)


def _watch() -> None:
    while True:
        time.sleep(_PAUSE)
        for _ in range(len(_held)):
            _release_oldest()
        _watching.release()  # before the last look, so that nothing is added unseen
        if not _held or not _watching.acquire(blocking=False):
            return
