"""Every instruction set that this processor has, forced in turn, gives the reference's bits."""

import ctypes
import mmap

import numpy as np
import pytest
from hypothesis import given
from numpy.lib.array_utils import byte_bounds

from builder.engine import native_kernels
from sdgemm.calls.call import forget
from sdgemm.core.arithmetic import MODES
from sdgemm.runtime.native import stream
from sdgemm.runtime.native.devices import instruction_sets
from sdgemm.runtime.native_build import describe, symbol
from tests.support.bits import assert_matches_reference
from tests.support.levels import check_full_levels
from tests.support.needs import posix_only
from tests.support.strategies import cases
from tests.support.tour import HAS_TORCH, take_tour

pytestmark = pytest.mark.parametrize(
    "forced", [describe(x, threads=3) for x in instruction_sets()], ids=lambda device: device.target
)


def test_the_tour_reaches_every_kernel(forced, monkeypatch):
    reached, find = set(), stream.entry_point
    monkeypatch.setattr(stream, "entry_point", lambda x, on: reached.add(symbol(x, on.target)) or find(x, on))
    forget()
    take_tour(forced)
    launched = [x for x in native_kernels(forced) if x.file != "gemm/limits" and (HAS_TORCH or "torch" not in x.file)]
    assert {symbol(kernel, forced.target) for kernel in launched} <= reached


@pytest.mark.parametrize("mode", MODES)
@given(case=cases())
def test_tile_edges_layouts_and_special_values(forced, mode, case):
    assert_matches_reference(*case.arguments(), mode=mode, device=forced)


def test_levels_lose_no_bit_when_they_are_full(forced):
    check_full_levels(forced)


@pytest.mark.slow
@posix_only
@pytest.mark.parametrize("side", ["before", "after"])
def test_no_byte_beside_an_operand_is_read(forced, side):
    """valgrind has no AVX-512, so here each operand touches a page that cannot be read."""
    protect = ctypes.CDLL(None).mprotect
    protect.argtypes = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int

    def beside_a_guard(x):
        if not isinstance(x, np.ndarray):
            return x
        low, high = byte_bounds(x)
        room = -(-(high - low) // mmap.PAGESIZE) * mmap.PAGESIZE
        memory = np.frombuffer(mmap.mmap(-1, room + 2 * mmap.PAGESIZE), np.uint8)
        for guard in (0, mmap.PAGESIZE + room):
            assert protect(memory.ctypes.data + guard, mmap.PAGESIZE, 0) == 0
        start = mmap.PAGESIZE + (room - (high - low)) * (side == "after")
        copy = np.ndarray(x.shape, x.dtype, memory, start + x.ctypes.data - low, x.strides)
        copy[...] = x
        return copy

    take_tour(forced, beside_a_guard)
