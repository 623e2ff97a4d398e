"""32- and 64-bit integers in CuPy's and JAX's arrays are read exactly, or refused."""

import numpy as np
import pytest

import sdgemm
from tests.support.bits import assert_same_bits
from tests.support.needs import need

pytestmark = pytest.mark.gpu


@pytest.fixture(params=["cupy", "jax"])
def library(request):
    """Gives the functions that move an array to the GPU and back."""
    module = need(request.param)
    if request.param == "cupy":
        yield module.asarray, module.asnumpy
    else:
        with module.enable_x64(True):
            yield module.numpy.asarray, np.asarray


@pytest.mark.parametrize("dtype", ["i4", "u4", "i8", "u8"])
def test_integers_give_the_bits_of_float64(library, dtype):
    (put, get), x = library, np.random.default_rng(0).integers(0, 2**31, (500, 6)).astype(dtype)
    wide = x.astype("f8")
    assert_same_bits(
        get(sdgemm.cov(put(x)[:, ::2], weights=put(x)[:, 1])), sdgemm.cov(wide[:, ::2], weights=wide[:, 1])
    )
    assert get(sdgemm.matmul(put(x)[:0], put(x).T)).shape == (0, 500)
    with pytest.raises(TypeError, match="read as float64, and sqdist takes float32"):
        sdgemm.sqdist(put(x))


@pytest.mark.parametrize("dtype", ["i8", "u8"])
def test_only_an_integer_that_float64_would_round_is_refused(library, dtype):
    put, get = library
    x = put(np.array([2**60, 2**53 + 1, 2**61], dtype))
    assert get(sdgemm.matmul(x[::2], x[::2])) == 5 * 2.0**120
    with pytest.raises(ValueError, match="a holds the integer 9007199254740993"):
        sdgemm.matmul(x, x)


def test_jax_does_not_round_integers_when_float64_is_not_enabled():
    x = need("jax").numpy.full(3, 2**24 + 1, "int32")
    with pytest.raises(ValueError, match="jax_enable_x64"):
        sdgemm.matmul(x, x, dtype="float32")
