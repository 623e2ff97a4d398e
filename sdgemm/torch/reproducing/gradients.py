"""Lets a layer that ran inside the block be differentiated outside it, by torch's own rules."""

from functools import partial
from typing import Any

import torch

from .table import Rule


def with_usual_gradient(rule: Rule, function: Rule, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    """Return the rule's result, with the gradient of `function`, the torch function that the rule replaces."""

    def on(callee: Rule, values: list[Any]) -> Any:
        return callee(*values[: len(arguments)], **dict(zip(keywords, values[len(arguments) :], strict=True)))

    return _Layer.apply(partial(on, rule), partial(on, function), *arguments, *keywords.values())


class _Layer(torch.autograd.Function):  # type: ignore[misc]
    """A Function that runs our rule. Its backward pass runs torch's own function, and differentiates that."""

    @staticmethod
    def forward(ctx: Any, ours: Rule, usual: Rule, *values: Any) -> Any:
        ctx.usual, ctx.others = usual, [None if isinstance(x, torch.Tensor) else x for x in values]
        ctx.save_for_backward(*(x if isinstance(x, torch.Tensor) else None for x in values))
        return ours(values).detach()  # Autograd forbids writing into a view that a Function returns.

    @staticmethod
    def backward(ctx: Any, gradient: Any) -> tuple[Any, ...]:
        needed, again = ctx.needs_input_grad[2:], torch.is_grad_enabled()
        with torch.enable_grad():  # A view for each argument keeps apart the gradients of a tensor passed twice.
            values = [y if x is None else x.view_as(x) for x, y in zip(ctx.saved_tensors, ctx.others, strict=True)]
            inputs = [x for x, wanted in zip(values, needed, strict=True) if wanted]
            found = iter(torch.autograd.grad(ctx.usual(values), inputs, gradient, create_graph=again))
        return None, None, *(next(found) if wanted else None for wanted in needed)
