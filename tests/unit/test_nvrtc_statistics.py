"""The kernels that compute doubtful covariances again compile as CUDA. Ordinary host arrays never launch them."""

import pytest

from sdgemm.core.arithmetic import DOUBLE_FACTOR
from sdgemm.core.fields import ELEMENTS, operand_type
from sdgemm.core.launch import Form, Job
from sdgemm.families.statistics import RECOMPUTATIONS
from tests.support.devices import H100

pytest.importorskip("cuda.bindings", reason="the cuda extra is not installed")
from sdgemm.runtime.cuda import nvrtc

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("source", ["float64", "exact"])
@pytest.mark.parametrize("step", RECOMPUTATIONS, ids=str)
def test_the_recomputation_compiles(step, source):
    form = Form(type=operand_type(element_of=ELEMENTS.index(source), is_shaped=1))
    (launch,) = step.launches(Job(DOUBLE_FACTOR, a_form=form), H100)
    assert launch.kernel.name.encode() in nvrtc.compile_cubin(launch.kernel, H100)
