"""Builds the Dask graph of a contraction. It takes the same steps as on one machine, each as a lazy `matmul`."""

from math import prod
from typing import Any, NamedTuple

import dask.array as da
import numpy as np

from ..calls.options import Options
from ..gemm.cluster import epilogue
from ..gemm.cluster.checks import check
from ..gemm.cluster.graph import map_tiles, recut
from ..gemm.cluster.product import multiply
from ..gemm.routine import MATMUL_WIDE
from .routine import Contraction
from .steps import Step, evaluate


class _Tensor(NamedTuple):
    """A Dask array, and the labels of its axes, which all differ."""

    array: Any
    labels: str


def lazy_contraction(routine: Contraction, given: dict[str, Any], options: Options, device: Any) -> Any:
    """Check a contraction, and return its result as a Dask array. Scalars may be numpy arrays with no axes."""
    given = {name: da.from_array(x) if type(x) is np.ndarray and not x.ndim else x for name, x in given.items()}
    given, setting, (result,) = check(routine, given, options, device)
    expression, lengths = routine.labelled({name: x.shape for name, x in given.items()})
    if 0 in lengths.values():
        return da.zeros(result.shape, dtype=result.dtype, chunks=-1 if 0 in result.shape else "auto")

    def size(labels: str) -> int:
        return prod(lengths[label] for label in labels)

    def flattened(tensor: _Tensor, *groups: str) -> Any:
        """Return the array with one axis for each group of labels."""
        labels = "".join(groups)
        array = tensor.array.transpose([tensor.labels.index(label) for label in labels])
        return da.broadcast_to(array, tuple(map(size, labels))).reshape(tuple(map(size, groups)))

    def product(step: Step, left: _Tensor, right: _Tensor | None) -> _Tensor:
        a = flattened(left, *step.batch, step.rows, step.summed)
        if right is None:
            b = da.ones((a.shape[-1], 1), dtype="float32")
        else:
            b = flattened(right, *step.batch, step.summed, step.columns)
        sums, _ = multiply(MATMUL_WIDE, {"a": a, "b": b}, setting.options, device, (1.0, 0.0))
        return _Tensor(sums.reshape(tuple(map(size, step.kept))), step.kept)

    last = evaluate(expression, list(map(_tensor, given.values(), expression.terms)), product)
    return map_tiles(epilogue.narrow, [flattened(last, *expression.output)], result.dtype, to=result.dtype)


def _tensor(array: Any, term: str) -> _Tensor:
    """Return an operand with the diagonal taken for each label that is repeated."""
    array = recut(array, [tuple(filter(None, axis)) for axis in array.chunks])  # Dask cannot reshape empty chunks.
    for label in term:
        while term.count(label) > 1:
            first = term.index(label)
            array = da.diagonal(array, 0, first, term.index(label, first + 1))
            term = term.replace(label, "", 2) + label
    return _Tensor(array, term)
