"""The kernels of sdgemm.torch.reproducible on plain arrays, so that they can run on any device."""

from functools import partial

import numpy as np

from sdgemm.calls.call import call
from sdgemm.calls.options import Options
from sdgemm.torch.image_routines import Axis, BatchNorm, EachWindow
from sdgemm.torch.kernels import OF_ELEMENTS, OF_ROWS
from sdgemm.torch.routines import EachElement, EachRow
from tests.support import convolutions
from tests.support.bits import rough


def each_element(function, *operands, device):
    given = dict(zip(("x", "y"), operands, strict=False)) | {"out": np.empty(operands[0].shape, "f4")}
    return call(EachElement(function), given, Options(), device)[0]


def each_row(function, *operands, device):
    names = ("x", "mask") if "softmax" in function else ("x", "weight", "bias")
    given = dict(zip(names, operands, strict=False)) | {"out": np.empty(operands[0].shape, "f4")}
    return call(EachRow(function, 1e-5), given, Options(), device)[0]


def batch_norm(is_channels_last, x, statistics, device):
    out = np.empty(x.swapaxes(1, 2).shape, "f4").swapaxes(1, 2) if is_channels_last else np.empty(x.shape, "f4")
    given = dict(zip(("mean", "variance", "weight", "bias"), statistics, strict=True)) | {"x": x, "out": out}
    return call(BatchNorm(1e-5), given, Options(), device)[0]


def each_window(routine, x, device):
    shape = (*x.shape[:-1], np.prod([axis.results for axis in routine.axes]))
    places = {"places": np.empty(shape, "i8")} if routine.function == "max" else {}
    return call(routine, {"x": x, "out": np.empty(shape, "f4")} | places, Options(), device)[0]


def image_calls():
    x, statistics = rough(2, 19, 15 * 21), abs(rough(4, 19, seed=1))
    for is_channels_last in (False, True):
        yield partial(batch_norm, is_channels_last), x, statistics
    pooled, scaled = (Axis(15, 8, 3, 2, 1), Axis(21, 4, 0)), (Axis(15, 31, scale=15 / 31), Axis(21, 9, scale=21 / 9))
    for function, axes in (("max", pooled), ("mean", pooled), ("linear", scaled), ("cubic", scaled)):
        yield partial(each_window, EachWindow(function, axes, antialias=function == "linear")), x[:, :3]


def calls():
    """Each is a function, which takes `device`, and its arrays."""
    yield from image_calls()
    yield from convolutions.calls()
    x, rows = rough(1100), rough(2, 3, 75) / 64
    x[:5] = 0, -0.0, np.inf, -np.inf, np.nan
    for function in OF_ELEMENTS:
        yield partial(each_element, function), x, np.round(rough(1100, seed=1), 1)
    for function in OF_ROWS:
        yield partial(each_row, function), rows, rows[0, 0], rows[1, 1]
    yield partial(each_row, "safe_softmax"), rows, rows[:, :1] > 0
    yield partial(each_row, "layer_norm"), rows.swapaxes(1, 2)
