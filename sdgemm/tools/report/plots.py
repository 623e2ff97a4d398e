"""Draws the report's plots, as PNG bytes. A mode has the same colour in all of them."""

import io
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from ...core.arithmetic import MODES
from .cases import CONDITIONED
from .inputs import FAMILIES
from .methods import DGEMM, NUMPY_FLOAT32, c_of, cd_of
from .survey import CaseResults, Survey
from .wording import number

DEPTH_PLOT, CONDITION_PLOT, SPEED_PLOT = "error-against-k.png", "error-against-condition.png", "speed-against-error.png"

_MODE_COLOURS = ("#d55e00", "#0072b2", "#009e73", "#e69f00")  # colours that colour-blind readers can tell apart
_STYLES: dict[str, dict[str, Any]] = {
    **{cd_of(mode): {"color": x, "marker": "o"} for mode, x in zip(MODES, _MODE_COLOURS, strict=False)},
    **{c_of(mode): {"color": x, "marker": "s", "mfc": "none"} for mode, x in zip(MODES, _MODE_COLOURS, strict=False)},
    NUMPY_FLOAT32: {"color": "#cc79a7", "marker": "^"},
    DGEMM: {"color": "#333333", "marker": "x"},
}
_WIDE = [*map(cd_of, MODES), DGEMM]
_NARROW = [*map(c_of, MODES), NUMPY_FLOAT32]
_BOUND: dict[str, Any] = {"linestyle": "--", "linewidth": 1.0}
_FLOOR = 1e-20  # Smaller errors are drawn at this value, since a logarithmic axis has no zero.
_SCALED = "worst error / Σ|a||b|"


def error_against_depth(survey: Survey) -> bytes:
    figure = Figure((15, 8), layout="constrained")
    grid = figure.subplots(2, len(FAMILIES), sharex=True, sharey="row")
    for row, names, kind in zip(grid, (_WIDE, _NARROW), ("float64", "float32"), strict=True):
        for axes, family in zip(row, FAMILIES, strict=True):
            cases = survey.of(family)
            _curves(axes, [case.k for case in cases], cases, names, "worst_scaled_error", "worst_scaled_bound")
            axes.set_xscale("log", base=2)
            axes.set_xticks([case.k for case in cases][1::2])
            axes.set_title(family)
        row[0].set_ylabel(f"{kind} results: {_SCALED}")
        _legend(row[-1], names)
    for axes in grid[-1]:
        axes.set_xlabel("k")
    figure.suptitle(f"Error against k. Errors below {_FLOOR:g}, and none at all, are drawn at {_FLOOR:g}.")
    return _png(figure)


def error_against_condition(survey: Survey) -> bytes:
    figure, cases = Figure((12, 5.5), layout="constrained"), survey.of(CONDITIONED)
    pair, conditions = figure.subplots(1, 2, sharey=True), [case.median_condition for case in cases]
    for axes, names, kind in zip(pair, (_WIDE, _NARROW), ("float64", "float32"), strict=True):
        _curves(axes, conditions, cases, names, "worst_relative_error", "worst_relative_bound")
        axes.set(xscale="log", xlabel="condition number, Σ|a||b| / |Σab|", title=f"{kind} results")
        axes.set_xticks(10.0 ** np.arange(0, 31, 5))
        axes.axhline(1, color="black", linewidth=0.7)
        axes.annotate("no digit is right above this line", (conditions[-1], 0.3), ha="right", va="top")
        _legend(axes, names, "upper left", (0, 1))
    pair[0].set_ylabel("worst error / |exact result|")
    figure.suptitle(f"Error against condition number, at k = {cases[0].k}")
    return _png(figure)


def speed_against_error(case: CaseResults) -> bytes:
    figure = Figure((9, 5), layout="constrained")
    axes = figure.subplots()
    for name, measures in case.methods.items():
        error = min(max(measures.worst_scaled_error, _FLOOR), 1)
        label = name + f" (error {number(measures.worst_scaled_error)})" * (error != measures.worst_scaled_error)
        axes.plot(error, case.gflops(name), linestyle="none", markersize=10, mew=2, label=label, **_STYLES[name])
    axes.set(xscale="log", xlabel=f"{_SCALED} (left is better)")
    axes.set(ylabel="GFLOP/s of the whole call", ylim=(0, 1.1 * max(map(case.gflops, case.methods))))
    axes.grid(alpha=0.3)
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False, labelspacing=1)
    batch = f"{case.members} of " * (case.members > 1)
    axes.set_title(f"Speed against error, at {batch}{case.m} x {case.n} x {case.k}")
    return _png(figure)


def _curves(
    axes: Axes, x: Sequence[float], cases: Sequence[CaseResults], names: Sequence[str], error: str, bound: str
) -> None:
    """Draw each named method's error and, dashed, its bound. `error` and `bound` name fields of Measures."""
    for index, name in enumerate(names):
        errors, bounds = (np.array([getattr(case.methods[name], y) for case in cases]) for y in (error, bound))
        # Markers shrink from curve to curve, so that curves which coincide all show.
        axes.plot(x, np.maximum(errors, _FLOOR), markersize=max(3, 8 - 1.3 * index), linewidth=1.4, **_STYLES[name])
        axes.plot(x, np.where(bounds > 0, bounds, np.nan), color=_STYLES[name]["color"], **_BOUND)
    axes.set_yscale("log")
    axes.grid(alpha=0.3)


def _legend(axes: Axes, names: Sequence[str], corner: Any = "center left", at: tuple[float, float] = (1, 0.5)) -> None:
    handles = [Line2D([], [], label=name, **_STYLES[name]) for name in names]
    handles.append(Line2D([], [], color="grey", label="proved bound", **_BOUND))
    axes.legend(handles=handles, loc=corner, bbox_to_anchor=at, frameon=False)


def _png(figure: Figure) -> bytes:
    file = io.BytesIO()
    figure.savefig(file, format="png", dpi=100)
    return file.getvalue()
