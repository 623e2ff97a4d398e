"""sdgemm.torch.reproducible on models from transformers, two of which are downloaded."""

import copy
from pathlib import Path

import numpy as np
import pytest

pytest.importorskip("torch", reason="pip install torch")
pytest.importorskip("transformers", reason="pip install transformers")
pytest.importorskip("sentence_transformers", reason="pip install sentence-transformers")
import sentence_transformers
import torch
import transformers
from threadpoolctl import threadpool_limits

from sdgemm.torch import reproducible
from tests.support.models import same, seeded, token_ids
from tests.support.processes import finish, start_python

pytestmark = pytest.mark.slow

SENTENCES = ["Snow.", "The kettle is on the top shelf.", "Nobody knew why the old bridge had been painted green. " * 4]


def assert_at_least_as_near(ours, stock, wide):
    assert (ours - stock).abs().max() < 1e-5 * stock.abs().max()
    assert (ours - wide).norm() <= (stock - wide).norm()


@pytest.mark.model_hub
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
def test_minilm_gives_a_sentence_one_vector(dtype):
    model = sentence_transformers.SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2", device="cpu").to(dtype)
    with reproducible():
        ours = model.encode(SENTENCES, convert_to_tensor=True)
        with threadpool_limits(1):
            same(model.encode(SENTENCES, batch_size=1, convert_to_tensor=True), ours)
    if dtype is torch.float32:
        stock, wide = (x.encode(SENTENCES, convert_to_tensor=True) for x in (model, copy.deepcopy(model).double()))
        assert_at_least_as_near(ours, stock, wide)


@pytest.mark.model_hub
@pytest.mark.parametrize("attention", ["sdpa", "eager"])
def test_distilgpt2_decodes_with_the_bits_of_its_prefill(attention):
    name = "distilbert/distilgpt2"
    with reproducible():
        model = transformers.AutoModelForCausalLM.from_pretrained(name, attn_implementation=attention)
    prompt = transformers.AutoTokenizer.from_pretrained(name)(SENTENCES[1], return_tensors="pt")
    with torch.no_grad(), reproducible():
        made = model.generate(**prompt, max_new_tokens=5, output_logits=True, return_dict_in_generate=True)
        ids = made.sequences[:, :-1]
        ours = model(ids).logits
        batch, mask = ids.repeat(2, 2), torch.ones(2, 2 * ids.shape[1], dtype=torch.int64)
        mask[0, ids.shape[1] :] = 0
        same(model(batch, attention_mask=mask).logits[:1, : ids.shape[1]], ours)
    same(torch.stack(made.logits, 1), ours[:, -5:])
    with torch.no_grad():
        assert_at_least_as_near(ours, model(ids).logits, model.double()(ids).logits)


SMALL = {"vocab_size": 50, "hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 1, "head_dim": 256}
SMALL |= {"num_attention_heads": 2, "num_key_value_heads": 1, "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}


@pytest.mark.parametrize("attention", ["sdpa", "eager"])
@pytest.mark.parametrize("family", ["qwen3", "gemma", "phi3"])
def test_a_model_loads_in_a_strict_block_and_generates_alike_with_left_padding(family, attention, tmp_path):
    loader, config = transformers.AutoModelForCausalLM, transformers.AutoConfig.for_model(family, **SMALL)
    seeded(loader.from_config(config)).save_pretrained(tmp_path)
    ids = token_ids(2, 40)
    ids[0, :13] = 0
    options = {"max_new_tokens": 3, "min_new_tokens": 3, "output_logits": True, "return_dict_in_generate": True}
    with reproducible():
        model = loader.from_pretrained(tmp_path, attn_implementation=attention)
        padded, alone = (model.generate(x, attention_mask=(x != 0).long(), **options) for x in (ids, ids[:1, 13:]))
    same(torch.stack(padded.logits)[:, :1], torch.stack(alone.logits))
    correctly_rounded = (10_000.0 ** (np.arange(128) / 128)).astype("f4")
    same(model.model.rotary_emb.inv_freq, torch.from_numpy(1 / correctly_rounded))


def test_a_weight_that_the_checkpoint_lacks_is_refused(tmp_path):
    transformers.AutoModel.from_config(transformers.Qwen3Config(**SMALL)).save_pretrained(tmp_path)
    with reproducible(), pytest.raises(RuntimeError, match=r"normal_.* is not known to give the same bits"):
        transformers.AutoModelForSequenceClassification.from_pretrained(tmp_path)


@pytest.mark.model_hub
def test_the_example_finds_no_difference():
    done = finish(start_python(Path(__file__).parents[3] / "examples" / "reproducible_embeddings.py"))
    assert done.stdout.splitlines()[-1] == "sdgemm   embeddings of 1152 numbers, differing 0"
