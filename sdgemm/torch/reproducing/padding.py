"""Multiplies attention's weights by its values so that padding at the start of a row changes no bit.

A product cuts its sums into segments from index 0, so hidden keys at the start of a long row would move the cuts.
Here they are sliced off first, so that segments count from each row's first visible key. A softmax needs no such care:
padding only rotates its 32 partial sums, and they are joined in a tree that a rotation does not change.

Eager attention reaches us as a softmax and, later, an ordinary product. The softmax therefore notes which keys were
visible, under its result's storage, where the product finds the note through any view.
"""

from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import torch
from numpy.typing import NDArray

from ...core.arithmetic import SEGMENT
from ...gemm.functions import matmul

# These operators may copy weights, and so pass their note on. The last four reach us only in inference mode.
_OPERATORS = [getattr(torch.ops.aten, name) for name in ("_to_copy", "clone", "to", "contiguous", "reshape", "flatten")]
COPIES = {getattr(operator, overload) for operator in _OPERATORS for overload in operator.overloads()}

# A key whose mask or score is at most this is hidden. float16's least value, a common mask, is still below it once a
# score has been added.
_HIDDEN = -(2.0**15)
_FEWEST_ROWS = 32  # Where fewer rows of a sliding window fit in one segment, a batch of single rows is used.

# These are the notes. For each storage of weights, booleans in the same layout say which keys were visible.
_visible_keys: WeakKeyDictionary[Any, Any] = WeakKeyDictionary()


def is_visible(mask: Any) -> Any:
    """Return which keys a mask leaves visible. It may be boolean, additive, or already added to the scores."""
    return mask if mask.dtype is torch.bool else ~(mask <= _HIDDEN)


def moves_segments(mask: Any) -> bool:
    """Return whether the rows are longer than a segment, and one of them starts with a hidden key."""
    return bool(mask.shape[-1] > SEGMENT and not is_visible(mask[..., 0]).all())


def has_notes() -> bool:
    """Return whether any weights with a note are alive, in which case the block must see every copy."""
    return bool(_visible_keys)


def note_softmax(scores: Any, weights: Any) -> None:
    """Remember which keys were visible to a softmax along the last axis."""
    _note(weights, is_visible(scores))


def note_copy(source: Any, copy: Any) -> None:
    """Give a copy of a softmax's result the note that its source has."""
    if (visible := _noted(source)) is not None and copy.untyped_storage() is not source.untyped_storage():
        _note(copy, visible.reshape(copy.shape))


def _note(weights: Any, visible: Any) -> None:
    _visible_keys[weights.untyped_storage()] = torch.empty_like(weights, dtype=torch.bool).copy_(visible)


def _noted(x: Any) -> Any:
    """Return which elements of x were visible to the softmax that made it, or None if there is no note."""
    if not _visible_keys or type(x) is not torch.Tensor or x.layout is not torch.strided or x.is_nested:
        return None
    visible = _visible_keys.get(storage := x.untyped_storage())
    if visible is None or visible.numel() * x.element_size() != storage.nbytes():
        return None
    return visible.as_strided(x.shape, x.stride(), x.storage_offset())


def product(a: Any, b: Any, dtype: Any) -> Any:
    """Return a @ b, where either may be a softmax's result whose keys are the axis that is summed."""
    if _visible_keys and a.shape[-1] > SEGMENT and a.numel() and b.numel():
        left, right = a[None] if a.dim() == 1 else a, b[:, None] if b.dim() == 1 else b
        for weights, values in ((left, right), (right.mT, left.mT)):
            if weights.stride(-1) == 1 and (visible := _noted(weights)) is not None:
                batch = torch.broadcast_shapes(left.shape[:-2], right.shape[:-2])
                out = a.new_empty((*batch, left.shape[-2], right.shape[-1]), dtype=dtype)
                weighted_sum(weights, values, visible, out if weights is left else out.mT)
                out = out.squeeze(-2) if a.dim() == 1 else out
                return out.squeeze(-1) if b.dim() == 1 else out
    return matmul(a, b, dtype=dtype)


def weighted_sum(weights: Any, values: Any, visible: Any, out: Any) -> None:
    """Write weights @ values into `out`. Each row has the bits that it would have without its leading hidden keys."""
    weights, values = (x.expand(*out.shape[:-2], -1, -1) for x in (weights, values))
    counted = (visible | (weights != 0)).view(torch.uint8)  # No term is dropped, whatever was done to the weights.
    starts, ends = counted.argmax(-1), weights.shape[-1] - counted.flip(-1).argmax(-1)
    _in_groups(weights, values, out, *torch.stack([starts, ends]).cpu().numpy())


def _in_groups(weights: Any, values: Any, out: Any, starts: NDArray[np.int64], ends: NDArray[np.int64]) -> None:
    """Write weights @ values, halving the rows until those of a group can share one product.

    Row i sums the keys starts[i]:ends[i].
    """
    start, end, width = int(starts.min()), int(ends.max()), int((ends - starts).max())
    rows = starts.shape[-1]
    if start == starts.max() or end - start <= SEGMENT:
        out.copy_(matmul(weights[..., start:end], values[..., start:end, :], dtype=out.dtype))
    elif (
        width > SEGMENT - _FEWEST_ROWS and (starts == start + np.arange(rows)).all() and end == start + rows - 1 + width
    ):
        # This is a sliding window, in which each row starts one key after the last.
        band = weights[..., start:end].unfold(-1, width, 1).diagonal(0, -3, -2).mT
        windows = values[..., start:end, :].unfold(-2, width, 1).mT
        out.copy_(matmul(band.unsqueeze(-2), windows, dtype=out.dtype).squeeze(-2))
    else:
        axis = next(axis for axis in range(starts.ndim) if np.ptp(starts, axis).any())
        middle = starts.shape[axis] // 2
        for half in (slice(middle), slice(middle, None)):
            cut = (*[slice(None)] * axis, half)
            _in_groups(weights[cut], values[cut[: starts.ndim - 1]], out[cut], starts[cut], ends[cut])
