"""Inside sdgemm.torch.reproducible, hidden keys at the start of a row change no bit of attention."""

import numpy as np
import pytest

pytest.importorskip("torch", reason="pip install torch")
import torch

import sdgemm
from sdgemm.torch import reproducible
from tests.support import model_checks
from tests.support.models import same, values

KINDS = pytest.mark.parametrize("kind", model_checks.ATTENTIONS)


@KINDS
@pytest.mark.parametrize("mode", [torch.enable_grad, torch.inference_mode])
def test_left_padding_changes_no_bit_at_any_length(kind, mode):
    with mode():
        model_checks.check_left_padding(kind, "cpu")


@KINDS
@pytest.mark.parametrize("width", [4000, 4060, 4096, 5000])
def test_a_sliding_window_has_the_bits_of_a_cache_that_drops_old_keys(kind, width):
    model_checks.check_window(kind, width, "cpu")


@pytest.mark.parametrize("padding", [1, 7, 16, 45, 4099])
def test_a_softmax_ignores_hidden_scores_at_its_start(padding):
    x = values(50, 333, scale=9)
    with reproducible():
        padded = torch.nn.functional.pad(x, (padding, 0), value=-torch.inf)
        same(padded.softmax(1)[:, padding:], x.softmax(1))
        same(padded.log_softmax(1)[:, padding:], x.log_softmax(1))


def test_rows_with_no_visible_key_agree_with_torch():
    q, (k, v) = values(2, 1, 5, 4), values(2, 2, 1, 4200, 4)
    visible = torch.arange(4200) >= torch.tensor([4200, 9, 4199, 4200, 0])[:, None]
    with reproducible():
        results = {kind: attend(q, k, v, visible) for kind, attend in model_checks.ATTENTIONS.items()}
    for kind, result in results.items():
        torch.testing.assert_close(result, model_checks.ATTENTIONS[kind](q, k, v, visible))


def test_weights_that_are_written_after_the_softmax_lose_no_term():
    scores, v = values(2, 4200), values(4200, 3)
    scores[:, :50] = -torch.inf
    with reproducible():
        weights = scores.softmax(1)
        weights[1, 3] = 5
        results = weights @ v, weights[1] @ v, weights @ v[:, 0]
    torch.testing.assert_close(results, (weights @ v, weights[1] @ v, weights @ v[:, 0]))


def test_other_products_count_their_segments_from_index_zero():
    a, b = values(3, 9000).double(), values(9000, 4, seed=1).double() / 3
    a[:, :1000] = 0
    with reproducible():
        result = a @ b
    assert np.array_equal(result, sdgemm.matmul(a.numpy(), b.numpy()))
