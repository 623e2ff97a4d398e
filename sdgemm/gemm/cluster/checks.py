"""Checks the arguments of a call on Dask arrays at once, so that a mistake does not wait for the computation.

The routine's ordinary checks do most of that, on numpy stand-ins that have the arrays' shapes and types.
"""

from collections.abc import Sequence
from math import isnan
from typing import Any

import numpy as np
from dask.array.utils import meta_from_array

from ...arrays import common_kind
from ...arrays.advice import dask_mask_cure
from ...arrays.lazy import with_checked_blocks
from ...calls.call import rehearse
from ...calls.options import Options, checked_options
from ...calls.routine import Routine
from .tasks import Setting


def check(
    routine: Routine, given: dict[str, Any], options: Options, device: Any, scalars: tuple[Any, Any] = (1.0, 0.0)
) -> tuple[dict[str, Any], Setting, Sequence[Any]]:
    """Check a call, and return the arrays for its tasks to read, their Setting, and the routine's results as views.

    The returned arrays have the types that arrays/rule.py gives them, and check each block as it is computed.
    """
    _check_chunks(given)
    given = {name: with_checked_blocks(name, x, given, routine.consumer or options.mode) for name, x in given.items()}
    for name in given.keys() & {"c", "out"}:
        raise ValueError(f"{name} is a Dask array, which cannot be written into. Leave it out, and use the result.")
    if not isinstance(device, str | None):
        raise TypeError(
            f"device is {device!r}, which means nothing on another machine. With Dask arrays pass 'cpu', "
            "'gpu' or an id, or set SDGEMM_DEVICE on each worker."
        )
    if options.progress:
        raise ValueError(
            "progress is set, but a Dask result is computed later. Use dask.diagnostics.ProgressBar or "
            "distributed.progress then."
        )
    stand_ins = {name: np.broadcast_to(np.zeros((), x.dtype), x.shape) for name, x in given.items()}
    results = rehearse(routine, stand_ins, options, scalars)
    return given, Setting(checked_options(options)._replace(outputs="cd"), device), results


def _check_chunks(arrays: dict[str, Any]) -> None:
    """Refuse arrays whose chunks have unknown sizes, or are declared to be anything but plain numpy arrays."""
    common_kind(arrays, takes_dask=True)
    for name, array in arrays.items():
        if any(map(isnan, array.shape)):
            raise ValueError(
                f"{name} has shape {array.shape}: its chunk sizes are unknown. Call {name}.compute_chunk_sizes() first."
            )
        chunk_type = type(meta_from_array(array))
        if issubclass(chunk_type, np.ma.MaskedArray):
            cure = dask_mask_cure(name, arrays)
            raise TypeError(f"{name} has chunks of type numpy.ma.MaskedArray, whose masks would be ignored. {cure}")
        if not issubclass(chunk_type, np.ndarray):
            raise TypeError(
                f"{name} has chunks of type {chunk_type.__module__}.{chunk_type.__name__}. Make them plain numpy "
                f"arrays with {name}.map_blocks."
            )
