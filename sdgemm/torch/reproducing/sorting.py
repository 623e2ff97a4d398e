"""The rules for sort and topk, in which ties go to the lower index.

torch orders integer keys for us, so no device's way of comparing NaNs or zeros has a say.
"""

from typing import Any

import torch

from .table import operator

_INTEGERS = {2: torch.int16, 4: torch.int32, 8: torch.int64}  # by size in bytes
_MOST_PLACES = 1 << 32  # that fit in the low half of an int64


def _keys(x: Any) -> Any:
    """Return integers that are ordered as x is. -0 equals 0, and every NaN has the one greatest key."""
    if not x.is_floating_point():
        return x.to(torch.uint8) if x.dtype is torch.bool else x
    bits = x.view(_INTEGERS[x.element_size()])
    greatest = torch.iinfo(bits.dtype).max
    return torch.where(bits < 0, -(bits & greatest), bits).masked_fill_(x.isnan(), greatest)


@operator("sort")
def _sort(x: Any, dim: int = -1, descending: bool = False, stable: bool | None = None) -> Any:
    order = _keys(x).sort(dim=dim, descending=descending, stable=True).indices
    return torch.empty_like(x).copy_(x.gather(dim, order)), torch.empty_like(x, dtype=torch.int64).copy_(order)


@operator("topk")
def _top(x: Any, k: int, dim: int = -1, largest: bool = True, sorted: bool = True) -> Any:
    """Return the first k elements of the stable sort, in order even if `sorted` is false."""
    keys = torch.atleast_1d(_keys(x)).movedim(dim, -1)
    if not 0 <= k <= (length := keys.shape[-1]):
        raise RuntimeError(f"k is {k}, which is out of range for an axis of {length} elements. Pass 0 to {length}.")
    if keys.element_size() <= 4 and length <= _MOST_PLACES:
        # With its place in its low half, no key equals another, and a selection is much faster than a sort.
        places = torch.arange(length, device=x.device)
        order = (places.flip(0) if largest else places).add(keys, alpha=_MOST_PLACES).topk(k, largest=largest).indices
    else:
        order = keys.sort(descending=largest, stable=True).indices[..., :k]
    order = order.movedim(-1, dim).clone(memory_format=torch.contiguous_format) if x.dim() else order.new_zeros(())
    return x.gather(dim, order), order
