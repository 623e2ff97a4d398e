"""Kernels that are not products broadcast, are cut into steps, are staged and loop, in any routine."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sdgemm.calls.call import call, plans_of
from sdgemm.calls.options import Options
from sdgemm.calls.routine import Routine
from sdgemm.calls.views import transposed
from sdgemm.core.triangle import Triangle
from tests.support.bits import assert_same_bits, rough
from tests.support.strategies import LAYOUTS


@dataclass(frozen=True)
class Copy(Routine):
    triangle: Triangle

    def record(self, recorder):
        recorder.convert(recorder.views["x"], recorder.views["out"], self.triangle)
        return (recorder.views["out"],)


@dataclass(frozen=True)
class CopyInTiles(Routine):
    side: int

    def record(self, recorder):
        x = recorder.views["x"]
        for rows in recorder.in_blocks(self.side, x, result := recorder.new(x.shape, "float64")):
            for source, target in recorder.in_blocks(self.side, *map(transposed, rows)):
                recorder.convert(source, target)
        return (result,)


@given(
    shape=st.sampled_from([(1, 1), (70, 130), (3, 40, 65), (2, 3, 9, 200)]),
    stretched=st.sets(st.integers(-2, -1)),
    layout=st.sampled_from(list(LAYOUTS)),
    dtype=st.sampled_from(["f2", "f4", ">f4", "f8"]),
    triangle=st.builds(Triangle, st.sampled_from([-1, 1]), st.integers(-50, 50)) | st.just(Triangle()),
    is_remote=st.booleans(),
)
def test_only_the_wanted_elements_change_however_the_work_is_cut(
    cpu, shape, stretched, layout, dtype, triangle, is_remote
):
    own = tuple(1 if axis - len(shape) in stretched else length for axis, length in enumerate(shape))
    x, out = LAYOUTS[layout](np.tanh(rough(*own)).astype(dtype)), np.full(shape, 7.0)
    device = replace(cpu, shares_host_memory=not is_remote)
    call(Copy(triangle), {"x": x, "out": out}, Options(memory_limit=30_000), device)
    i, j = np.indices(shape[-2:])
    assert_same_bits(out, np.where(triangle.sign * (j - i) >= triangle.least, np.broadcast_to(x, shape), np.float64(7)))


@pytest.mark.on_pocl
@pytest.mark.parametrize("shape", [(3, 2), (4, 4), (8, 5), (41, 30)])
def test_nested_loops_reach_every_element(kind, shape):
    x, options = rough(*shape), dict(kind.options)
    device = options.pop("device", None)
    (result,) = call(CopyInTiles(4), {"x": kind.put(x)}, Options(**options), device)
    assert_same_bits(kind.get(result), np.float64(x))


def test_a_loop_is_planned_once_however_often_it_turns(cpu):
    given = {"x": np.broadcast_to(np.float32(1), (10**9 + 1, 10**6 + 1))}
    assert len(plans_of(CopyInTiles(4), given, Options(), cpu, (1.0, 0.0))) == 4
