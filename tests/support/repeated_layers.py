"""Layers that the reproducible block may repeat without their rules, and the check that they keep their bits."""

import torch
from torch.nn import functional

from sdgemm.calls import call
from sdgemm.torch import reproducible
from tests.support.models import same, values

_attention = functional.scaled_dot_product_attention
_HEADS = [(2, 4, 5, 8)] * 3

# Each layer, and the shapes of its operands. These are repeated.
REPEATED = {
    "linear": (functional.linear, [(2, 5, 40), (24, 40), (24,)]),
    "linear, by keywords": (lambda x, w, b: functional.linear(x, bias=b, weight=w.T), [(3, 9000), (9000, 7), (7,)]),
    "layer_norm": (lambda x, w, b: functional.layer_norm(x, (5, 8), w, b), [(3, 5, 8), (5, 8), (5, 8)]),
    "rms_norm": (lambda x, w: functional.rms_norm(x, (8,), w), [(3, 8), (8,)]),
    "gelu": (lambda x: functional.gelu(x.T), [(7, 9)]),
    "attention": (lambda *qkv: _attention(*(x.transpose(1, 2) for x in qkv)), _HEADS),
    "masked attention": (lambda q, k, v, mask: _attention(q, k, v, mask > 0), [*_HEADS, (2, 1, 1, 5)]),
    "grouped attention": (lambda *qkv: _attention(*qkv, enable_gqa=True), [_HEADS[0], *[(2, 2, 5, 8)] * 2]),
}
# The rules of these do more than call a routine.
LAYERS = REPEATED | {
    "linear, with no bias": (functional.linear, [(5, 40), (24, 40)]),
    "gelu, with gaps": (lambda x: functional.gelu(x[:, ::2]), [(7, 9)]),
    "silu, in place": (lambda x: functional.silu(x.clone(), inplace=True), [(7, 9)]),
    "rms_norm, channels last": (lambda x: functional.rms_norm(x.movedim(3, 1), (4,)), [(2, 3, 4, 5)]),
    "causal attention": (lambda *qkv: _attention(*qkv, is_causal=True), _HEADS),
}


def operands(name, seed, place="cpu"):
    return [values(*shape, seed=10 * seed + index).to(place) for index, shape in enumerate(LAYERS[name][1])]


def check_repeats(name, place):
    """Check that a layer gives other operands the bits and the strides that it gives them when nothing is cached."""
    layer, first, second = LAYERS[name][0], operands(name, 0, place), operands(name, 1, place)
    with torch.no_grad(), reproducible():
        call.forget()
        expected = layer(*second)
        call.forget()
        layer(*first)
        actual = layer(*second)
    same(actual, expected)
    assert actual.stride() == expected.stride()
