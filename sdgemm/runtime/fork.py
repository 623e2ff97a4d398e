"""Keeps a forked child from waiting for threads that it does not have.

A driver's threads do not survive fork(), so the child is refused the driver. The native engine starts new threads in
the child, and is then the only device. An import that another thread has begun would never end in the child, so fork
waits for it.
"""

import ctypes
import logging  # noqa: F401 (Its fork hook takes a lock that imports need, and must run after ours.)
import os
import sys
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from types import FrameType
from typing import Any

from ..core.errors import DeviceError

REFUSAL = (
    "This process was forked from one that had already started an OpenCL or CUDA driver, and drivers do not survive "
    'fork. Use device="cpu", or start workers with multiprocessing.get_context("spawn").'
)

_LONGEST_IMPORT = 30  # seconds

started_drivers: set[str] = set()  # A runtime adds its name before it first calls its driver.
_inherited_driver = False


def inherited_driver() -> bool:
    """Return whether this process was forked from one that had started a driver."""
    return _inherited_driver


def check_not_forked() -> None:
    """Raise a DeviceError if this process was forked from one that had started a driver."""
    if _inherited_driver:
        raise DeviceError(REFUSAL)


def in_forked_child(action: Callable[[], object]) -> None:
    """Have `action` run in the child after every fork, on systems that can fork."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=action)


def abandon_in_forked_child(held: dict[Any, Any] | deque[Any]) -> None:
    """Have a forked child empty this container without freeing its contents, even at exit.

    Freeing a driver's objects would wait for the driver's threads, which the child does not have.
    """

    def abandon() -> None:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(held.copy()))
        held.clear()

    in_forked_child(abandon)


def _note_inheritance() -> None:
    """Record, in a new child, whether its parent had started a driver."""
    global _inherited_driver
    _inherited_driver = bool(started_drivers)
    if not started_drivers and "pyopencl" in sys.modules:  # The program may have started the driver itself.
        with suppress(OSError):
            _inherited_driver = b"libpocl" in Path("/proc/self/maps").read_bytes()


def _is_importing_for_us(frame: FrameType | None) -> bool:
    """Return whether a thread's stack has an import that this package began, itself or through another library."""
    in_import = False
    while frame:
        if in_import and frame.f_globals.get("__name__", "").partition(".")[0] == "sdgemm":
            return True
        in_import |= frame.f_code.co_filename == "<frozen importlib._bootstrap>"
        frame = frame.f_back
    return False


def _await_imports() -> None:
    """Wait for other threads' imports, but not for ever: one may itself be waiting for the thread that forks."""
    deadline = time.monotonic() + _LONGEST_IMPORT
    while time.monotonic() < deadline and any(
        thread != threading.get_ident() and _is_importing_for_us(frame)
        for thread, frame in sys._current_frames().items()
    ):
        time.sleep(0.001)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_await_imports, after_in_child=_note_inheritance)
