"""Checks a call on Dask arrays at once, by putting stand-ins of their shapes through one machine's checks."""

from math import isnan
from typing import Any

import numpy as np

from ..api.call import Call
from ..api.site import Options
from ..api.statistics import degrees_of_freedom, open_rows
from ..arrays import _foreign_kind, _kind_of_type, any_is_dask
from ..core.errors import check_choice


def check_product(
    a: Any, b: Any, alpha: Any, beta: Any, cd: Any, c: Any, options: Options
) -> tuple[complex, complex, tuple[int, ...]]:
    """Gives alpha, beta and the result's shape."""
    cd_name, c_name = ("out", "out") if options.vectors else ("cd", "c")
    given = {"a": a, "b": b} | {name: x for name, x in ((cd_name, cd), (c_name, c)) if x is not None}
    stand_ins = _stand_ins(given)
    if c_name in given:
        raise ValueError(f"{c_name} is a Dask array, which cannot be written into. Leave it out, and use the result.")
    _check_options(options)
    check_choice("outputs", options.outputs, ("both", "cd", "c"))
    # With outputs="c", cd is only read, as it is here.
    old = stand_ins.pop("cd", None)
    call = Call(stand_ins, alpha, beta, old, None, options._replace(outputs="c"))
    return call.alpha, call.beta, call.shape


def check_gram(x: Any, weights: Any, options: Options) -> None:
    stand_ins = _stand_ins({"x": x} if weights is None else {"x": x, "weights": weights})
    _check_options(options)
    open_rows({"x": stand_ins["x"]}, stand_ins.get("weights"), options)


def check_cov(x: Any, ddof: Any, options: Options) -> int:
    """Gives the divisor."""
    check_gram(x, None, options)
    return degrees_of_freedom(len(x), ddof)


def _check_options(options: Options) -> None:
    if not isinstance(options.device, str | None):
        raise TypeError(
            f"device is {options.device!r}, which means nothing on another machine. With Dask arrays pass 'cpu', "
            "'gpu' or an id, or set SDGEMM_DEVICE on each worker."
        )
    if options.progress:
        raise ValueError(
            "progress is set, but a Dask result is computed later. Use dask.diagnostics.ProgressBar or "
            "distributed.progress then."
        )


def _stand_ins(arrays: dict[str, Any]) -> dict[str, Any]:
    """numpy arrays of the same shapes and types, which take no memory."""
    (first, kind), *others = ((name, _kind(x, name)) for name, x in arrays.items())
    for name, other in others:
        if other != kind:
            raise TypeError(f"{first} is a {kind} array and {name} is a {other} array. Convert them to one kind.")
    for name, array in arrays.items():
        if any(map(isnan, array.shape)):
            raise ValueError(
                f"{name} has shape {array.shape}: its chunk sizes are unknown. Call {name}.compute_chunk_sizes() first."
            )
        chunk_type = type(array._meta)
        if not issubclass(chunk_type, np.ndarray) or issubclass(chunk_type, np.ma.MaskedArray):
            raise TypeError(
                f"{name} has chunks of type {chunk_type.__module__}.{chunk_type.__name__}. Make them plain numpy "
                f"arrays with {name}.map_blocks, or with dask.array.ma.filled if they are masked."
            )
    return {name: np.broadcast_to(np.zeros((), x.dtype), x.shape) for name, x in arrays.items()}


def _kind(array: Any, name: str) -> str:
    array_type: type = type(array)
    return "Dask" if any_is_dask(array) else _kind_of_type(array_type) or _foreign_kind(array, name)
