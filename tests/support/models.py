"""Small models with seeded weights, and the checks that they keep their bits."""

import hashlib

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from sdgemm.torch import reproducible
from tests.support.bits import assert_same_bits


def values(*shape, seed=0, scale=1.0):
    """From integers, so that they are the same on every machine."""
    integers = np.random.RandomState(seed).randint(-(2**23), 2**23, shape)
    return torch.from_numpy(np.asarray(integers * (scale * 2.0**-23), "f4"))


def seeded(model):
    for seed, (name, weight) in enumerate(sorted(model.named_parameters())):
        is_gain = weight.dim() == 1 and name.endswith("weight")
        weight.data = values(*weight.shape, seed=seed, scale=0.125) + is_gain
    return model.eval()


def same(actual, expected):
    assert actual.dtype == expected.dtype
    assert_same_bits(*(x.detach().cpu().double().numpy() for x in (actual, expected)))


def digest(x):
    return hashlib.sha256(x.detach().cpu().numpy().tobytes()).hexdigest()[:16]


class Encoder(nn.Module):
    """Token 0 is padding."""

    def __init__(self):
        super().__init__()
        self.tokens = nn.Embedding(50, 40)
        layer = nn.TransformerEncoderLayer(40, 4, 72, activation="gelu", batch_first=True)
        self.layers = nn.TransformerEncoder(layer, 2)

    def forward(self, ids):
        kept = (ids != 0)[..., None]
        hidden = self.layers(self.tokens(ids), src_key_padding_mask=ids == 0)
        return functional.normalize((hidden * kept).sum(1) / kept.sum(1))


class Decoder(nn.Module):
    """With RMS norm, rotary embeddings, grouped queries and a cache."""

    def __init__(self):
        super().__init__()
        self.tokens, self.norm = nn.Embedding(50, 32), nn.RMSNorm(32)
        self.qkv, self.up, self.down = nn.Linear(32, 64), nn.Linear(32, 96, bias=False), nn.Linear(48, 50)

    def forward(self, ids, cache):
        x, past = self.tokens(ids), cache[0].shape[2] if cache else 0
        rates = 1 / 10_000 ** (torch.arange(0, 8, 2, dtype=torch.float32, device=x.device) / 8)
        angles = torch.outer(torch.arange(past, past + ids.shape[1], device=x.device), rates).repeat(1, 2)
        q, k, v = self.qkv(self.norm(x)).unflatten(-1, (8, 8)).transpose(1, 2).split([4, 2, 2], 1)
        cos, sin = angles.cos().to(x.dtype), angles.sin().to(x.dtype)
        q, k = (y * cos + torch.cat([-y[..., 4:], y[..., :4]], -1) * sin for y in (q, k))
        cache[:] = [torch.cat(pair, 2) for pair in zip(cache, (k, v), strict=True)] if cache else (k, v)
        mixed = functional.scaled_dot_product_attention(q, *cache, is_causal=not past, enable_gqa=True)
        gate, up = self.up(x + mixed.transpose(1, 2).flatten(2)).chunk(2, -1)
        return self.down(functional.silu(gate) * up).log_softmax(-1)


def token_ids(*shape):
    return torch.from_numpy(np.random.RandomState(1).randint(1, 50, shape))


def pinned_digests(device):
    ids = token_ids(3, 41).to(device)
    ids[1, 17:] = 0
    encoder, decoder = seeded(Encoder()).to(device), seeded(Decoder()).to(device)
    with torch.no_grad(), reproducible():
        return digest(encoder(ids)), digest(decoder(ids, []))


PINNED = ("00aff80e353b40f3", "125c937e4f0503e2")


def _written(x, y):
    x, out = x.clone(), x.new_empty(0)
    x.add_(y, alpha=0.3).div_(7).tanh_()[x > 0] = 2
    return torch.exp(x, out=out)


