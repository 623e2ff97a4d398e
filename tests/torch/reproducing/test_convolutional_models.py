"""Image and audio models from transformers run in a strict block, downloaded or as tiny seeded configurations."""

import pytest

pytest.importorskip("torch", reason="pip install torch")
pytest.importorskip("transformers", reason="pip install transformers")
import torch
import transformers
from threadpoolctl import threadpool_limits

from sdgemm.torch import reproducible
from tests.support.models import same, seeded, token_ids, values

pytestmark = pytest.mark.slow

_WHISPER = {f"{side}_{name}": 2 for side in ("encoder", "decoder") for name in ("layers", "attention_heads")}
_WHISPER |= {"d_model": 16, "encoder_ffn_dim": 24, "decoder_ffn_dim": 24, "max_source_positions": 20, "vocab_size": 50}
_WHISPER |= {"pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2, "decoder_start_token_id": 1}

# Each family's configuration, and the shape of one input. DINOv2 interpolates its positions to that shape.
TINY = {
    "resnet": ({"embedding_size": 8, "hidden_sizes": [24, 32], "depths": [1, 2]}, (3, 50, 60)),
    "dinov2": ({"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "image_size": 70}, (3, 42, 56)),
    "whisper": (_WHISPER, (80, 40)),
}
DOWNLOADED = {
    "microsoft/resnet-50": (3, 96, 96),
    "facebook/dinov2-small": (3, 56, 70),
    "openai/whisper-tiny": (80, 3000),
}


def run(model, inputs):
    tokens = token_ids(1, 4).to(inputs.device).expand(len(inputs), -1)
    with torch.no_grad():
        outputs = model(inputs, decoder_input_ids=tokens) if model.config.is_encoder_decoder else model(inputs)
    return outputs.pooler_output if "pooler_output" in outputs else outputs.last_hidden_state


def check(model, inputs):
    with reproducible():
        ours = run(model, inputs)
        with threadpool_limits(1):
            same(run(model, inputs[1:]), ours[1:])
    stock = run(model, inputs[1:])
    assert (ours[1:] - stock).norm() < 1e-4 * stock.norm()


def tiny(family):
    settings, shape = TINY[family]
    return seeded(transformers.AutoModel.from_config(transformers.AutoConfig.for_model(family, **settings))), shape


@pytest.mark.parametrize("family", TINY)
def test_a_tiny_model_has_the_same_bits_in_any_batch(family):
    model, shape = tiny(family)
    check(model, values(3, *shape))


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16], ids=str)
@pytest.mark.parametrize("family", TINY)
def test_a_tiny_model_has_the_same_bits_on_a_gpu(family, dtype):
    model, shape = tiny(family)
    model, inputs = model.to(dtype), values(3, *shape).to(dtype)
    with reproducible():
        on_cpu = run(model, inputs)
        same(run(model.cuda(), inputs.cuda()), on_cpu)


@pytest.mark.model_hub
@pytest.mark.parametrize("name", DOWNLOADED)
def test_a_downloaded_model_has_the_same_bits_in_any_batch(name):
    with reproducible():
        model = transformers.AutoModel.from_pretrained(name)
    check(model, values(2, *DOWNLOADED[name]))


@pytest.mark.model_hub
def test_whisper_transcribes_in_a_strict_block():
    with reproducible():
        model = transformers.WhisperForConditionalGeneration.from_pretrained("openai/whisper-tiny")
    features = values(1, 80, 3000)
    with torch.no_grad():
        options = {"encoder_outputs": model.get_encoder()(features), "max_new_tokens": 4}
    with reproducible():
        tokens = model.generate(**options)
    assert tokens.tolist() == model.generate(**options).tolist()
