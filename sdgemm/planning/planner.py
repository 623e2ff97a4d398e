"""Makes a Plan: a family, an orientation, and the largest block of work that fits."""

from functools import lru_cache
from math import prod

from ..core.arithmetic import CORRECTLY_ROUNDED, ceil_div, round_up
from ..core.device import Device
from ..core.errors import LimitError
from ..core.layout import compact, extent
from ..core.memory import NO_DOUBT, free_host_memory
from ..core.plan import Family, Plan
from ..core.problem import CD, C, K, M, N, Problem
from ..families import OnInt8, PackedCpu, Vector
from .choose import choose
from .shapes import WIDE
from .workspace import lay_out_staging, lay_out_workspace

_MOST_SUMS = 1 << 29  # in one launch, and along any axis: kernels count them in 32 bits
_SUMS_PER_UNIT = 100_000  # Segments run side by side until each compute unit has this many sums to work on.
_WORK_PER_UNIT = 12e9  # in one step, in flops: under a second, so that Ctrl-C and progress are prompt
_FLOPS_PER_BYTE = 40  # what a byte of a host array counts for, since it may have to come from disk
_EXACT_SLOWNESS = 4  # on a CPU: the operations in each term of a compensated sum
_LEAST_EXACT_SIDE = 256  # Down to this or k / 32, correctly-rounded cuts m and n, since cuts of k need exact totals.


