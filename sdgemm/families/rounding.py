"""The kernels before and after a correctly-rounded product: the survey, and the rounding."""

from math import prod

from ..core.arithmetic import DOUBLE_PRODUCT, FLOAT_PRODUCT, ceil_div
from ..core.device import Device
from ..core.launch import WHOLE_K, Job, Launch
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


def rounding_launch(job: Job, device: Device) -> Launch:
    """For compensated sums. `job` has the product's slices, and the launch itself sees all of k at once."""
    whole = job._replace(mode=DOUBLE_PRODUCT, slice_length=WHOLE_K, depth=job.slice_length)
    return rounding_in_blocks(whole, device) if device.is_native else each_result_launch("exact/round", whole, device)


def rounding_in_blocks(whole: Job, device: Device) -> Launch:
    """The native engine's, after compensated sums or residues. At worst it reads every term again."""
    *_, m, n, k = whole.shape
    defines: dict[str, int | str] = {"ROWS": _BLOCK_ROWS, "COLUMNS": _BLOCK_COLUMNS}
    defines["PACK"] = packer_name(device, DOUBLE_PRODUCT)
    kernel = whole.kernel("cpu/round_blocks", 1, defines | (moduli.tables() if whole.residues else {}))
    blocks = whole.tasks * ceil_div(m, _BLOCK_ROWS) * ceil_div(n, _BLOCK_COLUMNS)
    return whole.launch(kernel, groups_for(blocks, 1, prod(whole.shape[:4]) * (64 + k), device))
