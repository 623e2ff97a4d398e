"""The launches of a correctly-rounded product, from first to last. docs/internals/correct-rounding.md has the method.

There are two routes. One finds each sum in a pair of doubles, with a bound on its error. The other multiplies exactly
in int8, modulo a dozen small numbers, and rebuilds each sum from those residues. A sum that neither can round is found
again in a superaccumulator, which is a fixed-point number wide enough for any sum of products of floats.

The exact sum has no order to keep. Where k takes several steps, each leaves a superaccumulator for every result, to
which the next adds.
"""

from collections.abc import Iterator
from ctypes import sizeof
from itertools import accumulate
from math import prod
from typing import NamedTuple

from ..core.arithmetic import DOUBLE_PRODUCT, FLOAT_PRODUCT, INTEGER, SEGMENT, ceil_div, round_up
from ..core.device import Device
from ..core.launch import NOWHERE, WORKSPACE, Launch
from ..core.layout import ALIGNMENT, ITEM_SIZES, SUPERACCUMULATOR, row_major
from ..core.sharing import groups_for
from .families import Family, OnInt8, moduli
from .families.each_result import each_result_launch
from .families.packed_cpu import with_packer
from .fields import FEW_OUTLIERS, RESIDUE_TILE, ExactAreas, Line
from .job import Binding, Job
from .problem import K, M, N

_WHOLE_K = 1 << 30  # a slice length that takes in all of k
_BLOCK_ROWS, _BLOCK_COLUMNS = 8, 16  # the results that read their terms together
_FEW_RESULTS = 1 << 14  # Up to this many exact totals are too few to fill a GPU, unless k is cut finely.
_TOTALS_PER_UNIT = 8  # k is split among the work-groups that find totals until each compute unit has this many.
_TOTALS_LOCAL_BYTES = 8 * (_BLOCK_ROWS + _BLOCK_COLUMNS) * 129 + 8  # the struct Shared of kernels/gemm/exact/totals.cl


class ExactWorkspace(NamedTuple):
    """The byte offsets of the areas of a correctly-rounded product's workspace. The family's scratch is at 0."""

    slice_length: int
    list_length: int  # the outliers that one row of A or column of B can list in a slice
    lines: int  # the survey's findings, and those lists
    pairs: int  # each slice's compensated sums. With residues they take the residues' room instead.
    marks: int  # with no residues, a byte for each result, which says whether it is still to be rounded
    totals: int  # the running superaccumulators, if k takes several steps
    partial_totals: int  # superaccumulators for parts of one step's k, which only a GPU has
    size: int

    @classmethod
    def of(
        cls, block: tuple[int, ...], k: int, family: Family, device: Device, scratch: int, leaves_totals: bool = False
    ) -> "ExactWorkspace":
        """Lay out the workspace for a block of a real product whose whole length is k.

        `leaves_totals` says that the product's results are superaccumulators.
        """
        residues = isinstance(family, OnInt8)
        members, results = prod(block[:M]), prod(block[:K])
        has_gpu_totals = device.kind == "gpu" and (leaves_totals or block[K] < k)
        slice_length = SEGMENT
        if isinstance(family, OnInt8):
            slice_length = family.slice_length(block[-5:], device)
        elif has_gpu_totals and results <= _FEW_RESULTS:
            slice_length = SEGMENT // 4  # Short slices fill the device, and their sums are far more often exact.
        # Up to this many outliers in a line, adding each by itself is quicker than adding all of the terms again.
        listed = min(block[K], slice_length) // (16 if device.kind == "gpu" else 64)
        list_length = residues * round_up(max(FEW_OUTLIERS, listed), 8)
        slices = ceil_div(block[K], slice_length)
        is_split = has_gpu_totals and slices > 1
        most_partial = _TOTALS_PER_UNIT * device.compute_units * _BLOCK_ROWS * _BLOCK_COLUMNS
        sizes = (
            members * slices * (block[M] + block[N]) * _line_bytes(list_length),
            (not residues) * results * slices * 16,
            (not residues) * (results + _BLOCK_COLUMNS),
            (block[K] < k) * results * ITEM_SIZES[SUPERACCUMULATOR],
            is_split * min(results * slices, most_partial) * ITEM_SIZES[SUPERACCUMULATOR],
        )
        return cls(slice_length, list_length, *accumulate((round_up(x, ALIGNMENT) for x in sizes), initial=scratch))


