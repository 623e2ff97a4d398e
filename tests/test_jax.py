"""sdgemm.jax.matmul has the reference's bits under jit, grad, jvp and vmap, on the CPU and on a GPU."""

from functools import partial

import ml_dtypes
import numpy as np
import pytest

import sdgemm
from sdgemm import reference
from sdgemm.core.arithmetic import MODES
from tests.support.bits import assert_same_bits, rough, signed

jax = pytest.importorskip("jax", reason="pip install jax")
matmul = sdgemm.jax.matmul


@pytest.fixture(params=["cpu", pytest.param("gpu", marks=pytest.mark.gpu)])
def place(request):
    """Make JAX compute on one platform, and return its device."""
    with jax.default_device(first := jax.devices(request.param)[0]):
        yield first


@pytest.fixture(params=["float32", "float64"])
def widest(request):
    """Set jax_enable_x64 either way, and return the type that a product then has."""
    with jax.enable_x64(request.param == "float64"):
        yield request.param


def product(a, b, dtype, mode="double-product"):
    return reference.sdgemm(a, b, mode=mode)[0].astype(dtype)


def test_it_has_the_same_bits_compiled_and_not(place, widest):
    a, b = rough(2, 1, 3, 4200), rough(2, 4200, 5)
    for function in (matmul, jax.jit(matmul)):
        result = function(a, b)
        assert result.devices() == {place}
        assert_same_bits(result, product(a, b, widest))


def test_every_mode_and_narrow_types(place):
    a, b = rough(5, 70), rough(70, 3)
    for mode in MODES:
        assert_same_bits(jax.jit(partial(matmul, mode=mode))(a, b), product(a, b, "f4", mode))
    for x in (a.astype(ml_dtypes.bfloat16), np.float16(a), signed(5, 70), a > 0, np.ldexp(a, -140)):
        assert_same_bits(jax.jit(matmul)(x, b), product(np.float32(x), b, "f4"))


