"""Brings the matrices of a factorisation to the host as float64, and gives its results back in the caller's kind."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..calls.call import call, from_numpy
from ..calls.options import Options
from ..calls.recorder import Recorder
from ..calls.routine import ROWS, Routine
from ..calls.views import View, checked_shape
from ..core.layout import Axis
from ..runtime.discovery import chosen_device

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

    are_numpy: bool  # New arrays are then numpy arrays too, which saves copying them out of working memory.

    def paired_axes(self, dimensions: Mapping[str, int]) -> list[tuple[Axis, Axis]]:
        return [(("a", ROWS), ("b", -dimensions["b"]))] if "b" in dimensions else []

    def record(self, recorder: Recorder) -> list[View]:
        rows = order_of(recorder.views["a"])
        b = recorder.views.get("b")
        if b and checked_shape("b", b, 1 if len(b.shape) == 1 else 2, real=True)[0] != rows:
            raise ValueError(f"b has shape {b.shape}. To go with a it needs {rows} rows.")
        make = recorder.new if self.are_numpy else partial(recorder.temporary, counted=False)
        copies = [make(view.shape, "float64") for view in recorder.views.values()]
        for view, copy in zip(recorder.views.values(), copies, strict=True):
            recorder.convert(view, copy)
        return copies


def host_cpu(device: Any) -> Any:
    """Return the device for work that stays on the host: the CPU that the caller asks for, or else the best one."""
    chosen = chosen_device(device)
    return chosen if chosen and chosen.kind == "cpu" else "cpu"


def _copies(given: dict[str, Any], device: Any) -> list[Doubles]:
    are_numpy = all(type(x) is np.ndarray for x in given.values())
    return call(_HostCopies(are_numpy), given, Options(), host_cpu(device) if are_numpy else device)


def view_matrices(given: dict[str, Any], device: Any) -> list[Doubles]:
    """Check the shapes of a square matrix `a` and any right-hand side `b`, and return them as row-major float64.

    Arrays that are so already are not copied, so the results must not be overwritten. They may hold NaN or Inf.
    """
    arrays = list(given.values())
    are_ready = all(
        type(x) is np.ndarray and x.dtype == np.float64 and x.flags.c_contiguous and x.flags.aligned for x in arrays
    )
    if are_ready and arrays[-1].ndim in (1, 2) and arrays[0].shape == 2 * arrays[-1].shape[:1]:
        return arrays
    return _copies(given, device)


def check_finite(name: str, values: Doubles) -> None:
    """Raise a ValueError that names an argument's first NaN or Inf, if it has one."""
    if not np.isfinite(values).all():
        place = ", ".join(map(str, np.argwhere(~np.isfinite(values))[0]))
        raise ValueError(f"{name}[{place}] is NaN or Inf. Pass finite numbers.")


def like(values: Doubles, argument: Any, device: Any) -> Any:
    """Return the values as an array of an argument's kind, and in its place."""
    return values if isinstance(argument, np.ndarray | list | tuple) else from_numpy(values, argument, device)
