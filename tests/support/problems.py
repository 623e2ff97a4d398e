"""Problems, their plans and the launches of those, with no arrays and no device."""

from sdgemm.calls.plan import Site
from sdgemm.calls.views import View
from sdgemm.core.launch import UNSCALED
from sdgemm.core.layout import row_major
from sdgemm.gemm.forms import Factor
from sdgemm.gemm.operation import ProductOperation
from sdgemm.gemm.planning.planner import make_plan
from sdgemm.gemm.problem import make_problem, result_types


def problem_of(m, n, k, mode="double-product", batch=(), dtype="float32"):
    def view(dtype, *shape):
        return View(row_major(dtype, (*batch, *shape)), 0)

    cd, c = (view(x, m, n) for x in result_types(2 if dtype.startswith("complex") else 1, mode))
    return make_problem(
        mode, Factor(view(dtype, m, k)), Factor(view(dtype, k, n)), cd, None if mode == "integer" else c
    )


def demand_of(problem):
    return ProductOperation(problem, [None] * len(problem.arrays), None, None).demand()


def plan_of(problem, device, on_host, path=None, memory_limit=None):
    return make_plan(problem, Site(device, on_host, memory_limit), path)


def launches_of(plan):
    return [launch for step in plan.steps() for launch in step.launches]


def run_with_workspace(plan, stream, a, b, cd, c, workspace):
    """Run a plan on pyopencl arrays, with a workspace that the test can look into."""
    buffers = [a.data, b.data, None, None, None, cd.data, None if c is None else c.data, None, workspace.data, None]
    stream.enqueue(buffers, [0] * len(buffers), UNSCALED, launches_of(plan))
