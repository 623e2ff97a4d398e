"""Routines for the sums of a correctly-rounded product before their rounding, so that machines can add them up.

A caller holds each sum as the words of a superaccumulator, along a last axis. Two such sums add word by word.
"""

from dataclasses import dataclass

from ..calls.recorder import Recorder
from ..calls.routine import Routine
from ..calls.views import View, as_records
from ..core.arithmetic import CORRECTLY_ROUNDED
from ..core.layout import ITEM_SIZES, SUPERACCUMULATOR
from .forms import Factor
from .kernels import ROUND_SUMS
from .operation import multiply
from .problem import result_shape

WORDS = ITEM_SIZES[SUPERACCUMULATOR] // ITEM_SIZES["int64"]


@dataclass(frozen=True)
class UnroundedProduct(Routine):
    """Gives the exact sums of a @ b, for real operands with a k above 0."""

    def record(self, recorder: Recorder) -> tuple[View]:
        a, b = recorder.views["a"], recorder.views["b"]
        words = recorder.new((*result_shape(a.shape, b.shape), WORDS), "int64")
        multiply(recorder, Factor(a), Factor(b), as_records(words, SUPERACCUMULATOR), mode=CORRECTLY_ROUNDED)
        return (words,)


@dataclass(frozen=True)
class RoundedSums(Routine):
    """Gives the float64 nearest to each of a vector of exact `sums`."""

    def record(self, recorder: Recorder) -> tuple[View]:
        sums = as_records(recorder.views["sums"], SUPERACCUMULATOR)
        result = recorder.new(sums.shape, "float64")
        recorder.launch(ROUND_SUMS, sums=sums, result=result)
        return (result,)
