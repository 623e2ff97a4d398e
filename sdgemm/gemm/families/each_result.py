"""Builds the launches of the product's kernels that treat each result on its own (kernels/gemm/each_result.cl)."""

from ...core.arithmetic import DOUBLE_PRODUCT, INTEGER
from ...core.device import Device
from ...core.kernel_spec import elementwise_grid
from ...core.launch import Launch
from ...core.sharing import groups_for
from ..job import Job


def each_result_launch(file: str, job: Job, device: Device) -> Launch:
    """Return a launch of the kernel in `file` that covers all of the job's results."""
    grid = elementwise_grid({"row": job.tasks * job.shape[2], "column": job.shape[3] // job.parts}, {}, device)
    kernel = job.kernel(file, grid.threads, grid.defines)._replace(registers=grid.registers)
    return job.launch(kernel, groups_for(max(1, grid.items), grid.threads, grid.work * job.parts, device))


def fold_launch(job: Job, device: Device) -> Launch:
    """Return the launch that adds planes of partial sums. One kernel serves every float mode and type."""
    file, mode = ("gemm/int8/fold_int32", INTEGER) if job.mode == INTEGER else ("gemm/fold", DOUBLE_PRODUCT)
    return each_result_launch(file, job.on_floats(mode), device)