@lru_cache(maxsize=1024)
def make_plan(
    problem: Problem,
    device: Device,
    on_host: bool,
    path: str | Family | None = None,
    memory_limit: int | None = None,
    set_aside: frozenset[str] = frozenset(),
) -> Plan:
    """`on_host` says that the arrays are in host memory, rather than in the device's own buffers."""
    family, origin = choose(problem, device, path, set_aside)
    whole, transposed = problem, _should_transpose(problem, family)
    if transposed:
        problem = problem.transposed()
    residues = problem.mode == CORRECTLY_ROUNDED and isinstance(family, OnInt8)
    limit = default_limit(device, on_host, residues) if memory_limit is None else memory_limit

    block = _largest_block(problem, family, device)
    family = _lean_enough(family, problem, block, device, min(limit, device.max_allocation) * 2 // 3)
    while True:
        staged = _staged(problem, block, device, on_host)
        workspace = lay_out_workspace(problem, block, family, device).size if problem.outputs else 0
        staging = lay_out_staging(problem, block, staged)[-1] if problem.outputs else 0
        memory = workspace + staging
        if on_host and not device.shares_host_memory:
            memory = channel_count(problem, block, device) * (memory + staging)  # Staging has a pinned twin.
        memory += _fetching_bytes(problem, block)
        fits = memory <= limit and workspace + staging <= device.max_allocation
        if fits and on_host and memory_limit is None and memory > NO_DOUBT:
            fits = memory <= free_host_memory() // 4
        smaller = _halve(block, problem, family.uncut_axes)
        if residues and device.kind == "cpu" and memory_limit is None and _cuts_k_for_nothing(problem, block, smaller):
            fits = fits and memory <= default_limit(device, on_host, residues=False)
        if fits and (smaller == block or _is_short(problem, block, family, device, on_host)):
            return Plan(problem, transposed, device, family, origin, block, staged, workspace, memory)
        if smaller == block:
            packs = family.scratch_bytes(problem.in_parts(block)[-5:], device, problem.mode)
            if packs and path is None and (device.kind == "gpu" or isinstance(family, OnInt8)):  # Others need less.
                return make_plan(whole, device, on_host, None, memory_limit, set_aside | {family.path})
            raise LimitError(memory - limit)
        block = smaller


def fetches(problem: Problem) -> bool:
    return any(x and x.fetched for x in problem.arrays)


def channel_count(problem: Problem, block: tuple[int, ...], device: Device) -> int:
    """With two channels, one block's results travel while the next is computed."""
    return 1 if device.shares_host_memory or block[:K] == problem.shape[:K] else 2


def _should_transpose(problem: Problem, family: Family) -> bool:
    m, n, k = problem.shape[M:]
    if problem.parts > 1 or family.uncut_axes:  # It would swap the two terms of each index's imaginary part.
        return False
    if family.wants_few_rows and (
        k > 16 or n < WIDE or isinstance(family, Vector)
    ):  # With short sums, the direction of the stores matters more.
        return n < m
    if isinstance(family, PackedCpu) and n * (2 if k >= 64 else 4) <= family.vector_width < m:
        return True  # Most of each vector would idle.
    result = problem.arrays[CD] or problem.arrays[C]
    assert result
    return min(m, n) > 1 and abs(result.strides[M]) < abs(result.strides[N])  # Kernels store along rows.


def default_limit(device: Device, on_host: bool, residues: bool) -> int:
    """Residues take 16 bytes for each element, and smaller blocks convert their operands more often."""
    if device.kind == "cpu":
        return 640 << 20 if residues else 192 << 20
    limit = min(2560 << 20 if residues else 1 << 30, device.memory // 16)
    return limit // 2 if on_host else limit


def _largest_block(problem: Problem, family: Family, device: Device) -> tuple[int, ...]:
    *results, k = (min(max(1, length), _MOST_SUMS) for length in problem.shape)
    results[:-4] = [1] * len(results[:-4])  # A launch has two batch axes.
    # A store decodes whole chunks, so the deeper its blocks, the fewer chunks are decoded twice.
    depth = k if family.uncut_axes or problem.mode == CORRECTLY_ROUNDED or fetches(problem) else problem.segment
    while (
        depth < k and prod(results) * problem.parts * (depth // problem.segment) < _SUMS_PER_UNIT * device.compute_units
    ):
        depth *= 2
    return (*results, min(depth, k))


def _lean_enough(family: Family, problem: Problem, block: tuple[int, ...], device: Device, room: int) -> Family:
    """Smaller cache blocks cost far less than the many small steps that would otherwise have to make room."""
    shape = problem.in_parts(block)[-5:]
    while (leaner := family.leaner()) != family and family.scratch_bytes(shape, device, problem.mode) > room:
        family = leaner
    return family


def _staged(problem: Problem, block: tuple[int, ...], device: Device, on_host: bool) -> tuple[bool, ...]:
    return tuple(
        on_host
        and array is not None
        and (
            not device.shares_host_memory
            or array.swapped
            or not array.aligned
            or extent(block, array.strides, array.item_size)[1] > device.max_allocation
        )
        for array in problem.arrays
    )


def _fetching_bytes(problem: Problem, block: tuple[int, ...]) -> int:
    """A library hands over a block in an array of its own, which it may have put together from pieces."""
    sizes = (compact(block, x.strides, x.item_size)[1] for x in problem.arrays if x and x.fetched)
    return 2 * max(sizes, default=0) if problem.outputs else 0


def _cuts_k_for_nothing(problem: Problem, block: tuple[int, ...], smaller: tuple[int, ...]) -> bool:
    """Where exact totals are kept anyway, shorter steps convert no operand twice."""
    return smaller[K] < block[K] and (block[K] < problem.shape[K] or problem.leaves_exacts)


def _is_short(problem: Problem, block: tuple[int, ...], family: Family, device: Device, on_host: bool) -> bool:
    work = 2 * prod(problem.in_parts(block)) * family.slowness(device)
    if problem.mode == CORRECTLY_ROUNDED and device.kind == "cpu":
        work *= 2 if isinstance(family, OnInt8) else _EXACT_SLOWNESS
    if on_host:
        work += _FLOPS_PER_BYTE * sum(compact(block, x.strides, x.item_size)[1] for x in problem.arrays if x)
    sums = prod(block[:K]) * problem.parts * ceil_div(block[K], problem.segment)
    return sums <= _MOST_SUMS and work <= _WORK_PER_UNIT * device.compute_units


def _halve(block: tuple[int, ...], problem: Problem, uncut_axes: tuple[int, ...]) -> tuple[int, ...]:
    """Cuts the batch first, then k, then the result's longer side: the order in which a cut costs least."""
    smaller, segment = list(block), problem.segment
    is_wide = max(block[M:K]) > max(_LEAST_EXACT_SIDE, block[K] // 32)
    keeps_k = K in uncut_axes or (problem.mode == CORRECTLY_ROUNDED and is_wide)
    axis = next((axis for axis, length in enumerate(block[:M]) if length > 1), None)
    if axis is not None:
        smaller[axis] = ceil_div(block[axis], 2)
    elif block[K] > segment and not keeps_k:
        # A power of two segments, so that a step never straddles a group of the order.
        smaller[K] = segment << (ceil_div(block[K], segment) - 1).bit_length() - 1
    else:
        axis = M if block[M] >= block[N] and M not in uncut_axes else N
        half = ceil_div(block[axis], 2)
        smaller[axis] = round_up(half, 128) if half > 256 else half
    return tuple(smaller)
