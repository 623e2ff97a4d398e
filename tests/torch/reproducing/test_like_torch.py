"""Inside sdgemm.torch.reproducible, operations have torch's strides, special values, `out=` and errors."""

import math

import numpy as np
import pytest

pytest.importorskip("torch", reason="pip install torch")
import torch
from torch import ones
from torch.nn import functional

from sdgemm.torch import reproducible
from tests.support import model_checks
from tests.support.models import same


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
@pytest.mark.parametrize("name", model_checks.LAYOUT_CASES)
def test_results_have_the_strides_of_torch(name, dtype):
    model_checks.check_strides(name, dtype, "cpu")


@pytest.mark.parametrize("reduce", [torch.sum, torch.mean, torch.cumsum, torch.var, torch.std])
def test_a_wider_out_gets_the_result_before_it_is_rounded(reduce):
    x = torch.tensor([6e4, 6e4, 1]).half()
    with reproducible():
        same(reduce(x, 0, out=torch.empty(0)), reduce(x.float(), 0))


@pytest.mark.parametrize(
    "operation",
    [
        lambda: torch.sum(torch.tensor([1, 2.0**-30]), 0, out=torch.empty(0).double()),
        lambda: torch.sum(torch.arange(5), 0, out=torch.empty(0)),
        lambda: torch.cumsum(torch.tensor([1.5, 2.5]), 0, out=torch.empty(0).long()),
        lambda: torch.arange(0, 1, 2.0**-3 + 2.0**-40, out=torch.empty(0).double()),
        lambda: torch.sqrt(torch.tensor([4, 9]), out=torch.empty(0)),
    ],
)
def test_out_chooses_the_type_of_the_arithmetic_as_in_torch(operation):
    with reproducible():
        result = operation()
    same(result, operation())


BASES = torch.tensor([sign * x for x in (0, 0.25, 1, 4, math.inf, math.nan) for sign in (1.0, -1.0)])
EXPONENTS = [0, 1, 2, 3, 1.5, 2**24 + 1, 2**24 + 2, 2**24 + 0.5, 3 + 2**-40, 1e-60, 1e60, math.inf, math.nan]


@pytest.mark.parametrize("exponent", [sign * y for y in EXPONENTS for sign in (1, -1)])
def test_pow_has_the_special_cases_of_c(exponent):
    with reproducible():
        result = BASES**exponent
    with np.errstate(all="ignore"):
        same(result, torch.from_numpy(np.power(BASES.double().numpy(), exponent)).float())


def test_pow_by_a_half_is_a_root_for_a_number_and_c_for_a_tensor():
    with reproducible():
        same(BASES**0.5, BASES.sqrt())
        same(BASES**-0.5, BASES.rsqrt())
        same(torch.tensor([-math.inf, -0.0]) ** torch.tensor([0.5, -0.5]), torch.full((2,), math.inf))


def test_pow_by_an_integer_beyond_float64_keeps_its_sign():
    with reproducible():
        same(torch.tensor([-1.0, -2]) ** (2**60 + 1), torch.tensor([-1, -math.inf]))


REJECTED = {
    "mm of batches": lambda: torch.mm(ones(2, 3, 3), ones(2, 3, 3)),
    "mm of unequal lengths": lambda: torch.mm(ones(2, 3), ones(4, 2)),
    "bmm of matrices": lambda: torch.bmm(ones(3, 3), ones(3, 3)),
    "bmm that would broadcast": lambda: torch.bmm(ones(1, 3, 3), ones(2, 3, 3)),
    "mv of matrices": lambda: torch.mv(ones(3, 3), ones(3, 3)),
    "dot of matrices": lambda: torch.dot(ones(3, 3), ones(3, 3)),
    "addmm of batches": lambda: torch.addmm(ones(3), ones(2, 3, 3), ones(2, 3, 3)),
    "baddbmm that would broadcast": lambda: torch.baddbmm(ones(3), ones(2, 3, 3), ones(1, 3, 3)),
    "addmv of batches": lambda: torch.addmv(ones(3), ones(2, 3, 3), ones(3)),
    "linear of unequal lengths": lambda: functional.linear(ones(2, 3), ones(2, 4)),
    "mm with a wider out": lambda: torch.mm(ones(2, 2), ones(2, 2), out=ones(2, 2).double()),
    "gelu with a wider out": lambda: functional.gelu(ones(2), out=ones(2).double()),
    "amax with a wider out": lambda: torch.amax(ones(2), 0, out=ones(()).double()),
    "dtype unlike out's": lambda: torch.sum(ones(2), 0, dtype=torch.float32, out=ones(()).half()),
    "norm in a narrower type": lambda: torch.linalg.vector_norm(ones(2), dtype=torch.float16),
    "addcdiv of integers": lambda: torch.addcdiv(*ones(3, 2).long()),
    "addcmul of booleans": lambda: torch.addcmul(*ones(3, 2).bool()),
    "subtracting booleans": lambda: ones(2).half() - ones(2).bool(),
    "boolean alpha": lambda: torch.add(ones(2), ones(2), alpha=False),
    "overlap": lambda: (x := ones(4))[1:].div_(x[:-1]),
    "float16 bias": lambda: functional.layer_norm(ones(2), [2], ones(2), ones(2).half()),
    "float16 mask": lambda: functional.scaled_dot_product_attention(*ones(3, 2, 2), ones(2, 2).half()),
    **{
        f"{name} of integers": lambda name=name: getattr(functional, name)(ones(2).long())
        for name in ("gelu", "silu", "mish", "elu", "leaky_relu", "softplus", "glu", "hardsigmoid", "hardswish")
    },
}


@pytest.mark.parametrize("name", REJECTED)
def test_what_torch_rejects_is_rejected(name):
    with pytest.raises(RuntimeError):
        REJECTED[name]()
    with reproducible(strict=False), pytest.raises(RuntimeError):
        REJECTED[name]()


def test_a_model_may_be_built_and_traced_on_the_meta_device():
    with reproducible():
        with torch.device("meta"):
            assert torch.nn.Linear(3, 2)(torch.randn(5, 3)).atan().shape == (5, 2)
        with pytest.raises(RuntimeError, match="randn"):
            torch.randn_like(ones(2, device="meta"), device="cpu")
