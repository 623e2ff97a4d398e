"""Sums aᵀWa, aᵀWb and the diagonal of bᵀWb exactly, on the device, for `lstsq`.

Correctly-rounded products give exact sums of float32 data. Anything wider is first cut into float32 slices, a block of
rows at a time. One pass over the rows takes one band of exponents in each factor, and ordinary data has only band 0.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...calls.call import call
from ...calls.options import Options
from ...calls.placement import Demand
from ...calls.recorder import Recorder
from ...calls.routine import ROWS, Routine
from ...calls.views import View, as_columns, as_records, checked_shape, part, restrided, transposed
from ...core.arithmetic import CORRECTLY_ROUNDED, SEGMENT, ceil_div
from ...core.layout import SUPERACCUMULATOR, Axis
from ...core.triangle import EVERYTHING, UPPER
from ...gemm.forms import Factor
from ...gemm.operation import multiply
from ..labels import column_name
from .digits import DIGIT_BITS, Digits
from .kernels import (
    ADD_DIGITS,
    BAND_BIAS,
    BAND_WIDTH,
    BANDS,
    CUT_SLICES,
    SHORT_DIGITS,
    TOTAL,
    TOTAL_BYTES,
    WEIGHT_NEGATIVE,
    WEIGHT_NOT_FINITE,
)

_PRODUCTS = ("aa", "ab", "bb")  # Each names its left factor, which takes the weights, and then its right one.
_FACTORS = (("a", 0), ("a", 1), ("b", 0), ("b", 1))  # an argument, and its side: 0 is the left
_SLICE_BYTES = {"cpu": 32 << 20, "gpu": 512 << 20}  # the most that a block's slices take
_FLOAT_BITS, _DOUBLE_BITS = 24, 53

Shapes = tuple[tuple[int, ...], tuple[int, ...]]  # of a and of b


class NormalEquations(NamedTuple):
    """The exact sums of some rows, in units of 2 ** LOWEST_EXPONENT."""

    aa: Digits  # n x n
    ab: Digits  # n x k
    bb: Digits  # 1 x k


def merged(*parts: NormalEquations) -> NormalEquations:
    """Return the sums of all the parts' rows."""
    return NormalEquations(*map(Digits.total, zip(*parts, strict=True)))


def sum_rows(
    given: dict[str, Any], options: Options, device: Any, labels: Mapping[str, Any]
) -> tuple[NormalEquations, Shapes]:
    """Return the sums of a, b and any weights, and the shapes of a and b. `labels` has those of their columns."""
    shapes, found, *totals, places = call(SumsOfBands(), given, options, device)
    findings = dict(zip(_FACTORS, _on_host(found).view(np.uint32)[:, 0].tolist(), strict=True))
    if any(bits & WEIGHT_NOT_FINITE for bits in findings.values()):
        raise ValueError("weights holds NaN or Inf. Pass finite weights, with 0 for a row that should not count.")
    if any(bits & WEIGHT_NEGATIVE for bits in findings.values()):
        raise ValueError("weights holds a negative number. Pass weights of 0 or more.")
    aa_marks, _, bb_marks = (_on_host(x).view(np.int16)[..., SHORT_DIGITS] for x in totals)
    _check_finite("a", aa_marks.diagonal(), labels["a"])
    _check_finite("b", bb_marks[0], labels["b"])
    sums = dict(zip(_PRODUCTS, map(_digits, _PRODUCTS, totals, places), strict=True))

    def has(name: str, side: int, band: int) -> bool:
        return not band or bool(findings[name, side if "weights" in given else 0] >> BANDS.index(band) & 1)

    for bands in product(*([x for x in BANDS if has("a", side, x) or has("b", side, x)] for side in (0, 1))):
        wanted = tuple(name for name in _PRODUCTS if all(map(has, name, (0, 1), bands)))
        if any(bands) and wanted:
            _, _, *totals, places = call(SumsOfBands(bands, wanted), given, options, device)
            for name, total, place in zip(wanted, totals, places, strict=True):
                sums[name] = Digits.total([sums[name], _digits(name, total, place)])
    return NormalEquations(**sums), shapes


def _check_finite(name: str, marks: NDArray[np.int16], labels: Any) -> None:
    if marks.any():
        raise ValueError(
            f"{name} holds NaN or Inf in {column_name(int(marks.argmax()), labels)}. Pass finite numbers, or "
            "give such rows a weight of 0."
        )


def _on_host(result: Any) -> NDArray[Any]:
    return result if isinstance(result, np.ndarray) else np.from_dlpack(result)


