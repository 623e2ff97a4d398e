"""The kernels of sqdist and nearest, other than their products (kernels/neighbours)."""

from ctypes import c_double
from math import prod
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


def _threads_and_width(device: Device) -> tuple[int, int]:
    return 1 if device.kind == "cpu" else 32, device.vector_width if device.is_native else 1


def chunk_rows(device: Device) -> int:
    """Return how many rows of the base a work-group bounds at once, which is CHUNK in kernels/neighbours/bounds.cl."""
    return _TURNS * prod(_threads_and_width(device))


def _search_grid(lengths: Lengths, values: Values, device: Device) -> Grid:
    """Give each row to one warp of a GPU, or to one core of a CPU."""
    threads, width = _threads_and_width(device)
    terms = lengths.get("candidate", 1) + lengths.get("feature", 1) * lengths.get("rank", 1)
    local_bytes = 8 * _TURNS * threads * width + _NOTES_BYTES
    return Grid(threads, lengths["row"] * threads, 16 * lengths["row"] * terms, {"M": width}, local_bytes, 128)


def _chunks_grid(lengths: Lengths, values: Values, device: Device) -> Grid:
    return _search_grid({"row": lengths["row"] * lengths["chunk"], "candidate": chunk_rows(device)}, values, device)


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
# In the next two, a row is a query, and a candidate is a row of the base.
_LEAST = {"least_lows": "row chunk", "least_highs": "row chunk"}
LEAST_BOUNDS = _search_kernel(
    "least_bounds",
    "row candidate fact_name chunk",
    reads={"products": "row candidate", "query_facts": "fact_name row", "base_facts": "fact_name candidate"},
    writes=_LEAST,
    parameters={"filter_error": c_double},
    grid=_chunks_grid,
)
SELECT = _search_kernel(
    "select",
    "row candidate feature fact_name rank chunk",
    reads={
        "queries": "row feature",
        "base": "candidate feature",
        "products": "row candidate",
        "base_facts": "fact_name candidate",
        **_LEAST,
    },
    updates={"query_facts": "fact_name row", "keys": "row rank", "indices": "row rank"},
    parameters={"filter_error": c_double},
)
SORT = _search_kernel("sort", "row rank", updates={"keys": "row rank", "indices": "row rank"}, grid=_sort_grid)

KERNELS = (CENTRE, DISTANCES, DESCRIBE, FIND_DUPLICATES, LEAST_BOUNDS, SELECT, SORT)
