"""Finds out whether a call's outputs share memory with its other arguments.

That depends on their addresses. So a prepared call holds a Guard for each pair that could overlap, and each run
tests it.
"""

from typing import NamedTuple

from ..arrays.base import OUTPUT_NAMES, Arrays
from ..arrays.overlap import overlap, overlaps_itself
from ..core.layout import ITEM_SIZES, Layout, extent
from .recorder import Recorder


class Guard(NamedTuple):
    """An argument that the call writes, and another that it uses."""

    written: int  # the slot of the first
    other: int  # the slot of the second
    nearest: int  # They can overlap only if the first's address less the other's lies between these two.
    farthest: int
    layouts: tuple[Layout, Layout]
    refusal: str | None  # the error if they overlap, or None if the second is an input, which can be copied


def find_guards(recorder: Recorder) -> list[Guard]:
    """Return the guards of a recorded call. Raise a ValueError for an output that cannot be written at all."""
    guards = []
    for name, view in recorder.views.items():
        if view.slot not in recorder.written_slots:
            continue
        if not view.writable:
            cure = "Leave it out, and use the result" if recorder.immutable else "Pass a writable copy"
            raise ValueError(f"{name} is read-only. {cure}.")
        if overlaps_itself(view.layout):
            raise ValueError(f"{name} has strides {view.layout.strides}, so its elements overlap. Pass a copy.")
        for other_name, other in recorder.views.items():
            layouts = view.layout, other.layout
            if other is view or other.slot not in recorder.used_slots or any(0 in x.shape for x in layouts):
                continue
            (low, span), (other_low, other_span) = (extent(x.shape, x.strides, ITEM_SIZES[x.dtype]) for x in layouts)
            refusal = "c overlaps cd in memory. Pass separate arrays." if other_name in OUTPUT_NAMES else None
            window = other_low - low - span, other_low - low + other_span
            guards.append(Guard(view.slot, other.slot, *window, layouts, refusal))
    return guards


def overwritten_inputs(guards: list[Guard], arrays: Arrays) -> tuple[int, ...]:
    """Return the slots of the inputs that share memory with an output. Raise a ValueError if two outputs do."""
    slots: tuple[int, ...] = ()
    for written, other, nearest, farthest, layouts, refusal in guards:
        here, there = arrays.locate(written), arrays.locate(other)
        if nearest < here[1] - there[1] < farthest and overlap(layouts[0], here, layouts[1], there):
            if refusal:
                raise ValueError(refusal)
            slots += (other,) * (other not in slots)
    return slots
