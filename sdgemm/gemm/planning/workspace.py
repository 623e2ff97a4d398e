"""Lays out a product's workspace, which holds its family's scratch and its partial sums."""

from math import prod
from typing import NamedTuple

from ...core.arithmetic import CORRECTLY_ROUNDED, GROUP, ceil_div, round_up, sums_per_level
from ...core.device import Device
from ...core.layout import ALIGNMENT, ITEM_SIZES
from ..correct_rounding import ExactWorkspace
from ..families import Family
from ..problem import K, Problem


class OrderedWorkspace(NamedTuple):
    """The offsets, in bytes, of the partial sums at each level of the summation order.

    The family's scratch comes first, at 0. A plane holds one sum for each result of a block.
    """

    sums_per_level: tuple[int, ...]  # how many sums each result has, at each level that passes through the workspace
    planes: tuple[int, ...]  # the sums that one launch leaves for the next to join
    totals: tuple[int, ...]  # the running total of a group that takes several steps
    size: int


def lay_out_workspace(
    problem: Problem, block: tuple[int, ...], family: Family, device: Device
) -> OrderedWorkspace | ExactWorkspace:
    """Return the layout of a workspace that suffices for steps of up to this block."""
    if problem.shape[K] == 0:
        return OrderedWorkspace((), (), (), 0)
    block, k, segment = problem.in_parts(block), problem.shape[K] * problem.parts, problem.segment * problem.parts
    size = round_up(family.scratch_bytes(block[-5:], device, problem.mode), ALIGNMENT)
    if problem.mode == CORRECTLY_ROUNDED:
        return ExactWorkspace.of(block, k, family, device, size, problem.leaves_superaccumulators)
    counts = sums_per_level(k, segment)[:-1]
    ends_in_fold = family.ends_in_fold(problem)
    if ends_in_fold and not counts:
        counts = [1]
    plane = ITEM_SIZES[problem.sum_type] * prod(block[:K])
    planes, totals = [], []
    at_once = ceil_div(block[K], segment)  # the sums of this level that one step gives each result
    for level, count in enumerate(counts):
        planes.append(size)
        size += round_up(plane * at_once, ALIGNMENT) * (at_once > 1 or level > 0 or ends_in_fold)
        totals.append(size)
        size += round_up(plane, ALIGNMENT) * (at_once < min(count, GROUP))
        at_once = ceil_div(at_once, GROUP)
    return OrderedWorkspace(tuple(counts), tuple(planes), tuple(totals), size)