def _line_bytes(list_length: int) -> int:
    return sizeof(Line) + 2 * list_length


def correctly_rounded_launches(family: Family, job: Job, workspace: ExactWorkspace, device: Device) -> Iterator[Launch]:
    """Yield the launches of one step. `job` has its operands, its running total if there is one, and its results."""
    job = job._replace(slice_length=workspace.slice_length, residues=isinstance(family, OnInt8))
    rounds_early = _ends_the_sum_alone(job) and job.slices == job.parts == 1 and not job.residues
    areas = ExactAreas(
        lines=workspace.lines,
        task_bytes=(job.shape[2] + job.shape[3]) * _line_bytes(workspace.list_length),
        pairs=workspace.pairs,
        marks=workspace.marks,
        list_length=workspace.list_length,
        rounds_early=rounds_early,
    )
    job = job._replace(exact=areas)
    if isinstance(family, OnInt8):
        job = job._replace(planes=family.lay_out(job.shape, job.slice_length, residues=True))
    # The first launches work on the slices of k, and write only to the workspace. The last see all of k at once.
    slices = job._replace(carry=Binding(), cd_in=Binding(), cd=Binding(), c=Binding(), final=False)
    whole = job._replace(mode=DOUBLE_PRODUCT, slice_length=_WHOLE_K, depth=job.slice_length)
    leaves_gpu_totals = device.kind == "gpu" and not job.final

    yield _survey(slices, device)  # Find the norm and the lowest bit of each row of A and each column of B.
    if isinstance(family, OnInt8):
        yield _scheme(slices, device)  # Choose how many moduli those need.
        yield from family.products(slices, device)  # Multiply the operands' residues, in int8.
        if not leaves_gpu_totals:
            yield _rebuild(whole, slices, device)  # Rebuild each sum, and round it or mark it as doubtful.
            yield from family.compensated(device).launches(slices, device)  # Sum again the tiles with many doubts.
    else:
        yield from family.launches(job if rounds_early else slices, device)  # Find every sum in two doubles.
    if leaves_gpu_totals:
        yield from _totals(whole, workspace, device)
    else:
        yield _round(whole, device)  # Round what is left, reading the terms again where those sums cannot decide.


