"""Makes a second pass over lazy arrays compute their chunks again, so that Dask need not keep those of the first."""

from typing import Any

from dask.base import clone_key, tokenize
from dask.core import flatten
from dask.graph_manipulation import checkpoint
from dask.task_spec import Alias, Task, TaskRef

from ...gemm.cluster.collection import block_name, outline, with_tasks
from .unofficial import as_nodes, is_shuffle_barrier


def reread_after(arrays: list[Any], earlier: list[Any]) -> list[Any]:
    """Return arrays of the same values from tasks of their own, none of which starts before `earlier` is computed.

    All the arrays wait for the same task. Otherwise the first to be released would be computed whole, and held until
    the others came. Dask's own `bind` is meant for this job, but a slice or a rechunk that it copies still reads the
    original chunks.
    """
    graph = {key: node for array in arrays for key, node in dict(array.__dask_graph__()).items()}
    to_copy = {key: node for key, node in as_nodes(graph).items() if isinstance(node, Task | Alias)}
    if any(map(is_shuffle_barrier, to_copy.values())):
        return arrays  # A shuffle cannot be copied, and holds the whole array anyway.

    gate = checkpoint(*earlier)
    token = tokenize([array.name for array in arrays], gate.key)
    new_keys = {key: clone_key(key, token) for key in to_copy}
    layer = {key: data for key, data in graph.items() if key not in to_copy}  # Data that exists already is shared.
    for key, node in to_copy.items():
        copy = node.substitute(new_keys, key=new_keys[key])
        is_source = not any(needed in to_copy for needed in node.dependencies)
        layer[copy.key] = Task(copy.key, _after, TaskRef(gate.key), copy) if is_source else copy

    results = []
    for number, array in enumerate(arrays):
        result = outline(f"sdgemm-reread-{number}-{token}", array.chunks, array.dtype)
        name, keys = block_name(result), flatten(array.__dask_keys__())
        aliases = {(name, *key[1:]): Alias((name, *key[1:]), new_keys.get(key, key)) for key in keys}
        results.append(with_tasks(result, layer | aliases, [gate]))
    return results


def _after(gate: None, value: Any) -> Any:
    """Return the value. The unused `gate` makes its task wait for the first pass."""
    return value
