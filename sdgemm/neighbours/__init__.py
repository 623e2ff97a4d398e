"""The public functions sqdist and nearest. distances.py and search.py have their routines."""

from typing import Any, NamedTuple, get_args

from ..arrays import any_is_dask
from ..calls.call import call
from ..calls.options import Options, count
from ..core.choices import Metric
from ..core.errors import check_choice
from .distances import SquaredDistances
from .search import Nearest


def sqdist(
    x: Any,
    y: Any = None,
    *,
    out: Any = None,
    device: Any = None,
    memory_limit: int | None = None,
    progress: bool = False,
) -> Any:
    """Squared Euclidean distances, in float64, between each row of `x` and each row of `y` (by default, of `x`).

    Every one is right to 1e-7 of itself, and equal rows give exactly 0: pairs that are too close for the
    expansion by norms are summed directly, which is slower. `out` is a float64 array to write into. The other
    arguments are `sdgemm`'s.
    """
    given = {"x": x} if y is None else {"x": x, "y": y}
    if out is not None:
        given["out"] = out
    options = Options(memory_limit=memory_limit, progress=progress)
    return call(SquaredDistances(), given, options, device)[0]


class Neighbours(NamedTuple):
    """One row for each query, best first: the metric's values in float64, and the base's row numbers in int64."""

    distances: Any
    indices: Any


Neighbours.__module__ = "sdgemm"  # Pickles name the public place, which will not move.


def nearest(
    queries: Any,
    base: Any = None,
    k: int = 1,
    *,
    metric: Metric = "sqeuclidean",
    device: Any = None,
    memory_limit: int | None = None,
    progress: bool = False,
) -> Neighbours:
    """Return the `k` rows of `base` that are nearest to each row of `queries`. There is one right answer.

    Equal values go by the lower index, and NaN comes last. Working memory does not grow with `base`, which may be
    memory-mapped or a Dask array.

    Args:
        queries: An (m, features) matrix of float32 or a narrower type. With a base it may be a vector, which is one
            query, and the results are then vectors.
        base: An (n, features) matrix likewise. By default, each query's neighbours are found among the other rows of
            `queries`. Only its own index is left out, so a copy of it is still found.
        k: How many neighbours each query gets.
        metric: "sqeuclidean" is the true Σ(x - y)², rounded once. "euclidean" is the rounded square root of that, with
            the same indices. "inner-product" is the true x·y, rounded once, and the greatest is the best. "cosine" is
            ``1 - xy / sqrt(xx * yy)``, from three such products, clipped to [0, 2], and 1 if a row is zero.
        device, memory_limit, progress: As for `sdgemm`.

    Returns:
        ``Neighbours(distances, indices)``, each of shape (m, k) and of the inputs' kind.

    Raises:
        ValueError: If the rows differ in length, or there are fewer than k to choose from.
        TypeError, MemoryError, DeviceError: As for `sdgemm`. float64 is refused.

    >>> nearest([[0, 0], [3, 4], [0, 0]], metric="euclidean").distances.tolist()
    [[0.0], [5.0], [0.0]]
    """
    if isinstance(base, int):
        raise TypeError(f"base is {base}, not an array. For that many neighbours among the other rows, pass k={base}.")
    check_choice("metric", metric, get_args(Metric))
    routine = Nearest(count("k", k, 1), metric)
    given = {"queries": queries} if base is None else {"queries": queries, "base": base}
    options = Options(memory_limit=memory_limit, progress=progress)
    if any_is_dask(queries, base):
        from .cluster import lazy_nearest

        return Neighbours(*lazy_nearest(routine, given, options, device))
    return Neighbours(*call(routine, given, options, device))
