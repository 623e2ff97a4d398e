"""Builds the launch that follows a product with a triangular operand (kernels/gemm/repair.cl)."""

from math import prod

from ...core.arithmetic import ceil_div
from ...core.device import Device
from ...core.launch import Launch
from ...core.sharing import groups_for
from ..job import Job
from ..problem import CD_IN, K, Problem

_MOST_LISTED = 12  # the factors that are not finite, of which each line of an operand keeps a list
_RESULT_COST = 32  # the time to look at one result, in multiply-adds of a large product


def repairs_partial_sums(problem: Problem) -> bool:
    """Return whether a product's sums must be mended in the workspace, because its results could not be.

    A result can be computed again only if it is real, has one segment, and does not depend on CD's old value.
    """
    is_simple = problem.parts == 1 and problem.shape[K] <= problem.segment and not problem.arrays[CD_IN]
    return problem.has_triangular_operand and not is_simple


def repair_launch(job: Job, device: Device) -> Launch:
    """Return the launch that mends the sums in which a triangular operand's zeros met Inf or NaN."""
    on_cpu, (m, n) = device.kind == "cpu", job.shape[2:4]
    threads, side = (1, 128) if on_cpu else (min(128, device.max_threads), 64)
    local_bytes = 16 + 2 * side * (4 + 6 * _MOST_LISTED) + 2 * side * side * (threads > 1)  # the struct Shared
    kernel = job.kernel("gemm/repair", threads, {"SIDE": side, "MOST_LISTED": _MOST_LISTED}, local_bytes)
    tiles = job.tasks * ceil_div(m, side) * ceil_div(n, side)
    groups = groups_for(tiles, 1, _RESULT_COST * prod((job.tasks, m, n)), device) if threads == 1 else tiles
    return job.launch(kernel._replace(registers=96), groups)
