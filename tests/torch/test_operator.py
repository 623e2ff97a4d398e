"""sdgemm.torch.matmul under every way in which torch differentiates, maps, compiles and traces."""

import io
from fractions import Fraction
from functools import partial
from itertools import product

import numpy as np
import pytest

import sdgemm
from sdgemm import reference
from sdgemm.core.arithmetic import MODES
from tests.support.bits import assert_same_bits, rough
from tests.support.extent import crossed

torch = pytest.importorskip("torch", reason="pip install torch")
func, forward_ad = torch.func, torch.autograd.forward_ad
make_fx = pytest.importorskip("torch.fx.experimental.proxy_tensor", reason="pip install torch").make_fx
matmul = sdgemm.torch.matmul

SHAPES = [((2, 3, 5), (5, 4)), ((5,), (2, 5, 4)), ((3, 5), (5,)), ((5,), (5,)), ((2, 1, 3, 2), (3, 2, 2))]


def tensor(*shape, **options):
    return torch.from_numpy(rough(*shape, **options))


def whole_numbers(*shape, seed=0):
    """Small enough for every derivative below to be exact, even in float32."""
    return torch.from_numpy(np.random.default_rng(seed).integers(-3, 4, shape).astype("f4"))


def torchs(a, b):
    return a.double() @ b.double()


def assert_equal(ours, expected):
    torch.testing.assert_close(ours, expected, rtol=0, atol=0)


@pytest.fixture
def products(monkeypatch):
    """The shapes of the operands of each product that is computed."""
    seen = []

    def recording(a, b, **options):
        seen.append((tuple(a.shape), tuple(b.shape)))
        return sdgemm.matmul(a, b, **options)

    monkeypatch.setattr("sdgemm.torch.values.matmul", recording)
    return seen


def squares(f):
    return lambda a, b: (f(a, b) ** 2).sum()


def dual(f, a, b):
    with forward_ad.dual_level():
        return tuple(forward_ad.unpack_dual(f(forward_ad.make_dual(a, a + 1), forward_ad.make_dual(b, b - 1))))


def backward_twice(f, a, b):
    a, b = a.clone().requires_grad_(), b.clone().requires_grad_()
    first = torch.autograd.grad(squares(f)(a, b), (a, b), create_graph=True)
    return first, torch.autograd.grad(sum(x.sum() for x in first), (a, b))


BOTH = {"argnums": (0, 1)}
TRANSFORMS = {
    "dual": dual,
    "backward twice": backward_twice,
    "jvp of a": lambda f, a, b: func.jvp(lambda x: f(x, b), (a,), (a + 1,)),
    "jvp of both": lambda f, a, b: func.jvp(f, (a, b), (a + 1, b - 1)),
    "grad": lambda f, a, b: func.grad(squares(f), **BOTH)(a, b),
    "jacfwd": lambda f, a, b: func.jacfwd(f, **BOTH)(a, b),
    "jacrev": lambda f, a, b: func.jacrev(f, **BOTH)(a, b),
    "hessian": lambda f, a, b: func.hessian(squares(f), **BOTH)(a, b),
    "hessian of a": lambda f, a, b: func.hessian(squares(f))(a, b),
    "jacfwd of jacfwd": lambda f, a, b: func.jacfwd(func.jacfwd(squares(f), **BOTH), **BOTH)(a, b),
    "jacrev of jacfwd": lambda f, a, b: func.jacrev(func.jacfwd(squares(f), **BOTH), **BOTH)(a, b),
    "jacrev of jacrev": lambda f, a, b: func.jacrev(func.jacrev(squares(f), **BOTH), **BOTH)(a, b),
    "vmap of a": lambda f, a, b: func.vmap(f, (-1, None))(torch.stack([a, a + 1, -a], -1), b),
    "vmap of both": lambda f, a, b: func.vmap(f, (0, 1))(torch.stack([a, a + 1]), torch.stack([b, -b], 1)),
    "vmap of grad": lambda f, a, b: func.vmap(func.grad(squares(f), 1), (0, None))(torch.stack([a, a + 1]), b),
    "grad of vmap": lambda f, a, b: func.grad(squares(func.vmap(f, (None, 0))), **BOTH)(a, torch.stack([b, b + 1])),
}


