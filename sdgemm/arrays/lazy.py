"""Puts the rule's check on each block of a Dask array. Dask itself is reached only through the array's methods."""

from collections.abc import Collection
from functools import partial
from typing import Any

import numpy as np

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
    check = partial(
        rule.checked_block, name=name, dtype=dtype, consumer=consumer, mask_cure=dask_mask_cure(name, names, path)
    )
    return array.map_blocks(check, dtype=dtype, meta=np.empty((0,) * array.ndim, dtype))
