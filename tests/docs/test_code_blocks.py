"""The code blocks of the README and the manual run, and print what they say. pages.py has the convention."""

import re
import shutil

import pytest

from tests.docs.pages import PAGES, ROOT, blocks_of, blocks_to_run
from tests.support.processes import finish, start_python

MARKED_NEEDS = {"gpu", "opencl", "model_hub"}  # Each has a marker of its own. Any other need is a module.
SLOW_MODULES = re.compile(r"^\s*(import|from) .*\b(torch|jax|distributed|transformers|sentence_transformers)\b", re.M)


def case(page, needs):
    marks = [getattr(pytest.mark, name) for name in needs & MARKED_NEEDS]
    if modules := sorted(needs - MARKED_NEEDS):
        marks.append(pytest.mark.needs(*modules))
    blocks = blocks_to_run(page, needs)
    if needs & MARKED_NEEDS or any(block.measures or SLOW_MODULES.search(block.code) for block in blocks):
        marks.append(pytest.mark.slow)
    return pytest.param(page, needs, marks=marks, id="+".join([page.relative_to(ROOT).as_posix(), *sorted(needs)]))


def cases():
    """One for each page, and one more for each set of needs that its blocks declare."""
    for page in PAGES:
        for needs in dict.fromkeys([frozenset(), *(block.needs for block in blocks_of(page))]):
            yield case(page, needs)


def choice_of(device):
    """Return the value of PYOPENCL_CTX that makes pyopencl's create_some_context choose this device."""
    import pyopencl as cl

    from sdgemm.runtime.opencl.devices import handle_of

    handle = handle_of(device)
    return f"{cl.get_platforms().index(handle.platform)}:{handle.platform.get_devices().index(handle)}"


def run(page, needs=()):
    """Run a page in a process of its own, since it may change JAX's settings or leave a Dask client behind."""
    return finish(start_python("-m", "tests.docs.pages", page, *needs, PYTHONUTF8=1), timeout=600)


@pytest.mark.parametrize(("page", "needs"), list(cases()))
def test_a_page_runs_and_prints_what_its_comments_say(page, needs, request, tmp_path, monkeypatch):
    if "opencl" in needs:
        monkeypatch.setenv("PYOPENCL_CTX", choice_of(request.getfixturevalue("opencl_cpu")))
    if blocks_to_run(page, needs):
        shutil.copytree(ROOT / "examples", tmp_path / "examples", copy_function=shutil.copy)  # wine lacks copy2.
        monkeypatch.chdir(tmp_path)
        done = run(page, needs)
        assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("```python\nx = 1\n```\n\n```python\nprint(x + 1)  # 3\n```\n", "page.md:6 prints '2'"),
        ("- In a list:\n\n  ```python\n  assert False\n  ```\n", "AssertionError"),
        ("```sh\npip --version\nsdgemm \\\n  nonsense\n```\n", "No such command 'nonsense'"),
    ],
    ids=["wrong output", "false assertion", "bad command"],
)
def test_a_wrong_page_fails(text, complaint, tmp_path):
    (page := tmp_path / "page.md").write_text(text, encoding="utf-8")
    done = run(page)
    assert done.returncode
    assert complaint in done.stderr


def test_every_page_that_the_source_names_exists():
    files = [ROOT / "README.md", ROOT / "CHANGELOG.md"]
    for folder in ("sdgemm", "kernels", "tests"):
        files += [path for path in (ROOT / folder).rglob("*") if path.suffix in (".py", ".pyi", ".cl", ".c", ".h")]
    named = [(file, path) for file in files for path in re.findall(r"docs/[\w/-]+\.md", file.read_text("utf-8"))]
    assert named
    assert [f"{file} names {path}" for file, path in named if not (ROOT / path).is_file()] == []
