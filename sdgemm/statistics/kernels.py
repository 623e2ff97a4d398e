"""The kernels of the statistics, other than their products (kernels/statistics)."""

from ctypes import c_double, c_int32
from dataclasses import replace
from math import prod
from typing import Any

from ..core.arithmetic import GROUP, SEGMENT, ceil_div
from ..core.device import Device
from ..core.kernel_spec import Grid, KernelSpec, Lengths, Values, elementwise
from ..core.layout import record_type

_ROW_COST = 64  # what one row of one column, or of one pair, costs at worst, in multiply-adds of a large product
_TERM_COST = 4  # what one term of a sum costs, likewise
_STRETCH = 64  # the rows of a column in which one thread looks for Inf


def _formula(function: str, inputs: str, marks_doubts: bool = False, **parameters: Any) -> tuple[str, KernelSpec]:
    """Describe a function of formulas.cl, which takes an element of each input and then the parameters."""
    arguments = [*(f"ELEMENT({name})" for name in inputs.split()), *(f"args->{name}" for name in parameters)]
    macros: dict[str, int | str] = {
        "FORMULA": f"{function}({', '.join(arguments)})",
        "FOR_INPUTS(DO)": " ".join(f"DO({name})" for name in inputs.split()),
        "MARKS_DOUBTS": marks_doubts,
    }
    updates = {"doubts": "row column"} if marks_doubts else {}  # It is one number.
    return function, elementwise("statistics/formulas", inputs, updates=updates, parameters=parameters, macros=macros)


_OF_PAIR = "products x_sum y_sum weight x_squares y_squares"
FORMULAS = dict(
    [
        _formula("Sum", "x y"),
        _formula("Product", "x y"),
        _formula("Quotient", "dividend divisor"),
        _formula("Mean", "sum total"),
        _formula("OneUnlessNan", "x"),
        _formula("WeightedDeviation", "data mean weight", power=c_int32, skips_nan=c_int32),
        _formula("UnlessInvalid", "variation invalid_weights"),
        _formula("SquaredDeviations", "squares sum weight variation", least_share=c_double, is_weighted=c_int32),
        _formula(
            "Covariance", f"{_OF_PAIR} squared_weights", True, ddof=c_double, is_weighted=c_int32, is_corrected=c_int32
        ),
        _formula("Correlation", _OF_PAIR, True),
    ]
)


def _moments_step(step: str, inputs: str, **others: Any) -> KernelSpec:
    """Describe a step of moments.cl. The counts are the call's scalars, so they change with no new preparation."""
    return elementwise("statistics/moments", inputs, scalars=("count", "divisor"), macros={"STEP": step}, **others)


COLUMN = record_type("column", 5 * 8)  # what cov or corr of Moments needs to know of one column
EXACT_MEANS = _moments_step("MEANS", "sums")
DESCRIBE_COLUMNS = _moments_step("COLUMNS", "sums squares", parameters={"is_correlation": c_int32})
EXACT_PAIRS = _moments_step(
    "PAIRS", "products x y x_sum y_sum x_squares y_squares", variants={"is_correlation": (0, 1)}
)
MERGE = elementwise("statistics/merge", "first second")


def _mirror_grid(lengths: Lengths, values: Values, device: Device) -> Grid:
    threads, tile, sharers = (1, 64, 1) if device.kind == "cpu" else (min(128, device.max_threads), 32, 128)
    items = ceil_div(lengths["row"], tile) * ceil_div(lengths["column"], tile) * sharers
    return Grid(threads, items, 16 * prod(lengths.values()), {"TILE": tile, "SHARERS": sharers}, registers=64)


MIRROR = replace(elementwise("statistics/mirror", "source"), grid=_mirror_grid)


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


def _few_waves(items: int, device: Device) -> int:
    """Return how many threads to give a kernel that nearly always only finds that there are no doubts.

    An odd number of work-groups keeps a doubtful column of a width such as 4096 from falling to the same few threads.
    """
    return min(items, 128 * (32 * device.compute_units + 1))


def _recomputation_grid(lengths: Lengths, values: Values, device: Device) -> Grid:
    return _one_thread_each(_few_waves(lengths["piece"] * lengths["row"] * lengths["column"], device), lengths, device)


def _recomputation(summed_axis: str, **inputs: str) -> KernelSpec:
    """Describe a kernel of recompute.cl. Its `row` and `column` are those of the results."""
    return KernelSpec(
        file="statistics/recompute",
        grid=_recomputation_grid,
        batch_axes="piece",
        axes=f"row column {summed_axis}",
        whole=summed_axis,
        reads={**inputs, "marked": "row column", "doubts": "row column"},
        writes={"target": "row column"},
        takes_triangle=True,
        parameters={"ddof": c_double, "is_correlation": c_int32, "skips_nan": c_int32},
        variants={"to_summaries": (0, 1)},
        macros={"FROM_ROWS": summed_axis == "observation", "SEGMENT_ROWS": SEGMENT, "GROUP": GROUP},
        slowness=_ROW_COST,
    )


RECOMPUTE_FROM_ROWS = _recomputation("observation", x="observation row", y="observation column", weights="observation")
RECOMPUTE_FROM_SUMMARIES = _recomputation("part", summaries="part row column")


def _infinities_grid(lengths: Lengths, values: Values, device: Device) -> Grid:
    of_x = {axis: lengths[axis] for axis in ("observation", "row")}
    return _one_thread_each(_few_waves(ceil_div(of_x["observation"], _STRETCH) * of_x["row"], device), of_x, device)


SETTLE_INFINITIES = KernelSpec(
    file="statistics/infinities",
    grid=_infinities_grid,
    axes="row column observation",
    whole="column",  # Each cut would search x again, and the limit on a launch's items would force hundreds.
    reads={"x": "observation row", "y": "observation column", "weights": "observation", "doubts": "row column"},
    updates={"results": "row column"},
    takes_triangle=True,
    macros={"STRETCH": _STRETCH},
    slowness=1,
)


def _sum_grid(lengths: Lengths, values: Values, device: Device) -> Grid:
    lines = prod(length for axis, length in lengths.items() if axis not in ("run", "term"))
    sums, work = lines * lengths["run"], _TERM_COST * lines * lengths["term"]
    if device.is_native:
        return Grid(1, sums, work, {"M": 8})
    return Grid(1 if device.kind == "cpu" else min(64, device.max_threads), sums, work, registers=128)


SUM_RUNS = KernelSpec(
    file="statistics/sum_runs",
    grid=_sum_grid,
    batch_axes="outer middle inner",
    axes="line run term",
    whole="run term",
    reads={"x": "line term", "weights": "line term", "earlier_sums": "line run", "earlier_totals": "line run"},
    writes={"sums": "line run", "totals": "line run"},
    parameters={"run_length": c_int32},
    variants={"is_weighted": (0, 1), "skips_nan": (0, 1)},
    slowness=0,  # The box counts each term once for every run, so summation.py keeps the launches short instead.
)

KERNELS = (
    SUM_RUNS,
    *FORMULAS.values(),
    *(EXACT_MEANS, DESCRIBE_COLUMNS, EXACT_PAIRS, MERGE, MIRROR),
    *(INSPECT_WEIGHTS, INSPECT_VARIATION, RECOMPUTE_FROM_ROWS, RECOMPUTE_FROM_SUMMARIES, SETTLE_INFINITIES),
)
