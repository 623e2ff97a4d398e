"""The kernels before and after a correctly-rounded product: the survey, and the rounding."""

from math import prod

from ..core.arithmetic import DOUBLE_PRODUCT, FLOAT_PRODUCT, ceil_div, round_up
from ..core.device import Device
from ..core.fields import CROWD
from ..core.launch import NOWHERE, WHOLE_K, Job, Launch
from . import moduli
from .elementwise import each_result_launch
from .packed_cpu import packer_name
from .sharing import groups_for

_BLOCK_ROWS, _BLOCK_COLUMNS = 8, 16


def survey_launch(job: Job, device: Device) -> Launch:
    outer, inner, m, n, k = job.shape
    are_few = job.tasks * (m + n) <= 32 * device.compute_units
    threads, per_thread = (1, 16) if device.kind == "cpu" else (min(1024 if are_few else 512, device.max_threads), 1)
    cells = threads * per_thread
    width = min(cells, 32)
    parts = sum(ceil_div(x, cells // width if along else width) for x, along in zip((m, n), job.along_k, strict=True))
    as_floats = job._replace(mode=FLOAT_PRODUCT)
    kernel = as_floats.kernel("exact/survey", threads, {"PER_THREAD": per_thread}, 24 * cells, oriented=True)
    groups = groups_for(job.tasks * parts * threads, threads, 16 * outer * inner * (m + n) * k, device)
    return job.launch(kernel._replace(registers=64), groups)


def of_whole_sums(job: Job) -> Job:
    """`job` has the product's slices. The launches that end it see all of k at once."""
    return job._replace(mode=DOUBLE_PRODUCT, slice_length=WHOLE_K, depth=job.slice_length)


def rounding_launch(whole: Job, device: Device) -> Launch:
    if device.is_native:
        return _in_blocks(whole, device)
    return _of_marked(whole, device) if whole.residues else each_result_launch("exact/round", whole, device)


def _of_marked(whole: Job, device: Device) -> Launch:
    """Where every result is marked, each is worth a thread of a GPU. Two places are a complex result's."""
    on_cpu, (m, n) = device.kind == "cpu", whole.shape[2:4]
    scanned = 16 if on_cpu or (whole.final and whole.carry.source == NOWHERE) else 2
    threads = 1 if on_cpu else min(128, device.max_threads)
    kernel = whole.kernel("exact/round", threads, {"SCANNED": scanned, **moduli.tables()})
    items = whole.tasks * m * round_up(n, CROWD) // scanned
    return whole.launch(kernel._replace(registers=128), groups_for(items, threads, 64 * whole.tasks * m * n, device))


def _in_blocks(whole: Job, device: Device) -> Launch:
    """At worst it reads every term again."""
    *_, m, n, k = whole.shape
    defines: dict[str, int | str] = {"ROWS": _BLOCK_ROWS, "COLUMNS": _BLOCK_COLUMNS}
    defines["PACK"] = packer_name(device, DOUBLE_PRODUCT)
    kernel = whole.kernel("cpu/round_blocks", 1, defines | (moduli.tables() if whole.residues else {}))
    blocks = whole.tasks * ceil_div(m, _BLOCK_ROWS) * ceil_div(n, _BLOCK_COLUMNS)
    return whole.launch(kernel, groups_for(blocks, 1, prod(whole.shape[:4]) * (64 + k), device))
