"""Benchmarks a whole model inside sdgemm.torch.reproducible, against the same model in stock float32 torch."""

from collections.abc import Iterator
from contextlib import nullcontext
from functools import cache, partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np

from .cases import Case
from .comparison import Comparison

_WIDTH, _LAYERS = 384, 6  # the hidden size and the number of layers of all-MiniLM-L6-v2
_RESNET_FEATURES, _RESNET_TERMS = 2048, 81_500  # ResNet-50's outputs for an image, and its multiply-adds for a pixel


def model_rows(on_cpu: bool) -> Iterator[Comparison]:
    """Yield the comparisons of the model suite, if torch and transformers are installed."""
    if find_spec("torch") and find_spec("transformers"):
        yield minilm_row(64, 128, 1 / 2.5 if on_cpu else 1 / 2)
        yield minilm_row(1, 16, None if on_cpu else 1 / 2)
        yield resnet_row(8 if on_cpu else 64, 224, 1 / 2.5 if on_cpu else 1 / 3)


def minilm_row(sentences: int, tokens: int, target: float | None) -> Comparison:
    """Return the comparison that embeds a batch of this many sentences, each of this many tokens."""

    def embed(a: Any, reproducibly: bool) -> Any:
        """Return the sentences' embeddings, computed on the device where `a` lies. The values of `a` are not used."""
        import torch

        on_host = isinstance(a, np.ndarray)
        model, ids, mask = _minilm("cpu" if on_host else a.device, sentences, tokens)
        with torch.inference_mode(), import_module("sdgemm.torch").reproducible() if reproducibly else nullcontext():
            hidden = model(ids, attention_mask=mask).last_hidden_state
            vectors = torch.nn.functional.normalize((hidden * mask[..., None]).sum(1) / mask.sum(1, keepdim=True))
        return vectors.numpy() if on_host else vectors

    return Comparison(
        f"MiniLM, {sentences} x {tokens} tokens, reproducible",
        Case(sentences * tokens, _WIDTH, _WIDTH),
        lambda a, _, device: embed(a, True),
        "stock float32 torch",
        lambda a, _: embed(a, False),
        target,
        share=_LAYERS * (12 + 2 * tokens / _WIDTH),
        tolerance=1e-4,
    )


@cache
def _minilm(place: Any, sentences: int, tokens: int) -> tuple[Any, Any, Any]:
    """Return a MiniLM with seeded random weights, a batch of token ids, and their attention mask.

    Every other sentence ends in padding, so that attention has something to mask.
    """
    import torch

    transformers = import_module("transformers")
    sizes = {"hidden_size": _WIDTH, "num_hidden_layers": _LAYERS, "intermediate_size": 4 * _WIDTH}
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        model = transformers.BertModel(transformers.BertConfig(num_attention_heads=12, **sizes)).eval()
        ids = torch.randint(model.config.vocab_size, (sentences, tokens))
    mask = torch.ones_like(ids)
    mask[1::2, tokens * 3 // 4 :] = 0
    return model.to(place), ids.to(place), mask.to(place)


def resnet_row(images: int, side: int, target: float | None) -> Comparison:
    """Return the comparison that finds ResNet-50's pooled features for this many square images."""

    def features(a: Any, reproducibly: bool) -> Any:
        """Return the images' features, computed on the device where `a` lies. The values of `a` are not used."""
        import torch

        on_host = isinstance(a, np.ndarray)
        model, pixels = _resnet("cpu" if on_host else a.device, images, side)
        # By default, cuDNN would round the factors to TF32.
        stock = partial(torch.backends.cudnn.flags, enabled=True, allow_tf32=False)
        with torch.inference_mode(), import_module("sdgemm.torch").reproducible() if reproducibly else stock():
            vectors = model(pixels).pooler_output.flatten(1)
        return vectors.numpy() if on_host else vectors

    return Comparison(
        f"ResNet-50, {images} images, reproducible",
        Case(images, _RESNET_FEATURES, side),
        lambda a, _, device: features(a, True),
        "stock float32 torch",
        lambda a, _: features(a, False),
        target,
        share=side * _RESNET_TERMS / _RESNET_FEATURES,
        tolerance=1e-4,
    )


@cache
def _resnet(place: Any, images: int, side: int) -> tuple[Any, Any]:
    """Return a ResNet-50 with seeded random weights, and a batch of images."""
    import torch

    transformers = import_module("transformers")
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        model = transformers.ResNetModel(transformers.ResNetConfig()).eval()
        pixels = torch.randn(images, 3, side, side)
    return model.to(place), pixels.to(place)