def _digits(name: str, totals: Any, place: int) -> Digits:
    """Return one product's totals, of which `aa` has only the upper triangle."""
    words = _on_host(totals).view(np.uint64)
    # Most digits are 0 in every total. Finding the others first saves transposing them all.
    of_columns = np.bitwise_or.reduce(words, axis=0)
    used = np.flatnonzero(np.bitwise_or.reduce(of_columns, axis=0).view(np.int16))
    first, last = (int(used[0]), int(used[-1])) if used.size else (0, 0)
    planes = np.ascontiguousarray(words.view(np.int16)[..., first : last + 1].transpose(2, 0, 1))
    if name == "aa":
        planes = np.where(np.tri(planes.shape[1], dtype=bool), planes.transpose(0, 2, 1), planes)
    return Digits.trimmed(planes, place + first)


@dataclass(frozen=True)
class SumsOfBands(Routine):
    """Sums the `wanted` products, over the terms whose left and right factors lie in these `bands`.

    It gives the shapes of a and b, the findings of each factor, the totals of each product, and the place of each
    product's lowest digit.
    """

    bands: tuple[int, ...] = (0, 0)
    wanted: tuple[str, ...] = _PRODUCTS
    activity = "Fitting"

    def paired_axes(self, dimensions: Mapping[str, int]) -> list[tuple[Axis, Axis]]:
        rows = [(name, ROWS if name == "a" else -count) for name, count in dimensions.items()]
        return [(first, second) for index, first in enumerate(rows) for second in rows[index + 1 :]]

    def record(self, recorder: Recorder) -> list[Any]:
        data = _checked(recorder.views)
        (rows, n), k = data["a"].shape, data["b"].shape[1]
        size = 4 * rows * (n + k)
        device = recorder.use_one_device(Demand(size * n // 2, size, CORRECTLY_ROUNDED))
        shapes = {"aa": (n, n), "ab": (n, k), "bb": (1, k)}
        findings = _zeros(recorder, (len(_FACTORS), 1))
        totals = {name: _zeros(recorder, (*shapes[name], TOTAL_BYTES // 8)) for name in self.wanted}

        # Without weights, the two sides of one band are the same slices.
        is_shared = "weights" not in data and self.bands[0] == self.bands[1]
        sides = {name: [(name[side], 0 if is_shared else side) for side in (0, 1)] for name in self.wanted}
        cuts = {x: _Cut.of(data, *x, self.bands[x[1]]) for pair in sides.values() for x in pair}
        counts = {name: [cuts[x].slices for x in pair] for name, pair in sides.items()}
        sums = {"aa": n * n, "ab": n * k * counts.get("ab", [0, 0])[1], "bb": k * prod(counts.get("bb", [0]))}
        scratch = recorder.temporary((max(sums[name] for name in self.wanted),), SUPERACCUMULATOR)

        widths = {
            (name, side): (cut.slices, data[name].shape[1])
            for (name, side), cut in cuts.items()
            if cut.bits or not recorder.is_in_reach(data[name])
        }
        room = min(_SLICE_BYTES[device.kind], device.max_allocation // 4)
        room = room if recorder.memory_limit is None else min(room, recorder.memory_limit // 4)
        row_bytes = sum(4 * slices * columns for slices, columns in widths.values())
        length = max(1, room // row_bytes if row_bytes else rows)
        length = max(1, rows) if length >= rows else length - length % SEGMENT or length
        areas = {factor: recorder.temporary((length, *width), "float32") for factor, width in widths.items()}

        for views in recorder.in_blocks(length, *data.values()):
            block, slices = dict(zip(data, views, strict=True)), {}
            for factor, cut in cuts.items():
                found = part(findings, slice(at := _FACTORS.index(factor), at + 1))
                slices[factor] = cut.record(recorder, block[factor[0]], block.get("weights"), areas.get(factor), found)
            for name, (left, right) in sides.items():
                if all(shapes[name]):
                    _add_product(recorder, name, slices[left], slices[right], scratch, as_records(totals[name], TOTAL))
        places = tuple(sum(cuts[x].exponent for x in pair) // DIGIT_BITS for pair in sides.values())
        return [(recorder.views["a"].shape, recorder.views["b"].shape), findings, *totals.values(), places]


def _checked(views: Mapping[str, View]) -> dict[str, View]:
    """Check the arguments' types and shapes, and return each as a matrix."""
    rows, data = checked_shape("a", views["a"], 2, real=True)[0], {}
    for name, view in views.items():
        is_vector = name == "weights" or (name == "b" and len(view.shape) == 1)
        if checked_shape(name, view, 1 if is_vector else 2, real=True)[0] != rows:
            raise ValueError(f"{name} has shape {view.shape}. To go with a it needs {rows} rows.")
        data[name] = as_columns(view, 1) if is_vector else view
    return data


def _zeros(recorder: Recorder, shape: tuple[int, ...]) -> View:
    """Return a result of float64 zeros that the host can read. Kernels use its bytes as integers."""
    if recorder.has_resident_memory:
        view = recorder.new(shape, "float64")
    else:
        view = recorder.temporary(shape, "float64", counted=False)
    width = prod(shape[1:])
    recorder.fill(restrided(view, (shape[0], width), (8 * width, 8)), 0.0)
    return view


class _Cut(NamedTuple):
    """How one factor becomes float32 slices."""

    bits: int  # the significant bits of its elements, or 0 if they are taken as they are
    band: int
    is_weighted: bool

    @classmethod
    def of(cls, data: Mapping[str, View], name: str, side: int, band: int) -> "_Cut":
        is_weighted = "weights" in data and side == 0
        if "weights" not in data and data[name].dtype != "float64":
            return cls(0, band, False)
        terms = (name, "weights")[: 1 + is_weighted]
        return cls(sum(_DOUBLE_BITS if data[x].dtype == "float64" else _FLOAT_BITS for x in terms), band, is_weighted)

    @property
    def slices(self) -> int:
        return max(1, ceil_div(self.bits, _FLOAT_BITS))

    @property
    def exponent(self) -> int:
        """The power of two by which the slices' sum must be multiplied."""
        return self.band * BAND_WIDTH - BAND_BIAS if self.bits else 0

    def record(self, recorder: Recorder, block: View, weights: View | None, area: View | None, findings: View) -> View:
        """Record the cutting of a block into `area`, and return the slices, with the axes row, slice and column."""
        if area is None:
            (rows, columns), (row_stride, column_stride) = block.shape, block.layout.strides
            return restrided(block, (rows, 1, columns), (row_stride, 0, column_stride))
        area = part(area, slice(block.shape[0]))
        if self.bits:
            parameters = {
                "band": self.band,
                "slice_bits": ceil_div(self.bits, self.slices),
                "is_weighted": self.is_weighted,
            }
            recorder.launch(CUT_SLICES, data=block, weights=weights, result=area, findings=findings, **parameters)
        else:
            recorder.convert(block, _slice(area, 0))
        return area


def _slice(slices: View, index: int) -> View:
    """Return one slice, as a matrix."""
    strides = slices.layout.strides
    return restrided(slices, slices.shape[::2], strides[::2], index * strides[1])


def _permuted(view: View, *axes: int) -> View:
    return restrided(view, tuple(view.shape[x] for x in axes), tuple(view.layout.strides[x] for x in axes))


def _add_product(recorder: Recorder, name: str, left: View, right: View, scratch: View, totals: View) -> None:
    """Record the products of all pairs of a block's slices, and their addition to the totals."""
    (rows, lefts, n), (_, rights, k), size = left.shape, right.shape, scratch.layout.strides[0]
    if name == "bb":  # Each column of b is a member of a batch.
        sums = restrided(scratch, (1, k, lefts, rights), (0, lefts * rights * size, rights * size, size))
        factors = Factor(_permuted(left, 2, 1, 0)), Factor(_permuted(right, 2, 0, 1))
        multiply(recorder, *factors, restrided(sums, sums.shape[1:], sums.layout.strides[1:]), mode=CORRECTLY_ROUNDED)
        recorder.launch(ADD_DIGITS, sums=sums, totals=totals)
        return
    # b's slices stand side by side, so that a is read once. a's take turns, so that n x n superaccumulators suffice.
    if name == "aa":
        together, triangle, others = 1, UPPER, [_slice(right, index) for index in range(rights)]
    else:
        together, triangle, others = (
            rights,
            EVERYTHING,
            [restrided(right, (rows, rights * k), right.layout.strides[::2])],
        )
    results = restrided(scratch, (n, together * k), (together * k * size, size))
    sums = restrided(scratch, (n, k, 1, together), (together * k * size, size, 0, k * size))
    for index, other in product(range(lefts), others):
        factors = Factor(transposed(_slice(left, index))), Factor(other)
        multiply(recorder, *factors, results, mode=CORRECTLY_ROUNDED, triangle=triangle)
        recorder.launch(ADD_DIGITS, triangle, sums=sums, totals=totals)
