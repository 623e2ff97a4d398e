"""Makes a product's plan: its kernel family, its orientation, and the largest block of work that fits."""

from functools import lru_cache
from math import prod

from ...calls.plan import MOST_ITEMS, Footprint, Site
from ...core.arithmetic import CORRECTLY_ROUNDED, ceil_div, round_up
from ...core.device import Device
from ..families import Family, OnInt8, PackedCpu, Vector
from ..problem import CD, C, K, M, N, Problem
from .choose import choose
from .schedule import ProductPlan
from .shapes import WIDE
from .workspace import lay_out_workspace

_SUMS_PER_UNIT = 100_000  # Segments run side by side until each compute unit has this many sums to work on.
_EXACT_SLOWNESS = 4  # the operations that each term of a compensated sum takes on a CPU
_LEAST_EXACT_SIDE = 256  # Down to this or k / 32, correctly-rounded cuts m and n, since cuts of k need exact totals.


@lru_cache(maxsize=1024)
def make_plan(
    problem: Problem, site: Site, path: str | Family | None = None, set_aside: frozenset[str] = frozenset()
) -> ProductPlan:
    """Return the plan with the largest block that fits in memory and runs for a short time.

    `path` may force a family, and `set_aside` names families that must not be used.
    """
    device = site.device
    family, origin = choose(problem, device, path, set_aside)
    original, transposed = problem, _should_transpose(problem, family)
    if transposed:
        problem = problem.transposed()
    residues = problem.mode == CORRECTLY_ROUNDED and isinstance(family, OnInt8)
    limit = site.memory_limit
    if limit is None:
        limit = _default_limit_of_residues(site) if residues else site.default_limit()

    block = _largest_block(problem, device)
    family = _lean_enough(family, problem, block, device, min(limit, device.max_allocation) * 2 // 3)
    while True:
        footprint = Footprint((False,) * len(problem.arrays), 1, 0, 0, 0)
        if problem.outputs:
            workspace = lay_out_workspace(problem, block, family, device).size
            footprint = Footprint.of(site, block, problem.arrays, workspace, block[:K] != problem.shape[:K])
        fits, smaller = footprint.fits(site, limit), _halve(block, problem)
        if residues and device.kind == "cpu" and site.memory_limit is None and _cuts_k_freely(problem, block, smaller):
            fits = fits and footprint.total <= site.default_limit()
        if fits and (smaller == block or _is_short(problem, block, family, site)):
            arrays = problem.arrays
            return ProductPlan(device, problem.shape, arrays, block, footprint, problem, transposed, family, origin)
        if smaller == block:
            has_scratch = family.scratch_bytes(problem.in_parts(block)[-5:], device, problem.mode)
            if has_scratch and path is None and (device.kind == "gpu" or isinstance(family, OnInt8)):
                return make_plan(original, site, None, set_aside | {family.path})  # The next family may need less.
            raise footprint.refusal(site, limit)
        block = smaller


def _should_transpose(problem: Problem, family: Family) -> bool:
    m, n, k = problem.shape[M:]
    if problem.parts > 1:  # Transposing a complex product would reorder its additions, and so change its bits.
        return False
    # With short sums and long rows, the direction of the stores matters more than the shape of the tile.
    if family.wants_few_rows and (k > 16 or n < WIDE or isinstance(family, Vector)):
        return n < m
    if isinstance(family, PackedCpu):
        # With few columns, most lanes of each vector would be idle. Correct rounding makes even one idle lane dear.
        lanes = family.vector_width
        few = lanes - 1 if problem.mode == CORRECTLY_ROUNDED else lanes // (2 if k >= 64 else 4)
        if n <= few and m > lanes:
            return True
    result = problem.arrays[CD] or problem.arrays[C]
    assert result
    return min(m, n) > 1 and abs(result.strides[M]) < abs(result.strides[N])  # Kernels store along rows.


def _default_limit_of_residues(site: Site) -> int:
    """Return a larger default limit. Residues take 16 bytes for each element, and small blocks find them repeatedly."""
    if site.device.kind == "cpu":
        return 640 << 20
    return min(2560 << 20, site.device.memory // 16) // (2 if site.on_host else 1)


def _largest_block(problem: Problem, device: Device) -> tuple[int, ...]:
    """Return all of the results, over as many segments of k as it takes to keep the device busy."""
    *results, k = (min(max(1, length), MOST_ITEMS) for length in problem.shape)
    results[:-4] = [1] * len(results[:-4])  # A launch has only two batch axes.
    # A store decodes whole chunks, so the deeper its blocks, the fewer chunks are decoded twice.
    is_fetched = any(array and array.fetched for array in problem.arrays)
    depth = k if problem.mode == CORRECTLY_ROUNDED or is_fetched else problem.segment
    sums_wanted = _SUMS_PER_UNIT * device.compute_units
    while depth < k and prod(results) * problem.parts * (depth // problem.segment) < sums_wanted:
        depth *= 2
    return (*results, min(depth, k))


def _lean_enough(family: Family, problem: Problem, block: tuple[int, ...], device: Device, room: int) -> Family:
    """Shrink the family's scratch to fit the room. Smaller cache blocks cost far less than many small steps would."""
    shape = problem.in_parts(block)[-5:]
    while (leaner := family.leaner()) != family and family.scratch_bytes(shape, device, problem.mode) > room:
        family = leaner
    return family


def _cuts_k_freely(problem: Problem, block: tuple[int, ...], smaller: tuple[int, ...]) -> bool:
    """Return whether the smaller block only shortens k, where superaccumulators are kept anyway. That costs nothing."""
    return smaller[K] < block[K] and (block[K] < problem.shape[K] or problem.leaves_superaccumulators)


def _is_short(problem: Problem, block: tuple[int, ...], family: Family, site: Site) -> bool:
    """Return whether a step on this block ends within about a second, and has few enough sums to count in 32 bits."""
    flops = 2 * prod(problem.in_parts(block)) * family.slowness(site.device)
    if problem.mode == CORRECTLY_ROUNDED and site.device.kind == "cpu":
        flops *= 2 if isinstance(family, OnInt8) else _EXACT_SLOWNESS
    sums = prod(block[:K]) * problem.parts * ceil_div(block[K], problem.segment)
    return sums <= MOST_ITEMS and site.is_short(flops, block, problem.arrays)


def _halve(block: tuple[int, ...], problem: Problem) -> tuple[int, ...]:
    """Halve the batch, or else k, or else the result's longer side. That is the order in which a cut costs least."""
    smaller, segment = list(block), problem.segment
    keeps_k = problem.mode == CORRECTLY_ROUNDED and max(block[M:K]) > max(_LEAST_EXACT_SIDE, block[K] // 32)
    axis = next((axis for axis, length in enumerate(block[:M]) if length > 1), None)
    if axis is not None:
        smaller[axis] = ceil_div(block[axis], 2)
    elif block[K] > segment and not keeps_k:
        # The number of segments is a power of two, so that a step never straddles a group of the order.
        smaller[K] = segment << (ceil_div(block[K], segment) - 1).bit_length() - 1
    else:
        axis = M if block[M] >= block[N] else N
        half = ceil_div(block[axis], 2)
        smaller[axis] = round_up(half, 128) if half > 256 else half
    return tuple(smaller)
