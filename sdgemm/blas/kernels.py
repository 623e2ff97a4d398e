"""The kernels of the triangular solves, other than their products (kernels/blas)."""

from ctypes import c_int32
from math import prod

from ..core.arithmetic import SOLVE_ROWS, ceil_div
from ..core.device import Device
from ..core.kernel_spec import Grid, KernelSpec, Lengths, Values, elementwise

# The most rows that SOLVE_COLUMN takes. With more, a GPU's products would be quicker than its one work-group.
COLUMN_ROWS = 4 * SOLVE_ROWS

# result = alpha * source. It names all of the call's scalars, because alpha's imaginary part comes after beta.
SCALE = elementwise("blas/scale", reads="source", scalars=("alpha", "beta", "alpha_imaginary"))


def _substitution_grid(lengths: Lengths, values: Values, device: Device) -> Grid:
    """Give a CPU's core a vector of columns, and a GPU's thread one. If columns are few, each gets a work-group."""
    on_cpu, parts = device.kind == "cpu", 2 if values["is_complex"] else 1
    width = max(2, device.vector_width) if on_cpu and parts == 1 else 1
    items, work = ceil_div(lengths["column"], width), 4 * parts * parts * prod(lengths.values())
    if not on_cpu and parts == 1 and items <= 4 * device.compute_units:
        items *= SOLVE_ROWS
    return Grid(1 if on_cpu else SOLVE_ROWS, items, work, {"M": width}, local_bytes=4 * SOLVE_ROWS * (SOLVE_ROWS + 10))


SUBSTITUTE = KernelSpec(
    file="blas/solve",
    grid=_substitution_grid,
    axes="row column term",
    whole="row term",
    reads={"matrix": "row term"},
    updates={"unknowns": "row column"},
    writes={"rounded": "row column"},
    parameters={"has_unit_diagonal": c_int32, "is_conjugated": c_int32},
    variants={"is_complex": (0, 1)},
    macros={"MOST_ROWS": SOLVE_ROWS},
)


def _column_grid(lengths: Lengths, values: Values, device: Device) -> Grid:
    """Return the grid of a single work-group. On a GPU, the threads beyond SOLVE_ROWS only fetch the matrix."""
    if device.kind == "cpu":
        return Grid(threads=1, items=1, work=1)
    threads = 4 * SOLVE_ROWS if device.max_threads >= 4 * SOLVE_ROWS else SOLVE_ROWS
    doubles = SOLVE_ROWS // 2 * (SOLVE_ROWS + 1) + COLUMN_ROWS + 2 * SOLVE_ROWS  # the kernel's struct Shared
    return Grid(threads=threads, items=threads, work=1, local_bytes=8 * doubles)


SOLVE_COLUMN = KernelSpec(
    file="blas/solve_column",
    grid=_column_grid,
    axes="row column term",  # There is one column.
    whole="row term",
    reads={"matrix": "row term"},
    updates={"unknowns": "row column"},
    writes={"rounded": "row column"},
    parameters={"has_unit_diagonal": c_int32, "is_reversed": c_int32},
    macros={"SIDE": SOLVE_ROWS, "MOST_ROWS": COLUMN_ROWS},
)

KERNELS = (SCALE, SUBSTITUTE, SOLVE_COLUMN)
