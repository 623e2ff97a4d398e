"""The code blocks of these pages run, and the examples in the docstrings print what they show."""

import doctest
import pydoc
import re
from pathlib import Path

import pytest

from tests.support.bits import assert_same_bits

DOCS = Path(__file__).parents[2] / "docs"


def run_page(page, containing=""):
    """Run a page's Python blocks, or those that contain some text, and return the names that they define."""
    blocks = re.findall(r"```python\n(.*?)```", (DOCS / f"{page}.md").read_text(encoding="utf-8"), re.S)
    exec("".join(block for block in blocks if containing in block), names := {})
    return names


@pytest.mark.parametrize(
    ("page", "result"),
    [
        ("interface", "sums"),
        ("linalg", "lower"),
        ("lstsq", "residuals"),
        pytest.param("sums", "lazy", marks=[pytest.mark.needs("xarray"), pytest.mark.needs("dask")]),
    ],
)
def test_a_page_runs_and_its_assertions_hold(page, result):
    assert result in run_page(page)


def test_the_page_on_eigh_prints_what_its_comments_say(capsys):
    run_page("eigh")
    said = re.findall(r"^print.*# (.*)", (DOCS / "eigh.md").read_text(encoding="utf-8"), re.M)
    assert capsys.readouterr().out.splitlines() == said


def test_the_page_on_contractions_computes_one_result_in_two_ways():
    names = run_page("contractions")
    assert_same_bits(names["scores"], names["same"])


@pytest.mark.needs("jax")
def test_the_page_on_device_arrays_takes_a_gradient_in_jax():
    assert run_page("device-arrays", "sdgemm.jax")["gradient"].tolist() == [1000] * 8


@pytest.mark.parametrize(
    "name",
    [
        *("einsum", "tensordot", "sum", "mean", "nearest"),
        *("linalg.cholesky", "linalg.solve", "linalg.lstsq", "linalg.eigh"),
        pytest.param("jax.matmul", marks=pytest.mark.needs("jax")),
    ],
)
def test_a_docstring_shows_what_its_example_gives(name):
    function = pydoc.locate(f"sdgemm.{name}")
    example = doctest.DocTestParser().get_doctest(function.__doc__, dict(function.__globals__), name, None, 0)
    failed, attempted = doctest.DocTestRunner(verbose=False).run(example)
    assert attempted
    assert not failed
