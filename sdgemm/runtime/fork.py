"""A driver's threads do not survive fork(), so a forked child that used the driver would hang.

The native engine starts new threads in the child, and is then the only device.
"""

import ctypes
import os
import sys
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..core.errors import DeviceError

REFUSAL = (
    "This process was forked from one that had already started an OpenCL or CUDA driver, and drivers do not survive "
    'fork. Use device="cpu", or start workers with multiprocessing.get_context("spawn").'
)

_driver_started = False
_inherited_driver = False


def note_driver_start() -> None:
    global _driver_started
    _driver_started = True


def inherited_driver() -> bool:
    return _inherited_driver


def check_not_forked() -> None:
    if _inherited_driver:
        raise DeviceError(REFUSAL)


def in_forked_child(action: Callable[[], object]) -> None:
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=action)


def abandon_in_forked_child(held: dict[Any, Any] | deque[Any]) -> None:
    """The child finds it empty, and never frees what it held, not even at exit: that would wait for the driver."""

    def abandon() -> None:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(held.copy()))
        held.clear()

    in_forked_child(abandon)


def _note_inheritance() -> None:
    global _inherited_driver
    _inherited_driver = _driver_started
    if not _driver_started and "pyopencl" in sys.modules:  # The program may have started the driver itself.
        with suppress(OSError):
            _inherited_driver = b"libpocl" in Path("/proc/self/maps").read_bytes()


in_forked_child(_note_inheritance)
