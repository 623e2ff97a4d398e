"""Multiply float32 matrices with float64 sums, with the same bits on every device.

Importing this package touches no device. Kernels run on the native engine, which is our own library for CPUs, compiled
in advance, or through an OpenCL or CUDA driver, which compiles each at its first use. To read the source, start at
calls/__init__.py.
"""

import sys
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

from .contractions import einsum, tensordot
from .core.errors import DeviceError
from .gemm.functions import Result, explain, int8_gemm, matmul, sdgemm
from .neighbours import Neighbours, nearest, sqdist
from .runtime.discovery import devices
from .statistics import Gram, Moments, corr, cov, gram, mean
from .statistics import sum as sum  # It is not in __all__, so that `import *` leaves the builtin alone.

# A Result or a Neighbours that version 0.1.0 pickled names one of these modules as the place of its class.
sys.modules.update(dict.fromkeys(("sdgemm.api", "sdgemm.api.product", "sdgemm.api.nearest"), sys.modules[__name__]))

__version__ = "0.2.0"
__all__ = [
    "DeviceError",
    "Gram",
    "Moments",
    "Neighbours",
    "Result",
    "corr",
    "cov",
    "devices",
    "einsum",
    "explain",
    "gram",
    "int8_gemm",
    "matmul",
    "mean",
    "nearest",
    "sdgemm",
    "sqdist",
    "tensordot",
]
_SUBMODULES = ("accuracy", "blas", "buffers", "jax", "linalg", "reference", "torch")


def __dir__() -> list[str]:
    return sorted((*__all__, *_SUBMODULES, "__version__", "sum"))


# A type checker is shown the submodules in place of `__getattr__`, which would make it accept any misspelt name.
if TYPE_CHECKING:
    from . import accuracy as accuracy
    from . import blas as blas
    from . import buffers as buffers
    from . import jax as jax
    from . import linalg as linalg
    from . import reference as reference
    from . import torch as torch
else:

    def __getattr__(name: str) -> ModuleType:
        """The public submodules load on first use, since some import JAX, pyopencl or torch."""
        if name in _SUBMODULES:
            return import_module(f"{__name__}.{name}")
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
