"""Turns a Plan into steps, and a step into launches. This is where segments are joined in the promised order."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import product
from operator import mul
from typing import NamedTuple

from ..core.arithmetic import GROUP, SEGMENT, sums_per_level
from ..core.launch import WORKSPACE, Binding, Job, Launch
from ..core.layout import compact, extent, row_major
from ..core.plan import Plan
from ..core.problem import CD, CD_IN, TABLE, A, B, C, K
from ..paths.thin import fold_launch
from .workspace import Workspace, lay_out_workspace


class Step(NamedTuple):
    """One block of the results over one stretch of k. A block's steps are consecutive, and share the workspace."""

    shape: tuple[int, ...]
    offsets: tuple[int, ...]  # of the block's first element in each array, in bytes
    extents: tuple[tuple[int, int], ...]  # and the bytes around it that the block spans
    first: bool  # it starts the block's sums
    last: bool  # it ends them, and writes the results
    launches: tuple[Launch, ...]


def steps(plan: Plan) -> Iterable[Step]:
    return _remembered(plan) or _steps(plan)


@lru_cache(maxsize=256)
def _remembered(plan: Plan) -> tuple[Step, ...]:
    return tuple(_steps(plan)) if plan.step_count <= 16 else ()


def _steps(plan: Plan) -> Iterator[Step]:
    problem = plan.problem
    if not problem.outputs:
        return
    workspace = lay_out_workspace(problem, plan.block, plan.config, plan.device)
    axes = list(zip(problem.shape, plan.block, strict=True))
    for start in product(*(range(0, max(1, whole), part) for whole, part in axes)):
        shape = tuple(min(part, whole - at) for at, (whole, part) in zip(start, axes, strict=True))
        offsets = tuple(sum(map(mul, start, x.strides)) if x else 0 for x in problem.arrays)
        launches = tuple(_launches(plan, workspace, shape, start[K] // SEGMENT))
        extents = tuple(extent(shape, x.strides, x.item_size) if x else (0, 0) for x in problem.arrays)
        yield Step(shape, offsets, extents, start[K] == 0, start[K] + shape[K] == problem.shape[K], launches)


def _launches(plan: Plan, workspace: Workspace, shape: tuple[int, ...], first: int) -> Iterator[Launch]:
    """The launches that compute segments from number `first` on, and carry their sums up as far as they go."""
    problem, device = plan.problem, plan.device

    def bind(index: int) -> Binding:
        array = problem.arrays[index]
        if array is None:
            return Binding()
        strides = compact(shape, array.strides, array.item_size)[0] if plan.staged[index] else array.strides
        return Binding(index, 0, strides[-5:])

    def planes(offset: int) -> Binding:
        between, *within = row_major("float64", (1, *shape[-5:K])).strides
        return Binding(WORKSPACE, offset, (*within, between))

    def run(job: Job) -> list[Launch]:
        return [fold_launch(job, device)] if job.slice_length == GROUP else plan.config.launches(job, device)

    a, b = problem.arrays[A], problem.arrays[B]
    fold = Job(problem.mode, ("float32", "float32"), shape[-5:], GROUP, table=bind(TABLE))
    job = fold
    if a and b:
        job = fold._replace(
            types=(a.dtype, b.dtype), slice_length=SEGMENT, a=bind(A), b=bind(B), scratch=Binding(WORKSPACE)
        )

    # At each level, `job` computes that level's sums from number `first` on, and has yet to be launched.
    for level, level_count in enumerate(sums_per_level(problem.shape[K])[:-1]):
        count, continues_group = job.slices, first % GROUP != 0
        # A lone segment goes straight onto the running total. Anything else must be summed apart first.
        if count > 1 or (level > 0 and continues_group):
            yield from run(job._replace(cd=planes(workspace.planes[level])))
            job = fold._replace(shape=(*shape[-5:K], count), a=planes(workspace.planes[level]))
        if continues_group:
            job = job._replace(carry=planes(workspace.totals[level]))
        if (first + count) % GROUP and first + count < level_count:
            yield from run(job._replace(cd=planes(workspace.totals[level])))
            return
        first //= GROUP
    yield from run(job._replace(cd_in=bind(CD_IN), cd=bind(CD), c=bind(C), final=True))
