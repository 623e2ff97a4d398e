"""Sorting, distances, the operations of experts and random draws, inside sdgemm.torch.reproducible."""

import math

import numpy as np
import pytest

pytest.importorskip("torch", reason="pip install torch")
import torch
from torch.nn import functional

from sdgemm.torch import reproducible
from sdgemm.torch.reproducing import distances
from tests.support.models import same, token_ids, values

DTYPES = pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16], ids=str)
DEVICES = pytest.mark.parametrize("where", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])


@DEVICES
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16, torch.float64], ids=str)
@pytest.mark.parametrize("descending", [False, True])
def test_ties_go_to_the_lower_index(descending, dtype, where):
    kinds = torch.tensor([0.0, -0.0, math.nan, -math.nan, math.inf, -math.inf, 1.5, -1.5, -2], dtype=dtype)
    x = kinds[token_ids(300) % len(kinds)]
    ranks = [(1, 0) if math.isnan(value) else (0, value) for value in x.tolist()]
    expected = sorted(range(len(x)), key=ranks.__getitem__, reverse=descending)
    with reproducible():
        ordered, top = x.to(where).sort(descending=descending), x.to(where).topk(170, largest=descending)
        assert x.to(where).argsort(descending=descending).tolist() == expected
    assert (ordered.indices.tolist(), top.indices.tolist()) == (expected, expected[:170])
    same(ordered.values, x[expected])
    same(top.values, x[expected[:170]])


@DEVICES
@pytest.mark.parametrize("dtype", [torch.int8, torch.int32, torch.int64], ids=str)
def test_topk_takes_the_extreme_integers(dtype, where):
    least, greatest = torch.iinfo(dtype).min, torch.iinfo(dtype).max
    x = torch.tensor([greatest, least, 0, least, greatest], dtype=dtype, device=where)
    with reproducible():
        assert x.topk(4).indices.tolist() == [0, 4, 2, 1]
        assert x.topk(4, largest=False).indices.tolist() == [1, 3, 2, 0]


@DEVICES
@pytest.mark.parametrize("p", [0, 1, 2, math.inf])
def test_a_distance_depends_on_its_two_rows_alone(p, where, monkeypatch):
    monkeypatch.setattr(distances, "MOST_DIFFERENCES", 5000)
    x = values(40, 33)
    x[20:] += 10_000
    with reproducible():
        whole = torch.cdist(x.to(where), x.to(where), p)
        same(torch.cdist(x[18:22], x[3:25].t().contiguous().t(), p), whole[18:22, 3:25])
    exact = torch.cdist(x.double(), x.double(), p, "donot_use_mm_for_euclid_dist")
    torch.testing.assert_close(whole.cpu().double(), exact, rtol=2**-23, atol=0)


@DEVICES
def test_logsumexp_neither_overflows_nor_makes_a_nan(where):
    x = torch.tensor([[-math.inf, -math.inf], [math.inf, 0], [1e30, 1e30], [-1000, -math.inf], [math.nan, 0]])
    with reproducible():
        result = x.to(where).logsumexp(1)
    same(result, x.logsumexp(1))


@DEVICES
@DTYPES
def test_index_add_gives_a_row_the_same_sum_among_any_others(dtype, where):
    x, terms, index = values(8, 5).to(dtype), values(200, 5, seed=1).to(dtype), token_ids(200) % 7
    with reproducible():
        result = x.to(where).index_add(0, index.to(where), terms.to(where))
        same(x.clone().index_add_(0, index[index == 3], terms[index == 3])[3], result[3])
    same(result, x.double().index_add(0, index, terms.double()).float().to(dtype))


@DEVICES
@DTYPES
@pytest.mark.parametrize(
    "shapes", [((16, 8), (3, 8, 5)), ((3, 5, 8), (8, 16)), ((7, 16), (16, 5)), ((3, 7, 8), (3, 8, 5))], ids=str
)
def test_a_grouped_product_is_torchs_with_the_same_bits_everywhere(shapes, dtype, where):
    a, b = values(*shapes[0]).to(dtype), values(*shapes[1], seed=1).to(dtype).mT.contiguous().mT
    offsets = {} if a.dim() == b.dim() == 3 else {"offs": torch.tensor([8, 8, 16], dtype=torch.int32)}
    with reproducible():
        result = functional.grouped_mm(a.to(where), b.to(where), **{k: x.to(where) for k, x in offsets.items()})
        same(result, functional.grouped_mm(a, b, **offsets))
    expected = functional.grouped_mm(a, b, **offsets)
    assert result.stride() == expected.stride()
    torch.testing.assert_close(result.cpu(), expected, rtol=0, atol=8 * torch.finfo(dtype).eps)


