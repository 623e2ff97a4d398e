"""The kernels of sdgemm.torch.reproducible on plain arrays, so that they can run on any device."""

from functools import partial

import numpy as np

from sdgemm.calls.call import call
from sdgemm.calls.options import Options
from sdgemm.torch.kernels import OF_ELEMENTS, OF_ROWS
from sdgemm.torch.routines import EachElement, EachRow
from tests.support.bits import rough


def each_element(function, *operands, device):
    given = dict(zip(("x", "y"), operands, strict=False)) | {"out": np.empty(operands[0].shape, "f4")}
    return call(EachElement(function), given, Options(), device)[0]


def each_row(function, *operands, device):
    names = ("x", "mask") if "softmax" in function else ("x", "weight", "bias")
    given = dict(zip(names, operands, strict=False)) | {"out": np.empty(operands[0].shape, "f4")}
    return call(EachRow(function, 1e-5), given, Options(), device)[0]


def calls():
    """Each is a function, which takes `device`, and its arrays."""
    x, rows = rough(1100), rough(2, 3, 75) / 64
    x[:5] = 0, -0.0, np.inf, -np.inf, np.nan
    for function in OF_ELEMENTS:
        yield partial(each_element, function), x, np.round(rough(1100, seed=1), 1)
    for function in OF_ROWS:
        yield partial(each_row, function), rows, rows[0, 0], rows[1, 1]
    yield partial(each_row, "safe_softmax"), rows, rows[:, :1] > 0
    yield partial(each_row, "layer_norm"), rows.swapaxes(1, 2)
