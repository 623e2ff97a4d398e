"""The routine of nearest. It walks over the base in blocks, and keeps each query's nearest rows so far.

For each block, a fast product of the rows, called the filter, bounds every pair's distance. Only the pairs that those
bounds cannot rule out are then measured exactly. A search keeps the least keys, where a key is the metric's value,
or for the inner product its negative. docs/internals/search.md has the method and its bounds.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ..calls.placement import Demand
from ..calls.recorder import Recorder
from ..calls.routine import COLUMNS, Routine
from ..calls.views import View, as_rows, part, rows_of_floats, transposed
from ..core.arithmetic import CENTRE_ROWS, DOUBLE_PRODUCT, FLOAT_SUM, SEGMENT, ceil_div, round_up
from ..core.device import Device
from ..core.errors import LimitError
from ..core.layout import ITEM_SIZES, Axis
from ..core.rates import has_fast_doubles
from ..gemm.forms import Factor
from ..gemm.operation import multiply
from .distances import find_centre
from .kernels import (
    DESCRIBE,
    FACTS,
    FIND_DUPLICATES,
    FINISH,
    LEAST_BOUNDS,
    METRICS,
    PADDING,
    SELECT,
    SELECT_GPU,
    SORT,
    chunk_rows,
)

_BUCKETS_PER_ROW = 16  # in the hash table that finds duplicate rows
_LEAST_CHUNKS = 16  # Fewer do not repay a launch that finds their least bounds.
_LEAST_SIDE = 16  # of a block
_MOST_NARROW_FEATURES = 32  # Up to here, a float64 filter costs little even where doubles are slow.
_PRODUCT_ROOM = 1 << 20  # bytes that a limit must leave for the filter's own packing


@dataclass(frozen=True)
class Nearest(Routine):
    """Gives the distances and the indices of the `wanted` rows of `base` that are nearest to each row of `queries`.

    With no base, they are the nearest of the other rows of `queries`.
    """

    wanted: int
    metric: str
    consumer = "nearest"
    activity = "Searching"

    @property
    def searched_metric(self) -> str:
        """The metric that decides which rows are the neighbours, and their order."""
        return "sqeuclidean" if self.metric == "euclidean" else self.metric

    def paired_axes(self, dimensions: Mapping[str, int]) -> list[tuple[Axis, Axis]]:
        return [(("queries", COLUMNS), ("base", COLUMNS))]

    def record(self, recorder: Recorder) -> list[View]:
        given, has_base = recorder.views["queries"], "base" in recorder.views
        queries, base = (_as_matrix(given), recorder.views["base"]) if has_base else (given, given)
        m, features = rows_of_floats("queries", queries, "nearest")
        n, base_features = rows_of_floats("base", base, "nearest")
        if not has_base and (self.wanted >= n or not features):
            raise ValueError(
                f"k is {self.wanted}, and queries has shape {given.shape}. With no base, each row's neighbours are "
                "among the others, so pass more than k rows, of a length above 0."
            )
        if features != base_features or not features:
            raise ValueError(
                f"queries has rows of length {features}, and base of length {base_features}. "
                "Pass rows of one length, above 0."
            )
        if self.wanted > n:
            cure = f"k={n} or less" if n else "a base with rows"
            raise ValueError(f"k is {self.wanted}, and base has {n} rows. Pass {cure}.")
        results = [recorder.new((*given.shape[:-1], self.wanted), dtype) for dtype in ("float64", "int64")]
        if m:
            device = recorder.use_one_device(Demand(flops=2 * m * n * features, bytes=4 * (m + n) * features))
            _Search(recorder, device, self, queries, base).record(*map(_as_matrix, results))
        return results


def _as_matrix(view: View) -> View:
    """Return a vector as a matrix of one row, and anything else as it is."""
    return as_rows(view, 1) if len(view.shape) == 1 else view


class _Rows:
    """The temporaries for one block of the queries or of the base: its rows, and what the search finds about them."""

    def __init__(self, recorder: Recorder, device: Device, source: View, most: int) -> None:
        features = source.shape[1]
        # The native engine's kernels read only float32 with no gaps. A GPU's read any type and any stride.
        is_readable = not device.is_native or (source.dtype == "float32" and source.layout.broadcast_strides[1] == 4)
        needs_copy = not (is_readable and recorder.is_in_reach(source))
        self.copy = recorder.temporary((most, features), "float32") if needs_copy else None
        self.centred = recorder.temporary((most, round_up(features, PADDING)), "float32")
        self.facts = recorder.temporary((len(FACTS), round_up(most, PADDING) + PADDING), "float64")


class _Search:
    """Records one search. Its working memory depends on the size of a block, and not on the arrays."""

    def __init__(self, recorder: Recorder, device: Device, routine: Nearest, queries: View, base: View) -> None:
        self._recorder, self._queries, self._base = recorder, queries, base
        (m, features), n, self._metric = queries.shape, base.shape[0], METRICS.index(routine.searched_metric)
        self._takes_roots, has_base = routine.metric == "euclidean", "base" in recorder.views
        # With no base, a query may find its own row, so one more is kept until FINISH drops that.
        self._ranks = routine.wanted + (not has_base)
        self._is_cpu = device.kind == "cpu"
        sums_doubles = not self._is_cpu and has_fast_doubles(device)
        # Where a few columns dominate the rest, cosines differ by less than float32 resolves, with any centre.
        keeps_doubles = routine.metric == "cosine" and (sums_doubles or features <= _MOST_NARROW_FEATURES)
        self._filter_mode = DOUBLE_PRODUCT if sums_doubles or keeps_doubles else FLOAT_SUM
        # The filter's error is relative to the product of the two rows' norms.
        if keeps_doubles:  # The product rounds once for each term, and the two norms together do as much again.
            self._filter_error = 1.01 * (2 * features + 4) * 2**-53
        else:  # Each factor and the product are rounded to float. A float sum also rounds for each term of a segment.
            self._filter_error = 1.01 * (4 + (features / 2**28 if sums_doubles else min(features, SEGMENT))) * 2**-24
        product_type = "float64" if keeps_doubles else "float32"
        sizes = features, self._ranks, ITEM_SIZES[product_type]
        most_queries, most_rows = self._block = _block_shape(m, n, *sizes, device, recorder.memory_limit)

        self._centre = None if keeps_doubles else recorder.temporary((features,), "float32")
        # FINISH counts the queries of earlier blocks here, to know the number of each query's own row.
        self._passed = None if has_base else recorder.temporary((most_queries,), "float64")
        self._query_rows = _Rows(recorder, device, queries, most_queries)
        self._base_rows = _Rows(recorder, device, base, most_rows)
        self._hash_table = recorder.temporary((_BUCKETS_PER_ROW * most_rows,), "int32")
        # An odd multiple of the padding keeps neighbouring rows out of each other's sets of the cache.
        self._products = recorder.temporary((most_queries, round_up(most_rows, 2 * PADDING) + PADDING), product_type)
        # SELECT gives each query to one work-group. If that would leave the device idle, LEAST_BOUNDS first writes each
        # query's least lower and upper bound in every chunk of the base to `_least`, so that SELECT can skip chunks.
        self._chunk_rows, self._least = chunk_rows(device), []
        chunks = ceil_div(most_rows, self._chunk_rows)
        if m < device.compute_units * (16 if device.kind == "gpu" else 1) and chunks >= _LEAST_CHUNKS:
            self._least = [recorder.temporary((most_queries, chunks + PADDING), "float64") for _ in range(2)]

    def record(self, distances: View, indices: View) -> None:
        recorder = self._recorder
        if self._centre and self._base.shape[0] >= CENTRE_ROWS:
            find_centre(recorder, self._base, self._centre)
        elif self._centre:
            recorder.fill(self._centre, 0.0)
        if self._passed:
            recorder.fill(self._passed, 0.0)
        # The neighbours are kept in the results themselves, if those have room and the device can reach them.
        shape, wanted = (self._block[0], self._ranks), distances.shape[1]
        is_in_place = wanted == self._ranks and recorder.is_in_reach(distances)
        stand_ins = [recorder.temporary(shape, x.dtype) for x in (distances, indices) if not is_in_place]
        for queries, *results in recorder.in_blocks(self._block[0], self._queries, distances, indices):
            kept = [part(x, slice(queries.shape[0])) for x in stand_ins]
            self._search(queries, *(kept or results))
            for stand_in, result in zip(kept, results, strict=False):
                recorder.convert(part(stand_in, slice(None), slice(wanted)), result)

    def _search(self, queries: View, keys: View, indices: View) -> None:
        """Record the search of the whole base for one block of the queries."""
        recorder = self._recorder
        queries, centred_queries, query_facts = self._describe(queries, self._query_rows, None)
        for (block,) in recorder.in_blocks(self._block[1], self._base):
            hash_table = part(self._hash_table, slice(_BUCKETS_PER_ROW * block.shape[0]))
            base, centred_base, base_facts = self._describe(block, self._base_rows, hash_table)
            recorder.launch(FIND_DUPLICATES, data=base, hash_table=hash_table, facts=base_facts)
            products = part(self._products, slice(queries.shape[0]), slice(base.shape[0]))
            factors = Factor(centred_queries), Factor(transposed(centred_base))
            cd, c = (products, None) if products.dtype == "float64" else (None, products)
            multiply(recorder, *factors, cd, c=c, mode=self._filter_mode)
            bounds: dict[str, Any] = {"products": products, "query_facts": query_facts, "base_facts": base_facts}
            bounds |= {"filter_error": self._filter_error, "metric": self._metric}
            chunks = slice(queries.shape[0]), slice(ceil_div(base.shape[0], self._chunk_rows))
            lows, highs = [part(x, *chunks) for x in self._least] or (None, None)
            bounds |= {"least_lows": lows, "least_highs": highs}
            if self._least:
                recorder.launch(LEAST_BOUNDS, **bounds)
            select = SELECT if self._is_cpu else SELECT_GPU
            recorder.launch(select, queries=queries, base=base, keys=keys, indices=indices, **bounds)
        if self._is_cpu:  # A GPU keeps its neighbours in order, and a CPU in heaps.
            recorder.launch(SORT, keys=keys, indices=indices, metric=self._metric)
        if self._passed or self._takes_roots:
            passed = self._passed and part(self._passed, slice(queries.shape[0]))
            recorder.launch(FINISH, keys=keys, indices=indices, passed=passed, takes_roots=self._takes_roots)

    def _describe(self, rows: View, kept: _Rows, hash_table: View | None) -> tuple[View, View, View]:
        """Record the preparation of a block. Return its rows where kernels can read them, centred, and their facts."""
        count = slice(rows.shape[0])
        if kept.copy:
            self._recorder.convert(rows, rows := part(kept.copy, count))
        centred, facts = part(kept.centred, count), part(kept.facts, slice(None), count)
        self._recorder.launch(
            DESCRIBE,
            data=rows,
            centre=self._centre,
            centred=centred,
            facts=facts,
            hash_table=hash_table,
            filter_error=self._filter_error,
            metric=self._metric,
        )
        return rows, centred, facts


def _block_shape(
    m: int, n: int, features: int, wanted: int, product_bytes: int, device: Device, limit: int | None
) -> tuple[int, int]:
    """Return how many queries, and how many rows of the base, to take at once. A CPU's products stay in its cache."""
    if device.kind == "cpu":
        products, elements = (max(2, device.compute_units // 2) << 22) // product_bytes, 1 << 21
        most_queries, budget = 1024, 192 << 20
    else:
        products, elements = 1 << 27, 1 << 26
        most_queries = max(4096, min(products // (n + 3 * PADDING), elements // (features + PADDING)))
        budget = min(1 << 30, device.memory // 16, device.max_allocation)
    queries = ceil_div(m, ceil_div(m, most_queries))
    rows = max(1, min(n, products // queries, elements // features))
    while (needed := _working_bytes(queries, rows, features, wanted, product_bytes)) > (limit or budget):
        if max(queries, rows) <= _LEAST_SIDE:
            break
        queries, rows = (queries, ceil_div(rows, 2)) if rows >= queries else (ceil_div(queries, 2), rows)
    if limit and needed > limit:
        raise LimitError(needed - limit)
    return queries, rows


def _working_bytes(queries: int, rows: int, features: int, wanted: int, product_bytes: int) -> int:
    """Return a bound on the working memory of a block."""
    copies = 8 * (queries + rows + CENTRE_ROWS + 1) * features  # of the rows, on the host and on the device
    centred, products = 4 * (queries + rows) * (features + PADDING), product_bytes * queries * (rows + 3 * PADDING)
    facts_and_hashes, heaps = 192 * (max(queries, rows) + 2 * PADDING), 16 * queries * wanted
    least_bounds = queries * (rows + 17 * PADDING)  # two doubles for each chunk, of at least 16 rows
    return copies + centred + products + facts_and_hashes + heaps + least_bounds + _PRODUCT_ROOM
