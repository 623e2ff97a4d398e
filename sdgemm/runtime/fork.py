"""A driver's threads do not survive fork(), so a forked child that used the driver would hang."""

import os
import sys
from contextlib import suppress
from pathlib import Path

from ..core.errors import DeviceError

_driver_started = False
_inherited_driver = False


def note_driver_start() -> None:
    global _driver_started
    _driver_started = True


def check_not_forked() -> None:
    if _inherited_driver:
        raise DeviceError(
            "This process was forked from one that had already used a device, and drivers do not survive fork. "
            'Start workers with multiprocessing.get_context("spawn"), or fork before the first use of a device.'
        )


def _after_fork_in_child() -> None:
    global _inherited_driver
    _inherited_driver = _driver_started
    if not _driver_started and "pyopencl" in sys.modules:  # The program may have started the driver itself.
        with suppress(OSError):
            _inherited_driver = b"libpocl" in Path("/proc/self/maps").read_bytes()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork_in_child)
