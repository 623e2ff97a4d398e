"""The manual's home page lists every page, and its API pages cover every public name."""

import ast
import re
from importlib.util import find_spec
from pathlib import Path

import sdgemm
from tests.docs.pages import ROOT

DOCS = ROOT / "docs"


def exported_by(module):
    """Return a module's `__all__`. It is read from the source, since some modules import torch or JAX."""
    source = Path(find_spec(module).origin).read_text(encoding="utf-8")
    return ast.literal_eval(re.search(r"^__all__ = (\[.*?\])", source, re.M | re.S)[1])


def test_the_api_pages_show_each_public_name_once():
    own = {"sum", *sdgemm.__all__}
    modules = {f"sdgemm.{name}" for name in set(dir(sdgemm)) - own - {"__version__"}}
    public = [f"sdgemm.{name}" for name in own] + [f"{x}.{name}" for x in modules for name in exported_by(x)]
    text = "".join(page.read_text(encoding="utf-8") for page in (DOCS / "reference/api").glob("*.md"))
    shown = [name for name in re.findall(r"^::: (\S+)", text, re.M) if name not in modules]
    assert sorted(shown) == sorted({*public, "sdgemm.reference.sum"})


def test_the_home_page_links_to_every_other_page():
    linked = set(re.findall(r"\]\(([\w/-]+\.md)", (DOCS / "index.md").read_text(encoding="utf-8")))
    assert linked == {page.relative_to(DOCS).as_posix() for page in DOCS.rglob("*.md")} - {"index.md"}
