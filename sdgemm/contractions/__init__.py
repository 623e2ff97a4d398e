"""The public functions einsum and tensordot, which differ only in their notation (notation.py).

steps.py says which products a contraction takes. routine.py records them for one machine, and cluster.py for Dask.
"""

from typing import Any

import numpy as np

from ..arrays import any_is_dask, rule
from ..calls.call import call, from_numpy
from ..calls.options import Options
from ..core.choices import Mode
from ..gemm.functions import is_result_wide
from ..runtime.native.library import standard_arithmetic
from .notation import Notation, read_axes, read_einsum
from .routine import Contraction


def einsum(
    subscripts: Any,
    *operands: Any,
    dtype: Any = None,
    out: Any = None,
    mode: Mode = "double-product",
    device: Any = None,
    path: str | None = None,
    memory_limit: int | None = None,
    progress: bool = False,
) -> Any:
    """Return the contraction that numpy.einsum means, with float64 sums and the same bits on every device.

    Operands are taken from left to right, so their order decides the cost. Intermediate results are float64. The axes
    that one product sums are flattened in the order in which the subscripts first name them.

    Args:
        subscripts: A string such as "bij,bjk->bik" or "...ii". Or the first operand, in numpy's other form,
            ``einsum(a, [0, 1], b, [1, 2], [0, 2])``.
        operands: Arrays of one kind, of any type that `matmul` takes, with one axis for each of their letters. An axis
            of length 1 is broadcast. Python's and numpy's scalars go with arrays of any kind.
        dtype: float64 or float32, or for complex operands their complex types. By default it is `out`'s, or float64.
        out: An array of the result's shape and type, to write into.
        mode: One of `sdgemm`'s. Only "double-product" multiplies float64, so the others are refused if there is an
            intermediate result: with three operands, or with two and an index that is summed in one of them alone.
        device, path, memory_limit, progress: As for `sdgemm`.

    Returns:
        `out`, or a new array of the operands' kind and on their device. It is never a view of an operand.

    Raises:
        ValueError: If the subscripts are malformed or do not suit the shapes, or the mode does not suit them.
        TypeError, MemoryError, DeviceError: As for `sdgemm`.

    >>> einsum("ij,ij->i", [[1, 2], [3, 4]], [[5, 6], [7, 8]])
    array([17., 53.])
    """
    notation, arrays = read_einsum(subscripts, operands)
    given = {f"operands[{place}]": array for place, array in enumerate(arrays)}
    return _contract(notation, given, dtype, out, Options("", mode, path, memory_limit, progress), device)


def tensordot(
    a: Any,
    b: Any,
    axes: Any = 2,
    *,
    dtype: Any = None,
    out: Any = None,
    mode: Mode = "double-product",
    device: Any = None,
    path: str | None = None,
    memory_limit: int | None = None,
    progress: bool = False,
) -> Any:
    """Return the sum of products over pairs of axes, as numpy.tensordot does, with the bits of one `matmul`.

    Args:
        a, b: Arrays of one kind, with any number of axes, of any type that `matmul` takes.
        axes: A count n, which pairs the last n axes of `a` with the first n of `b`. Or a pair of a's axes and b's,
            each an integer or a sequence. They are flattened in the order in which they are listed.
        dtype, out, mode, device, path, memory_limit, progress: As for `einsum`. Every mode is taken.

    Returns:
        `out`, or a new array of the operands' kind and on their device. It has a's other axes, and then b's.

    Raises:
        ValueError: If an axis is named twice, or two that are paired differ in length. For an axis that does not exist
            it is numpy's AxisError, which is also an IndexError.
        TypeError, MemoryError, DeviceError: As for `sdgemm`.

    >>> tensordot([[1, 2], [3, 4]], [[5, 6], [7, 8]], (0, 1))
    array([[23., 31.],
           [34., 46.]])
    """
    options = Options("", mode, path, memory_limit, progress)
    return _contract(read_axes(axes), {"a": a, "b": b}, dtype, out, options, device)


def _contract(notation: Notation, operands: dict[str, Any], dtype: Any, out: Any, options: Options, device: Any) -> Any:
    """Run a contraction on whatever kind of arrays it is given. `dtype` and `out` decide the options' outputs."""
    routine, given = Contraction(notation), operands if out is None else operands | {"out": out}
    is_lazy = any_is_dask(*given.values())
    if scalars := [name for name, x in operands.items() if isinstance(x, int | float | complex | np.generic)]:
        like = next((x for name, x in given.items() if name not in scalars), ())
        given = given | {name: scalar_array(name, given[name], options.mode) for name in scalars}
        if not (is_lazy or isinstance(like, np.ndarray | list | tuple)):
            given |= {name: from_numpy(given[name], like, device) for name in scalars}
    options = options._replace(outputs="cd" if is_result_wide(dtype, out, *map(given.get, operands)) else "c")
    if is_lazy:
        from .cluster import lazy_contraction

        return lazy_contraction(routine, given, options, device)
    (result,) = call(routine, given, options, device)
    return result[()] if out is None and isinstance(result, np.ndarray) and not result.ndim else result


@standard_arithmetic()
def scalar_array(name: str, number: Any, mode: str) -> Any:
    """Return a number as a floating-point numpy array with no axes. Python's are read like those in a list."""
    values = rule.as_array(name, number if isinstance(number, np.generic) else [number], mode)
    if values.dtype.name in rule.NUMBERS:
        values = values.astype(rule.common_float([values.dtype]))
    return values.reshape(())
