"""A second install from a checkout reuses the first one's engine, unless something that it is made from has changed."""

import pytest

from sdgemm.runtime import native_build

pytestmark = pytest.mark.slow


def test_only_a_change_compiles_the_engine_again(builder, monkeypatch, tmp_path):
    links, link = [], builder.link
    monkeypatch.setattr(builder, "link", lambda *arguments: links.append(link(*arguments)))
    monkeypatch.setattr(builder, "library_path", lambda *platform: tmp_path / "engine")
    monkeypatch.setattr(builder, "native_kernels", lambda device: [])

    def compiles():
        before = len(links)
        builder.build(builder.this_target())
        return len(links) > before

    assert [compiles(), compiles()] == [True, False]
    monkeypatch.setattr(native_build, "engine_source", lambda old=native_build.engine_source: old() + "// changed\n")
    assert [compiles(), compiles()] == [True, False]
    monkeypatch.setattr(builder, "_FLAGS", (*builder._FLAGS, "-DCHANGED"))
    assert compiles()
