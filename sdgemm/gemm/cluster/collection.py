"""Between Dask arrays and tasks, by Dask's collection protocol alone, which `array.query-planning` keeps to as well."""

from collections.abc import Mapping, Sequence
from typing import Any

import dask.array as da
import numpy as np
from dask.core import flatten
from dask.highlevelgraph import HighLevelGraph

from .cuts import Chunks

Key = tuple[Any, ...]  # a name, and the indices of a block


def block_name(array: Any) -> str:
    """The name in the keys of an array's blocks. With query planning it is not `array.name`."""
    return str(next(flatten(array.__dask_keys__()))[0])


def outline(label: str, chunks: Sequence[Chunks], dtype: Any) -> Any:
    """An array whose blocks have keys of their own, and whose tasks `with_tasks` is to replace."""
    empty = da.empty(tuple(map(sum, chunks)), chunks=tuple(chunks), dtype=dtype)
    return da.map_blocks(_never_run, empty, label, name=label, meta=np.empty((0,) * len(chunks), dtype))


def with_tasks(outline: Any, tasks: Mapping[Any, Any], inputs: Sequence[Any]) -> Any:
    """`tasks` has one for each block of the outline. They may read the blocks of the inputs."""
    rebuild, arguments = outline.__dask_postpersist__()
    return rebuild(HighLevelGraph.from_collections(block_name(outline), tasks, inputs), *arguments)


def _never_run(block: Any, label: str) -> Any:
    raise AssertionError(f"{label} was not given its tasks.")
