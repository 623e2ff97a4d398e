"""The routines of batch norm, pooling and interpolation. Their caller has checked the arguments."""

from dataclasses import dataclass
from typing import NamedTuple

from ..calls.recorder import Recorder
from ..calls.routine import Routine
from ..calls.views import View, restrided, transposed
from .kernels import BATCH_NORM, EACH_WINDOW, OF_WINDOWS


@dataclass(frozen=True)
class BatchNorm(Routine):
    """Normalises x[image, channel, place] into `out`, by each channel's `mean`, `variance`, `weight` and `bias`.

    The last two may be left out.
    """

    epsilon: float

    def record(self, recorder: Recorder) -> tuple[View]:
        out = recorder.views["out"]
        by_element = out.shape[2] == 1 or out.layout.broadcast_strides[1] < out.layout.broadcast_strides[2]
        views = {
            name: x if len(x.shape) == 3 else restrided(x, (*x.shape, 1), (*x.layout.broadcast_strides, 0))
            for name, x in recorder.views.items()
        }
        views = {name: transposed(x) if by_element else x for name, x in views.items()}
        recorder.launch(BATCH_NORM, **views, epsilon=self.epsilon, by_element=int(by_element))
        return (out,)


class Axis(NamedTuple):
    """How windows lie along one axis, which has `length` elements and `results` results."""

    length: int = 1
    results: int = 1
    size: int = 1  # of a pooling window, or 0 for adaptive pooling
    stride: int = 1
    padding: int = 0
    dilation: int = 1
    scale: float = -1.0  # the distance between an interpolation's results, in elements, or -1 to copy along this axis


@dataclass(frozen=True)
class EachWindow(Routine):
    """Pools or interpolates `x` into `out`. The last axis of each is a flattened box of up to three `axes`.

    "max" also writes `places`, the int64 position of each maximum.
    """

    function: str
    axes: tuple[Axis, ...]
    counts_padding: bool = False
    divisor: int = 0  # of a mean, or 0 for the number of its terms
    aligns_corners: bool = False
    antialias: bool = False

    def record(self, recorder: Recorder) -> tuple[View, ...]:
        axes = (Axis(),) * (3 - len(self.axes)) + self.axes
        recorder.launch(
            EACH_WINDOW,
            **recorder.views,
            **{f"{name}{n}": value for n, axis in enumerate(axes) for name, value in axis._asdict().items()},
            function=OF_WINDOWS.index(self.function),
            counts_padding=int(self.counts_padding),
            divisor=self.divisor,
            aligns_corners=int(self.aligns_corners),
            antialias=int(self.antialias),
        )
        return tuple(recorder.views[name] for name in ("out", "places") if name in recorder.views)