def _survey(job: Job, device: Device) -> Launch:
    outer, inner, m, n, k = job.shape
    depth = min(k, job.slice_length)
    if device.kind == "cpu":
        threads, defines, parts = 1, {"PER_THREAD": 16}, m + n
    else:
        are_few = job.tasks * (m + n) <= 32 * device.compute_units
        threads = min(1024 if are_few else 512, device.max_threads)
        ways = [_ways(lines, depth, along, threads) for lines, along in zip((m, n), job.along_k, strict=True)]
        defines = {"PER_THREAD": 1, "A_WAYS": ways[0], "B_WAYS": ways[1]}
        parts = ceil_div(m, threads // ways[0]) + ceil_div(n, threads // ways[1])
    as_floats, local_bytes = job._replace(mode=FLOAT_PRODUCT), 24 * threads * defines["PER_THREAD"]
    kernel = as_floats.kernel("gemm/exact/survey", threads, defines, local_bytes, oriented=True)
    parts += job.exact.rounds_early * m * n // (64 * threads)  # It also clears the marks.
    groups = groups_for(job.tasks * parts * threads, threads, 16 * outer * inner * (m + n) * (k + 4), device)
    return job.launch(kernel._replace(registers=64), groups)


def _ways(lines: int, depth: int, along_k: bool, threads: int) -> int:
    """Return how many of a GPU's threads share one line in the survey. One of them then merges their tallies."""
    if depth <= 512:
        return 1 if depth <= 32 else 8
    return min(threads, 128 if lines <= 8 else 32 if along_k else max(1, threads // 32))


def _totals(whole: Job, workspace: ExactWorkspace, device: Device) -> Iterator[Launch]:
    """Yield the launches by which a GPU adds a step's slices to its exact totals."""
    members, (m, n, k), threads = whole.tasks, whole.shape[2:], _BLOCK_ROWS * _BLOCK_COLUMNS
    blocks, job = members * ceil_div(m, _BLOCK_ROWS) * ceil_div(n, _BLOCK_COLUMNS), whole
    length = whole.depth
    while length < k and blocks * ceil_div(k, length) > _TOTALS_PER_UNIT * device.compute_units:
        length *= 2
    if length < k:
        between, *within = row_major(SUPERACCUMULATOR, (1, *whole.shape[:K])).strides
        planes = Binding(WORKSPACE, workspace.partial_totals, (*within, between))
        job = whole._replace(slice_length=length, carry=Binding(), cd=planes)
    kernel = job.kernel("gemm/exact/totals", threads, _block_defines(whole), _TOTALS_LOCAL_BYTES)
    yield job.launch(kernel._replace(registers=96), blocks * job.slices)
    if length < k:
        merge = whole.on_floats(DOUBLE_PRODUCT)._replace(shape=(*whole.shape[:K], job.slices), a=job.cd, residues=False)
        yield merge.launch(merge.kernel("gemm/exact/merge_totals", threads, {}, 8 * threads), members * m * n)


def _block_defines(job: Job) -> dict[str, int | str]:
    defines: dict[str, int | str] = {"ROWS": _BLOCK_ROWS, "COLUMNS": _BLOCK_COLUMNS}
    return {**defines, **moduli.tables()} if job.residues else defines


def _scheme(job: Job, device: Device) -> Launch:
    threads = min(1024, device.max_threads) if device.kind == "gpu" else 1
    kernel = job.on_floats(INTEGER).kernel("gemm/exact/scheme", threads, moduli.tables(), 16 * threads)
    return job.launch(kernel._replace(registers=64), 1)


def _rebuild(whole: Job, slices: Job, device: Device) -> Launch:
    members, m, n, on_cpu = whole.tasks, *whole.shape[2:4], device.kind == "cpu"
    threads = 1 if on_cpu else min(256, device.max_threads)
    rows = RESIDUE_TILE if not on_cpu and members * m * n >= 1 << 22 else 16
    is_simple = _ends_the_sum_alone(whole) and slices.slices == 1 and not on_cpu
    defines = {"M": device.vector_width if device.is_native else 1, "ROWS": rows, "SIMPLE": is_simple}
    kernel = whole.kernel("gemm/exact/rebuild", threads, defines | moduli.tables())
    bands = members * ceil_div(m, rows) * ceil_div(n, RESIDUE_TILE)
    groups = groups_for(bands * threads, threads, 64 * slices.tasks * m * n, device)
    return whole.launch(kernel._replace(registers=85 if is_simple else 128), groups)


def _ends_the_sum_alone(job: Job) -> bool:
    """Return whether a step has all of k, so that most results are rounded with no superaccumulator."""
    return job.final and job.carry.source == NOWHERE


def _round(whole: Job, device: Device) -> Launch:
    if device.is_native:
        return _round_in_blocks(whole, device)
    if whole.residues:
        return _round_marked(whole, device)
    if not whole.exact.rounds_early:
        return each_result_launch("gemm/exact/round", whole, device)
    threads, results = 1 if device.kind == "cpu" else min(128, device.max_threads), prod(whole.shape[:K])
    kernel = whole.kernel("gemm/exact/round", threads, {"MARKED": 1})
    return whole.launch(kernel._replace(registers=80), groups_for(ceil_div(results, 8), threads, results, device))


def _round_marked(whole: Job, device: Device) -> Launch:
    """Build the launch that rounds the results which the rebuild has marked."""
    on_cpu, (m, n) = device.kind == "cpu", whole.shape[2:4]
    # Where every result is marked, a GPU's thread takes only one, which has two marks if it is complex.
    scanned = 16 if on_cpu or _ends_the_sum_alone(whole) else 2
    threads = 1 if on_cpu else min(128, device.max_threads)
    kernel = whole.kernel("gemm/exact/round", threads, {"SCANNED": scanned, **moduli.tables()})
    items = whole.tasks * m * round_up(n, RESIDUE_TILE) // scanned
    return whole.launch(kernel._replace(registers=128), groups_for(items, threads, 64 * whole.tasks * m * n, device))


def _round_in_blocks(whole: Job, device: Device) -> Launch:
    """Build the native engine's rounding launch, sized for the case in which every term is read again."""
    *_, m, n, k = whole.shape
    kernel = with_packer(whole.kernel("gemm/cpu/round_blocks", 1, _block_defines(whole)), device, DOUBLE_PRODUCT)
    blocks = whole.tasks * ceil_div(m, _BLOCK_ROWS) * ceil_div(n, _BLOCK_COLUMNS)
    return whole.launch(kernel, groups_for(blocks, 1, prod(whole.shape[:4]) * (64 + k), device))