# Each takes two matrices of one shape.
OPERATIONS = {
    "alpha": lambda x, y: torch.add(x, y, alpha=0.3) - torch.sub(x, y, alpha=1.7),
    "numbers": lambda x, y: (0.7 - x) * 1.1 + 0.3 + y / 3 + 2 / (y.abs() + 1),
    "0-d": lambda x, y: x / torch.tensor(0.7) * torch.tensor(1.3, dtype=torch.float64) + y,
    "addcmul": lambda x, y: torch.addcmul(x, x, y, value=0.3) + torch.addcdiv(x, y, x.abs() + 1, value=0.3),
    "written": _written,
    "powers": lambda x, y: x**2 + x**3 + 1.5**y + (x.abs() + 1) ** y[0] + (x.abs() + 1).rsqrt() + x.abs().sqrt(),
    "strides": lambda x, y: x.t().exp().t().view(-1) + y[:1].expand_as(x).sin().reshape(-1),
    "choices": lambda x, y: torch.maximum(x, y).clamp(-1, 1) + x.max(1, keepdim=True).values + y.amin(0),
    "arange": lambda x, y: x + torch.arange(0.1, 3.75, 0.1, device=x.device).to(x.dtype),
    "sums": lambda x, y: x.sum(0) + x.sum() / 9 + y.mean(1, keepdim=True) + y.mean() + x.cumsum(1),
    "spreads": lambda x, y: x.var(0) + y.std(1, keepdim=True) + x.norm(dim=0) + y.norm(1) / 99,
    "cosine": lambda x, y: functional.cosine_similarity(x, y) + functional.normalize(x)[:, 0],
    "products": lambda x, y: x @ y.t() + x @ y[0] + x[0] @ y[0] + torch.addmv(x[:, 0], x, y[0], beta=2),
    "addmm": lambda x, y: (
        torch.addmm(y[:, 0], x, y.t(), beta=0.5, alpha=2) + torch.baddbmm(x[0, 0], x[None], y.t()[None])
    ),
    "linear": lambda x, y: functional.linear(x, y, y[:, 0]) + functional.linear(x[0], y, y[:, 1]),
    "sorting": lambda x, y: x.sort(0).values + y.topk(3).values[:, 2:] + y.gather(1, x.argsort(stable=True)),
    "cdist": lambda x, y: torch.cdist(x, y) + torch.cdist(x, x) + torch.cdist(x, y, 1) + torch.cdist(x, y, torch.inf),
    "logsumexp": lambda x, y: x.logsumexp(0) + y.logsumexp(1, keepdim=True) + x.logsumexp((0, 1)),
    "histc": lambda x, y: torch.histc(x.floor(), 5, -1, 1) + torch.histc(y.ceil(), 5),
    "index_add": lambda x, y: x.index_add(0, torch.arange(len(y), device=y.device) % 3, y, alpha=0.3),
    "convolution": lambda x, y: functional.conv1d(x, y[:, :18].unflatten(1, (6, 3)).transpose(0, 1) / 8),
    "depthwise convolution": lambda x, y: functional.conv1d(x, y[:, None, :3], y[:, 3], padding=1, groups=len(x)),
    "transposed convolution": lambda x, y: functional.conv_transpose2d(
        x[None], y[None, :5, :9].view(1, 5, 3, 3), stride=2
    ),
    "einsum": lambda x, y: torch.einsum("ik,jk,jl->il", x, y, y / 8),
    "softmax": lambda x, y: x.softmax(0) + x.softmax(-1) + y.log_softmax(1) + x[0, 0].softmax(0),
    "norms": lambda x, y: functional.layer_norm(x, x.shape, y, y) + functional.rms_norm(x.t(), [len(x)], eps=1e-6).t(),
    "batch_norm": lambda x, y: (
        functional.batch_norm(x, y[0], y[1].abs() + 1, y[2], y[3])
        + functional.batch_norm(x[None], y[:, 0], y[:, 1].abs() + 1)[0]
    ),
    "group_norm": lambda x, y: (
        functional.group_norm(x.t()[None, 1:], 4, y[0, 1:], y[1, 1:]) + functional.instance_norm(y.t()[None, 1:])
    ),
    "max_pool": lambda x, y: torch.cat(
        [
            *(z.to(x.dtype).flatten() for z in functional.max_pool2d(x[None].round(), 3, 2, 1, return_indices=True)),
            functional.max_pool1d(y, 3, 2, 1, 2, ceil_mode=True).flatten(),
            functional.adaptive_max_pool2d(y[None], (3, 5)).flatten(),
        ]
    ),
    "avg_pool": lambda x, y: (
        functional.avg_pool2d(x[None], 3, 1, 1, count_include_pad=False)
        + functional.adaptive_avg_pool1d(y[:, :20], 37)
        + functional.adaptive_avg_pool2d(y[None], 1)
    ),
    "pad": lambda x, y: functional.pad(x, (3, 2), "reflect") + functional.pad(y, (1, 4), "replicate"),
    **{
        f"{mode}, antialias={antialias}": lambda x, y, mode=mode, antialias=antialias: functional.interpolate(
            x[None, None].to(torch.promote_types(x.dtype, torch.float32)), (16, 9), mode=mode, antialias=antialias
        ).to(x.dtype)
        for mode, antialias in (("nearest", False), ("bilinear", False), ("bicubic", False), ("bicubic", True))
    },
    "glu": lambda x, y: functional.glu(x[:, 1:]),
    **{
        name: lambda x, y, name=name: getattr(functional, name)(x)
        for name in ("relu", "relu6", "leaky_relu", "elu", "selu", "gelu", "silu", "mish", "softplus", "hardswish")
    },
}
