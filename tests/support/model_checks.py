"""Checks of sdgemm.torch.reproducible's strides and padding, which run on the CPU and on a GPU."""

from functools import partial

import torch
from torch.nn import functional
from torch.nn.functional import scaled_dot_product_attention as attention

from sdgemm.torch import reproducible
from tests.support.models import same, values

# Each takes two tensors of shape (2, 4, 8, 8).
LAYOUT_CASES = {
    "add": lambda x, y: torch.add(x, y, alpha=2),
    "div": torch.div,
    "addcmul": lambda x, y: torch.addcmul(x, y, x),
    "pow": lambda x, y: x[:, :1] ** y,
    "pow of a 0-d tensor": lambda x, y: x[0, 0, 0, 0] ** y,
    "pow of a number": lambda x, y: 2**x,
    "root": lambda x, y: x**0.5,
    "resized out": lambda x, y: torch.exp(x, out=x.new_empty(0)),
    "cumsum": lambda x, y: x.cumsum(1),
    "sum": lambda x, y: x.sum(1),
    "softmax": lambda x, y: x.softmax(1),
    "glu": lambda x, y: functional.glu(x),
    "layer_norm": lambda x, y: functional.layer_norm(x, [8]),
    "rms_norm": lambda x, y: functional.rms_norm(x, [8]),
    "batch_norm": lambda x, y: functional.batch_norm(x, x.new_zeros(4), x.new_ones(4)),
    "group_norm": lambda x, y: functional.group_norm(x, 2),
    "max_pool1d": lambda x, y: functional.max_pool1d(x[:, :, 0], 2),
    "max_pool2d": lambda x, y: functional.max_pool2d(x, 2),
    "bicubic": lambda x, y: functional.interpolate(x, 5, mode="bicubic"),
    "matmul": torch.matmul,
    "attention": lambda x, y: attention(x, y, y),
    "attention with a mask": lambda x, y: attention(x, y, y, y > 0),
    "attention in 3-D": lambda x, y: attention(x[0], y[0], y[0]),
    "attention with grouped queries": lambda x, y: attention(x, y[:, :2], y[:, :2], enable_gqa=True),
}


def check_strides(name, dtype, device):
    """Compare a result's strides with torch's, for contiguous, permuted and expanded operands."""
    x = values(2, 4, 8, 8).to(device, dtype)
    orders = (0, 1, 2, 3), (0, 2, 1, 3), (0, 2, 3, 1), (3, 2, 1, 0)
    operands = [torch.empty_permuted(x.shape, order, dtype=dtype, device=device).copy_(x) for order in orders]
    operands.append(x[:1].expand(x.shape))
    for pair in zip(operands, operands[-2:] + operands[:-2], strict=True):
        for x, y in (pair, pair[::-1]):
            with reproducible():
                result = LAYOUT_CASES[name](x, y)
            assert result.stride() == LAYOUT_CASES[name](x, y).stride(), (x.stride(), y.stride())


def _additive(visible):
    return torch.where(visible, 0, torch.finfo().min)


def _eager(q, k, v, visible, multiply=torch.matmul):
    return multiply((q @ k.mT + _additive(visible)).softmax(-1).to(v.dtype, copy=True), v)


ATTENTIONS = {
    "boolean mask": attention,
    "additive mask": lambda q, k, v, visible: attention(q, k, v, _additive(visible)),
    "eager": _eager,
    "einsum": partial(_eager, multiply=partial(torch.einsum, "bhqk,bhkd->bhqd")),
    "copied": partial(_eager, multiply=lambda weights, v: weights.expand(2, *weights.shape).contiguous()[1] @ v),
    "transposed": partial(_eager, multiply=lambda weights, v: (v.mT @ weights.mT).mT),
}


def _cancelling(queries, keys, device):
    """Return q, k and v whose results show the order of the sums: keys come in pairs whose large values cancel."""
    q, k, v = values(1, 2, queries, 4), values(1, 2, keys, 4, seed=1), values(1, 2, keys, 3, seed=2)
    k[..., -300:-200, :] = k[..., 200:300, :]
    v[..., 200:300, :] *= 2.0**40
    v[..., -300:-200, :] = -v[..., 200:300, :]
    return q.to(device), k.to(device), v.to(device)


def check_left_padding(kind, device):
    """Compare sequences alone with a batch in which each has other padding, and return the batch's result."""
    results = []
    for keys in (3000, 4500):
        (q, k, v), paddings, total = _cancelling(3, keys, device), (0, 1237, 3001), keys + 3001

        def padded(x, fill, paddings=paddings):
            return torch.cat([functional.pad(x, (0, 0, n, 3001 - n), value=fill) for n in paddings])

        visible = padded(torch.ones(1, 1, keys, 1, device=device), 0).view(3, 1, 1, total) > 0
        with reproducible():
            alone = ATTENTIONS[kind](q, k, v, visible[:1, ..., :keys])
            results.append(ATTENTIONS[kind](q.expand(3, -1, -1, -1), padded(k, 1), padded(v, 1), visible))
        same(results[-1], alone.expand(3, -1, -1, -1))
    return torch.stack(results)


def check_window(kind, width, device):
    """Compare a sliding window over many queries with each query on its own keys, and return the result."""
    queries, first = 40, 700
    q, k, v = _cancelling(queries, width + queries - 1, device)
    k, v = (functional.pad(x, (0, 0, first, 0), value=1) for x in (k, v))
    offsets = torch.arange(k.shape[-2], device=device) - torch.arange(first, first + queries, device=device)[:, None]
    visible = (offsets >= 0) & (offsets < width)
    with reproducible():
        whole = ATTENTIONS[kind](q, k, v, visible)
        for row in (0, 17, queries - 1):
            keys = slice(first + row, first + row + width)
            cached = ATTENTIONS[kind](q[..., [row], :], k[..., keys, :], v[..., keys, :], visible[[row], keys])
            same(whole[..., [row], :], cached)
    return whole
