"""Lists the commonest calls that torch may run as they are, without going through the dispatch mode.

That mode would take longer than the calls themselves. SHORTCUTS maps each function to a test of its arguments, which
says whether the call may skip the mode.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import Parameter

from .padding import has_notes

Arguments = tuple[Any, ...]
Keywords = dict[str, Any]


def _is_plain(arguments: Arguments, keywords: Keywords) -> bool:
    return type(arguments[0]) is Tensor


def _copies_no_weights(arguments: Arguments, keywords: Keywords) -> bool:
    return type(arguments[0]) is Tensor and not has_notes()


def _are_two_of_float32(arguments: Arguments, keywords: Keywords) -> bool:
    return len(arguments) == 2 and not keywords and _is_float32(arguments[0]) and _is_float32(arguments[1])


def _is_float32(x: Any) -> bool:
    is_dense = type(x) is Tensor and x.dtype is torch.float32 and x.layout is torch.strided and not x.is_nested
    return bool(is_dense and (x.is_cpu or (x.is_cuda and not torch.version.hip)))


def _drops_nothing(arguments: Arguments, keywords: Keywords) -> bool:
    """Return whether a call of dropout is outside training, and so returns its input."""
    return _is_plain(arguments, keywords) and keywords.get("training") is False and 0 <= keywords.get("p", -1) <= 1


def _only_looks_up(arguments: Arguments, keywords: Keywords) -> bool:
    """Return whether a call of embedding copies rows without rescaling them."""
    is_plain = len(arguments) == 2 and type(arguments[0]) is Tensor and type(arguments[1]) in (Tensor, Parameter)
    return is_plain and keywords.get("max_norm") is None


_MOVES = "view transpose permute expand unsqueeze squeeze chunk __getitem__ __bool__ all"

SHORTCUTS: dict[Any, Callable[[Arguments, Keywords], bool]] = {
    **{getattr(Tensor, name): _is_plain for name in _MOVES.split()},
    **dict.fromkeys((Tensor.reshape, Tensor.contiguous, Tensor.flatten), _copies_no_weights),
    **dict.fromkeys((Tensor.add, Tensor.mul), _are_two_of_float32),
    torch.nn.functional.dropout: _drops_nothing,
    torch.nn.functional.embedding: _only_looks_up,
}
