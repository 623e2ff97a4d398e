"""torch, JAX and other DLPack arrays in host memory."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest

import sdgemm
from sdgemm import reference
from sdgemm.runtime import discovery
from tests.support.bits import assert_same_bits, rough
from tests.support.needs import need

A, B = rough(2, 30, 41), rough(41, 20)
pytestmark = pytest.mark.usefixtures("cpu")


@pytest.fixture
def torch():
    return need("torch")


@pytest.fixture
def jax():
    jax = need("jax")
    with jax.default_device(jax.devices("cpu")[0]):
        yield jax


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
def test_torch_views(torch, dtype):
    a, b = torch.from_numpy(A).to(getattr(torch, dtype))[:, 1:, ::2], torch.from_numpy(B)[::2]
    cd, c = sdgemm.sdgemm(a, b)
    assert isinstance(cd, torch.Tensor)
    for ours, expected in zip((cd, c), reference.sdgemm(a.float(), b), strict=True):
        assert_same_bits(ours, expected)
    assert sdgemm.explain(a, b).device.kind == "cpu"


def test_a_torch_output_is_written_in_place_and_autograd_is_told(torch):
    out = torch.empty(20, 30).T
    assert sdgemm.matmul(torch.from_numpy(A[0]), torch.from_numpy(B), out=out) is out
    assert out._version == 1
    assert_same_bits(out, reference.sdgemm(A[0], B, mode="double-product")[1])


def test_torch_refusals(torch):
    x = torch.ones(2, 2)
    for error, message, other in [
        (ValueError, r"b requires grad.*sdgemm\.torch\.matmul", x.clone().requires_grad_()),
        (TypeError, "b is sparse", x.to_sparse()),
        (TypeError, "b has dtype float64", x.double()),
        (ValueError, "a is on cpu and b is on meta", x.to("meta")),
        (ValueError, "negated lazily", torch.complex(x, x).conj().imag),
        (TypeError, "a is a torch array and b is a numpy array", x.numpy()),
    ]:
        with pytest.raises(error, match=message):
            sdgemm.sdgemm(x, other)
    with torch.no_grad():
        assert sdgemm.matmul(x.clone().requires_grad_(), x)[0, 0] == 2


def test_jax_reads_cd_and_returns_a_new_one(jax):
    old = rough(2, 30, 20, dtype="f8")
    with jax.enable_x64(True):
        a, given = jax.numpy.asarray(A, "bfloat16"), jax.numpy.array(old)
        cd, c = sdgemm.sdgemm(a, jax.numpy.asarray(B), 2, 3, given)
    assert isinstance(cd, jax.Array)
    assert_same_bits(given, old)
    for ours, expected in zip((cd, c), reference.sdgemm(np.asarray(a), B, 2, 3, old), strict=True):
        assert_same_bits(ours, expected)


def test_jax_refusals(jax):
    x = jax.numpy.ones((2, 2), "float32")
    with pytest.raises(ValueError, match="jax_enable_x64"):
        sdgemm.sdgemm(x, x)
    with pytest.raises(ValueError, match="c is read-only"):
        sdgemm.sdgemm(x, x, c=x + 1, outputs="c")
    with pytest.raises(TypeError, match="being traced"):
        jax.jit(lambda x: sdgemm.matmul(x, x))(x)
    assert sdgemm.sdgemm(x, x, outputs="c").c.tolist() == [[2, 2], [2, 2]]


class Foreign:
    def __init__(self, array):
        self.array, self.__dlpack__, self.__dlpack_device__ = array, array.__dlpack__, array.__dlpack_device__


class WithNamespace(Foreign):
    def __array_namespace__(self):
        return SimpleNamespace(from_dlpack=lambda x: WithNamespace(np.from_dlpack(x)))


def test_any_dlpack_array():
    expected, out = reference.sdgemm(A[:, ::2], B), Foreign(np.empty((2, 15, 20), "f4"))
    cd, c = sdgemm.sdgemm(Foreign(A[:, ::2]), Foreign(B), c=out)
    assert c is out
    assert_same_bits(cd, expected[0])
    assert_same_bits(c.array, expected[1])
    assert_same_bits(sdgemm.sdgemm(WithNamespace(A[:, ::2]), WithNamespace(B)).cd.array, expected[0])


def test_cuda_arrays_without_the_extra(monkeypatch):
    monkeypatch.setattr(discovery, "has_cuda_extra", lambda: False)
    monkeypatch.setitem(sys.modules, "cuda", None)
    on_gpu = SimpleNamespace(__cuda_array_interface__={})
    with pytest.raises(sdgemm.DeviceError, match=r"sdgemm\[cuda\]"):
        sdgemm.sdgemm(on_gpu, on_gpu)
