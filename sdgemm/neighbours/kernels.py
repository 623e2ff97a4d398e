"""The kernels of sqdist and nearest, other than their products (kernels/neighbours)."""

from ctypes import c_double, c_int32
from dataclasses import replace
from math import prod
from typing import Any

from ..core.arithmetic import CENTRE_ROWS, SEGMENT, ceil_div
from ..core.device import Device
from ..core.kernel_spec import Grid, KernelSpec, Lengths, Values, elementwise_grid
from ..core.structs import codes

METRICS = ("sqeuclidean", "inner-product", "cosine")  # "euclidean" is searched for as the first of these.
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


def _norms_grid(lengths: Lengths, values: Values, device: Device) -> Grid:
    """Give a few rows to each work-group of a GPU, in which one warp sums and four fetch."""
    threads, rows, tile = (1, 1, 1) if device.kind == "cpu" else (160, 8, 128)
    items = ceil_div(lengths["row"], rows) * threads
    return Grid(threads, items, 0, {"ROWS": rows, "TILE": tile}, 16 * rows * (tile + 1), 64)


NORMS = KernelSpec(
    file="neighbours/norms",
    grid=_norms_grid,
    axes="row feature",
    whole="feature",
    reads={"data": "row feature", "centre": "feature"},
    writes={"norms": "row"},
    macros={"SEGMENT": SEGMENT},
)

_TURNS = 16  # vectors that each work-item bounds in a chunk


def _threads_and_width(device: Device) -> tuple[int, int]:
    return 1 if device.kind == "cpu" else 32, device.vector_width if device.is_native else 1


def chunk_rows(device: Device) -> int:
    """Return how many rows of the base make a chunk, which is CHUNK in kernels/neighbours/bounds.cl."""
    return _TURNS * prod(_threads_and_width(device))


def _team(features: int, least: int) -> int:
    """Return how many threads of a GPU read one row: a power of two up to 32, which leaves each 16 elements or so."""
    return max(least, min(32, 1 << (features // 32).bit_length()))


def _rows_grid(lengths: Lengths, values: Values, device: Device) -> Grid:
    """Give each row to a team of a GPU's threads, or to one core of a CPU."""
    rows, features, (_, width) = lengths["row"], lengths["feature"], _threads_and_width(device)
    # Even the narrowest rows are padded, and a smaller team would scatter its stores.
    threads, team = (1, 1) if device.kind == "cpu" else (128, _team(features, 4))
    return Grid(threads, rows * team, 16 * rows * (1 + features), {"M": width, "TEAM": team}, 40 * threads * width, 64)


def _chunks_grid(lengths: Lengths, values: Values, device: Device) -> Grid:
    """Give each query's every chunk to one warp of a GPU, or to one core of a CPU."""
    (threads, width), chunks, rows = _threads_and_width(device), lengths["row"] * lengths["chunk"], chunk_rows(device)
    return Grid(threads, chunks * threads, 16 * chunks * rows, {"M": width, "CHUNK": rows}, 16 * threads * width, 128)


def _select_grid(lengths: Lengths, values: Values, device: Device) -> Grid:
    """Give each query to one core."""
    work = 16 * lengths["row"] * (lengths["candidate"] + lengths["feature"] * lengths["rank"])
    return Grid(1, lengths["row"], work, {"M": _threads_and_width(device)[1], "CHUNK": chunk_rows(device)})


def _select_gpu_grid(lengths: Lengths, values: Values, device: Device) -> Grid:
    """Give each query to one warp, or to eight if the queries are few or want many neighbours."""
    is_wide = lengths["row"] < 4 * device.compute_units or lengths["rank"] > 128
    threads = 256 if is_wide and device.max_threads >= 256 else 32
    depth = 1 if lengths["candidate"] <= threads else 8
    defines = {"CHUNK": chunk_rows(device), "DEPTH": depth, "TEAM": _team(lengths["feature"], 1)}
    notes_bytes = 48 * threads + 16 * 64 + 8  # the struct Notes in kernels/neighbours/select_gpu.cl
    return Grid(threads, lengths["row"] * threads, 0, defines, notes_bytes, 128)


def _sort_grid(lengths: Lengths, values: Values, device: Device) -> Grid:
    return Grid(1, lengths["row"], 32 * lengths["row"] * lengths["rank"])


def _finish_grid(lengths: Lengths, values: Values, device: Device) -> Grid:
    """Give each query to one thread."""
    return Grid(1 if device.kind == "cpu" else 32, lengths["row"], 32 * lengths["row"] * lengths["rank"])


def _search_kernel(name: str, axes: str, **others: Any) -> KernelSpec:
    """Describe a kernel of a search. None of its axes is cut, because the search chooses blocks that fit."""
    common: dict[str, Any] = {"grid": _rows_grid, "variants": {"metric": range(len(METRICS))}}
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
# In the next three, a row is a query, and a candidate is a row of the base.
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
    grid=_select_grid,
)
SELECT_GPU = replace(SELECT, file="neighbours/select_gpu", grid=_select_gpu_grid)
SORT = _search_kernel("sort", "row rank", updates={"keys": "row rank", "indices": "row rank"}, grid=_sort_grid)
FINISH = _search_kernel(
    "finish",
    "row rank",
    updates={"keys": "row rank", "indices": "row rank", "passed": "row"},
    parameters={"takes_roots": c_int32},
    variants={},
    grid=_finish_grid,
)

# The native engine has no use for NORMS or SELECT_GPU.
KERNELS = (CENTRE, DISTANCES, DESCRIBE, FIND_DUPLICATES, LEAST_BOUNDS, SELECT, SORT, FINISH)
