"""Sums the rows of a Dask array exactly, for Moments.

Exact sums do not depend on their order, so the rows may be cut anywhere, and the pieces' sums merged in any tree.
"""

from functools import partial
from typing import Any

from dask.base import tokenize

from ...calls.call import call
from ...calls.options import Options
from ...gemm.cluster.checks import check
from ...gemm.cluster.collection import Key, block_name, outline, with_tasks
from ...gemm.cluster.cuts import tiles_along
from ...gemm.cluster.graph import Task, element_bytes, recut, task_budget
from ...gemm.cluster.tasks import Setting
from ..exact_moments import MergedSums, SumsOfRows, sums_shape


def moment_sums(rows: Any, columns: int, options: Options, device: Any) -> list[Any]:
    """Compute the number of rows and their exact sums at once, and return them as SumsOfRows does on one machine."""
    given, setting, (count, _) = check(SumsOfRows(columns), {"rows": rows}, options, device)
    rows = given["rows"]
    if not rows.size:
        return call(SumsOfRows(columns), {"rows": rows.compute()}, options, device)
    rows = rows[:, None] if rows.ndim == 1 else rows
    longest = max(1, task_budget() // (element_bytes(rows) * columns))
    rows = recut(rows, (tiles_along(rows.chunks[0], longest), (columns,)))
    label = f"sdgemm-moments-{tokenize(rows.name, setting)}"
    result = outline(label, [(length,) for length in sums_shape(columns)], "int32")
    tasks: dict[Key, Task] = {}

    def add(key: Key, pieces: range) -> Key:
        """Add the tasks that sum these pieces, merging them by halves, and return `key`, which names their total."""
        if len(pieces) == 1:
            tasks[key] = partial(_sums_of_piece, setting), (block_name(rows), pieces.start, 0)
        else:
            halves = pieces[: len(pieces) // 2], pieces[len(pieces) // 2 :]
            tasks[key] = partial(_merged, setting), *(add((f"{label}-part", x.start, x.stop), x) for x in halves)
        return key

    add((block_name(result), 0, 0, 0), range(rows.numblocks[0]))
    return [count, with_tasks(result, tasks, [rows]).compute()]


def _sums_of_piece(setting: Setting, rows: Any) -> Any:
    return call(SumsOfRows(rows.shape[1]), {"rows": rows}, *setting)[1]


def _merged(setting: Setting, first: Any, second: Any) -> Any:
    return setting.run(MergedSums(), first=first, second=second)
