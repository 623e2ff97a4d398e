"""The launches of a correctly-rounded step: survey the operands, multiply, and round (kernels/round.cl).

There is no order to keep. Where k takes several steps, each leaves an exact running total for the next.
"""

from collections.abc import Iterator
from typing import Any

from ..core.arithmetic import DOUBLE_PRODUCT, FLOAT_PRODUCT, ceil_div
from ..core.device import Device
from ..core.launch import WHOLE_K, WORKSPACE, Binding, Job, Launch
from ..core.layout import row_major
from ..core.plan import Plan
from ..core.problem import CD
from ..paths import Int8Tiles
from ..paths.elementwise import each_result_launch, striding_groups
from .workspace import ExactWorkspace


def exact_launches(
    plan: Plan, workspace: ExactWorkspace, job: Job, results: dict[str, Any], first: bool, last: bool
) -> Iterator[Launch]:
    """`job` has the step's operands, and `results` the caller's cd_in, cd and c."""
    device, config = plan.device, plan.config
    job = job._replace(
        slice_length=workspace.slice_length,
        residues=isinstance(config, Int8Tiles),
        regions=(workspace.lines, workspace.pairs),
    )
    _, inner, m, n, _ = job.shape

    def for_each_task(offset: int, size: int, row: int, column: int) -> Binding:
        return Binding(WORKSPACE, offset, (inner * job.slices * size, job.slices * size, row, column, size))

    lines = (m + n) * workspace.line_bytes
    yield _survey_launch(job, device)
    yield from config.launches(
        job._replace(
            carry=for_each_task(workspace.lines, lines, 16, 0),
            cd_in=for_each_task(workspace.lines + 16 * m, lines, 0, 16),
            cd=for_each_task(workspace.pairs, 16 * m * n, 8 * n, 8),
            c=for_each_task(workspace.pairs + 8 * m * n, 16 * m * n, 8 * n, 8),
        ),
        device,
    )

    totals = Binding(WORKSPACE, workspace.totals, (*row_major("exact", job.shape[:4]).strides, 0))
    job = job._replace(slice_length=WHOLE_K, carry=Binding() if first else totals)
    cd = plan.problem.arrays[CD]
    job = job._replace(**results, final=not cd or cd.dtype != "exact") if last else job._replace(cd=totals)
    if isinstance(config, Int8Tiles):
        yield config.rounding_launch(job, device)
    else:
        defines = {"DEPTH": workspace.slice_length}
        yield each_result_launch(("lines", "exact", "round"), job._replace(mode=DOUBLE_PRODUCT), device, defines)


def _survey_launch(job: Job, device: Device) -> Launch:
    threads, per_thread = (1, 16) if device.kind == "cpu" else (min(512, device.max_threads), 1)
    cells = threads * per_thread
    width = min(cells, 32)
    parts = sum(
        ceil_div(x, cells // width if along else width) for x, along in zip(job.shape[2:4], job.along_k, strict=True)
    )
    defines = {"PER_THREAD": per_thread, "A_ALONG_K": job.along_k[0], "B_ALONG_K": job.along_k[1]}
    files = ("survey",) if job.residues else ("lines", "survey")
    kernel = job._replace(mode=FLOAT_PRODUCT).kernel(files, threads, defines, 24 * cells)
    return job.launch(kernel._replace(registers=64), striding_groups(job.tasks * parts * threads, threads, device))
