"""The rules for cdist and logsumexp, by which searches and clusterings score their candidates."""

from math import inf, prod
from typing import Any

import torch

from ...gemm.functions import matmul
from .products import check_one_type
from .reductions import _axes, _total
from .table import UncoveredError, layer, operator
from .tensor_calls import cast, check_floating, each_element, floating, single

MOST_DIFFERENCES = 1 << 22  # that are held at once
# A squared distance below this share of the squared norms has lost too many of float64's bits to cancellation.
_LEAST_SHARE = 2.0**-16
_COMPUTE_MODES = ("use_mm_for_euclid_dist_if_necessary", "use_mm_for_euclid_dist", "donot_use_mm_for_euclid_dist")


def _from_differences(a: Any, b: Any, p: float, pairs: Any, out: Any) -> None:
    """Write the distances at these flat indices of `out`, from float64 differences. For p = 2, write their squares."""
    for some in pairs.split(max(1, MOST_DIFFERENCES // a.shape[-1])):
        row, column = some // b.shape[1], some % b.shape[1]
        batch = row // a.shape[1]
        sizes = (a[batch, row % a.shape[1]].double() - b[batch, column]).abs_()
        if p == inf:
            out.view(-1)[some] = sizes.amax(-1)
        else:
            terms = sizes * sizes if p == 2 else sizes if p == 1 else sizes.ceil().clamp_(max=1)
            out.view(-1)[some] = _total(terms, [-1], False)


@layer(torch.cdist, torch.ops.aten.cdist.default)
def _distances(x1: Any, x2: Any, p: float = 2.0, compute_mode: str | int | None = None) -> Any:
    """Return the distances between rows. Each depends on its two rows alone, whatever the sizes and `compute_mode`.

    That rules out sqdist, which subtracts a centre that it takes from the other rows.
    """
    if compute_mode not in (None, 0, 1, 2, *_COMPUTE_MODES):
        raise ValueError(f"compute_mode is {compute_mode!r}. Pass one of {_COMPUTE_MODES}.")
    if min(x1.dim(), x2.dim()) < 2 or x1.shape[-1] != x2.shape[-1] or not p >= 0:
        raise RuntimeError(
            f"x1 and x2 have shapes {tuple(x1.shape)} and {tuple(x2.shape)}, and p is {p}. "
            "Pass (..., P, M) and (..., R, M), and p >= 0."
        )
    check_one_type(check_floating(x1), x2)
    if p not in (0, 1, 2, inf):
        raise UncoveredError(f"of order {p}")
    batch = torch.broadcast_tensors(x1[..., :0, :0], x2[..., :0, :0])[0].shape[:-2]
    a, b = (single(x).expand(*batch, -1, -1).reshape(prod(batch), *x.shape[-2:]) for x in (x1, x2))
    shape = (*batch, a.shape[1], b.shape[1])
    if not (a.numel() and b.numel()):
        return x1.new_zeros(shape)
    if p == 2:
        of_a, of_b = (_total(x.double() * x, [-1], True) for x in (a, b))
        norms = of_a + of_b.mT
        out = (norms - 2 * matmul(a, b.mT)).contiguous()
        _from_differences(a, b, p, (out > norms * _LEAST_SHARE).logical_not_().flatten().nonzero()[:, 0], out)
        out = each_element("sqrt", out)
    else:
        out = a.new_empty(shape, dtype=torch.float64)
        _from_differences(a, b, p, torch.arange(out.numel(), device=a.device), out)
    return cast(out.float(), x1.dtype).view(shape)


@operator("logsumexp")
def _log_of_sum(x: Any, dim: Any, keepdim: bool = False) -> Any:
    """Return m + log(sum(exp(x - m))), where m is the greatest element, or 0 if that is not finite."""
    wide, axes = single(x), _axes(x, dim)
    greatest = wide.amax(axes, True).nan_to_num_(0, 0, 0) if x.numel() else wide.new_zeros(())
    total = _total(each_element("exp", wide - greatest), dim, True)
    result = cast(each_element("log", total.float()) + greatest, floating(x.dtype))
    return (result if keepdim else result.squeeze(axes)).clone(memory_format=torch.contiguous_format)
