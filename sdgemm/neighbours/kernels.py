"""The kernels of sqdist and nearest, other than their products (kernels/neighbours)."""

from ctypes import c_double
from typing import Any, get_args

from ..core.arithmetic import CENTRE_ROWS
from ..core.choices import Metric
from ..core.device import Device
from ..core.kernel_spec import Grid, KernelSpec, Lengths, Values, elementwise_grid
from ..core.structs import codes

METRICS = get_args(Metric)
FACTS = ("low", "high", "radius", "weight", "kind", "original", "seen")  # about each row (kernels/neighbours/rows.cl)
PADDING = 16  # Rows are padded to a multiple of this many elements, and a vector may read as many past an array's end.

CENTRE = KernelSpec(
    file="neighbours/centre",
    grid=elementwise_grid,
    axes="row column sample",  # There is one row of results.
    whole="sample",
    reads={"data": "sample column"},
    writes={"centre": "row column"},
    takes_triangle=True,
    macros={"CENTRE_ROWS": CENTRE_ROWS},
)

DISTANCES = KernelSpec(
    file="neighbours/distances",
    grid=elementwise_grid,
    axes="row column feature",
    whole="feature",
    reads={"x": "row feature", "y": "column feature", "x_norms": "row", "y_norms": "column"},
    updates={"distances": "row column"},
    takes_triangle=True,
    parameters={"threshold": c_double},
)

_TURNS, _NOTES_BYTES = 16, 4 * (16 + 64)  # These size the struct Notes in kernels/neighbours/select.cl.


def _search_grid(lengths: Lengths, values: Values, device: Device) -> Grid:
    """Give each row to one warp of a GPU, or to one core of a CPU."""
    threads, width = 1 if device.kind == "cpu" else 32, device.vector_width if device.is_native else 1
    terms = lengths.get("candidate", 1) + lengths.get("feature", 1) * lengths.get("rank", 1)
    local_bytes = 8 * _TURNS * threads * width + _NOTES_BYTES
    return Grid(threads, lengths["row"] * threads, 16 * lengths["row"] * terms, {"M": width}, local_bytes, 128)


def _sort_grid(lengths: Lengths, values: Values, device: Device) -> Grid:
    return Grid(1 if device.kind == "cpu" else 32, lengths["row"], 32 * lengths["row"] * lengths["rank"])


def _search_kernel(name: str, axes: str, **others: Any) -> KernelSpec:
    """Describe a kernel of a search. None of its axes is cut, because the search chooses blocks that fit."""
    common: dict[str, Any] = {"grid": _search_grid, "variants": {"metric": range(len(METRICS))}}
    macros = codes(METRICS) | codes(FACTS, "FACT_")
    return KernelSpec(file=f"neighbours/{name}", axes=axes, whole=axes, macros=macros, **common | others)


DESCRIBE = _search_kernel(
    "describe",
    "row feature padded_feature fact_name bucket",
    reads={"data": "row feature", "centre": "feature"},
    writes={"centred": "row padded_feature", "facts": "fact_name row", "hash_table": "bucket"},
    parameters={"filter_error": c_double},
)
FIND_DUPLICATES = _search_kernel(
    "find_duplicates",
    "row feature fact_name bucket",
    reads={"data": "row feature", "hash_table": "bucket"},
    updates={"facts": "fact_name row"},
    variants={},
)
SELECT = _search_kernel(  # A row is a query, and a candidate is a row of the base.
    "select",
    "row candidate feature fact_name rank",
    reads={
        "queries": "row feature",
        "base": "candidate feature",
        "products": "row candidate",
        "base_facts": "fact_name candidate",
    },
    updates={"query_facts": "fact_name row", "keys": "row rank", "indices": "row rank"},
    parameters={"filter_error": c_double},
)
SORT = _search_kernel("sort", "row rank", updates={"keys": "row rank", "indices": "row rank"}, grid=_sort_grid)

KERNELS = (CENTRE, DISTANCES, DESCRIBE, FIND_DUPLICATES, SELECT, SORT)
