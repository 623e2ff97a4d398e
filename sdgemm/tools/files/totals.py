"""Recognises a last row that holds the sums of the rows above it."""

import re
from collections.abc import Callable
from decimal import Decimal

import numpy as np

from .errors import LineError

_TOTAL = re.compile(r"(grand\W?)?(tota+l(s|e|t)?|sum(s|me|ma|a)?|all|gesamt(summe)?|итого|合计|合計)\W*", re.IGNORECASE)
_TELLING_DIGITS = 3  # Unrelated rows agree in this many digits about once in a thousand files.


def ends_in_totals(
    matrix: np.ndarray, labels: list[str], line: int, skip: bool | None, note: Callable[[str], None]
) -> bool:
    """Return whether to skip the matrix's last row, which has these labels, because it holds totals.

    `skip` is the user's answer. If the row looks like totals and there is no answer, raise LineError.
    """
    if skip is False or len(matrix) < 2 or not np.isfinite(last := matrix[-1]).all():
        return False
    # Totals are often rounded, as are the rows, so they match only to some units of their last digit.
    units = np.array([float(f"1e{Decimal(str(value)).normalize().as_tuple().exponent}") for value in last])
    with np.errstate(all="ignore"):
        gaps = abs(matrix[:-1].sum(axis=0, dtype=np.float64) - last)
        matches = gaps <= units * np.sqrt(len(matrix)) + 1e-6 * abs(last).max()
        digits = np.log10(np.maximum(1, abs(last) / np.maximum(gaps, units))).sum()
    is_named = any(map(_TOTAL.fullmatch, labels)) and matches.any()
    is_sum = len(matrix) > 2 and matches.all()
    if not (is_named or (is_sum and digits >= _TELLING_DIGITS)):
        if is_sum and last.any() and (gaps <= 1e-6 * abs(last)).all():
            note(f"read line {line} as data, although it is the sum of the rows above; remove it if it holds totals")
        return False
    if skip is None:
        raise LineError(line, "it may hold the totals of the rows above, or data; pass --skip-totals or --keep-totals")
    note(f"skipped the totals (line {line})")
    return True
