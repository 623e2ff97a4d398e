"""The kernels of eigh, other than its products (kernels/linalg/eigh)."""

from collections.abc import Callable
from ctypes import c_int32

from ...core.arithmetic import EIGH_BAND_ROWS, EIGH_LANES, EIGH_LEAF_ROWS, ceil_div
from ...core.device import Device
from ...core.kernel_spec import Grid, KernelSpec, Lengths, Values
from ...core.structs import codes

# The kernels of eigh share a table, whose rows are these vectors. A merge lists its poles and its rotations from its
# block's first index on, and a position in such a list is called a place.
EIGH_TABLE = (
    "scale",  # one number: the power of two by which the matrix was divided, or NaN after a failure
    "rows_left",  # one integer: how many rows the reduction has yet to take
    "tau",  # each reflector's factor
    "update",  # the w of the reduction's pending update
    "values",  # the tridiagonal matrix's diagonal, and then the eigenvalues of its blocks
    "couplings",  # Its element i couples i - 1 and i. Those beyond the matrix are zero.
    "components",  # by index: the z of a merge
    "places",  # by index: its place among the poles, or -1 if it was deflated
    "poles_by_index",  # Inf stands for a deflated index, which makes its elements of the other eigenvectors zero.
    *("pole_indices", "poles", "weights"),  # by place: the secular equation
    *("origins", "offsets"),  # by place: its root, as a pole and a distance from that
    *("rotated_from", "rotated_to", "cosines", "sines"),  # by place: the deflation's rotations
    *("poles_end", "rotations_end"),  # by block: where its lists end
    "sorted_values",
    "band_shares",  # the first of a row for each band: its share of the matrix times a reflector
)
# A launch of the reduction finds one reflector, or sweeps the matrix with it, or does both for all remaining rows.
REDUCTION_STAGES = ("reflect", "sweep", "finish")


def _eigh_kernel(
    name: str, matrices: str, parameters: str, share: Callable[[int, Values], tuple[int, int]]
) -> KernelSpec:
    """Describe a kernel of eigh. Given the order and the parameters, `share` returns a Grid's `items` and `work`."""

    def grid(lengths: Lengths, values: Values, device: Device) -> Grid:
        width = min(device.vector_width, EIGH_LANES) if device.kind == "cpu" else 1
        return Grid(1, *share(values["order"], values), {"M": width})

    sizes = {"LANES": EIGH_LANES, "BAND_ROWS": EIGH_BAND_ROWS, "LEAF_ROWS": EIGH_LEAF_ROWS}
    return KernelSpec(
        file=f"linalg/eigh/{name}",
        grid=grid,
        axes="field row column",
        whole="field row column",
        updates={"table": "field column"} | dict.fromkeys(matrices.split(), "row column"),
        parameters=dict.fromkeys(("order", *parameters.split()), c_int32),
        macros=codes(EIGH_TABLE) | codes(REDUCTION_STAGES) | sizes,
    )


def _by_band(n: int, values: Values) -> tuple[int, int]:
    return ceil_div(n, EIGH_BAND_ROWS) if REDUCTION_STAGES[values["stage"]] == "sweep" else 1, 4 * n * n


def _by_block(n: int, values: Values) -> tuple[int, int]:
    return 1 << values["level"], 1024 * n


def _by_index(n: int, values: Values) -> tuple[int, int]:
    return n, 32 * n * (n >> values.get("level", 0))


def _by_reflector(n: int, values: Values) -> tuple[int, int]:
    count = values["end"] - values["first"]
    return count, 4 * values["end"] * count**2


NORMALISE = _eigh_kernel("normalise", "matrix", "", lambda n, _: (1, 1))
TRIDIAGONALISE = _eigh_kernel("tridiagonalise", "matrix reflectors", "stage", _by_band)
LEAVES = _eigh_kernel("leaves", "vectors", "level", lambda n, values: (1 << values["level"], 8192 * n))
DEFLATE = _eigh_kernel("deflate", "vectors", "level", _by_block)
SECULAR_ROOTS = _eigh_kernel("secular_roots", "", "level", _by_index)
SECULAR_WEIGHTS = _eigh_kernel("secular_weights", "", "level", _by_index)
SECULAR_VECTORS = _eigh_kernel("secular_vectors", "matrix", "level", _by_index)
INNER_PRODUCTS = _eigh_kernel("inner_products", "matrix reflectors", "first end", _by_reflector)
BLOCK_REFLECTOR = _eigh_kernel("block_reflector", "matrix reflectors vectors", "first end", _by_reflector)
SORT_PAIRS = _eigh_kernel("sort_pairs", "matrix vectors", "", _by_index)

KERNELS = (
    NORMALISE,
    TRIDIAGONALISE,
    LEAVES,
    DEFLATE,
    SECULAR_ROOTS,
    SECULAR_WEIGHTS,
    SECULAR_VECTORS,
    INNER_PRODUCTS,
    BLOCK_REFLECTOR,
    SORT_PAIRS,
)
