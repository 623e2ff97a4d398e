"""A second pass over a lazy array that computes its chunks again, instead of keeping those of the first."""

from typing import Any

import dask.array as da
from dask._task_spec import convert_legacy_graph
from dask.base import clone_key, tokenize
from dask.core import flatten
from dask.graph_manipulation import checkpoint
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import Alias, Task, TaskRef


def reread_after(array: Any, earlier: Any) -> Any:
    """The same values from tasks of their own, none of which starts before `earlier` is computed.

    Dask's own `bind` is meant for this, but a slice or a rechunk that it copies still reads the original chunks.
    """
    graph = dict(array.__dask_graph__())
    steps = {key: node for key, node in convert_legacy_graph(graph).items() if isinstance(node, Task | Alias)}
    if any(getattr(node, "block_fusion", False) for node in steps.values()):
        return array  # The barrier of a shuffle, which cannot be copied, and which holds the whole array anyway.

    gate = checkpoint(earlier)
    token = tokenize(array.name, gate.key)
    new_keys = {key: clone_key(key, token) for key in steps}
    layer = {key: data for key, data in graph.items() if key not in steps}  # Data that exists already is shared.
    for key, node in steps.items():
        copy = node.substitute(new_keys, key=new_keys[key])
        is_source = not any(needed in steps for needed in node.dependencies)
        layer[copy.key] = Task(copy.key, _after, TaskRef(gate.key), copy) if is_source else copy

    name = f"sdgemm-reread-{token}"
    for key in flatten(array.__dask_keys__()):
        layer[name, *key[1:]] = Alias((name, *key[1:]), new_keys.get(key, key))
    return da.Array(HighLevelGraph.from_collections(name, layer, [gate]), name, array.chunks, meta=array)


def _after(gate: None, value: Any) -> Any:
    return value
