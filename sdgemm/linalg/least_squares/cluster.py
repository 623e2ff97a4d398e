"""Builds the Dask graph of `lstsq`. Exact sums do not depend on their order, so the rows may be cut anywhere."""

from typing import Any

import dask.array as da
import numpy as np
from dask.array.utils import meta_from_array
from dask.delayed import delayed

from ...calls.options import Options
from ...gemm.cluster.checks import check
from ...gemm.cluster.cuts import tiles_along
from ...gemm.cluster.graph import element_bytes, recut, task_budget
from ...statistics.cluster.inputs import as_lazy
from .normal_equations import NormalEquations, SumsOfBands, merged, sum_rows
from .refinement import fit, result_shapes

_MERGED_AT_ONCE = 8


def lazy_fit(given: dict[str, Any], ridge: float, options: Options, device: Any) -> list[Any]:
    """Check the arguments of `lstsq`, and return x and the residuals as lazy arrays."""
    given = {name: as_lazy(name, x) if name == "weights" else x for name, x in given.items()}
    for name, x in given.items():
        if isinstance(x, da.Array) and isinstance(meta_from_array(x), np.ma.MaskedArray):  # Zeros would change the fit.
            raise TypeError(
                f"{name} has masked chunks, whose masks would be ignored. Pass dask.array.ma.getdata({name}), and give "
                "a weight of 0 to each row that has a masked value."
            )
    given, setting, (shapes, *_) = check(SumsOfBands(), given, options, device)
    results, rows = result_shapes(shapes, ridge), given["a"].shape[0]
    row_bytes = sum(element_bytes(x) * x.size // max(1, rows) for x in given.values())
    pieces = tiles_along(given["a"].chunks[0], max(1, task_budget() // max(1, row_bytes))) or (0,)
    blocks = [recut(x, (pieces, *((width,) for width in x.shape[1:]))).to_delayed().ravel() for x in given.values()]
    sums = [delayed(_sums_of_piece, pure=True)(*setting, *piece) for piece in zip(*blocks, strict=True)]
    while len(sums) > 1:
        groups = range(0, len(sums), _MERGED_AT_ONCE)
        sums = [delayed(merged, pure=True)(*sums[first : first + _MERGED_AT_ONCE]) for first in groups]
    both = delayed(fit, pure=True)(sums[0], shapes, ridge, None)
    return [da.from_delayed(both[at], shape, meta=np.empty((0,) * len(shape))) for at, shape in enumerate(results)]


def _sums_of_piece(options: Options, device: str | None, *blocks: Any) -> NormalEquations:
    return sum_rows(dict(zip(("a", "b", "weights"), blocks, strict=False)), options, device, {"a": None, "b": None})[0]
