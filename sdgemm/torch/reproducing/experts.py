"""The rules by which a mixture of experts counts its tokens, multiplies them in groups and adds up the results."""

from itertools import pairwise
from math import isfinite
from typing import Any

import torch

from .elementwise import divide
from .table import AS_USUAL, OPERATORS, operator
from .tensor_calls import cast, check_floating


@operator("histc")
def _histogram(x: Any, bins: int = 100, min: float = 0, max: float = 0) -> Any:
    """Count each element in bin floor((x - min) * bins / (max - min)), with every step rounded separately.

    The last bin includes max. NaNs and elements outside the range are not counted.
    """
    wide = cast(x, torch.promote_types(x.dtype, torch.float32) if x.is_floating_point() else torch.float64).flatten()
    if min == max and x.numel():
        min, max = wide.min().item(), wide.max().item()
    if min == max:
        min, max = min - 1, max + 1
    if bins < 1 or not (isfinite(min) and isfinite(max) and min < max):
        raise RuntimeError(
            f"bins is {bins}, and the range is [{min}, {max}]. Pass at least 1 bin, and finite bounds with min < max."
        )
    low, high = (wide.new_full((), bound) for bound in (min, max))
    places = divide((wide - low) * bins, high - low).nan_to_num_(0).clamp_(0, bins).long().clamp_(max=bins - 1)
    counts = places.new_zeros(bins).index_add_(0, places, ((wide >= low) & (wide <= high)).long())
    return cast(cast(counts, wide.dtype), x.dtype)


def _new_grouped_result(a: Any, shape: tuple[int, ...]) -> Any:
    """Return zeros whose rows start at multiples of 16 bytes, as those of torch's grouped product do."""
    padding = -shape[-1] % (16 // a.element_size())
    return a.new_zeros((*shape[:-1], shape[-1] + padding))[..., : shape[-1]]


@operator("_grouped_mm")
def _grouped_product(a: Any, b: Any, offs: Any = None, bias: Any = None, out_dtype: Any = None) -> Any:
    """Return one product for each group. A 3-d factor has a matrix for each, and `offs` cuts up a 2-d factor.

    What lies beyond the last offset is 0, where torch leaves it unwritten.
    """
    check_floating(a)
    if bias is not None or out_dtype not in (None, a.dtype):
        raise RuntimeError(f"grouped_mm takes no bias, and no out_dtype but the factors' {a.dtype}. Leave them out.")
    if not {a.dim(), b.dim()} <= {2, 3} or (offs is None) != (a.dim() == b.dim() == 3):
        raise RuntimeError(
            f"The factors have shapes {tuple(a.shape)} and {tuple(b.shape)}. "
            "Pass 2 or 3 dimensions each, and pass offs if and only if one of them has 2."
        )
    rows, columns, product = a.shape[-2], b.shape[-1], OPERATORS["mm.default"]
    if offs is None:
        return _new_grouped_result(a, (len(a), rows, columns)).copy_(OPERATORS["bmm.default"](a, b))
    if offs.dim() != 1 or offs.dtype is not torch.int32 or any(x.dim() == 3 and len(x) != len(offs) for x in (a, b)):
        raise RuntimeError(f"offs holds {offs.dtype} in shape {tuple(offs.shape)}. Pass one int32 for each group.")
    ends, length = offs.tolist(), rows if b.dim() == 3 else columns if a.dim() == 3 else a.shape[1]
    if any(start > end for start, end in pairwise([0, *ends, length])):
        raise RuntimeError(f"offs is {ends}. Pass offsets that never fall, from 0 to at most the axis's {length}.")
    out = _new_grouped_result(a, (len(offs), rows, columns) if a.dim() == b.dim() else (rows, columns))
    for group, (start, end) in enumerate(pairwise([0, *ends])):
        if start == end:
            continue
        if b.dim() == 3:
            out[start:end] = product(a[start:end], b[group])
        elif a.dim() == 3:
            out[:, start:end] = product(a[group], b[:, start:end])
        else:
            out[group] = product(a[:, start:end], b[start:end])
    return out


def _sums_by_index(index: Any, terms: Any) -> tuple[Any, Any]:
    """Return the distinct indices, and for each the float64 sum of its rows of `terms`.

    An index's rows are added pairwise, in their own order, so the rows of other indices have no effect on its sum.
    """
    index, order = index.sort(stable=True)
    distinct, runs, counts = index.unique_consecutive(return_inverse=True, return_counts=True)
    sums, starts, step = terms[order].double(), counts.cumsum(0) - counts, 1
    if len(distinct) == len(index):
        return distinct, sums
    ranks = torch.arange(len(index), device=index.device) - starts[runs]
    while len(seconds := (ranks % (2 * step) == step).nonzero()[:, 0]):
        sums[seconds - step] += sums[seconds]
        step *= 2
    return distinct, sums[starts]


@operator("index_add")
def _index_add(x: Any, dim: int, index: Any, source: Any, alpha: float = 1) -> Any:
    if not x.is_floating_point():
        return AS_USUAL
    out = x.index_add(dim, index, source)  # This checks the arguments. Every sum in it is replaced below.
    if source.numel():
        old, new, terms = (torch.atleast_1d(y).movedim(dim, 0) for y in (x, out, source))
        places, sums = _sums_by_index(index.flatten().long(), terms)
        new[places] = cast(cast(old[places] + sums * alpha, torch.promote_types(x.dtype, torch.float32)), x.dtype)
    return out
