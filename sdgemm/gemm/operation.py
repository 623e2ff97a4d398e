"""The operation that multiplies matrices, and `multiply`, by which a routine records one."""

from collections.abc import Sequence
from math import prod

from ..calls.operation import Operation
from ..calls.placement import Demand
from ..calls.plan import Site
from ..calls.recorder import Recorder
from ..calls.views import View
from ..core.launch import Scalars, split_scalars
from ..core.layout import compact_bytes
from ..core.triangle import EVERYTHING, Triangle
from .families import Family, needs_a_driver
from .forms import Factor
from .planning.first_use import current_plan, trusted_plan
from .planning.schedule import ProductPlan
from .problem import CD, TABLE, Problem, make_problem


class ProductOperation(Operation):
    """`views` follow the Problem's arrays, and `path` may force a kernel family."""

    written = range(CD, TABLE)

    def __init__(
        self, problem: Problem, views: Sequence[View | None], scalars: Scalars | None, path: str | Family | None
    ) -> None:
        self.problem, self.scalars, self.path = problem, scalars, path
        self.views = tuple(view if array else None for view, array in zip(views, problem.arrays, strict=True))

    def demand(self) -> Demand:
        problem = self.problem
        size = sum(compact_bytes(problem.shape, array) for array in problem.arrays)
        needs_driver = self.path is not None and needs_a_driver(self.path)
        return Demand(2 * prod(problem.in_parts(problem.shape)), size, problem.mode, bool(self.path), needs_driver)

    def plan(self, site: Site, is_dry_run: bool) -> ProductPlan:
        return (current_plan if is_dry_run else trusted_plan)(self.problem, site, self.path)


def multiply(
    recorder: Recorder,
    a: Factor,
    b: Factor,
    cd: View | None,
    *,
    mode: str,
    scalars: tuple[float, float] | None = (1.0, 0.0),
    c: View | None = None,
    cd_in: View | None = None,
    triangle: Triangle = EVERYTHING,
) -> None:
    """Record cd = alpha * a @ b + beta * cd_in, and its float32 rounding c, on views that the routine has checked.

    `scalars` are alpha and beta, or None for those of the call. `cd_in` defaults to `cd`.
    """
    reads_operands, reads_cd = (x != 0 for x in scalars) if scalars else (not x.is_zero for x in recorder.scalar_facts)
    cd_in = (cd_in or cd) if reads_cd else None
    problem = make_problem(mode, a, b, cd, c, cd_in, triangle, reads_operands)
    views = a.view, b.view, a.second, b.second, cd_in, cd, c, None
    recorder.add(ProductOperation(problem, views, scalars and split_scalars(*scalars), recorder.options.path))
