"""The launches of a correctly-rounded product, from first to last. docs/correct-rounding.md has the method.

There are two routes. One finds each sum in a pair of doubles, with a bound on its error. The other multiplies exactly
in int8, modulo a dozen small numbers, and rebuilds each sum from those residues. A sum that neither can round is found
again in a superaccumulator, which is a fixed-point number wide enough for any sum of products of floats.

The exact sum has no order to keep. Where k takes several steps, each leaves a superaccumulator for every result, to
which the next adds.
"""

from collections.abc import Iterator
from ctypes import sizeof
from math import prod
from typing import NamedTuple

from ..core.arithmetic import DOUBLE_PRODUCT, FLOAT_PRODUCT, INTEGER, SEGMENT, ceil_div, round_up
from ..core.device import Device
from ..core.launch import NOWHERE, Launch
from ..core.layout import ALIGNMENT, ITEM_SIZES, SUPERACCUMULATOR
from ..core.sharing import groups_for
from .families import Family, OnInt8, moduli
from .families.each_result import each_result_launch
from .families.packed_cpu import with_packer
from .fields import RESIDUE_TILE, ExactAreas, Line, Outliers
from .job import Binding, Job
from .problem import K, M, N

_WHOLE_K = 1 << 30  # a slice length that takes in all of k
_RESULTS_PER_SLICE = 1024  # Up to this many results for each slice of k, a GPU gives each result a work-group.
_BLOCK_ROWS, _BLOCK_COLUMNS = 8, 16  # the results that the native engine rounds together


class ExactWorkspace(NamedTuple):
    """The byte offsets of the areas of a correctly-rounded product's workspace. The family's scratch is at 0."""

    slice_length: int
    line_bytes: int  # the size of what the survey finds for one row of A or column of B
    lines: int  # the survey's findings
    pairs: int  # each slice's compensated sums. With residues they take the residues' room instead.
    totals: int  # the running superaccumulators, if k takes several steps
    size: int

    @classmethod
    def of(cls, block: tuple[int, ...], k: int, family: Family, device: Device, scratch: int) -> "ExactWorkspace":
        """Lay out the workspace for a block of a real product whose whole length is k."""
        residues = isinstance(family, OnInt8)
        slice_length = family.slice_length(block[-5:], device) if isinstance(family, OnInt8) else SEGMENT
        line_bytes = sizeof(Line) + residues * sizeof(Outliers)
        tasks = prod(block[:M]) * ceil_div(block[K], slice_length)
        pairs = scratch + round_up(tasks * (block[M] + block[N]) * line_bytes, ALIGNMENT)
        totals = pairs + round_up(tasks * block[M] * block[N] * 16, ALIGNMENT) * (not residues)
        size = totals + round_up(prod(block[:K]) * ITEM_SIZES[SUPERACCUMULATOR], ALIGNMENT) * (block[K] < k)
        return cls(slice_length, line_bytes, scratch, pairs, totals, size)


def correctly_rounded_launches(family: Family, job: Job, workspace: ExactWorkspace, device: Device) -> Iterator[Launch]:
    """Yield the launches of one step. `job` has its operands, its running total if there is one, and its results."""
    task_bytes = (job.shape[2] + job.shape[3]) * workspace.line_bytes
    job = job._replace(
        slice_length=workspace.slice_length,
        residues=isinstance(family, OnInt8),
        exact=ExactAreas(lines=workspace.lines, task_bytes=task_bytes, pairs=workspace.pairs),
    )
    if isinstance(family, OnInt8):
        job = job._replace(planes=family.lay_out(job.shape, job.slice_length, residues=True))
    # The first launches work on the slices of k, and write only to the workspace. The last see all of k at once.
    slices = job._replace(carry=Binding(), cd_in=Binding(), cd=Binding(), c=Binding(), final=False)
    whole = job._replace(mode=DOUBLE_PRODUCT, slice_length=_WHOLE_K, depth=job.slice_length)

    yield _survey(slices, device)  # Find the norm and the lowest bit of each row of A and each column of B.
    if isinstance(family, OnInt8):
        yield _scheme(slices, device)  # Choose how many moduli those need.
        yield from family.products(slices, device)  # Multiply the operands' residues, in int8.
        yield _rebuild(whole, slices, device)  # Rebuild each sum, and round it or mark it as doubtful.
        yield from family.compensated(device).launches(slices, device)  # Sum again the tiles with many doubts.
    else:
        yield from family.launches(slices, device)  # Find every sum in two doubles.
    yield _round(whole, device)  # Round what is left, reading the terms again where those sums cannot decide.


def _survey(job: Job, device: Device) -> Launch:
    outer, inner, m, n, k = job.shape
    are_few = job.tasks * (m + n) <= 32 * device.compute_units
    threads, per_thread = (1, 16) if device.kind == "cpu" else (min(1024 if are_few else 512, device.max_threads), 1)
    cells = threads * per_thread
    width = min(cells, 32)
    parts = sum(ceil_div(x, cells // width if along else width) for x, along in zip((m, n), job.along_k, strict=True))
    as_floats = job._replace(mode=FLOAT_PRODUCT)
    kernel = as_floats.kernel("gemm/exact/survey", threads, {"PER_THREAD": per_thread}, 24 * cells, oriented=True)
    groups = groups_for(job.tasks * parts * threads, threads, 16 * outer * inner * (m + n) * k, device)
    return job.launch(kernel._replace(registers=64), groups)


def _scheme(job: Job, device: Device) -> Launch:
    threads = min(256, device.max_threads) if device.kind == "gpu" else 1
    return job.launch(job.on_floats(INTEGER).kernel("gemm/exact/scheme", threads, moduli.tables(), 16 * threads), 1)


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
    results, slices = prod(whole.shape[:K]), ceil_div(whole.shape[K], whole.depth)
    if device.kind == "cpu" or whole.final or results > _RESULTS_PER_SLICE * (slices - 1):
        return each_result_launch("gemm/exact/round", whole, device)
    threads = min(128, device.max_threads)
    kernel = whole.kernel("gemm/exact/round", threads, {"TOGETHER": 1}, (threads + 1) * ITEM_SIZES[SUPERACCUMULATOR])
    return whole.launch(kernel._replace(registers=128), results)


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
    defines: dict[str, int | str] = {"ROWS": _BLOCK_ROWS, "COLUMNS": _BLOCK_COLUMNS}
    defines |= moduli.tables() if whole.residues else {}
    kernel = with_packer(whole.kernel("gemm/cpu/round_blocks", 1, defines), device, DOUBLE_PRODUCT)
    blocks = whole.tasks * ceil_div(m, _BLOCK_ROWS) * ceil_div(n, _BLOCK_COLUMNS)
    return whole.launch(kernel, groups_for(blocks, 1, prod(whole.shape[:4]) * (64 + k), device))
