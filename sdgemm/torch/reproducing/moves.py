"""The rules for operators that make, move, convert, compare and choose elements, most of which round nothing."""

from typing import Any

import torch

from .table import AS_USUAL, CHOICES, MOVES, UncoveredError, operator

# These operators run as they are. So do all that return views, which need not be listed.
_MOVES = """
    empty empty_like empty_strided new_empty new_empty_strided zeros zeros_like new_zeros ones ones_like new_ones
    full full_like new_full scalar_tensor eye fill zero lift_fresh_copy resize set record_stream _pin_memory is_pinned
    clone copy _to_copy _local_scalar_dense _unsafe_view unsafe_split unsafe_split_with_sizes
    squeeze unsqueeze transpose t detach as_strided
    cat stack repeat repeat_interleave flip roll tril triu constant_pad_nd
    embedding index index_select gather take masked_select masked_fill masked_scatter index_fill where nonzero
    eq ne lt le gt ge equal isnan isinf isposinf isneginf isin all any argmax argmin count_nonzero
    logical_not logical_and logical_or logical_xor bitwise_not bitwise_and bitwise_or bitwise_xor
    neg floor ceil trunc nan_to_num _assert_async _assert_scalar _assert_tensor_metadata
    _nested_tensor_from_mask_left_aligned
"""
MOVES.update(_MOVES.split())
CHOICES.update(("max", "min", "amax", "amin", "maximum", "minimum", "clamp", "clamp_min", "clamp_max", "hardtanh"))


def are_integers(*values: Any) -> bool:
    """Return whether none of these tensors and numbers is of a floating-point type."""
    return not any(x.is_floating_point() if isinstance(x, torch.Tensor) else isinstance(x, float) for x in values)


@operator("abs", "round.default")
def _exact(x: Any) -> Any:
    """Let torch run the operator. It is not in MOVES, since only an operator with a rule refuses complex numbers."""
    return AS_USUAL


@operator("remainder", "fmod", "floor_divide", "sign", "prod", "cumprod", "_unique2", "aminmax")
def _on_integers(*arguments: Any, dtype: Any = None, **_: Any) -> Any:
    """Let torch run an operator on integers, and refuse it on floating-point numbers."""
    if not are_integers(*arguments) or (dtype and dtype.is_floating_point):
        raise UncoveredError("with floating-point numbers")
    return AS_USUAL


@operator("arange")
def _arange(*bounds: Any, **keywords: Any) -> Any:
    """Return torch.arange, with floating-point values computed as start + index * step in float64."""
    like = torch.arange(*bounds, **keywords)
    if not like.is_floating_point():
        return like
    start, step = bounds[0] if len(bounds) > 1 else 0, bounds[2] if len(bounds) > 2 else 1
    return (torch.arange(len(like), device=like.device).double() * step + start).to(like.dtype)


def _numbered(x: Any) -> Any:
    """Return a tensor of x's shape that holds each element's flat index."""
    return torch.arange(x.numel(), device=x.device).view(x.shape)


def _if_distinct(places: Any) -> Any:
    """Let torch run a write to these places, unless one is repeated: then either of its values might be kept."""
    if places.unique().numel() != places.numel():
        raise UncoveredError("with a repeated index")
    return AS_USUAL


@operator("index_put")
def _index_put(x: Any, indices: list[Any], values: Any, accumulate: bool = False) -> Any:
    if not accumulate and (values.numel() == 1 or all(i is None or i.dtype is torch.bool for i in indices)):
        return AS_USUAL
    return _if_distinct(torch.ops.aten.index(_numbered(x), indices))


@operator("index_copy")
def _index_copy(x: Any, dim: int, index: Any, source: Any) -> Any:
    return _if_distinct(index)


@operator("scatter.src", "scatter.value")
def _scatter(x: Any, dim: int, index: Any, source: Any) -> Any:
    """Let torch scatter, unless a repeated index is given different values. A repetition penalty gives equal ones."""
    if not isinstance(source, torch.Tensor):
        return AS_USUAL
    kept = torch.atleast_1d((result := x.scatter(dim, index, source)).gather(dim, index))
    given = torch.atleast_1d(source)[tuple(map(slice, kept.shape))] if kept.numel() else kept
    if not (((kept == given) & (kept.signbit() == given.signbit())) | (kept.isnan() & given.isnan())).all():
        raise UncoveredError("with a repeated index")
    return result
