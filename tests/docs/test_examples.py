"""Each example runs as a user would run it, and shows float32 failing where sdgemm does not."""

import re
from pathlib import Path

import numpy as np
import pytest

from tests.support.needs import need
from tests.support.processes import finish, start_python

EXAMPLES = Path(__file__).parents[2] / "examples"


def output_of(example, *arguments):
    done = finish(start_python(EXAMPLES / f"{example}.py", *arguments))
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def figures(output, what, measure="error"):
    """The measure on float32's line, and on sdgemm's."""
    lines = (
        re.search(rf"^{name} +{re.escape(what)} .* {measure} (\S+)", output, re.M) for name in ("float32", "sdgemm")
    )
    return [float(line[1]) for line in lines]


def test_the_readme_prints_what_its_comments_say():
    readme = (EXAMPLES.parent / "README.md").read_text(encoding="utf-8")
    code = "".join(re.findall(r"```python\n(.*?)```", readme, re.S))
    printed = finish(start_python("-c", code)).stdout.split()
    assert printed == [f"[[{value}.]]" for value in re.findall(r"# (\d+):", code)]
    assert len(set(printed)) == 3

    words = re.search(r"&& sdgemm (.*)", readme)[1].replace("examples", str(EXAMPLES)).split()
    assert finish(start_python("-m", "sdgemm", *words)).stdout.split()[0] == "300010003.875"


def test_pca_and_ridge_from_files(tmp_path):
    random = np.random.default_rng(0)
    x = random.standard_normal((9000, 3)) * [4, 2, 1] + 100_000
    data = np.float32(np.c_[x, x @ [1, -2, 3] - 200_000])
    for number, part in enumerate(np.array_split(data, 2)):
        np.save(tmp_path / f"{number}.npy", part)
    output = output_of("pca_and_ridge", *tmp_path.iterdir())
    assert "9000 rows; merged in the other order, the same bits: True" in output
    assert "R² 1.0000" in output
    np.testing.assert_allclose(np.array(output.split("[")[-1].strip("]\n").split(), float), [1, -2, 3], atol=1e-3)


@pytest.mark.needs("huggingface_hub")
@pytest.mark.model_hub
@pytest.mark.slow
def test_a_float32_search_is_wrong_on_real_embeddings_with_an_offset():
    done = finish(start_python(EXAMPLES / "nearest_neighbours.py"))
    assert "river: rivers" in done.stdout, done.stderr
    assert int(re.search(r"plus 10: .* for (\d+) of 100", done.stdout)[1]) > 50


def test_refinement_passes_float32_accuracy_only_with_a_wide_residual():
    theirs, ours = figures(output_of("iterative_refinement"), "x[0]")
    assert theirs > 1e-5
    assert ours < 1e-9


@pytest.mark.needs("torch")
@pytest.mark.slow
def test_torch_products_and_gradients_survive_cancellation():
    import torch

    if torch.cuda.is_available():
        need("cuda.core")
    output = output_of("torch_tensors")
    assert "cd is torch.float64 and c is torch.float32" in output
    for what, bound in (("product", 1e-10), ("gradient", 1e-7)):
        theirs, ours = figures(output, what)
        assert ours < bound < theirs
