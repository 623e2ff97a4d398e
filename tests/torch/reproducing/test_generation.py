"""Beam search, sampling, pipelines and mixtures of experts from transformers, in a strict reproducible block."""

import re
from pathlib import Path

import pytest

pytest.importorskip("torch", reason="pip install torch")
pytest.importorskip("transformers", reason="pip install transformers")
import torch
import transformers
from threadpoolctl import threadpool_limits

import sdgemm.torch
from sdgemm.torch import reproducible
from tests.support.models import digest, same, seeded, token_ids

DEVICES = pytest.mark.parametrize("where", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
NAME, PROMPT = "distilbert/distilgpt2", "The ferry leaves"

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def own_generator():
    with torch.random.fork_rng([]):
        yield


def mixtral(experts, dtype=torch.float32):
    sizes = {"hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 2, "num_attention_heads": 4}
    config = transformers.MixtralConfig(
        vocab_size=50, num_key_value_heads=2, num_experts_per_tok=3, pad_token_id=0, eos_token_id=None, **sizes
    )
    model = seeded(transformers.AutoModelForCausalLM.from_config(config, experts_implementation=experts))
    with reproducible():
        model.model.rotary_emb = type(model.model.rotary_emb)(config)
    return model.to(dtype)


@DEVICES
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
@pytest.mark.parametrize("experts", ["eager", "batched_mm", "grouped_mm", None])
def test_mixtral_keeps_its_bits_in_a_batch(experts, dtype, where):
    model, ids = mixtral(experts, dtype), token_ids(3, 12)
    with torch.no_grad():
        stock = model(ids[1:2]).logits
        with reproducible(), threadpool_limits(1):
            alone = model(ids[1:2]).logits
    model.to(where)
    with torch.inference_mode(), reproducible():
        same(model(ids.to(where)).logits[1:2], alone)
    if dtype is torch.float32:
        torch.testing.assert_close(alone, stock, rtol=0, atol=1e-5)
        assert digest(alone) == ("521d7e8ee4cef6c2" if experts == "eager" else "f810e593ec9eb364")


# Each has the options, and the tokens that may come. transformers 5.17 and 5.27 sample beams by different methods.
SEARCHES = {
    "beams": ({"num_beams": 3}, [[32, 32, 39, 40, 15, 37]]),
    "samples": (
        {"do_sample": True, "top_k": 20, "top_p": 0.9, "temperature": 0.7, "repetition_penalty": 1.1},
        [[1, 15, 16, 2, 40, 10]],
    ),
    "sampled beams": ({"do_sample": True, "num_beams": 2}, [[3, 38, 14, 14, 44, 41], [3, 38, 14, 14, 14, 22]]),
}


@DEVICES
@pytest.mark.parametrize("search", SEARCHES)
def test_a_search_finds_the_tokens_of_every_other_machine(search, where):
    (options, expected), ids = SEARCHES[search], token_ids(1, 12)

    def tokens(place):
        model = mixtral("grouped_mm").to(place)
        with reproducible():
            torch.manual_seed(0)
            return model.generate(ids.to(place), max_new_tokens=6, **options)[0, 12:].tolist()

    assert tokens(where) == tokens("cpu")
    assert tokens(where) in expected


@pytest.fixture(scope="module")
def distilgpt2():
    with reproducible():
        return transformers.pipeline("text-generation", NAME, device="cpu")


@pytest.mark.model_hub
def test_distilgpt2_finds_the_same_beams_in_a_batch(distilgpt2):
    tokenizer = transformers.AutoTokenizer.from_pretrained(NAME, padding_side="left", pad_token="<|endoftext|>")
    options = {"num_beams": 3, "max_new_tokens": 4, "output_scores": True, "return_dict_in_generate": True}
    prompts = [tokenizer(x, padding=True, return_tensors="pt") for x in (PROMPT, [PROMPT, "Nobody knew why the old"])]
    with reproducible():
        alone, together = (distilgpt2.model.generate(**x, do_sample=False, **options) for x in prompts)
    same(together.sequences_scores[:1], alone.sequences_scores)
    stock = distilgpt2.model.generate(**prompts[0], do_sample=False, **options)
    assert together.sequences[0, -4:].tolist() == alone.sequences[0, -4:].tolist() == stock.sequences[0, -4:].tolist()


@pytest.mark.model_hub
def test_a_pipeline_samples_the_text_of_every_other_machine(distilgpt2):
    with reproducible():
        torch.manual_seed(0)
        made = distilgpt2([PROMPT], do_sample=True, top_k=40, top_p=0.9, temperature=0.7, max_new_tokens=6)
    assert made == [[{"generated_text": "The ferry leaves the city. The ferry will"}]]


@pytest.mark.model_hub
def test_the_recipe_for_a_worker_thread_streams_its_text_and_reports_a_refusal(distilgpt2):
    page = (Path(__file__).parents[3] / "docs/guide/models.md").read_text(encoding="utf-8")
    (recipe,) = (code for code in re.findall(r"```python\n(.*?)```", page, re.DOTALL) if "Streamer" in code)
    exec(recipe, names := {"sdgemm": sdgemm, "model": distilgpt2.model})
    assert names["text"] == "The ferry leaves the capital.\n\n\nThe ferry"
    with pytest.raises(RuntimeError, match="is not known to give the same bits"):
        exec(recipe.replace("do_sample=True", "do_sample=True, typical_p=0.9"), names)
