"""Draws the report's plots, as PNG bytes. This is the only module of the report that needs matplotlib.

The plots show each mode's float64 result beside numpy's methods. The tables have the float32 results and the bounds.
"""

import io
import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Annotation
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import Bbox

from ...core.arithmetic import CORRECTLY_ROUNDED, DOUBLE_PRODUCT, FLOAT_BLOCK, FLOAT_PRODUCT
from ...core.device import Device
from .cases import CONDITIONED
from .inputs import FAMILIES
from .methods import DGEMM, NUMPY_FLOAT32, cd_of
from .survey import CaseResults, Survey
from .wording import digits, digits_text, shape_text, worst


class _Look(NamedTuple):
    """How a method appears in every plot."""

    label: str
    colour: str
    marker: str
    is_peer: bool = False

    def style(self, **changes: Any) -> dict[str, Any]:
        """Return matplotlib's options. A peer is dashed and hollow, so that a mode on the same path shows through."""
        line = {"mfc": "none", "linestyle": "--", "linewidth": 1.2} if self.is_peer else {"linewidth": 2.0}
        return {"color": self.colour, "marker": self.marker, **line, **changes}


# The modes that round their products are red and gold, and the others dark and light blue. Each pair differs in
# lightness, and every method has its own marker, so that no reader has to tell two methods apart by hue.
_ROUNDED_PRODUCTS = {
    cd_of(FLOAT_PRODUCT): _Look(FLOAT_PRODUCT, "#b5231b", "s"),
    cd_of(FLOAT_BLOCK): _Look(FLOAT_BLOCK, "#eeaa00", "v"),
    NUMPY_FLOAT32: _Look("numpy in float32", "black", "^", is_peer=True),
}
_EXACT_PRODUCTS = {
    cd_of(DOUBLE_PRODUCT): _Look(DOUBLE_PRODUCT, "#1747c2", "o"),
    cd_of(CORRECTLY_ROUNDED): _Look(CORRECTLY_ROUNDED, "#56c1e8", "D"),
    DGEMM: _Look("convert to float64, then DGEMM", "black", "x", is_peer=True),
}
_LOOKS = _ROUNDED_PRODUCTS | _EXACT_PRODUCTS

_SCALED_ERROR = "Worst error / Σ|a||b|"
_DOTS_PER_INCH = 200  # twice the size at which a page shows a plot, for sharp text on dense screens

# The plot of digits against condition number writes each method's name beside its line. This gives the index of the
# point that the name stands next to, and whether it goes to the left or to the right of that point.
_CONDITION_LABELS = {
    cd_of(FLOAT_PRODUCT): (1, "right"),
    cd_of(FLOAT_BLOCK): (2, "left"),
    NUMPY_FLOAT32: (3, "left"),
    cd_of(DOUBLE_PRODUCT): (3, "left"),
    DGEMM: (3, "right"),
}


def error_against_time(case: CaseResults, device: Device) -> bytes:
    """Draw one labelled point for each method, at its time and its worst error."""
    figure = Figure((7, 4.2), _DOTS_PER_INCH, layout="constrained")
    axes = figure.subplots()
    scale = _ErrorScale(case.methods[name].worst_scaled_error for name in _LOOKS)
    scale.draw(axes)
    points = {}
    for name, look in _LOOKS.items():
        milliseconds, height = case.milliseconds(name), scale.height(case.methods[name].worst_scaled_error)
        axes.plot(milliseconds, height, markersize=9, markeredgewidth=1.8 if look.is_peer else 0.5, **look.style())
        points[look] = (milliseconds, height)
    axes.set_xlim(0, 1.15 * max(map(case.milliseconds, _LOOKS)))
    axes.set_xlabel("Time of the whole call in ms (left is faster)")
    axes.set_ylabel(f"{_SCALED_ERROR} (lower is better)")
    if device.kind == "cpu":
        processor = f"{device.name}, {device.compute_units} thread{'s' * (device.compute_units > 1)}"
    else:
        processor = f"{device.name}, including copies (numpy runs on the CPU)"
    axes.set_title(f"Product of float32 matrices, {shape_text(case)}\n{processor}", fontsize=11, wrap=True)
    _tidy(axes)
    _label_points(figure, axes, points)
    return _png(figure)


