"""Problems, and the kernels of their plans, with no arrays and no device."""

from sdgemm.core.layout import row_major
from sdgemm.core.problem import Request, make_problem
from sdgemm.planning.schedule import steps


def problem_of(m, n, k, mode="double-product", batch=(), dtype="float32"):
    a, b = row_major(dtype, (*batch, m, k)), row_major(dtype, (*batch, k, n))
    return make_problem(Request(mode, a, b, None, None, True, False, True, mode != "integer", True))[0]


def launches_of(plan):
    return [launch for step in steps(plan) for launch in step.launches]
