"""nearest."""

from typing import Any, NamedTuple

from ..arrays import any_is_dask
from ..arrays.axis_labels import unlike_axes
from ..core.choices import Metric
from ..core.errors import check_choice
from ..core.fields import METRICS
from ..engine.arguments import Options, checked_options, count
from ..engine.nearest import find_nearest


class Neighbours(NamedTuple):
    """One row for each query, best first: the metric's values in float64, and the base's row numbers in int64."""

    distances: Any
    indices: Any


def nearest(
    queries: Any,
    base: Any,
    k: int = 1,
    *,
    metric: Metric = "sqeuclidean",
    device: Any = None,
    memory_limit: int | None = None,
    progress: bool = False,
) -> Neighbours:
    """The `k` rows of `base` that are nearest to each row of `queries`. There is one right answer, and this is it.

    "sqeuclidean" is the true Σ(x - y)² and "inner-product" the true x·y, each rounded once; the greatest inner product
    is the best. "cosine" is ``1 - xy / sqrt(xx * yy)``, from three such products, and 1 if a row is zero. Equal values
    go by the lower index, and NaN comes last. If `queries` is a vector, it is one query, and the results are vectors.

    Working memory does not grow with `base`, which may be memory-mapped or a Dask array. The other arguments are
    `sdgemm`'s.
    """
    check_choice("metric", metric, METRICS)
    k, options = count("k", k, 1), checked_options(Options(memory_limit=memory_limit, progress=progress))
    if difference := unlike_axes({"queries": queries, "base": base}).get((("queries", -1), ("base", -1))):
        raise ValueError(f"The columns of queries and those of base have {difference}")
    if any_is_dask(queries, base):
        from .. import cluster

        return Neighbours(*cluster.nearest(queries, base, k, metric, options, device))
    return Neighbours(*find_nearest(queries, base, k, metric, options, device))
