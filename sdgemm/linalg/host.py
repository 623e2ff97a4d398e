"""Brings the matrices of a factorisation to the host as float64, and gives its results back in the caller's kind."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..calls.call import call, from_numpy
from ..calls.options import Options
from ..calls.recorder import Recorder
from ..calls.routine import ROWS, Routine
from ..calls.views import View, checked_shape
from ..core.layout import Axis

Doubles = NDArray[np.float64]


def order_of(a: View) -> int:
    """Return the order of the argument `a`, after checking that it is a real square matrix."""
    rows, columns = checked_shape("a", a, 2, real=True)
    if rows != columns:
        raise ValueError(f"a has shape {(rows, columns)}. Pass a square matrix.")
    return rows


@dataclass(frozen=True)
class _HostCopies(Routine):
    """Gives float64 numpy copies of the square matrix `a`, and of the right-hand side `b` if there is one."""

    def paired_axes(self, dimensions: Mapping[str, int]) -> list[tuple[Axis, Axis]]:
        return [(("a", ROWS), ("b", -dimensions["b"]))] if "b" in dimensions else []

    def record(self, recorder: Recorder) -> list[View]:
        rows = order_of(recorder.views["a"])
        b = recorder.views.get("b")
        if b and checked_shape("b", b, 1 if len(b.shape) == 1 else 2, real=True)[0] != rows:
            raise ValueError(f"b has shape {b.shape}. To go with a it needs {rows} rows.")
        copies = [recorder.temporary(view.shape, "float64", counted=False) for view in recorder.views.values()]
        for view, copy in zip(recorder.views.values(), copies, strict=True):
            recorder.convert(view, copy)
        return copies


def read_matrices(given: dict[str, Any], device: Any, lower: bool = False) -> list[Doubles]:
    """Check a square matrix `a` and any right-hand side `b`, and return row-major copies that may be overwritten.

    With `lower`, what lies above the diagonal of `a` is replaced by zeros, and so is not checked.
    """
    copies = call(_HostCopies(), given, Options(), device)
    if lower:
        copies[0] = np.tril(copies[0])
    for name, copy in zip(given, copies, strict=True):
        if not np.isfinite(copy).all():
            place = ", ".join(map(str, np.argwhere(~np.isfinite(copy))[0]))
            raise ValueError(f"{name}[{place}] is NaN or Inf. Pass finite numbers.")
    return copies


def like(values: Doubles, argument: Any, device: Any) -> Any:
    """Return the values as an array of an argument's kind, and in its place."""
    return values if isinstance(argument, np.ndarray | list | tuple) else from_numpy(values, argument, device)
