"""The kernels by which `lstsq` sums its normal equations exactly, other than their products (kernels/linalg/lstsq)."""

from ctypes import c_int32

from ...core.kernel_spec import KernelSpec, elementwise_grid
from ...core.layout import record_type

# Band c has the numbers whose exponents, less c * BAND_WIDTH, are from BAND_START on. It is scaled by
# 2 ** (BAND_BIAS - c * BAND_WIDTH), after which floats reach all 106 bits of a product of two doubles.
BAND_WIDTH, BAND_START, BAND_BIAS = 160, -77, 32
BANDS = range(-13, 14)  # Each has one bit of the findings, and these two come above them.
WEIGHT_NOT_FINITE, WEIGHT_NEGATIVE = 1 << 28, 1 << 29

SHORT_DIGITS = 39  # of 16 bits, which span a superaccumulator
LOWEST_EXPONENT = -298  # of a superaccumulator's lowest bit, as in kernels/common/superaccumulator.cl
TOTAL_BYTES = 2 * (SHORT_DIGITS + 1)
TOTAL = record_type("total", TOTAL_BYTES)

CUT_SLICES = KernelSpec(
    file="linalg/lstsq/cut_slices",
    grid=elementwise_grid,
    takes_triangle=True,
    axes="row slice column",
    whole="slice",
    reads={"data": "row column", "weights": "row column"},
    writes={"result": "row slice column"},
    updates={"findings": "row column"},  # It is one number.
    parameters={"band": c_int32, "slice_bits": c_int32, "is_weighted": c_int32},
    macros={
        "BAND_WIDTH": BAND_WIDTH,
        "BAND_START": f"({BAND_START})",
        "BAND_BIAS": BAND_BIAS,
        "LOW_BANDS": -BANDS.start,
        "WEIGHT_NOT_FINITE": WEIGHT_NOT_FINITE,
        "WEIGHT_NEGATIVE": WEIGHT_NEGATIVE,
    },
)

ADD_DIGITS = KernelSpec(
    file="linalg/lstsq/add_digits",
    grid=elementwise_grid,
    takes_triangle=True,
    axes="row column left right",
    whole="left right",
    reads={"sums": "row column left right"},
    updates={"totals": "row column"},
    macros={"SHORT_DIGITS": SHORT_DIGITS},
)

KERNELS = (CUT_SLICES, ADD_DIGITS)
