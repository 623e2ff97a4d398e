"""A layer that is repeated without its rule behaves as the rule would."""

import pytest

pytest.importorskip("torch", reason="pip install torch")
import torch
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

from sdgemm.calls import call
from sdgemm.torch import reproducible
from sdgemm.torch.reproducing import tensor_calls
from tests.support.models import same
from tests.support.repeated_layers import LAYERS, REPEATED, check_repeats, operands


@pytest.mark.parametrize("name", LAYERS)
def test_a_repeated_layer_has_the_bits_of_its_rule(name):
    check_repeats(name, "cpu")


@pytest.mark.parametrize("name", REPEATED)
def test_the_rule_runs_only_once(name, monkeypatch):
    with reproducible():
        expected = LAYERS[name][0](*operands(name, 0))
        monkeypatch.delattr(tensor_calls, "call")
        same(LAYERS[name][0](*operands(name, 0)), expected)


def test_a_tensor_passed_twice_does_not_stand_for_both_in_later_calls():
    q, k, v = operands("attention", 0)
    with reproducible():
        call.forget()
        expected = functional.scaled_dot_product_attention(q, k, v)
        call.forget()
        functional.scaled_dot_product_attention(q, q, q)
        same(functional.scaled_dot_product_attention(q, k, v), expected)


def test_attention_keeps_the_strides_of_the_backend_in_force():
    layer, qkv = LAYERS["attention"][0], operands("attention", 0)
    for backend in [SDPBackend.FLASH_ATTENTION, SDPBackend.MATH] * 2:
        with sdpa_kernel(backend):
            expected = layer(*qkv).stride()
            with reproducible():
                assert layer(*qkv).stride() == expected


def test_a_known_layer_still_heeds_autograd_and_is_still_refused():
    x, weight, bias = operands("linear", 0)
    with reproducible():
        functional.linear(x, weight, bias)
        assert functional.linear(x, weight.clone().requires_grad_(), bias).requires_grad
        with pytest.raises(RuntimeError, match="under autocast"), torch.autocast("cpu"):
            functional.linear(x, weight, bias)
        with pytest.raises(RuntimeError, match="under a transform"):
            torch.func.vmap(lambda x: functional.linear(x, weight, bias))(x[None])
