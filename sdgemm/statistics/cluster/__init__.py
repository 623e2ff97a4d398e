"""Builds the Dask graphs of gram, cov and corr. This module cuts the data into tiles of columns and pieces of rows."""

from collections.abc import Sequence
from typing import Any

import dask.array as da

from ...calls.options import Options
from ...core.arithmetic import SEGMENT
from ...gemm.cluster.checks import check
from ...gemm.cluster.cuts import choose_sizes, pieces_of, tiles_along
from ...gemm.cluster.graph import element_bytes, recut, sum_bytes, task_budget
from ...gemm.cluster.tasks import Setting
from ..covariance import Columns, statistic
from ..routines import Covariance, GramMatrix
from .inputs import as_lazy
from .row_sums import LazyRowSums


def gram(given: dict[str, Any], options: Options, device: Any) -> Any:
    """Check the arguments of `gram`, and return its result as a lazy array."""
    given, setting, (result,) = check(GramMatrix(), _with_lazy_weights(given), options, device)
    if not all(x.size for x in given.values()):
        return _zeros(result.shape)
    sums, data = _cut(given, setting)
    return _without_vector_axes(sums.products(Columns(data[0]), Columns(data[1]) if len(data) > 1 else None), given)


def covariance(given: dict[str, Any], ddof: int | None, pairwise: bool, options: Options, device: Any) -> Any:
    """Check the arguments, and return the covariance, or with no `ddof` the correlation, as a lazy array."""
    given, setting, (result, *_) = check(
        Covariance(ddof, pairwise, "report"), _with_lazy_weights(given), options, device
    )
    if not all(x.size for x in given.values()):
        return _zeros(result.shape)
    return _without_vector_axes(statistic(*_cut(given, setting), ddof, pairwise), given)


def _with_lazy_weights(given: dict[str, Any]) -> dict[str, Any]:
    return {name: as_lazy(name, x) if name == "weights" else x for name, x in given.items()}


def _without_vector_axes(matrix: Any, given: dict[str, Any]) -> Any:
    """Return the matrix without the axis of each argument that is a vector."""
    return matrix[tuple(0 if x.ndim == 1 else slice(None) for x in (given["x"], given.get("y", given["x"])))]


def _zeros(shape: tuple[int, ...]) -> Any:
    return da.zeros(shape, chunks="auto" if all(shape) else -1)


def _cut(given: dict[str, Any], setting: Setting) -> tuple[LazyRowSums, list[Any]]:
    """Rechunk the arguments so that each task fits its budget, and return the Backend and the rechunked data."""
    data = [x[:, None] if x.ndim == 1 else x for name, x in given.items() if name != "weights"]
    weights = given.get("weights")
    n_rows, n_columns = data[0].shape

    def task_bytes(tile: Sequence[int], length: int) -> int:
        row = sum(element_bytes(x) * width for x, width in zip(data, tile, strict=True))
        # With no y, a tile off the diagonal reads two blocks of x.
        blocks = 2 if len(data) == 1 and tile[0] < n_columns else 1
        return length * row * blocks + sum_bytes(setting) * tile[0] * tile[-1]

    widths, piece = choose_sizes([x.shape[1] for x in data], n_rows, SEGMENT, task_bytes, task_budget())
    pieces = pieces_of(n_rows, piece)
    data = [recut(x, (pieces, tiles_along(x.chunks[1], width))) for x, width in zip(data, widths, strict=True)]
    return LazyRowSums(setting, data, weights if weights is None else recut(weights, (pieces,))), data
