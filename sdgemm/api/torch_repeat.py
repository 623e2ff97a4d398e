"""A short cut for CUDA tensors, whose kernels can take less time than the checks of a call.

Tensors that look like those of an earlier call have passed its checks, and take its plan.
Anything new or in doubt goes the ordinary way.
"""

from typing import Any, NamedTuple

import torch

from ..arrays.torch import cuda_empty, current_streams
from ..core.launch import WORKSPACE
from ..core.layout import ITEM_SIZES, extent
from ..core.plan import Plan
from ..core.problem import CD, K
from ..planning.schedule import steps
from ..runtime.fork import check_not_forked
from .call import Call
from .site import Options

_MOST_REMEMBERED = 1024
_MOST_STEPS = 16  # A longer call gains nothing here.
_PLAIN_TYPES, _NUMBERS = (torch.Tensor, torch.nn.Parameter), (float, int)


class _Precedent(NamedTuple):
    plan: Plan
    replay: Any
    place: Any
    shape: tuple[int, ...]
    spans: tuple[int, ...]  # the bytes that a, b, cd and c reach over; 0 for one that was not given


_precedents: dict[tuple[Any, ...], _Precedent] = {}


def _looks(tensor: Any) -> tuple[Any, ...] | None:
    """All that the checks and the plan depend on."""
    if tensor is None:
        return None
    if type(tensor) not in _PLAIN_TYPES or tensor.layout is not torch.strided:
        raise TypeError
    tracked = tensor.requires_grad and torch.is_grad_enabled()
    return tensor.shape, tensor.stride(), tensor.dtype, tensor.device, tensor.is_neg(), tensor.is_conj(), tracked


def multiply(a: Any, b: Any, alpha: Any, beta: Any, cd: Any, c: Any, options: Options) -> tuple[Any, Any]:
    key = None
    if type(alpha) in _NUMBERS and type(beta) in _NUMBERS and not options.progress:
        try:
            key = _looks(a), _looks(b), _looks(cd), _looks(c), alpha == 0, beta == 0, options
            precedent, scalars = _precedents.get(key), (float(alpha), float(beta))
        except (TypeError, RuntimeError, OverflowError):
            key = precedent = None
        if precedent and (results := _repeat(precedent, (a, b, cd, c), *scalars, options.outputs)):
            return results

    call = Call({"a": a, "b": b}, alpha, beta, cd, c, options)
    layouts = [view and view.layout for view in (*call.views.values(), call.cd, call.c)]
    results = call.run()
    if key and call.problem.outputs and call.problem.shape[K] and not call.copied_an_input:
        spans = tuple(extent(x.shape, x.strides, ITEM_SIZES[x.dtype])[1] if x else 0 for x in layouts)
        _remember(key, call.explain(), a.device, call.shape, spans)
    return results


def _remember(key: tuple[Any, ...], plan: Plan, place: Any, shape: tuple[int, ...], spans: tuple[int, ...]) -> None:
    from ..runtime.cuda_replay import Replay  # By now the extra is known to be installed.

    if plan.step_count <= _MOST_STEPS:
        if len(_precedents) >= _MOST_REMEMBERED:
            _precedents.clear()
        launches = ((launch, step.offsets) for step in steps(plan) for launch in step.launches)
        _precedents[key] = _Precedent(plan, Replay(plan.device, launches), place, shape, spans)


def _repeat(
    precedent: _Precedent, tensors: tuple[Any, ...], alpha: float, beta: float, outputs: str
) -> tuple[Any, Any] | None:
    check_not_forked()
    plan, replay, place, shape, spans = precedent
    starts = [0 if tensor is None else tensor.data_ptr() for tensor in tensors]
    for output in (2, 3):
        for other in range(output if spans[output] else 0):
            if spans[other] and -spans[output] < starts[output] - starts[other] < spans[other]:
                return None
    stream, current = current_streams(place)
    for tensor in tensors:
        if tensor is not None:
            tensor.record_stream(current)

    results = [None, None]
    a, b, cd_in, _ = starts
    addresses = [*((b, a) if plan.transposed else (a, b)), 0, 0, cd_in, 0, 0, 0, 0]
    for index, (dtype, left_out) in enumerate(zip(plan.problem.result_types, ("c", "cd"), strict=True)):
        if outputs == left_out:
            continue
        if (tensor := tensors[2 + index]) is None:
            tensor = cuda_empty(shape, dtype, place)
        else:
            torch.autograd.graph.increment_version(tensor)
        results[index], addresses[CD + index] = tensor, tensor.data_ptr()
    if plan.workspace_bytes:
        workspace = stream.allocate(plan.workspace_bytes)
        addresses[WORKSPACE] = workspace.address
    replay.run(stream, addresses, alpha, beta)
    return results[0], results[1]
