"""The routines of a model's layers: functions, softmaxes, norms, linear layers and attention. They give float32.

Their caller, the reproducible block, has checked the arguments.
"""

from dataclasses import dataclass
from math import prod

from ..calls.recorder import Recorder
from ..calls.routine import Routine
from ..calls.views import View, broadcast, restrided, transposed
from ..core.arithmetic import DOUBLE_PRODUCT
from ..core.layout import ITEM_SIZES
from ..gemm.forms import Factor
from ..gemm.operation import multiply
from .kernels import EACH_ELEMENT, EACH_ROW, OF_ELEMENTS, OF_ROWS

LONGEST_ROW = 1 << 29  # that one launch can take


@dataclass(frozen=True)
class EachElement(Routine):
    """Writes out = function(x) or function(x, y). `out` has no gaps, and an operand lies as it does or is a number."""

    function: str

    def record(self, recorder: Recorder) -> tuple[View]:
        flat = {name: restrided(x, (prod(x.shape),), (ITEM_SIZES[x.dtype],)) for name, x in recorder.views.items()}
        recorder.launch(EACH_ELEMENT, **flat, function=OF_ELEMENTS.index(self.function))
        return (recorder.views["out"],)


@dataclass(frozen=True)
class EachRow(Routine):
    """Writes to `out` a softmax of `x` with a `mask`, or a norm with a `weight` and a `bias`, along the last axis.

    Those three broadcast, and may be left out.
    """

    function: str
    epsilon: float = 0.0

    def record(self, recorder: Recorder) -> tuple[View]:
        recorder.launch(EACH_ROW, **recorder.views, function=OF_ROWS.index(self.function), epsilon=self.epsilon)
        return (recorder.views["out"],)


@dataclass(frozen=True)
class Linear(Routine):
    """Gives x weightᵀ + bias, with the bits of `sdgemm` on a CD that holds the bias in each row."""

    def record(self, recorder: Recorder) -> tuple[View]:
        x, weight, bias = (recorder.views[name] for name in ("x", "weight", "bias"))
        out = recorder.new((*x.shape[:-1], *bias.shape), "float32")
        recorder.convert(bias, wide_bias := recorder.temporary(bias.shape, "float64"))
        factors, biases = (Factor(x), Factor(transposed(weight))), broadcast(wide_bias, out.shape)
        multiply(recorder, *factors, None, c=out, cd_in=biases, mode=DOUBLE_PRODUCT, scalars=(1, 1))
        return (out,)


@dataclass(frozen=True)
class Attention(Routine):
    """Writes out = softmax(scale * q kᵀ + mask) v, or with no `v`, that softmax. q has all of out's batch axes."""

    scale: float

    def record(self, recorder: Recorder) -> tuple[View]:
        views = recorder.views
        q, k, v, out = views["q"], views["k"], views.get("v"), views["out"]
        scores = recorder.temporary((*out.shape[:-1], k.shape[-2]), "float32") if v else out
        multiply(
            recorder, Factor(q), Factor(transposed(k)), None, c=scores, mode=DOUBLE_PRODUCT, scalars=(self.scale, 0)
        )
        softmax = OF_ROWS.index("safe_softmax")
        recorder.launch(EACH_ROW, x=scores, mask=views.get("mask"), out=scores, function=softmax, epsilon=0)
        if v:
            multiply(recorder, Factor(scores), Factor(v), None, c=out, mode=DOUBLE_PRODUCT)
        return (out,)
