"""Dot products that fill the native engine's levels (kernels/gemm/exact/levels.cl) to the brim, at any scale."""

import numpy as np

from sdgemm import matmul
from sdgemm.core.arithmetic import CORRECTLY_ROUNDED
from tests.support.bits import assert_same_bits


def check_full_levels(device):
    """Each has one term at the top, 254 of one size, and a small one. All but that one cancel later."""
    spans, fillers = np.array([(span, filler) for span in range(507) for filler in (*range(0, span, 44), span)]).T
    below = np.zeros((len(spans), 256), int)
    below[:, 1], below[:, 2:] = spans, fillers[:, None]
    x, y = (np.ldexp(np.float32(2 - 2**-23), 127 - part) for part in (below // 2, below - below // 2))
    x[:, 2:] *= np.float32(0.745)  # So that a level which holds part of one passes on nearly all that it may.
    a, b = np.hstack([x, -x, x[:, :1], -x[:, :1]]), np.hstack([y, y, y[:, :1], y[:, :1]])
    a[:, 257] = 0
    # A last term far below, which cancels too, leaves no compensated sum exact.
    a, b = (
        np.hstack([a, np.full((len(a), 2), [1e-45, -1e-45], "f4")]),
        np.hstack([b, np.full((len(a), 2), 1e-45, "f4")]),
    )
    sums = matmul(a[:, None], b[:, :, None], mode=CORRECTLY_ROUNDED, device=device)
    assert_same_bits(sums[:, 0, 0], np.float64(x[:, 1]) * y[:, 1])
