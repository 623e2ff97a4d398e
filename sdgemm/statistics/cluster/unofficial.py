"""What Dask has no public interface for. tests/device/test_cluster_unofficial.py notices when it changes."""

from collections.abc import Mapping
from typing import Any

from dask._task_spec import convert_legacy_graph


def as_nodes(graph: Mapping[Any, Any]) -> dict[Any, Any]:
    """The graph with its tuples and bare values turned into the nodes of `dask.task_spec`."""
    return dict(convert_legacy_graph(graph))


def is_shuffle_barrier(node: Any) -> bool:
    return bool(getattr(node, "block_fusion", False))
