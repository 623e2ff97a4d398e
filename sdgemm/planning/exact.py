"""The launches of a correctly-rounded step: survey the operands, multiply, and round (kernels/exact).

There is no order to keep. Where k takes several steps, each leaves an exact running total for the next.
"""

from collections.abc import Iterator
from typing import Any

from ..core.fields import ExactAreas
from ..core.launch import WORKSPACE, Binding, Job, Launch
from ..core.layout import row_major
from ..core.plan import Plan
from ..families import OnInt8
from ..families.rounding import of_whole_sums, rounding_launch, survey_launch
from .workspace import ExactWorkspace


def exact_launches(
    plan: Plan, workspace: ExactWorkspace, job: Job, results: dict[str, Any], first: bool, last: bool
) -> Iterator[Launch]:
    """`job` has the step's operands, and `results` the caller's cd_in, cd and c."""
    device, family = plan.device, plan.family
    task_bytes = (job.shape[2] + job.shape[3]) * workspace.line_bytes
    job = job._replace(
        slice_length=workspace.slice_length,
        residues=isinstance(family, OnInt8),
        exact=ExactAreas(lines=workspace.lines, task_bytes=task_bytes, pairs=workspace.pairs),
    )
    yield survey_launch(job, device)
    yield from family.launches(job, device)

    totals = Binding(WORKSPACE, workspace.totals, (*row_major("exact", job.shape[:4]).strides, 0))
    ending = job._replace(carry=Binding() if first else totals)
    ending = ending._replace(**results, final=not plan.problem.leaves_exacts) if last else ending._replace(cd=totals)
    if isinstance(family, OnInt8):
        yield from family.endings(job, ending, device)
    else:
        yield rounding_launch(of_whole_sums(ending), device)
