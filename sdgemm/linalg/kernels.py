"""The kernels of `cholesky` and `solve`, other than their products. They run only on CPUs."""

from collections.abc import Callable
from ctypes import c_int32
from functools import partial
from math import prod

from ..core.arithmetic import SOLVE_ROWS
from ..core.device import Device
from ..core.kernel_spec import Grid, KernelSpec, Lengths, Values
from ..core.refinement import EXPONENT_OF_ZERO, LEVELS, MATRIX_EXPONENT, PANEL_COLUMNS

BAND_ROWS = 8  # the rows whose residuals are computed together
STRIP_ROWS = 64  # the rows whose exponents one core finds at a time


def _shared_by(axis: str, counted: str, cost: int) -> Callable[[Lengths, Values, Device], Grid]:
    """Return a grid whose cores share one axis, or none. Each index of the `counted` axes costs `cost`."""

    def grid(lengths: Lengths, values: Values, device: Device) -> Grid:
        work = cost * prod(lengths[name] for name in counted.split())
        return Grid(1, lengths.get(axis, 1), work, {"M": min(BAND_ROWS, max(2, device.vector_width))})

    return grid


_cpu_kernel = partial(KernelSpec, only_for_cpus=True)
_ONE_CORE = _shared_by("", "", 1)

CHOLESKY_BLOCK = _cpu_kernel(
    file="linalg/cholesky_block",
    grid=_ONE_CORE,
    axes="row column",
    whole="row column",
    updates={"block": "row column"},
    macros={"SIDE": SOLVE_ROWS},
)

EXPONENTS = _cpu_kernel(
    file="linalg/exponents",
    grid=_shared_by("strip", "row column", 16),
    axes="strip row column",
    whole="strip row column",
    reads={"matrix": "row column"},
    writes={"of_rows": "row", "of_columns": "strip column"},
    macros={"STRIP_ROWS": STRIP_ROWS, "EXPONENT_OF_ZERO": EXPONENT_OF_ZERO},
)

EQUILIBRATE = _cpu_kernel(
    file="linalg/equilibrate",
    grid=_shared_by("band", "row column", 16),
    axes="band row column lane",
    whole="band row column lane",
    reads={"matrix": "row column", "of_rows": "row", "of_columns": "column"},
    writes={"scaled": "row column", "packed": "band column lane", "order": "row"},
    macros={"BAND_ROWS": BAND_ROWS, "MATRIX_EXPONENT": MATRIX_EXPONENT},
)

LU_PANEL = _cpu_kernel(
    file="linalg/lu_panel",
    grid=_ONE_CORE,
    axes="row column place",
    whole="row column place",
    writes={"scratch": "place"},
    updates={"matrix": "row column", "order": "row"},
    parameters={"first": c_int32, "width": c_int32},
    macros={"PANEL_COLUMNS": PANEL_COLUMNS},
)

RESIDUAL = _cpu_kernel(
    file="linalg/residual",
    grid=_shared_by("band", "system band level term lane", 8),
    axes="system band level term lane",
    whole="level term lane",
    reads={"packed": "band term lane", "correction": "system term", "before": "system band level lane"},
    writes={"after": "system band level lane", "rounded": "system band lane", "lost": "system band lane"},
    macros={"BAND_ROWS": BAND_ROWS, "FEWEST_LEVELS": LEVELS[0], "MOST_LEVELS": LEVELS[-1]},
)

KERNELS = (CHOLESKY_BLOCK, EXPONENTS, EQUILIBRATE, LU_PANEL, RESIDUAL)
