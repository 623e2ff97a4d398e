"""Checks the arguments of `nearest`, chooses its device, and makes its results."""

from typing import Any

import numpy as np

from ..arrays import open_arrays
from ..arrays.base import Arrays
from ..arrays.resident import Placed
from ..core.arithmetic import DOUBLE_PRODUCT
from ..core.device import Device
from ..core.layout import Layout, extent, row_major
from ..core.memory import host_bytes_at
from ..core.problem import Request, make_problem
from ..execution.fetch import Source
from ..planning.placement import fastest_device
from ..runtime import discovery
from ..runtime.native.library import standard_arithmetic
from .arguments import Options
from .search import HostRows, Walk
from .views import View, rows_of_floats


def checked_sizes(queries: Layout, base: Layout, wanted: int) -> tuple[int, int, int]:
    (m, k), (n, other_k) = (
        rows_of_floats(name, View(x, 0), "nearest") for name, x in (("queries", _matrix(queries)), ("base", base))
    )
    if k != other_k or not k:
        raise ValueError(
            f"queries has rows of length {k}, and base of length {other_k}. Pass rows of one length, above 0."
        )
    if wanted > n:
        raise ValueError(f"k is {wanted}, and base has {n} rows. Pass {f'k={n} or less' if n else 'a base with rows'}.")
    return m, n, k


def _matrix(layout: Layout) -> Layout:
    """Return the layout of one query vector as that of a matrix with one row, and any other as it is."""
    return layout._replace(shape=(1, *layout.shape), strides=(0, *layout.strides)) if len(layout.shape) == 1 else layout


def find_nearest(queries: Any, base: Any, wanted: int, metric: str, options: Options, device: Any) -> list[Any]:
    arrays = open_arrays({"queries": queries, "base": base}, device, "nearest")
    try:
        shape = checked_sizes(arrays.layout(1), arrays.layout(2), wanted)
        walk = Walk(_device(arrays, shape, device), arrays.stream, shape, metric, wanted, options) if shape[0] else None
        made, results = list[Any](), []
        for dtype in ("float64", "int64"):
            arrays.check_room((shape[0], wanted), dtype, 8 * shape[0] * wanted * len(made))
            made.append(arrays.new((*arrays.layout(1).shape[:-1], wanted), dtype))
            results.append(Placed(arrays.address(-1), row_major(dtype, (shape[0], wanted))))
        if walk:
            with standard_arithmetic():  # numpy widens narrow types
                walk.run(_rows(arrays, 1), _rows(arrays, 2), results, arrays)
        return [arrays.deliver(array, True) for array in made]
    finally:
        arrays.finish(None)


def _device(arrays: Arrays, shape: tuple[int, int, int], wanted: Any) -> Device:
    if arrays.stream:
        return arrays.stream.device
    m, n, k = shape
    operands = row_major("float32", (m, k)), row_major("float32", (k, n))
    problem, _ = make_problem(Request(DOUBLE_PRODUCT, *operands, None, None, True, False, False, False, True))
    chosen = discovery.chosen_device(arrays.default_device if wanted is None else wanted)
    return chosen or fastest_device(problem, discovery.best_cpu(), discovery.best_gpus) or discovery.devices()[0]


def _rows(arrays: Arrays, slot: int) -> Placed | HostRows:
    address, layout = arrays.address(slot), _matrix(arrays.layout(slot))
    if arrays.stream:
        return Placed(address, layout)
    if isinstance(array := address.buffer, np.ndarray | Source):
        return HostRows(layout.shape, array.__getitem__ if len(array.shape) == 2 else lambda _: array[:][None])
    import ml_dtypes

    dtype = np.dtype(getattr(ml_dtypes, layout.dtype, layout.dtype))
    low, _ = extent(layout.shape, layout.strides, dtype.itemsize)
    view = np.ndarray(layout.shape, dtype, host_bytes_at(address.offset + low), -low, layout.strides)
    return HostRows(layout.shape, view.__getitem__)
