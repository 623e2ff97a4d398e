"""Applies alpha and beta to one tile of finished sums, and rounds it to float32, with the same bits as the kernels.

Each multiplication and addition is a numpy call of its own, so that none is fused.
"""

from typing import Any

import numpy as np

from ...runtime.native.library import standard_arithmetic
from .tasks import from_parts


@standard_arithmetic()
@np.errstate(all="ignore")
def scale(values: Any, factor: complex) -> Any:
    if values.dtype.kind != "c":
        return factor * values
    # The parts are multiplied one by one, since numpy's complex multiplication may use fused multiply-adds.
    return from_parts(
        factor.real * values.real - factor.imag * values.imag, factor.real * values.imag + factor.imag * values.real
    )


@standard_arithmetic()
@np.errstate(all="ignore")
def scale_and_add(sums: Any, cd: Any, alpha: complex, beta: complex) -> Any:
    return scale(sums, alpha) + scale(cd, beta)


@standard_arithmetic()
@np.errstate(all="ignore")
def narrow(cd: Any, to: str) -> Any:
    return cd.astype(to)
