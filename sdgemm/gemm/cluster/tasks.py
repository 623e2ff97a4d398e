"""The functions by which a Dask worker computes the sums of one tile over one piece of k, on its own device."""

from typing import Any, NamedTuple

import numpy as np

from ...calls.call import call
from ...calls.options import Options
from ...calls.routine import Routine
from ...core.layout import WIDE_TYPES
from ...runtime.native.library import standard_arithmetic
from ..exact_sums import RoundedSums, UnroundedProduct
from ..routine import MATMUL_WIDE


class Setting(NamedTuple):
    """The keywords of the user's call, which every task passes on."""

    options: Options
    device: str | None

    @property
    def mode(self) -> str:
        return self.options.mode

    def run(self, routine: Routine, **given: Any) -> Any:
        """Call a routine on the arrays that are not None, and return its first result."""
        return call(routine, {name: x for name, x in given.items() if x is not None}, self.options, self.device)[0]


def exact_sums(setting: Setting, a: Any, b: Any) -> Any:
    """Return the unrounded sums of a @ b, as superaccumulators of int64 words along a last axis.

    Two such sums add word by word.
    """
    return setting.run(UnroundedProduct(), a=a, b=b)


def real_sums(setting: Setting, a: Any, b: Any, exact: bool) -> Any:
    """Return the sums of a @ b for real operands: as superaccumulators if `exact`, and otherwise as float64."""
    return exact_sums(setting, a, b) if exact else setting.run(MATMUL_WIDE, a=np.asarray(a), b=np.asarray(b))


def complex_sums(setting: Setting, a: Any, b: Any, exact: bool) -> Any:
    """Return the sums of a complex a @ b. If `exact`, the real and imaginary parts lie along a new first axis.

    They come from two real products. A complex product would end by multiplying by alpha, where 0 * Inf would let an
    infinite part spoil the other part.
    """
    a, b = _as_complex(a), _as_complex(b)
    a = np.ascontiguousarray(a).view(a.real.dtype)  # Real and imaginary parts then alternate along k.

    def against(for_real: Any, for_imaginary: Any) -> Any:
        """Return the real product that multiplies a's real parts by one matrix, and its imaginary parts by another."""
        return real_sums(
            setting, a, np.stack([for_real, for_imaginary], -2).reshape(*b.shape[:-2], -1, b.shape[-1]), exact
        )

    parts = against(b.real, -b.imag), against(b.imag, b.real)
    return np.stack(parts) if exact else from_parts(*parts)


@standard_arithmetic()
def _as_complex(x: Any) -> Any:
    return np.asarray(x, np.complex128 if x.dtype.name in WIDE_TYPES else np.complex64)


def round_once(setting: Setting, dtype: Any, exact: Any) -> Any:
    """Return the float64 or complex128 values that are nearest to a tile of superaccumulators."""
    sums = setting.run(RoundedSums(), sums=np.ascontiguousarray(exact).reshape(-1, exact.shape[-1]))
    sums = sums.reshape(exact.shape[:-1])
    return from_parts(*sums) if dtype.kind == "c" else sums


def from_parts(real: Any, imaginary: Any) -> Any:
    """Return the complex array with these parts. `real + 1j * imaginary` would spread Inf and NaN between them."""
    result = np.empty(real.shape, np.complex128)
    result.real, result.imag = real, imaginary
    return result
