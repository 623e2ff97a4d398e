"""Applies rule.py's check to each block of a Dask array. It imports no Dask, and uses only the array's methods."""

from collections.abc import Collection
from functools import partial
from typing import Any

import numpy as np

from ..runtime.native.library import standard_arithmetic
from . import rule
from .advice import dask_mask_cure
from .base import dtype_name


def with_checked_blocks(name: str, array: Any, names: Collection[str], consumer: str, path: str = "") -> Any:
    """Return a Dask array whose blocks are plain numpy arrays of its declared type, or raise when they are computed.

    The check comes before any rechunking, because Dask joins blocks in the type of the first and drops their masks.
    `names` are the call's arrays, and `path` leads from the caller's argument to its Dask array, as ".data" does.
    """
    dtype = array.dtype
    if rule.holds_wide_integers(name, dtype_name(dtype), consumer):
        dtype = rule.unseen_integer_type(name, dtype_name(dtype), consumer)
    read = partial(_read_block, name, dtype, consumer, dask_mask_cure(name, names, path))
    return array.map_blocks(read, dtype=dtype, meta=np.empty((0,) * array.ndim, dtype))


@standard_arithmetic()  # A thread that flushes subnormals would lose them in a conversion.
def _read_block(name: str, dtype: np.dtype[Any], consumer: str, mask_cure: str, block: Any) -> Any:
    """Return one block in the array's declared type, or refuse it if that would change a value."""
    return rule.checked_block(block, name, dtype, consumer, mask_cure).astype(dtype, copy=False)
