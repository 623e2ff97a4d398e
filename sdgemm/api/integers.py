"""int8_gemm."""

from typing import Any

import numpy as np

from ..arrays.rule import numbers_from_lists
from ..core.arithmetic import INTEGER
from ..engine.arguments import Options
from ..engine.call import call
from ..engine.routines.product import INT8_GEMM


def int8_gemm(
    a: Any,
    b: Any,
    c: Any = None,
    *,
    device: Any = None,
    path: str | None = None,
    memory_limit: int | None = None,
    progress: bool = False,
) -> Any:
    """``a @ b`` for int8 arrays, as int32, by numpy.matmul's shape rules. With `c`, it is added into that.

    The result is exact modulo 2³²: it wraps past 2³¹, which a product with k up to 131,071 cannot reach.
    A JAX `c` is only read, and a new array returned. The keywords are `sdgemm`'s.
    """
    given = {"a": _from_lists("a", a), "b": _from_lists("b", b)} | ({} if c is None else {"c": c})
    options = Options("cd", path=path, memory_limit=memory_limit, progress=progress)
    result = call(INT8_GEMM, given, options, device, 1.0, float(c is not None), INTEGER)[0]
    return result[()] if c is None and isinstance(result, np.ndarray) and not result.ndim else result


def _from_lists(name: str, operand: Any) -> Any:
    if not isinstance(operand, list | tuple):
        return operand
    values = numbers_from_lists(name, operand, ("a", "b"))
    if not np.isin(values, range(-128, 128)).all():
        raise ValueError(f"{name} holds a number that is not an int8. Pass integers from -128 to 127.")
    return values.real.astype(np.int8)