@pytest.mark.parametrize("shapes", SHAPES, ids=str)
@pytest.mark.parametrize("transform", TRANSFORMS)
def test_transforms_agree_with_torchs_own_product(transform, shapes):
    a, b = whole_numbers(*shapes[0]), whole_numbers(*shapes[1], seed=1)
    assert_equal(TRANSFORMS[transform](matmul, a, b), TRANSFORMS[transform](torchs, a, b))


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_second_derivatives_in_every_mode_and_dtype(mode, dtype):
    a, b, hessian = whole_numbers(2, 3, 2), whole_numbers(2, 2, seed=1), TRANSFORMS["hessian"]
    assert_equal(hessian(partial(matmul, dtype=dtype, mode=mode), a, b), hessian(torchs, a, b))


def test_float64_operands_pass_torchs_numerical_checks():
    a, b = (whole_numbers(*shape).double().div(3).requires_grad_() for shape in [(2, 2, 3), (3, 2)])
    assert torch.autograd.gradcheck(matmul, (a, b), check_forward_ad=True)
    assert torch.autograd.gradgradcheck(matmul, (a, b), check_fwd_over_rev=True)


def test_an_operand_without_a_tangent_gives_no_term():
    a, b = torch.tensor([[torch.inf]]), torch.tensor([[3.0]])
    assert func.jvp(lambda x: matmul(x, b), (a,), (torch.ones(1, 1),))[1].item() == 3


def test_vmap_is_one_product(products):
    a, b = tensor(7, 3, 5), tensor(5, 4)
    assert_same_bits(func.vmap(matmul, (0, None))(a, b), reference.sdgemm(a, b, mode="double-product")[0])
    assert products == [((7, 3, 5), (5, 4))]


@pytest.mark.parametrize(("mode", "dtype"), [("double-product", "f8"), *((mode, "f4") for mode in MODES)])
def test_backward_folds_the_batch_into_k(products, mode, dtype):
    x, w, upstream = tensor(6, 8, 5).requires_grad_(), tensor(5, 4).requires_grad_(), tensor(6, 8, 4, dtype=dtype)
    matmul(x, w, dtype=upstream.dtype, mode=mode).backward(upstream)
    assert products[1:] == [((6, 8, 4), (1, 4, 5)), ((5, 48), (48, 4))]
    assert_same_bits(x.grad, reference.sdgemm(upstream, w.detach().T, mode=mode)[1])
    assert_same_bits(w.grad, reference.sdgemm(x.detach().reshape(48, 5).T, upstream.reshape(48, 4), mode=mode)[1])


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("shapes", [((0, 3, 2), (2, 4)), ((3, 0), (0, 4)), ((3, 2), (2, 0))], ids=str)
def test_empty_products_have_gradients_of_zero(shapes, mode):
    a, b = (torch.ones(shape, requires_grad=True) for shape in shapes)
    matmul(a, b, mode=mode).sum().backward()
    assert_equal((a.grad, b.grad), (torch.zeros_like(a), torch.zeros_like(b)))


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    ("upstream", "other"),
    [
        ([1e-50], [1e30]),
        ([1e50], [1e-30]),
        ([1e300, 1e-50], [0, 1e30]),
        ([1 + 2.0**-52, -1], [1, 1]),
        ([np.inf, 1], [1, 1]),
        ([1, 1], [-np.inf, 1]),
        ([1.7976931348623157e308, 2], [0, 1]),
        ([0, 5e-324], [1, 1]),
    ],
    ids=str,
)
def test_a_float64_gradient_is_not_lost(mode, upstream, other):
    upstream, other = torch.tensor(upstream, dtype=torch.float64), torch.tensor(other, dtype=torch.float32)
    a, b = (torch.ones(1, requires_grad=True) for _ in range(2))
    matmul(a, other[None], mode=mode).backward(upstream)
    matmul(other[:, None], b, mode=mode).backward(upstream)
    assert a.grad.item() == b.grad.item() == (upstream * other).sum().float().item()


