"""Loads the engine's shared library (kernels/native/engine.c). Loading starts no thread."""

import ctypes
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from ..native_build import digest, engine_source, library_path, this_platform
from ..sources import IN_CHECKOUT

STALE = "The native engine was built from other sources than this checkout's. Run: python -m builder"


def is_current(loaded: Any, name: str, expected: int) -> bool:
    """Return whether the library has a digest of that name, and with that value."""
    try:
        return ctypes.c_uint32.in_dll(loaded, name).value == expected
    except ValueError:
        return False


def _load() -> tuple[Any, str]:
    """Return the library and an empty string, or None and the reason why it cannot be used."""
    path = library_path(*this_platform())
    if path is None:
        return None, f"The native engine does not exist for {' on '.join(this_platform())}."
    try:
        loaded = ctypes.CDLL(str(path))
    except OSError as error:
        return None, f"The native engine cannot be loaded ({error}). Install sdgemm with pip, which builds it."
    if IN_CHECKOUT and not is_current(loaded, "sdgemm_engine_digest", digest(engine_source())):
        return None, STALE
    loaded.sdgemm_run.restype = None
    loaded.sdgemm_swap_controls.argtypes = [ctypes.c_uint64]
    loaded.sdgemm_swap_controls.restype = loaded.sdgemm_standard_controls.restype = ctypes.c_uint64
    return loaded, ""


library, why_absent = _load()

# This returns the value of SDGEMM_DEVICE. It keeps the GIL, so that no Python thread changes the environment meanwhile.
wanted_device: Callable[[], bytes | None] = (
    ctypes.PYFUNCTYPE(ctypes.c_char_p)(("sdgemm_wanted_device", library))
    if library
    else lambda: os.environ.get("SDGEMM_DEVICE", "").encode()
)


@contextmanager
def standard_arithmetic() -> Iterator[None]:
    """Make this thread round to nearest and keep subnormals within a block, whatever its program has chosen.

    Kernels see to that themselves. This is for the little arithmetic that Python and numpy do on inputs and results.
    """
    callers_controls = library and library.sdgemm_swap_controls(library.sdgemm_standard_controls())
    try:
        yield
    finally:
        if library:
            library.sdgemm_swap_controls(callers_controls)
