"""Convolutions inside sdgemm.torch.reproducible behave as torch's do, with the same bits in any batch and on a GPU."""

import pytest

pytest.importorskip("torch", reason="pip install torch")
import torch
from threadpoolctl import threadpool_limits
from torch.nn import functional

from sdgemm.torch import reproducible
from tests.support.convolutions import CASES, Case, documented
from tests.support.models import same, values

DEVICES = pytest.mark.parametrize("place", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])


def convolve(case, *tensors):
    name = f"conv{'_transpose' * case.transposed}{len(case.x) - 2}d"
    keywords = {key: getattr(case, key) for key in ("stride", "padding", "dilation", "groups")}
    return getattr(functional, name)(*tensors, **keywords)


@DEVICES
@pytest.mark.parametrize("name", CASES)
def test_an_image_has_the_documented_bits_in_any_batch_and_memory_format(name, place):
    case = CASES[name]
    expected = torch.from_numpy(documented(case, *case.arrays()))
    x, weight, bias = (torch.from_numpy(array).to(place) for array in case.arrays())
    channels_last = [y.movedim(1, -1).contiguous().movedim(-1, 1) for y in (x, weight)]
    with reproducible():
        same(convolve(case, x, weight, bias), expected)
        same(convolve(case, *channels_last, bias), expected)
        with threadpool_limits(1):
            same(convolve(case, x[-1], weight, bias), expected[-1])
        same(torch.convolution(x, weight, bias, *([n] for n in case[2:5]), case.transposed, [0], case.groups), expected)


@DEVICES
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16], ids=str)
@pytest.mark.parametrize("name", ["large images", "pointwise", "volumes", "depthwise", "transposed"])
def test_results_have_the_values_dtypes_and_strides_of_torch(name, dtype, place):
    case = CASES[name]
    x, weight = (values(*shape).to(place, dtype) for shape in case[:2])
    for images in (x, x.movedim(1, -1).contiguous().movedim(-1, 1)):
        with reproducible():
            result = convolve(case, images, weight)
        torch.testing.assert_close(result, convolve(case, images.double(), weight.double()).to(dtype))
        assert result.stride() == convolve(case, images, weight).stride()


@pytest.mark.filterwarnings("ignore:Using padding='same'")
@pytest.mark.parametrize("images", [0, 2])
def test_same_padding_and_output_padding_are_those_of_torch(images):
    x, weight = values(images, 6, 5, 8), values(6, 6, 2, 4)
    for function in (
        lambda x, weight: functional.conv2d(x, weight, padding="same", dilation=(2, 1)),
        lambda x, weight: functional.conv2d(x, weight, padding="valid", stride=(1, 2)),
        lambda x, weight: functional.conv_transpose2d(x, weight, stride=(3, 2), padding=(0, 2), output_padding=(2, 1)),
    ):
        with reproducible():
            result = function(x, weight)
        torch.testing.assert_close(result, function(x.double(), weight.double()).float())


MISTAKES = {
    "channels": lambda x, w: functional.conv2d(x[:, 1:], w),
    "small input": lambda x, w: functional.conv2d(x[..., :2], w),
    "dimensions": lambda x, w: functional.conv1d(x, w),
    "dtypes": lambda x, w: functional.conv2d(x, w.half()),
    "bias": lambda x, w: functional.conv2d(x, w, w[0, 0, 0]),
    "groups": lambda x, w: functional.conv2d(x, w, groups=3),
    "stride": lambda x, w: functional.conv2d(x, w, stride=0),
    "strides": lambda x, w: functional.conv2d(x, w, stride=(1, 1, 1)),
    "dilation": lambda x, w: functional.conv2d(x, w, dilation=0),
    "padding": lambda x, w: functional.conv2d(x, w, padding=-1),
    "named padding": lambda x, w: functional.conv2d(x, w, padding="full"),
    "strided same": lambda x, w: functional.conv2d(x, w, padding="same", stride=2),
    "output_padding": lambda x, w: functional.conv_transpose2d(x, w, output_padding=1),
    "nothing left": lambda x, w: functional.conv_transpose2d(x, w, padding=9),
}


@pytest.mark.parametrize("name", MISTAKES)
def test_what_torch_rejects_is_rejected(name):
    tensors = values(1, 4, 5, 5), values(4, 4, 3, 3)
    with pytest.raises(RuntimeError):
        MISTAKES[name](*tensors)
    with reproducible(), pytest.raises(RuntimeError) as caught:
        MISTAKES[name](*tensors)
    assert "same bits" not in str(caught.value)


def test_a_backward_pass_is_refused_in_the_block_and_works_after_it():
    x, weight = values(1, 2, 9), values(3, 2, 3).requires_grad_()
    with reproducible():
        total = functional.conv1d(x, weight).sum()
        with pytest.raises(RuntimeError, match="backward pass"):
            total.backward()
    same(*(torch.autograd.grad(y, weight)[0] for y in (total, functional.conv1d(x, weight).sum())))


@pytest.mark.gpu
def test_a_gpu_has_the_bits_of_a_cpu_over_several_blocks():
    case = Case((7, 32, 224, 224), (8, 32, 3, 3), padding=1)
    x, weight = values(*case.x), values(*case.weight)
    with reproducible():
        same(convolve(case, x.cuda(), weight.cuda()), convolve(case, x, weight))
