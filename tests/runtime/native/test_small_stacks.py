"""Every routine runs on a thread whose stack is 64 KB."""

import pytest

from sdgemm.runtime.native.devices import instruction_sets
from tests.support.processes import run_script

TOUR = """
import os, threading
from concurrent.futures import ThreadPoolExecutor
import numpy as np, sdgemm
from sdgemm.runtime.native.devices import instruction_sets
from sdgemm.runtime.native_build import describe
from tests.support.tour import take_tour

def work():
    device = describe(instruction_sets()[{number}])
    heavy_tails = np.random.default_rng(0).standard_cauchy((3000, 40)).astype("f4") ** 3
    sdgemm.Moments(40, device=device).update(heavy_tails).cov()
    take_tour(device)
    return "done"

threading.stack_size(max(64 << 10, os.sysconf("SC_THREAD_STACK_MIN") if os.name == "posix" else 0))
print(ThreadPoolExecutor(1).submit(work).result())
"""


@pytest.mark.parametrize("number", range(len(instruction_sets())), ids=[x.name for x in instruction_sets()])
def test_the_tour_of_every_kernel_fits(number):
    assert run_script(TOUR.format(number=number)) == "done"


@pytest.mark.slow
def test_the_build_refuses_a_large_frame(builder, tmp_path):
    source = "void use(char*); void kernel(void) { char large[32 << 10]; use(large); }"
    with pytest.raises(RuntimeError, match="stack frame size"):
        builder.link(builder.this_target(), [(source, ())], tmp_path / "large.so")
