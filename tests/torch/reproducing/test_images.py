"""Channel norms, pooling and interpolation inside sdgemm.torch.reproducible."""

from dataclasses import replace
from functools import partial
from itertools import product

import pytest

pytest.importorskip("torch", reason="pip install torch")
import torch
from torch import nn
from torch.nn import functional

from sdgemm.torch import reproducible
from tests.support.bits import assert_same_bits
from tests.support.model_kernels import image_calls
from tests.support.models import same, values

MEAN, VARIANCE, WEIGHT, BIAS = values(4, 18, seed=1).abs()

# Each takes a tensor of shape (N, 18, 13, 21).
LAYERS = {
    "batch_norm": lambda x: functional.batch_norm(x, *(y.to(x.dtype) for y in (MEAN, VARIANCE, WEIGHT, BIAS))),
    "group_norm": lambda x: functional.group_norm(x, 3, WEIGHT.to(x.dtype), BIAS.to(x.dtype)),
    "instance_norm": lambda x: functional.instance_norm(x, bias=BIAS.to(x.dtype)),
    "running instance_norm": lambda x: functional.instance_norm(
        x, MEAN.to(x.dtype), VARIANCE.to(x.dtype), use_input_stats=False
    ),
    "avg_pool2d": nn.AvgPool2d(4, 3, 2, ceil_mode=True),
    "avg_pool3d": nn.AvgPool3d((2, 3, 4), 2, 1, divisor_override=-7),
    "area": partial(functional.interpolate, size=(5, 30), mode="area"),
    "trilinear": lambda x: functional.interpolate(x[:, None], (7, 13, 30), mode="trilinear"),
    **{
        f"{mode} {aligns} {antialias} {factor}": partial(
            functional.interpolate, scale_factor=factor, mode=mode, align_corners=aligns, antialias=antialias
        )
        for mode, aligns, antialias, factor in product(
            ("bilinear", "bicubic"), (False, True), (False, True), ((1.7, 0.3), (1.05, 2))
        )
    },
}


@pytest.mark.parametrize("name", LAYERS)
def test_a_layer_is_rounded_once_in_any_batch_and_memory_format(name):
    layer, x = LAYERS[name], values(3, 18, 13, 21)
    with reproducible():
        result = layer(x)
        same(layer(x[1:2]), result[1:2])
        same(layer(x.contiguous(memory_format=torch.channels_last)), result)
        same(layer(x.mT.contiguous().mT), result)
    torch.testing.assert_close(result.double(), layer(x.double()), rtol=2.0**-24, atol=1e-13)


@pytest.mark.parametrize("pool", [nn.MaxPool2d(3, 2, 1, 2, True, True), nn.AdaptiveMaxPool2d((4, 9), True)])
def test_max_pooling_takes_the_first_of_equals_and_the_last_nan(pool):
    x = values(2, 3, 13, 21).round().clamp(max=0)
    x[0, 0], x[1, 1, ::3, ::4] = -torch.inf, torch.nan
    with reproducible():
        results = pool(x.contiguous(memory_format=torch.channels_last))
    for result, expected in zip(results, pool(x), strict=True):
        same(result, expected)


@pytest.mark.parametrize("mode", ["nearest", "nearest-exact"])
def test_the_nearest_element_is_that_of_torch(mode):
    for count, length in product((1, 2, 3), (3, 10, 130)):
        x = torch.arange(length).float().expand(1, 2, *[2] * (count - 1), length).contiguous()
        for factor in (0.625, 1.004, 1.3, 2.003):
            resize = partial(functional.interpolate, x, scale_factor=factor, mode=mode)
            with reproducible():
                result = resize()
            same(result, resize())


def test_the_nearest_element_at_a_boundary_is_pinned():
    x = torch.arange(2.0)
    with reproducible():
        assert functional.interpolate(x.view(1, 1, 2), 41, mode="nearest-exact").sum() == 21
        assert functional.interpolate(x.view(1, 1, 1, 2), (1, 41), mode="nearest-exact").sum() == 20


@pytest.mark.parametrize("norm", [nn.BatchNorm1d(3), nn.InstanceNorm1d(3, track_running_stats=True)])
def test_training_mode_is_refused_and_leaves_the_statistics(norm):
    x = values(2, 3, 4)
    with reproducible(), pytest.raises(RuntimeError, match="training mode"):
        norm(x)
    assert not norm.running_mean.any()


def test_statistics_of_the_wrong_length_are_rejected():
    x = values(2, 3, 4)
    with reproducible(), pytest.raises(RuntimeError, match="mean has 18 elements"):
        functional.batch_norm(x, MEAN, VARIANCE)


def test_the_kernels_have_the_same_bits_with_a_gpus_grid(opencl_cpu, cpu):
    for function, *arrays in image_calls():
        assert_same_bits(function(*arrays, device=replace(opencl_cpu, kind="gpu")), function(*arrays, device=cpu))
