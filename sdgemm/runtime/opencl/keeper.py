"""Keeps Python objects alive until the device has done with them.

pyopencl's `Event.set_callback` would start a thread for each call. Here one thread polls the events, and runs only
while something is held.
"""

import threading
import time
from collections import deque
from typing import Any

import pyopencl as cl

from ..fork import abandon_in_forked_child

_PAUSE = 0.02  # seconds
_held: deque[tuple[Any, object]] = deque()  # each event, with what must outlive it
_watching = threading.Lock()  # It is locked while the polling thread runs.
abandon_in_forked_child(_held)


def is_done(event: Any) -> bool:
    """Return whether an event's command has ended, with success or with an error."""
    return bool(event.command_execution_status <= cl.command_execution_status.COMPLETE)


def needs_holding(buffer: Any) -> bool:
    """Return whether a buffer must be kept alive until the work on it is done.

    OpenCL itself keeps a plain buffer that is in use. It cannot keep the host memory under a buffer, or stop a memory
    pool from handing the buffer out again.
    """
    return buffer is not None and (type(buffer) is not cl.Buffer or bool(buffer.flags & cl.mem_flags.USE_HOST_PTR))


def hold(event: Any, things: object) -> None:
    """Keep `things` alive until the event is done."""
    _release_oldest()  # A loop of calls then gets its pool's memory back without waiting for the thread.
    _held.append((event, things))
    if not _watching.locked() and _watching.acquire(blocking=False):
        threading.Thread(target=_watch, name="sdgemm-keeper", daemon=True).start()


def _release_oldest() -> None:
    """Drop the first entry if its event is done, and otherwise move it to the back."""
    try:
        oldest = _held.popleft()
    except IndexError:
        return
    if not is_done(oldest[0]):
        _held.append(oldest)


def _watch() -> None:
    """Poll the events until nothing is held."""
    while True:
        time.sleep(_PAUSE)
        for _ in range(len(_held)):
            _release_oldest()
        _watching.release()  # Release before the last check, so that no entry is added with no thread to watch it.
        if not _held or not _watching.acquire(blocking=False):
            return