@pytest.mark.parametrize("scale", [1, 2.0**-160, 2.0**140])
def test_correctly_rounded_gradients_survive_cancellation(scale):
    upstream, b = rough(3, 41, dtype="f8") * scale, rough(2, 41) * np.float32(scale**-0.4)
    upstream[:, :20] *= 2.0**70
    upstream[:, 21:], b[:, 21:] = -upstream[:, :20], b[:, :20]
    a = torch.ones(3, 2, requires_grad=True)
    matmul(a, torch.from_numpy(b), mode="correctly-rounded").backward(torch.from_numpy(upstream))
    exact = [[float(Fraction(x) * Fraction(float(y))) for y in b[:, 20]] for x in upstream[:, 20]]
    assert_same_bits(a.grad, np.float32(exact))


@pytest.mark.parametrize(
    ("shapes", "how"), [*product(SHAPES, ["eager"]), *crossed(SHAPES, ["dynamic", "compiled"])], ids=str
)
def test_gradients_are_float64s_rounded(shapes, how):
    torch.compiler.reset()
    ours = [tensor(*shape).requires_grad_() for shape in shapes]
    wide = [x.detach().double().requires_grad_() for x in ours]
    loss = squares(lambda a, b: sdgemm.torch.matmul(a, b, dtype=torch.float64, mode="double-product"))
    if how != "eager":
        loss = torch.compile(loss, backend="aot_eager", fullgraph=True, dynamic=how == "dynamic")
    loss(*ours).backward()
    squares(torch.matmul)(*wide).backward()
    for x, y in zip(ours, wide, strict=True):
        assert_same_bits(x.grad, y.grad.float())


@pytest.mark.parametrize("transform", ["jvp of both", "vmap of grad", "hessian of a"])
def test_transforms_can_be_compiled(transform):
    torch.compiler.reset()
    a, b = whole_numbers(3, 2), whole_numbers(2, 4, seed=1)
    compiled = torch.compile(lambda a, b: TRANSFORMS[transform](matmul, a, b), backend="aot_eager", fullgraph=True)
    assert_equal(compiled(a, b), TRANSFORMS[transform](torchs, a, b))


@pytest.mark.parametrize("transform", ["dual", "jvp of a"])
def test_a_compiled_function_carries_tangents(transform):
    torch.compiler.reset()
    a, b = whole_numbers(3, 2), whole_numbers(2, 4, seed=1)
    compiled = torch.compile(lambda a, b: matmul(a, b), backend="aot_eager")
    assert_equal(TRANSFORMS[transform](compiled, a, b), TRANSFORMS[transform](torchs, a, b))


def test_linearize_and_functionalize():
    a, b = whole_numbers(3, 2), whole_numbers(2, 4, seed=1)
    assert_equal(func.linearize(lambda x: matmul(x, b), a)[1](a + 1), torchs(a + 1, b))
    assert_equal(func.functionalize(matmul)(a, b), torchs(a, b))


class Model(torch.nn.Module):
    def __init__(self, multiply):
        super().__init__()
        self.multiply = multiply

    def forward(self, a, b):
        return self.multiply(a, b)


def saved_and_loaded(f, a, b):
    file = io.BytesIO()
    torch.jit.save(torch.jit.trace(Model(f), (a, b)), file)
    return torch.jit.load(io.BytesIO(file.getvalue()))


TRACERS = {
    "make_fx": lambda f, a, b: make_fx(lambda a, b: f(a, b))(a, b),
    "make_fx, fake": lambda f, a, b: make_fx(lambda a, b: f(a, b), tracing_mode="fake")(a, b),
    "make_fx, symbolic": lambda f, a, b: make_fx(lambda a, b: f(a, b), tracing_mode="symbolic")(a, b),
    "make_fx, before dispatch": lambda f, a, b: make_fx(lambda a, b: f(a, b), pre_dispatch=True)(a, b),
    "export": lambda f, a, b: torch.export.export(Model(f), (a, b), strict=False).module(),
    "jit.trace": saved_and_loaded,
}


@pytest.mark.parametrize("tracer", TRACERS)
def test_a_trace_of_the_operator_takes_new_values_maps_and_has_derivatives(tracer):
    traced = TRACERS[tracer](matmul, torch.ones(3, 5), torch.ones(5, 4))
    a, b = whole_numbers(3, 5), whole_numbers(5, 4, seed=1)
    for transform in ("backward twice", "vmap of a", "dual", "jvp of a", "jacfwd of jacfwd"):
        assert_equal(TRANSFORMS[transform](traced, a, b), TRANSFORMS[transform](torchs, a, b))


