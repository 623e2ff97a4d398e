"""Enqueues a plan whose arrays are in the device's own buffers. Nothing here waits, unless to show progress."""

from collections.abc import Sequence

from ..core.launch import CALL_FIELDS, UNSCALED
from ..core.plan import Plan
from ..planning.schedule import Step, steps
from ..runtime.base import Buffer, Stream
from .progress import tracked

Address = tuple[Buffer | None, int]  # a buffer, and an offset in bytes
NO_ADDRESS: Address = (None, 0)


def run_resident(
    plan: Plan,
    stream: Stream,
    arrays: Sequence[Address],
    alpha: complex,
    beta: complex,
    progress: bool = False,
    workspace: Address | None = None,
) -> None:
    """`arrays` gives the first element of each of the Problem's arrays."""
    borrowed = stream.borrow_workspace(plan.workspace_bytes) if plan.workspace_bytes and not workspace else None
    for step in tracked(steps(plan), plan.step_count) if progress else steps(plan):
        blocks = [(buffer, at + offset) for (buffer, at), offset in zip(arrays, step.offsets, strict=True)]
        launch_step(stream, step, blocks, workspace or (borrowed, 0), alpha, beta)
        if progress:
            stream.mark().wait()
    if borrowed is not None:
        stream.return_workspace(borrowed)


def launch_step(
    stream: Stream, step: Step, blocks: Sequence[Address], workspace: Address, alpha: complex, beta: complex
) -> None:
    scalars = alpha.real, beta.real, alpha.imag, beta.imag
    sources = (*blocks, workspace, NO_ADDRESS)
    for kernel, groups, bindings, fixed_fields, final in step.launches:
        offsets = [sources[source][1] + offset for source, offset in bindings]
        call_fields = CALL_FIELDS.pack(*(scalars if final else UNSCALED), *offsets)
        stream.launch(kernel, groups, call_fields + fixed_fields, [sources[source][0] for source, _ in bindings])