@pytest.mark.parametrize(
    "shapes", [((3,), (3,)), ((3,), (2, 3, 4)), ((2, 1, 3), (3,)), ((2, 0), (0, 3)), ((1, 2, 3), (0, 3, 1))]
)
def test_vectors_and_empty_arrays_follow_jaxs_own_product(place, shapes):
    a, b = (np.float32(signed(*shape) // 16) for shape in shapes)
    ours, theirs = (
        jax.jit(jax.value_and_grad(lambda x, y, f=f: f(x, y).sum(), (0, 1)))(a, b) for f in (matmul, jax.numpy.matmul)
    )
    assert matmul(a, b).shape == (a @ b).shape
    jax.tree.map(partial(np.testing.assert_array_equal, strict=True), ours, theirs)


@pytest.mark.parametrize("mode", ["double-product", "float-product"])
def test_a_gradient_is_one_product_even_over_a_broadcast_or_mapped_axis(place, widest, mode):
    a, b, incoming = rough(6, 40, 3), rough(3, 5), rough(6, 40, 5, dtype=widest)
    backward = mode if widest == "float32" else "double-product"
    for function in (partial(matmul, mode=mode), jax.vmap(partial(matmul, mode=mode), (0, None))):
        of_a, of_b = jax.jit(lambda x, y, f=function: jax.vjp(f, x, y)[1](incoming))(a, b)
        assert_same_bits(of_a, product(incoming, b.T, "f4", backward))
        assert_same_bits(of_b, product(a.reshape(-1, 3).T, incoming.reshape(-1, 5), "f4", backward))


def test_jvp_adds_two_products(place, widest):
    (a, da), (b, db) = rough(2, 4, 50), rough(2, 50, 3)
    result, tangent = jax.jvp(matmul, (a, b), (da, db))
    assert_same_bits(result, product(a, b, widest))
    assert_same_bits(tangent, product(da, b, widest) + product(a, db, widest))


def test_vmap_takes_any_axes_and_nests(place):
    a, b = rough(4, 2, 50), rough(50, 3, 2)
    members = np.moveaxis(a, 1, 0), np.moveaxis(b, 2, 0)
    assert_same_bits(jax.vmap(matmul, (1, 2))(a, b), product(*members, "f4"))
    every_pair = jax.jit(jax.vmap(jax.vmap(matmul, (None, 2)), (1, None)))
    assert_same_bits(every_pair(a, b), product(members[0][:, None], members[1], "f4"))


@pytest.mark.parametrize("types", [("f4", "f4"), ("f4", "c8"), (ml_dtypes.bfloat16, "i1")], ids=str)
def test_transformations_compose_as_with_jaxs_own_product(place, types):
    """The numbers are small integers, so both are exact."""
    x, w = (
        (signed(2, 3) // 64).astype(types[0]),
        (signed(3, 3) // 64 * (1 + 1j if types[1] == "c8" else 1)).astype(types[1]),
    )

    def derivatives(multiply):
        def loss(row):
            twice = jax.lax.scan(lambda y, _: (multiply(y, w), None), jax.checkpoint(multiply)(row, w), length=1)[0]
            return multiply(twice, twice).real

        return jax.jit(jax.vmap(lambda row: (jax.grad(loss)(row), jax.hessian(loss)(row))))(x)

    theirs = partial(jax.numpy.matmul, precision="highest", preferred_element_type=np.result_type("f4", types[1]))
    jax.tree.map(partial(np.testing.assert_array_equal, strict=True), derivatives(matmul), derivatives(theirs))


def test_inputs_follow_the_rule():
    x = jax.numpy.ones((2, 2), "float32")
    with jax.enable_x64(True):
        assert jax.jit(matmul)(np.int32([2**24 + 1]), np.float32([1])) == 2**24 + 1
        assert matmul([[0.1, 0]], x).tolist() == [[0.1, 0.1]]
        with pytest.raises(TypeError, match="a has dtype int64"):
            jax.jit(matmul)(x.astype("int64"), x)
    for error, message, call in [
        (ValueError, "jax_enable_x64", lambda x: matmul(x, x, dtype="float64")),
        (ValueError, "holds b is float64", lambda x: matmul(x, np.full(2, 0.1))),
        (ValueError, "2 columns do not match b's 1 rows", lambda x: matmul(x, x[:1])),
        (ValueError, r"b has shape \(\)", lambda x: matmul(x, x[0, 0])),
        (ValueError, "mode is 'fast'", lambda x: matmul(x, x, mode="fast")),
        (TypeError, "dtype is float16", lambda x: matmul(x, x, dtype="float16")),
        (TypeError, r"sdgemm\.jax\.matmul", lambda x: sdgemm.matmul(x, x)),
    ]:
        with pytest.raises(error, match=message):
            jax.eval_shape(call, x)


@pytest.mark.gpu
def test_on_a_gpu_it_is_ordered_with_xlas_work_and_never_visits_the_host(monkeypatch):
    from sdgemm.runtime.cuda.stream import CudaStream

    a, b = rough(150, 9000), rough(9000, 70)

    @jax.jit
    def between_other_work(a, b, slow):
        late = a * ((slow @ slow).min() / len(slow))
        return 2 * matmul(late, b), matmul(slow, slow).min()

    operands = jax.device_put((a, b, np.ones((8192, 8192), "f4")), jax.devices("gpu")[0])
    jax.block_until_ready(between_other_work(*operands))  # A kernel's first use may try it on data from the host.
    for name in ("upload", "download"):
        monkeypatch.setattr(CudaStream, name, lambda *_: pytest.fail("The data left the GPU."))
    for _ in range(3):
        doubled, least = between_other_work(*operands)
        assert_same_bits(doubled, 2 * sdgemm.matmul(a, b, dtype="f4", device="cpu"))
        assert least == 8192