@DEVICES
@pytest.mark.parametrize("dtype", [torch.float32, torch.int32], ids=str)
@pytest.mark.parametrize("experts", [2, 7, 60, 384])
def test_histc_gives_each_expert_its_own_bin(experts, dtype, where):
    ids = torch.arange(-1, experts + 1, dtype=dtype, device=where).repeat(3)
    with reproducible():
        same(torch.histc(ids, experts, 0, experts - 1), torch.full((experts,), 3, dtype=dtype))


@DEVICES
def test_a_seed_gives_the_same_draws_on_every_machine(where):
    """numpy's legacy generator is the same Mersenne Twister, and serves as an independent source of the integers."""
    weights = token_ids(1, 100).float()
    fractions = (np.random.RandomState(5).randint(0, 2**64, 50, np.uint64) % 2**63) / 2**63
    expected = np.searchsorted(weights.cumsum(1)[0].numpy(), fractions * weights.sum().item())
    with torch.random.fork_rng([]), reproducible():
        torch.default_generator.manual_seed(5)
        drawn = weights.to(where).multinomial(50, replacement=True)
    assert (drawn.device.type, drawn.tolist()) == (where, [expected.tolist()])


def test_draws_without_replacement_follow_the_weights_that_are_left():
    weights, generator = torch.tensor([6.0, 0, 3, 1]), torch.Generator().manual_seed(0)
    with reproducible():
        drawn = [weights.multinomial(4, generator=generator).tolist() for _ in range(1000)]
    assert all(sorted(order) == [0, 1, 2, 3] and order[3] == 1 for order in drawn)
    for order, chance in (([0, 2, 3, 1], 0.6 * 3 / 4), ([2, 0, 3, 1], 0.3 * 6 / 7), ([3, 0, 2, 1], 0.1 * 6 / 9)):
        assert drawn.count(order) / 1000 == pytest.approx(chance, abs=0.04)


def test_a_dataloader_runs_and_a_scatter_may_repeat_a_value():
    x, index = values(6), torch.tensor([1, 4, 1])
    with reproducible():
        same(torch.cat(list(torch.utils.data.DataLoader(x, batch_size=4))), x)
        same(x.scatter(0, index, x[index] * 2), x * torch.tensor([1, 2, 1, 1, 2, 1]))


ERRORS = {
    "several rows .*place in the batch": lambda x: x.abs().multinomial(1),
    "anything but one int64": lambda x: x.long().random_(),
    "repeated index": lambda x: x[0].scatter(0, torch.tensor([1, 1]), torch.tensor([0.0, -0.0])),
    "of order 3": lambda x: torch.cdist(x, x, 3),
    "weights range from -": lambda x: (x[0] - 2).multinomial(1),
    "num_samples is 5": lambda x: x[0].abs().multinomial(5),
    "k is 5": lambda x: x.topk(5),
    "finite bounds": lambda x: (x / 0).histc(),
    "one int32 for each group": lambda x: functional.grouped_mm(x, x[None], offs=torch.tensor([4])),
    "offs is .3, 2.. Pass offsets": lambda x: functional.grouped_mm(x, x.T, offs=torch.tensor([3, 2]).int()),
    "offs is .-1.. Pass offsets": lambda x: functional.grouped_mm(x[None], x, offs=torch.tensor([-1]).int()),
    "offs is .99.. Pass offsets": lambda x: functional.grouped_mm(x, x[None], offs=torch.tensor([99]).int()),
}


@pytest.mark.parametrize("message", ERRORS)
def test_an_error_gives_its_reason(message):
    with reproducible(), pytest.raises(RuntimeError, match=message):
        ERRORS[message](values(4, 4))
