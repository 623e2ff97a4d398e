"""Makes Dask arrays from tasks, and finds the keys of an array's blocks.

It relies only on Dask's collection protocol, so it also works with the arrays of Dask's `array.query-planning` option.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import dask.array as da
import numpy as np
from dask.core import flatten
from dask.highlevelgraph import HighLevelGraph

from .cuts import Chunks

Key = tuple[Any, ...]  # a name, and the indices of a block


def block_name(array: Any) -> str:
    """Return the name in the keys of an array's blocks. With query planning, that is not `array.name`."""
    return str(next(flatten(array.__dask_keys__()))[0])


def outline(label: str, chunks: Sequence[Chunks], dtype: Any) -> Any:
    """Return a placeholder array whose blocks have keys of their own. `with_tasks` then gives it its real tasks."""
    empty = da.empty(tuple(map(sum, chunks)), chunks=tuple(chunks), dtype=dtype)
    return da.map_blocks(_never_run, empty, label, name=label, meta=np.empty((0,) * len(chunks), dtype))


def with_tasks(outline: Any, tasks: Mapping[Any, Any], inputs: Sequence[Any]) -> Any:
    """Return the array that `tasks` compute. There is one for each block of the outline, and they may read `inputs`."""
    rebuild, arguments = outline.__dask_postpersist__()
    return rebuild(HighLevelGraph.from_collections(block_name(outline), tasks, inputs), *arguments)


def _never_run(block: Any, label: str) -> Any:
    raise AssertionError(f"{label} was not given its tasks.")