def error_against_condition(survey: Survey) -> bytes:
    """Draw how many digits each method gets right as more and more of a sum cancels."""
    figure, cases = Figure((8, 4.8), _DOTS_PER_INCH, layout="constrained"), survey.of(CONDITIONED)
    axes = figure.subplots()
    exponents = [math.log10(case.median_condition) for case in cases]
    end = 0.0  # the exponent at which the last of the sloping lines has no digit left
    for name, look in _LOOKS.items():
        errors = [case.methods[name].worst_relative_error for case in cases]
        # A line leaves the axes where its error reaches the size of the result. An exact result has no place on them.
        heights = [-math.log10(error) if 0 < error < math.inf else math.nan for error in errors]
        axes.plot(exponents, heights, markersize=5.5, **look.style())
        if name in _CONDITION_LABELS:
            end = max(end, next((x for x, error in zip(exponents, errors, strict=True) if error >= 1), exponents[-1]))
            index, side = _CONDITION_LABELS[name]
            index = min(index, len(cases) - 1)
            text = look.label + " (dashed)" * look.is_peer
            _label(axes, text, (exponents[index], heights[index]), (9, 3) if side == "right" else (-9, -1))
    error = worst(cases, cd_of(CORRECTLY_ROUNDED), "worst_relative_error")
    reach = f"{digits_text(error)} digits up to {_power(round(exponents[-1]))}, the highest tested"
    _label(axes, f"{CORRECTLY_ROUNDED}: {reach}", (end + 1, min(digits(error), 16)), (-1, 12))
    ticks = range(0, round(end) + 1, 2)
    axes.set_xticks(ticks, map(_power, ticks))
    axes.set(xlim=(-0.5, end + 1), ylim=(0, 18), yticks=range(0, 17, 4))
    axes.set_xlabel("Condition number, Σ|a||b| / |Σab| (further right, more of the sum cancels)")
    axes.set_ylabel("Right digits in the worst result")
    axes.set_title(f"How many digits survive cancellation, in dot products of length {cases[0].k}", fontsize=11)
    _tidy(axes)
    return _png(figure)


def error_against_depth(survey: Survey) -> bytes:
    """Draw how the error changes with k: a row for each kind of input, and a column for each kind of product."""
    figure = Figure((8, 11), _DOTS_PER_INCH, layout="constrained")
    grid = figure.subplots(len(FAMILIES), 2, sharex=True)
    groups = {"Products rounded to float32": _ROUNDED_PRODUCTS, "Exact products": _EXACT_PRODUCTS}
    for column, (heading, looks) in zip(grid.T, groups.items(), strict=True):
        for axes, family in zip(column, FAMILIES, strict=True):
            _depth_panel(axes, survey.of(family), looks)
            axes.set_title(family.capitalize(), fontsize=10, loc="left")
        legend = column[0].legend(
            title=heading, loc="lower left", bbox_to_anchor=(0, 1.15), frameon=False, alignment="left", handlelength=3
        )
        legend.get_title().set_fontweight("bold")
        column[-1].set_xlabel("k, the length of the sum")
    figure.supylabel(f"{_SCALED_ERROR} (lower is better)", fontsize=11)
    return _png(figure)


def _depth_panel(axes: Axes, cases: Sequence[CaseResults], looks: dict[str, _Look]) -> None:
    scale = _ErrorScale(case.methods[name].worst_scaled_error for case in cases for name in looks)
    scale.draw(axes, most_ticks=5)
    depths = [case.k for case in cases]
    for index, (name, look) in enumerate(looks.items()):
        errors = [case.methods[name].worst_scaled_error for case in cases]
        heights = [scale.height(error) if error else math.nan for error in errors]
        # The first line is the widest, so that it still shows where the second lies on top of it.
        sizes = {"markersize": 4.5} if index else {"markersize": 6, "linewidth": 3.4}
        axes.plot(depths, heights, label=look.label, **look.style(**sizes))
        # Exact results are not joined to the line, and each method has its own lane in their band.
        exact = [k for k, error in zip(depths, errors, strict=True) if not error]
        lane = scale.height(0) + scale.band * ((index + 0.5) / len(looks) - 0.5) * 0.85
        axes.plot(exact, [lane] * len(exact), **look.style(markersize=4, linestyle="none"))
    axes.set_xscale("log")
    axes.minorticks_off()
    _tidy(axes)