def test_the_operator_passes_torchs_own_checks():
    assert matmul(torch.ones(3), torch.ones(3), dtype=torch.float32).dtype == torch.float32
    a, b = tensor(2, 3, 5).requires_grad_(), tensor(5, 4).requires_grad_()
    outcome = torch.library.opcheck(torch.ops.sdgemm.matmul, (a, b, torch.float64, "double-product"))
    assert set(outcome.values()) == {"SUCCESS"}


@pytest.mark.parametrize(
    ("error", "message", "b", "options"),
    [
        (TypeError, "b has dtype float64.*mode='double-product'", torch.ones(2).double(), {"mode": "float-block"}),
        (ValueError, "mode is 'fast'", torch.ones(2).double(), {"mode": "fast"}),
        (TypeError, "b is complex", torch.ones(2) * 1j, {}),
        (TypeError, "b is a list", [1, 1], {}),
        (ValueError, r"b has shape \(\)", torch.tensor(1.0), {}),
        (TypeError, "dtype is torch.float16", torch.ones(2), {"dtype": torch.float16}),
    ],
)
def test_the_operators_refusals(error, message, b, options):
    with pytest.raises(error, match=message):
        matmul(torch.ones(2), b, **options)


# The plain functions work on bare memory, which torch cannot follow.

PLAIN = [sdgemm.matmul, lambda a, b: sdgemm.blas.trsm(a, b).cd, lambda a, b: sdgemm.cov(a), sdgemm.sqdist]
X = torch.eye(2) + 1


@pytest.mark.parametrize("plain", PLAIN)
@pytest.mark.parametrize("tracer", TRACERS)
def test_plain_functions_refuse_to_be_traced(tracer, plain):
    with pytest.raises(TypeError, match=r"[ax] is (being traced|a fake tensor).*sdgemm\.torch\.matmul"):
        TRACERS[tracer](plain, X.clone(), X.clone())


@pytest.mark.parametrize("transform", ["jvp of a", "grad", "jacfwd", "vmap of a"])
def test_plain_functions_refuse_wrapped_tensors(transform):
    with pytest.raises(TypeError, match=r"a is wrapped by a torch\.func transform.*sdgemm\.torch\.matmul"):
        TRANSFORMS[transform](sdgemm.matmul, X, X)


def test_plain_functions_refuse_where_results_would_have_no_memory():
    from torch._subclasses import FakeTensorMode

    with pytest.raises(TypeError, match="a is wrapped"):
        func.functionalize(sdgemm.matmul)(X, X)
    with pytest.raises(TypeError, match="a is used under"):
        func.grad(lambda y: (y * sdgemm.matmul(X, X)).sum())(X)
    with FakeTensorMode(allow_non_fake_inputs=True), pytest.raises(TypeError, match="a is used under"):
        sdgemm.matmul(X, X)
    with pytest.raises(TypeError, match="b is a fake tensor"):
        sdgemm.matmul(X, FakeTensorMode().from_tensor(X))


def test_plain_functions_refuse_a_dual_tensor_and_take_it_detached():
    with forward_ad.dual_level():
        b = forward_ad.make_dual(X, X)
        with pytest.raises(ValueError, match=r"b is a dual tensor.*b\.detach\(\)"):
            sdgemm.matmul(X, b)
        assert_equal(sdgemm.matmul(X, b.detach()), torchs(X, X))


@pytest.mark.slow
def test_plain_functions_work_where_torch_loses_nothing():
    from torch.utils.flop_counter import FlopCounterMode

    with FlopCounterMode(display=False):
        assert_equal(sdgemm.matmul(X, X), torchs(X, X))
    assert_equal(func.vmap(lambda y: y * sdgemm.matmul(X, X))(torch.ones(1))[0], torchs(X, X))
    compiled = torch.compile(lambda a, b: sdgemm.matmul(a + 1, b) * 2, backend="aot_eager")
    for a in (X, 3 * X):
        assert_equal(compiled(a, X), torchs(a + 1, X) * 2)
