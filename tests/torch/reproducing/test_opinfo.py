"""On torch's own samples of each covered operation, the block gives torch's values, dtypes, shapes and strides.

The samples come from the OpInfo database of torch's tests. To cover another operation, add its OpInfo's name to NAMES.
"""

import random
import warnings
from functools import cache

import pytest

pytest.importorskip("torch", reason="pip install torch")
import torch

from sdgemm.torch import reproducible
from tests.support.extent import LONG

pytestmark = [pytest.mark.slow, pytest.mark.needs("expecttest")]

# A variant's name follows a colon. The prefix F. stands for nn.functional.
NAMES = """
    F.linear matmul __rmatmul__ mm bmm mv dot vdot addmm addmm:decomposed baddbmm addmv einsum
    F.scaled_dot_product_attention F.multi_head_attention_forward
    softmax log_softmax F.softmin F.layer_norm F.rms_norm
    sum mean var var:unbiased std std:unbiased cumsum linalg.vector_norm F.normalize F.cosine_similarity
    exp expm1 log log1p sqrt rsqrt pow __rpow__ square sin cos erf tanh sigmoid
    F.relu F.relu6 F.gelu F.silu F.softplus F.mish F.elu F.selu F.leaky_relu F.glu F.hardtanh F.hardsigmoid F.hardswish
    add sub rsub mul div:no_rounding_mode true_divide reciprocal __radd__ __rsub__ __rmul__ __rdiv__ addcmul addcdiv
    max:binary max:reduction_with_dim max:reduction_no_dim min:binary min:reduction_with_dim min:reduction_no_dim
    maximum minimum amax amin clamp clamp_min clamp_max abs round arange
    F.embedding index_put index_copy scatter gather index_select cat where argmax argmin
    F.conv1d F.conv2d F.conv3d F.conv_transpose1d F.conv_transpose2d F.conv_transpose3d
    F.batch_norm F.group_norm F.instance_norm
    F.max_pool1d F.max_pool2d F.max_pool3d F.adaptive_max_pool1d F.adaptive_max_pool2d F.adaptive_max_pool3d
    F.avg_pool1d F.avg_pool2d F.avg_pool3d F.adaptive_avg_pool1d F.adaptive_avg_pool2d F.adaptive_avg_pool3d
    F.interpolate:nearest F.interpolate:nearest-exact F.interpolate:linear F.interpolate:bilinear
    F.interpolate:trilinear F.interpolate:bicubic F.interpolate:area
    F.pad:constant F.pad:reflect F.pad:replicate F.pad:circular
    sort argsort topk logsumexp cdist histc index_add
"""

# The arguments for which the block refuses an operation that it otherwise covers, by words of its error.
REFUSALS = ("with dropout", "of order", "with float64", "with a repeated index", "bernoulli", "embedding_renorm")
REFUSALS += ("scatter.reduce", "scatter.value_reduce", "as in training mode")
SAMPLES = 40  # for each case, unless the profile is long


@cache
def opinfos():
    with warnings.catch_warnings(action="ignore"), torch.random.fork_rng(devices=[]):
        from torch.testing._internal.common_methods_invocations import op_db

    return {f"{x.name.replace('nn.functional.', 'F.')}:{x.variant_test_name}".rstrip(":"): x for x in op_db}


def results(opinfo, sample):
    """Return the tensors that an operation gives for a sample."""
    result = opinfo(sample.input, *sample.args, **sample.kwargs)
    return [x for x in (result if isinstance(result, tuple | list) else [result]) if isinstance(x, torch.Tensor)]


def strides(x):
    """Return the strides that matter, which are those of a tensor with elements, along its axes longer than 1."""
    return [stride for stride, length in zip(x.stride(), x.shape, strict=True) if length > 1 and x.numel()]


def check(name, ours, theirs, label):
    """Compare two results. The tolerance is for stock torch's error, which attention's exponentials amplify."""
    assert (ours.dtype, ours.shape, strides(ours)) == (theirs.dtype, theirs.shape, strides(theirs)), label
    relative = 0 if not theirs.is_floating_point() else 1e-4 if "attention" in name else 1e-5
    # The error of a sum is relative to its terms, for which a tenth of the largest result stands in.
    is_elementwise = type(opinfos()[name]).__name__.endswith("UfuncInfo")
    size = 0 if is_elementwise or not theirs.numel() else float(theirs.double().nan_to_num(0, 0, 0).abs().max())
    tolerances = {"rtol": relative, "atol": relative * max(0.1 if is_elementwise else 1, size / 10)}
    torch.testing.assert_close(ours, theirs, **tolerances, equal_nan=True, msg=lambda text: f"{label}: {text}")


@pytest.mark.filterwarnings("ignore::UserWarning")  # Some samples draw warnings from torch.
@pytest.mark.parametrize("layout", ["contiguous", "noncontiguous"])
@pytest.mark.parametrize("name", NAMES.split())
def test_results_are_those_of_torch(name, layout):
    opinfo, compared = opinfos()[name], 0
    samples = list(enumerate(opinfo.sample_inputs("cpu", torch.float32)))  # It seeds torch's generator itself.
    if not LONG:
        samples = random.Random(layout).sample(samples, min(len(samples), SAMPLES))
    for index, sample in samples:
        if layout == "noncontiguous":
            sample = sample.noncontiguous()
        theirs = results(opinfo, sample)
        try:
            with reproducible():
                ours = results(opinfo, sample)
        except RuntimeError as error:
            if any(words in str(error) for words in REFUSALS):
                continue
            raise
        for pair in zip(ours, theirs, strict=True):
            check(name, *pair, f"sample {index}, {sample.summary()}")
            compared += 1
    assert compared