class _ErrorScale:
    """A logarithmic vertical axis that spans some errors. Zero and infinity get shaded bands below and above it."""

    def __init__(self, errors: Iterable[float]) -> None:
        values = list(errors)
        exponents = [math.log10(error) for error in values if 0 < error < math.inf] or [-16.0, -7.0]
        margin = max(0.6, 0.1 * (max(exponents) - min(exponents)))
        self._low, self._high = min(exponents) - margin, max(exponents) + margin
        self.band = 0.22 * (self._high - self._low)  # a band's height, in decades
        self._bands = {error: text for error, text in ((0.0, "0 (exact)"), (math.inf, "overflow")) if error in values}

    def height(self, error: float) -> float:
        """Return the vertical coordinate at which an error is drawn."""
        if error == 0:
            return self._low - self.band / 2
        return math.log10(error) if error < math.inf else self._high + self.band / 2

    def draw(self, axes: Axes, most_ticks: int = 7) -> None:
        """Give the axes this scale's limits, ticks and bands."""
        exponents = MaxNLocator(most_ticks, steps=[1, 2, 3, 4, 5, 10], integer=True).tick_values(self._low, self._high)
        ticks = {float(x): _power(round(x)) for x in exponents if self._low <= x <= self._high}
        limits = [self._low, self._high]
        for error, text in self._bands.items():
            middle = self.height(error)
            ticks[middle] = text
            limits += [middle - self.band / 2, middle + self.band / 2]
            axes.axhspan(*limits[-2:], color="#ececec", linewidth=0)
        axes.set_yticks(list(ticks), list(ticks.values()))
        axes.set_ylim(min(limits), max(limits))


def _label_points(figure: Figure, axes: Axes, points: dict[_Look, tuple[float, float]]) -> None:
    """Put each label in the nearest place where it covers no point and no other label, and is inside the axes."""
    figure.draw_without_rendering()  # This fixes the layout, so that sizes can be compared in pixels.
    figure.set_layout_engine("none")
    radius = 6 * figure.dpi / 72
    taken = [Bbox([at, at]).padded(radius) for at in axes.transData.transform(list(points.values()))]
    beside = [(x, y) for y in (0, 4, -4, 9, -9) for x in (9, -9)]  # offsets in typographic points
    apart = [(x, sign * y) for y in range(16, 200, 6) for x in (16, -16) for sign in (1, -1)]
    for look, point in sorted(points.items(), key=lambda item: item[1]):
        text = look.label if look.is_peer else f"sdgemm {look.label}"
        for offset in beside + apart:
            label = _label(axes, text, point, offset)
            box = label.get_window_extent().padded(radius / 4)
            if not box.count_overlaps(taken) and axes.bbox.contains(*box.min) and axes.bbox.contains(*box.max):
                taken.append(box)
                break
            label.remove()
        else:
            _label(axes, text, point, offset := beside[0])
        if offset in apart:
            leader = {"arrowstyle": "-", "color": look.colour, "linewidth": 0.7, "shrinkB": 6}
            axes.annotate("", point, offset, textcoords="offset points", arrowprops=leader, zorder=1)


def _label(axes: Axes, text: str, point: tuple[float, float], offset: tuple[int, int]) -> Annotation:
    """Write text at an offset from a point, running away from the point, and return the annotation."""
    side = "left" if offset[0] > 0 else "right"
    return axes.annotate(text, point, offset, textcoords="offset points", ha=side, va="center")


def _power(exponent: int) -> str:
    return f"$10^{{{exponent}}}$" if exponent else "1"


def _tidy(axes: Axes) -> None:
    axes.grid(color="#e4e4e4", linewidth=0.6)
    axes.set_axisbelow(True)
    axes.spines[["top", "right"]].set_visible(False)


def _png(figure: Figure) -> bytes:
    file = io.BytesIO()
    figure.savefig(file, format="png", dpi=_DOTS_PER_INCH)
    return file.getvalue()
