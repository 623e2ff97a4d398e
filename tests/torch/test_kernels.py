"""The functions, softmaxes and norms: their errors against mpmath, and their bits on every device."""

from dataclasses import replace

import mpmath
import numpy as np
import pytest
from mpmath import mp, mpf

from tests.support.bits import assert_same_bits, rough

pytest.importorskip("torch", reason="pip install torch")
from tests.support.model_kernels import OF_ELEMENTS, calls, each_element, each_row

INF, NAN, MOST_ULPS = np.inf, np.nan, 0.501


def _sigmoid(x):
    return 1 / (1 + mp.exp(-x))


def _cubic(x):
    return mp.sqrt(2 / mp.pi) * (x + mpf("0.044715") * x**3)


# Each function's true value, and what it gives for 0, -0, Inf and -Inf.
TRUTH = {
    "exp": (mp.exp, (1, 1, INF, 0)),
    "expm1": (mp.expm1, (0, -0.0, INF, -1)),
    "log": (mp.log, (-INF, -INF, INF, NAN)),
    "log1p": (mp.log1p, (0, -0.0, INF, NAN)),
    "sqrt": (mp.sqrt, (0, -0.0, INF, NAN)),
    "rsqrt": (lambda x: 1 / mp.sqrt(x), (INF, -INF, 0, NAN)),
    "sin": (mp.sin, (0, -0.0, NAN, NAN)),
    "cos": (mp.cos, (1, 1, NAN, NAN)),
    "erf": (mp.erf, (0, -0.0, 1, -1)),
    "tanh": (mp.tanh, (0, -0.0, 1, -1)),
    "sigmoid": (_sigmoid, (0.5, 0.5, 1, 0)),
    "silu": (lambda x: x * _sigmoid(x), (0, -0.0, INF, -0.0)),
    "gelu": (lambda x: x * mp.ncdf(x), (0, -0.0, INF, -0.0)),
    "gelu_tanh": (lambda x: x * _sigmoid(2 * _cubic(x)), (0, -0.0, INF, -0.0)),
    "softplus": (lambda x: mp.log1p(mp.exp(x)), (np.log(2), np.log(2), INF, 0)),
    "relu": (lambda x: max(x, mpf(0)), (0, 0, INF, 0)),
}


def ulps(actual, true):
    if isinstance(true, mpmath.mpc):
        return 0 if np.isnan(actual) else INF
    if abs(true) >= 2**128 - 2**103:
        return 0 if actual == INF * int(mp.sign(true)) else INF
    return float(abs(float(actual) - true) / mpf(2) ** max(-149, mp.frexp(true)[1] - 24 if true else -149))


def arguments():
    random = np.random.default_rng(0)
    anywhere = random.integers(1, 0x7F800000, 150).astype("u4").view("f4")
    quarter_turns = np.pi / 2 * random.integers(1, 10**4, 30)
    edges = [
        1e-45,
        3.4028235e38,
        1,
        1 + 2**-23,
        1 - 2**-24,
        0.125,
        2**-18,
        88.72283,
        88.72284,
        103.9,
        16367173 * 2.0**72,
    ]
    x = np.concatenate([anywhere, 2 ** random.uniform(-20, 7, 150), random.uniform(0, 15, 150), quarter_turns, edges])
    return np.concatenate([x, -x]).astype("f4")


@pytest.mark.parametrize("function", sorted(set(OF_ELEMENTS) - {"pow"}))
def test_a_function_is_off_by_barely_more_than_half_an_ulp(function, cpu):
    (truth, special), x = TRUTH[function], arguments()
    with mp.workprec(100):
        errors = [
            ulps(y, truth(mpf(float(at)))) for at, y in zip(x, each_element(function, x, device=cpu), strict=True)
        ]
    assert np.max(errors) <= MOST_ULPS, x[np.argmax(errors)]
    given = np.array([0, -0.0, INF, -INF, NAN], "f4")
    assert_same_bits(each_element(function, given, device=cpu), np.array([*special, NAN], "f4"))


def test_powers_are_as_close_and_have_the_special_values_of_c(cpu):
    x = arguments()
    y = (np.random.default_rng(1).uniform(-110, 95, len(x)) / np.maximum(1e-7, abs(np.log(abs(x))))).astype("f4")
    y[::2] = np.round(y[::2])
    with mp.workprec(100):
        results = zip(each_element("pow", x, y, device=cpu), x.tolist(), y.tolist(), strict=True)
        assert np.max([ulps(z, mp.power(base, exponent)) for z, base, exponent in results]) <= MOST_ULPS
    special = np.array([0, 0.25, 1, 2, 3, 2**40, INF, NAN], "f4")
    x, y = (z.ravel() for z in np.meshgrid(*[np.concatenate([special, -special])] * 2))
    with np.errstate(all="ignore"):
        assert_same_bits(each_element("pow", x, y, device=cpu), np.power(x, y, dtype="f8").astype("f4"))


@pytest.mark.parametrize("length", [1, 7, 32, 75, 5000])
def test_rows_are_as_close_and_masked_padding_changes_no_bit(length, cpu):
    x = rough(3, length) / 64
    wide = x.astype("f8")
    shifted, centred = wide - wide.max(1, keepdims=True), wide - wide.mean(1, keepdims=True)
    logarithms = shifted - np.log(np.exp(shifted).sum(1, keepdims=True))
    for function, expected in {
        "softmax": np.exp(logarithms),
        "log_softmax": logarithms,
        "layer_norm": centred / np.sqrt(wide.var(1, keepdims=True) + 1e-5),
        "rms_norm": wide / np.sqrt((wide**2).mean(1, keepdims=True) + 1e-5),
    }.items():
        result = each_row(function, x, device=cpu)
        assert np.all(
            abs(result - expected) <= np.spacing(abs(result)).astype("f8") * MOST_ULPS + 1e-11 * ("log" in function)
        )
    padded = np.pad(x, [(0, 0), (0, 45)], constant_values=-INF)
    assert_same_bits(each_row("softmax", padded, device=cpu)[:, :length], each_row("softmax", x, device=cpu))


def test_every_device_has_the_same_bits(device, cpu):
    for function, *arrays in calls():
        assert_same_bits(function(*arrays, device=device), function(*arrays, device=cpu))


def test_work_items_that_share_a_row_have_the_same_bits(opencl_cpu, cpu):
    as_a_gpu = replace(opencl_cpu, kind="gpu")
    for function, *arrays in calls():
        if function.func is each_row or function.args == ("pow",):
            assert_same_bits(function(*arrays, device=as_a_gpu), function(*arrays, device=cpu))
