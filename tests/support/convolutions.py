"""Convolutions that take each path of the routine, on plain arrays, and their documented sums."""

from functools import partial
from typing import NamedTuple

import numpy as np

from sdgemm import reference
from sdgemm.calls.call import call
from sdgemm.calls.options import Options
from sdgemm.torch.convolution.routine import Convolution
from tests.support.bits import rough


class Case(NamedTuple):
    x: tuple[int, ...]  # the shapes of the input and the weight
    weight: tuple[int, ...]
    stride: int = 1
    padding: int = 0
    dilation: int = 1
    groups: int = 1
    transposed: bool = False

    def routine(self):
        return Convolution(*((n,) * (len(self.x) - 2) for n in self[2:5]), self.groups, self.transposed)

    def arrays(self):
        """Return x, the weight and the bias. The first and last channels cancel, so the order of a sum shows."""
        x, weight = rough(*self.x), rough(*self.weight, seed=1)
        by_channel = weight if self.transposed else weight.swapaxes(0, 1)
        if self.groups == 1 and len(by_channel) > 2:
            x[:, -1] = x[:, 0] = x[:, 0] * 2.0**40
            by_channel[-1] = -by_channel[0]
        return x, weight, rough(self.result()[1], seed=2)

    def result(self):
        reaches = [self.dilation * (taps - 1) + 1 - 2 * self.padding for taps in self.weight[2:]]
        pairs = zip(self.x[2:], reaches, strict=True)
        if self.transposed:
            return self.x[0], self.weight[1] * self.groups, *((n - 1) * self.stride + reach for n, reach in pairs)
        return self.x[0], self.weight[0], *((n - reach) // self.stride + 1 for n, reach in pairs)


CASES = {
    "large images": Case((2, 3, 12, 13), (5, 3, 3, 3), padding=1),
    "small images": Case((3, 6, 9, 7), (10, 3, 3, 2), stride=2, padding=3, dilation=2, groups=2),
    "pointwise": Case((2, 7, 130), (6, 7, 1)),
    "strided pointwise": Case((2, 7, 5, 5), (6, 7, 1, 1), stride=2),
    "volumes": Case((1, 3, 4, 3, 6), (5, 3, 2, 3, 5), padding=1),
    "two segments": Case((1, 1400, 4), (2, 1400, 3)),
    "depthwise": Case((2, 3, 5, 37), (6, 1, 3, 3), padding=1, groups=3),
    "few filters": Case((2, 4, 3, 4, 41), (3, 4, 2, 2, 3), stride=2, padding=2, dilation=2),
    "transposed": Case((2, 3, 4, 5), (3, 5, 5, 4), stride=2, padding=1, transposed=True),
    "transposed with gaps": Case((2, 4, 9), (4, 2, 3), stride=6, padding=3, dilation=4, groups=2, transposed=True),
}


def convolve(case, x, weight, bias=None, *, device):
    given = {"x": x, "weight": weight, "out": np.empty(case.result(), "f4")} | ({} if bias is None else {"bias": bias})
    return call(case.routine(), given, Options(), device)[0]


def calls():
    """Each is a function, which takes `device`, and its arrays."""
    for name in ("small images", "volumes", "depthwise", "few filters", "transposed"):
        yield partial(convolve, CASES[name]), *CASES[name].arrays()


def documented(case, x, weight, bias):
    """Return the result that docs/reference/reproducible.md describes, one position at a time."""
    out, groups = np.empty(case.result(), "f4"), case.groups
    weight = weight.reshape(groups, -1, *weight.shape[1:])
    weight = weight.swapaxes(1, 2) if case.transposed else weight
    weight, taps = weight.reshape(*weight.shape[:3], -1), np.array(list(np.ndindex(weight.shape[3:])))
    for position in np.ndindex(out.shape[2:]):
        met, kept = np.array(position) * case.stride - case.padding + taps * case.dilation, slice(None)
        if case.transposed:
            met, remainders = np.divmod(np.array(position) + case.padding - taps * case.dilation, case.stride)
            kept = ~remainders.any(1)
        inside = ((met >= 0) & (met < x.shape[2:])).all(1)
        terms = np.where(inside, x[:, :, *(met * inside[:, None]).T], np.float32(0))[..., kept]
        filters = weight[..., kept].reshape(*weight.shape[:2], -1)
        columns = terms.reshape(len(x), groups, filters.shape[-1]).transpose(1, 2, 0)
        sums = np.concatenate(
            [reference.sdgemm(a, b, mode="double-product")[0] for a, b in zip(filters, columns, strict=True)]
        )
        out[:, :, *position] = sums.T + bias
    return out
