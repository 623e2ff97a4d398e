import ctypes
from dataclasses import replace
from functools import cache

import pytest

from sdgemm.runtime import sources
from sdgemm.runtime.native import stream
from sdgemm.runtime.native.devices import instruction_sets
from sdgemm.runtime.native_build import symbol


@pytest.fixture(scope="session")
def builder():
    pytest.importorskip("ziglang", reason="the build extra is not installed")
    from builder import engine

    return engine


@pytest.fixture
def rebuilt(builder, cpu, monkeypatch, tmp_path):
    """Gives a device like `cpu` whose kernels are built as they are needed: with a Fault, or with other defines."""

    def device(fault=None, defines=None, **changes):
        special, usual = replace(cpu, name=str(tmp_path), **changes), stream.entry_point

        @cache
        def built(kernel):
            own = dict(kernel.defines)
            changed = kernel._replace(
                defines=tuple((own | {x: y for x, y in (defines or {}).items() if x in own}).items())
            )
            with monkeypatch.context() as patch:
                if fault:
                    patch.setattr(sources, "read_kernel_file", fault.reader())
                units = builder.kernel_units(instruction_sets()[-1], [changed])
            builder.link(builder.this_target(), units, path := tmp_path / f"{symbol(kernel, cpu.target)}.so")
            return ctypes.cast(ctypes.CDLL(path)[symbol(changed, cpu.target)], ctypes.c_void_p).value

        def entry_point(kernel, device):
            return built(kernel._replace(constants=())) if device == special else usual(kernel, device)

        monkeypatch.setattr(stream, "entry_point", entry_point)
        return special

    return device
