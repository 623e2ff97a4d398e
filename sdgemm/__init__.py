"""Multiply float32 matrices with float64 sums, with the same bits on every device.

Importing this package touches no device.
"""

from importlib import import_module
from types import ModuleType

from .api.product import Result, explain, matmul, sdgemm
from .core.errors import DeviceError
from .runtime.discovery import devices

__version__ = "0.1.0"
__all__ = ["DeviceError", "Result", "devices", "explain", "matmul", "sdgemm"]


def __getattr__(name: str) -> ModuleType:
    """The public submodules load on first use, since they import pyopencl, mpmath or torch."""
    if name in ("accuracy", "buffers", "reference", "torch"):
        return import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
