"""The ways of multiplying that a report compares: each of our modes, and two with numpy."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...accuracy.bounds import Doubles, rounding_bound, sum_bound
from ...core.arithmetic import MODES
from ...core.device import Device
from ...gemm.functions import matmul
from .inputs import Floats

NUMPY_FLOAT32, DGEMM = "float32 numpy", "convert-then-DGEMM"


def cd_of(mode: str) -> str:
    """Return the name of the method that gives this mode's float64 result."""
    return f"{mode} CD"


def c_of(mode: str) -> str:
    """Return the name of the method that gives this mode's float32 result."""
    return f"{mode} C"


@dataclass(frozen=True)
class Method:
    """One way to multiply, with the bound on its error."""

    name: str
    dtype: type[np.floating[Any]]
    mode: str | None  # sdgemm's mode, or None for a numpy method
    multiply: Callable[[Floats, Floats], NDArray[Any]]
    sum_bound: Callable[[int, Doubles, Doubles], Doubles]  # the error bound, from k, Σ|a||b| and the largest product


def methods(device: Device) -> list[Method]:
    """Return all the methods. Ours come first, so that numpy's threads are not still spinning while they are timed."""
    ours = [
        Method(name, dtype, mode, partial(matmul, dtype=dtype, mode=mode, device=device), partial(sum_bound, mode))
        for mode in MODES
        for name, dtype in ((cd_of(mode), np.float64), (c_of(mode), np.float32))
    ]
    # A BLAS may add in any order, so any of its products may pass through every rounding.
    return [
        *ours,
        Method(NUMPY_FLOAT32, np.float32, None, np.matmul, lambda k, *sizes: rounding_bound(k, k, 0, *sizes)),
        Method(DGEMM, np.float64, None, _convert_then_dgemm, lambda k, *sizes: rounding_bound(k, 0, k - 1, *sizes)),
    ]


def _convert_then_dgemm(a: Floats, b: Floats) -> Doubles:
    return a.astype(np.float64) @ b.astype(np.float64)
