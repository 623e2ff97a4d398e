"""Wraps the private parts of Dask that the statistics need. Tests of these functions fail if Dask changes them."""

from collections.abc import Mapping
from typing import Any

from dask._task_spec import convert_legacy_graph


def as_nodes(graph: Mapping[Any, Any]) -> dict[Any, Any]:
    """Return the graph with its tuples and bare values turned into the nodes of `dask.task_spec`."""
    return dict(convert_legacy_graph(graph))


def is_shuffle_barrier(node: Any) -> bool:
    """Return whether the node is the task at which a peer-to-peer shuffle waits for all of its inputs."""
    return bool(getattr(node, "block_fusion", False))
