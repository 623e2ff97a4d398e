"""Each example runs as a user would run it, and shows float32 failing where sdgemm does not."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from sdgemm.runtime.native_build import this_platform
from tests.support.needs import need
from tests.support.processes import finish, start_python

EXAMPLES = Path(__file__).parents[2] / "examples"
DIGEST_OF_FIT = "e1ef11e78dc95a2f"
ON_CPU = {"SDGEMM_DEVICE": "cpu"}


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


def test_the_readmes_first_command_multiplies_its_files():
    readme = (EXAMPLES.parent / "README.md").read_text(encoding="utf-8")
    words = re.search(r"&& sdgemm (.*)", readme)[1].split()
    words = [EXAMPLES.parent / word if word.startswith("examples/") else word for word in words]
    assert finish(start_python("-m", "sdgemm", *words)).stdout.split()[0] == "300010003.875"


@pytest.fixture
def files_to_fit(tmp_path):
    """Rows that depend on no library's random numbers, whose last column is x - 2y + 3z - 200,000."""
    x = np.arange(9000.0)[:, None] ** 2 * [7, 11, 13] % [1021, 509, 251] / 16 + 100_000
    for number, part in enumerate(np.array_split(np.float32(np.c_[x, x @ [1, -2, 3] - 200_000]), 2)):
        np.save(tmp_path / f"{number}.npy", part)
    return sorted(tmp_path.iterdir())


def test_pca_and_ridge_has_one_digest_on_every_device(files_to_fit, device, monkeypatch):
    monkeypatch.setenv("SDGEMM_DEVICE", device.id)
    output = output_of("pca_and_ridge", *files_to_fit)
    assert "R^2 1.0000" in output
    np.testing.assert_allclose(np.array(re.findall(r"\[(.*)\]", output)[-1].split(), float), [1, -2, 3], atol=1e-3)
    assert output.split()[-1] == DIGEST_OF_FIT


@pytest.mark.slow
@pytest.mark.tool("qemu-x86_64")
@pytest.mark.skipif(this_platform() != ("linux", "x86_64"), reason="the emulator runs this machine's own Python")
def test_pca_and_ridge_has_that_digest_on_another_processor(files_to_fit):
    """Its pool is replaced by one of threads, since a child process would escape the emulator."""
    code = (
        "import multiprocessing.dummy, runpy, sys, sdgemm; "
        "multiprocessing.context.SpawnContext.Pool = staticmethod(multiprocessing.dummy.Pool); "
        "print(sdgemm.explain([[1]], [[1]], device='cpu').device.target); "
        "sys.argv.pop(0); runpy.run_path(sys.argv[0], run_name='__main__')"
    )
    command = "qemu-x86_64", "-cpu", "Nehalem", sys.executable, "-c", code, EXAMPLES / "pca_and_ridge.py"
    environment = os.environ | ON_CPU
    environment.pop("OPENBLAS_CORETYPE", None)  # It could make numpy's BLAS use instructions that Nehalem lacks.
    done = subprocess.run([*command, *files_to_fit[::-1]], capture_output=True, text=True, env=environment)
    assert done.stdout.split()[:1] + done.stdout.split()[-1:] == ["sse2", DIGEST_OF_FIT], done.stderr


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


@pytest.mark.needs("torch")
@pytest.mark.slow
def test_the_codec_writes_the_same_messages_everywhere_and_decodes_them():
    last = output_of("convolutional_codec").splitlines()[-1]
    assert last == "sdgemm   messages e10ce8880fe928b9 of 1024 symbols, wrong 0"
