"""The kernels of the statistics, other than their products (kernels/statistics)."""

from ctypes import c_double, c_int32
from math import prod
from typing import Any

from ..core.arithmetic import GROUP, SEGMENT, ceil_div
from ..core.device import Device
from ..core.kernel_spec import Grid, KernelSpec, Lengths, Values, elementwise
from ..core.layout import record_type

_ROW_COST = 64  # what one row of one column, or of one pair, costs at worst, in multiply-adds of a large product


def _formula(function: str, inputs: str, **parameters: Any) -> tuple[str, KernelSpec]:
    """Describe a function of formulas.cl, which takes an element of each input and then the parameters."""
    arguments = [*(f"ELEMENT({name})" for name in inputs.split()), *(f"args->{name}" for name in parameters)]
    macros = {"FORMULA": f"{function}({', '.join(arguments)})"}
    return function, elementwise("statistics/formulas", inputs, parameters=parameters, macros=macros)


FORMULAS = dict(
    [
        _formula("Sum", "x y"),
        _formula("Product", "x y"),
        _formula("Quotient", "dividend divisor"),
        _formula("OneUnlessNan", "x"),
        _formula("WeightedDeviation", "data mean weight", power=c_int32, skips_nan=c_int32),
        _formula("AboutOwnMeans", "products x_sum y_sum weight"),
        _formula("UnlessInvalid", "variation invalid_weights"),
        _formula("SquaredDeviations", "squares sum weight variation", least_share=c_double, is_weighted=c_int32),
        _formula(
            "Covariance", "products x_squares y_squares weight squared_weights", ddof=c_double, is_weighted=c_int32
        ),
        _formula("Correlation", "products x_squares y_squares"),
    ]
)


def _exact_statistic(function: str, inputs: str) -> KernelSpec:
    """Describe a function of moments.cl. The counts are the call's scalars, so they change with no new preparation."""
    arguments = ", ".join(("args", *(f"SUM({name})" for name in inputs.split())))
    macros = {"STATISTIC": f"{function}({arguments})"}
    return elementwise("statistics/moments", inputs, scalars=("count", "divisor"), macros=macros)


EXACT_MEAN = _exact_statistic("ExactMean", "x_sum")
EXACT_COVARIANCE = _exact_statistic("ExactCovariance", "products x_sum y_sum")
EXACT_CORRELATION = _exact_statistic("ExactCorrelation", "products x_sum y_sum x_squares y_squares")
MERGE = elementwise("statistics/merge", "first second")


def _one_thread_each(items: int, lengths: Lengths, device: Device) -> Grid:
    return Grid(1 if device.kind == "cpu" else min(128, device.max_threads), items, _ROW_COST * prod(lengths.values()))


def _inspection_grid(lengths: Lengths, values: Values, device: Device) -> Grid:
    return _one_thread_each(ceil_div(lengths["row"], SEGMENT) * lengths["column"], lengths, device)


def _inspection(of_weights: bool, arrays: str, **parameters: Any) -> KernelSpec:
    """Describe a kernel of inspect.cl, which looks for invalid weights or else for columns that vary."""
    return KernelSpec(
        file="statistics/inspect",
        grid=_inspection_grid,
        axes="row column",
        cut_multiples={"row": SEGMENT},
        reads=dict.fromkeys(arrays.split(), "row column"),
        updates={"findings": "row column"},  # It has one row.
        parameters=parameters,
        macros={"OF_WEIGHTS": of_weights, "SEGMENT_ROWS": SEGMENT},
    )


INSPECT_WEIGHTS = _inspection(True, "weights")
INSPECT_VARIATION = _inspection(False, "data mean weights", skips_nan=c_int32)

SUMMARY = record_type("summary", 18 * 8)  # all that cov and corr need to know of some rows of a pair of columns


def _recomputation_grid(lengths: Lengths, values: Values, device: Device) -> Grid:
    return _one_thread_each(lengths["piece"] * lengths["row"] * lengths["column"], lengths, device)


def _recomputation(summed_axis: str, **inputs: str) -> KernelSpec:
    """Describe a kernel of recompute.cl. Its `row` and `column` are those of the results."""
    return KernelSpec(
        file="statistics/recompute",
        grid=_recomputation_grid,
        batch_axes="piece",
        axes=f"row column {summed_axis}",
        whole=summed_axis,
        reads={**inputs, "marked": "row column"},
        writes={"target": "row column"},
        takes_triangle=True,
        parameters={"ddof": c_double, "is_correlation": c_int32, "skips_nan": c_int32},
        variants={"to_summaries": (0, 1)},
        macros={"FROM_ROWS": summed_axis == "observation", "SEGMENT_ROWS": SEGMENT, "GROUP": GROUP},
        slowness=_ROW_COST,
    )


RECOMPUTE_FROM_ROWS = _recomputation("observation", x="observation row", y="observation column", weights="observation")
RECOMPUTE_FROM_SUMMARIES = _recomputation("part", summaries="part row column")

KERNELS = (
    *FORMULAS.values(),
    *(EXACT_MEAN, EXACT_COVARIANCE, EXACT_CORRELATION, MERGE),
    *(INSPECT_WEIGHTS, INSPECT_VARIATION, RECOMPUTE_FROM_ROWS, RECOMPUTE_FROM_SUMMARIES),
)
