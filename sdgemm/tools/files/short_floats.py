"""Decodes bfloat16 and float8, which numpy lacks. ml_dtypes has them, but has no wheel for musl, and so for Alpine."""

import numpy as np
from numpy.typing import NDArray

from .errors import require_memory

SHORT_FLOATS = ("BF16", "F8_E4M3", "F8_E5M2")  # as safetensors names them

# Two opaque bytes. numpy names this type "bfloat16", after its class and its bits, and sdgemm knows a type by its name.
BFLOAT16 = np.dtype((type("bfloat", (np.void,), {}), 2))


def widened(codes: np.ndarray, name: str) -> NDArray[np.float32]:
    """Return as float32 the values of one of the SHORT_FLOATS, which are given as unsigned integers."""
    require_memory(codes.shape, 4)
    return np.asarray(_every_value(name)[codes])


@np.errstate(invalid="ignore")  # Arm processors flag the conversion of a signalling NaN.
def _every_value(name: str) -> NDArray[np.float32]:
    """Return the value of each of a type's codes, in order."""
    if name == "BF16":  # It is the upper half of a float32.
        return (np.arange(1 << 16, dtype=np.uint32) << 16).view(np.float32)
    codes = np.arange(256, dtype=np.uint16)
    if name == "F8_E5M2":  # It is the upper half of a float16.
        return (codes << 8).view(np.float16).astype(np.float32)
    # E4M3 is a float16 whose exponent lacks its top bit, and is biased by 8 less. It has no Inf, and just two NaNs.
    values = ((codes & 0x80) << 8 | (codes & 0x7F) << 7).view(np.float16).astype(np.float32) * np.float32(2**8)
    values[[0x7F, 0xFF]] = np.nan
    return values
