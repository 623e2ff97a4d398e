"""A model's functions, softmaxes, norms, linear layers and attention. Their results are float32.

Their caller, sdgemm.torch.reproducible, has checked the arguments.
"""

from math import prod

from ...core.arithmetic import DOUBLE_FACTOR, DOUBLE_PRODUCT
from ...core.launch import split_scalars
from ...core.layout import ITEM_SIZES
from ...core.problem import Operand, Problem, Request, make_problem, simplify
from ...families.model import EachElement, EachRow
from ..recorder import Recorder
from ..views import Factor, View, as_rows, restrided, transposed

LONGEST_ROW = 1 << 29  # that one launch can take


def each_element(recorder: Recorder, function: str) -> tuple[View]:
    """out = function(x) or function(x, y). `out` has no gaps, and an operand lies as it does or has one element."""
    x, out = recorder.views["x"], recorder.views["out"]
    y = recorder.views.get("y", x)

    def flat(view: View) -> Operand:
        dtype, shape, *_ = view.layout
        return Operand(dtype, (0, 0, 0, ITEM_SIZES[dtype] * (prod(shape) > 1), 0))

    arrays = flat(x), flat(y), None, None, None, None, flat(out), None
    problem = Problem(DOUBLE_FACTOR, (1, 1, 1, prod(out.layout.shape), 1), arrays)
    recorder.add(problem, x, y, None, None, None, None, out, step=EachElement(function))
    return (out,)


def each_row(recorder: Recorder, function: str) -> tuple[View]:
    """Along the last axis of x. `second` is a mask or weights, and broadcasts, as `bias` does. alpha is epsilon."""
    views = recorder.views
    _add_rows(recorder, function, views["x"], views.get("second"), views.get("bias"), views["out"])
    return (views["out"],)


def linear(recorder: Recorder) -> tuple[View]:
    """A new x weightᵀ + bias, with the bits of `sdgemm` on a CD that holds the bias in each row."""
    x, weight, bias = recorder.views["x"], transposed(recorder.views["weight"]), recorder.views["bias"]
    shape = (*x.layout.shape[:-1], *bias.layout.shape)
    wide, out = recorder.temporary((1, shape[-1]), "float64"), recorder.new(shape, "float32")
    recorder.convert(as_rows(bias, 1), wide)
    rows = restrided(wide, shape, (*[0] * (len(shape) - 1), ITEM_SIZES["float64"]))
    layouts = x.layout, weight.layout, rows.layout, out.layout
    request = Request(
        DOUBLE_PRODUCT, *layouts, reads_operands=True, reads_cd=True, writes_cd=False, writes_c=True, new_cd=False
    )
    recorder.add(make_problem(request)[0], x, weight, None, None, rows, None, out, scalars=split_scalars(1.0, 1.0))
    return (out,)


def attention(recorder: Recorder, scale: float) -> tuple[View]:
    """softmax(scale * q kᵀ + mask) v, for a block whose scores fit in memory. q has all of out's batch axes."""
    k, v, out = (recorder.views[name] for name in ("k", "v", "out"))
    scores = recorder.temporary((*out.layout.shape[:-1], k.layout.shape[-2]), "float32")
    _add_weights(recorder, scale, scores)
    recorder.product(Factor(scores), Factor(v), None, c=out, mode=DOUBLE_PRODUCT)
    return (out,)


def attention_weights(recorder: Recorder, scale: float) -> tuple[View]:
    """Record out = softmax(scale * q kᵀ + mask), which is `attention` without its last product."""
    _add_weights(recorder, scale, recorder.views["out"])
    return (recorder.views["out"],)


def _add_weights(recorder: Recorder, scale: float, out: View) -> None:
    q, k = recorder.views["q"], recorder.views["k"]
    recorder.product(Factor(q), Factor(transposed(k)), None, c=out, mode=DOUBLE_PRODUCT, alpha=scale)
    _add_rows(recorder, "safe_softmax", out, recorder.views.get("mask"), None, out)


def _add_rows(recorder: Recorder, function: str, x: View, second: View | None, bias: View | None, out: View) -> None:
    shape = (1, *out.layout.shape)

    def rows(view: View) -> Operand:
        dtype, lengths, strides, *_ = view.layout
        steps = [stride * (length > 1) for length, stride in zip(lengths, strides, strict=True)]
        *down, along = [0] * (len(shape) - len(steps)) + steps
        return Operand(dtype, (*down, 0, along))

    arrays = rows(x), rows(x), second and rows(second), bias and rows(bias), None, None, rows(out), None
    problem = simplify(Problem(DOUBLE_FACTOR, (*shape[:-1], 1, shape[-1]), arrays))
    recorder.add(problem, x, x, second, bias, None, None, out, step=EachRow(function))
