"""Correctly-rounded sums before their rounding, for adding up across machines.

A sum is the int64 words of an Exact of kernels/exact.cl, along a last axis. Sums add word by word.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.layout import ITEM_SIZES
from ..core.problem import CD, Request, make_problem
from .site import Options, Site

WORDS = ITEM_SIZES["exact"] // 8


def exact_sums(a: NDArray[Any], b: NDArray[Any], options: Options) -> NDArray[np.int64]:
    """Of real operands, with k above 0."""
    words = np.empty((*np.broadcast_shapes(a.shape[:-2], b.shape[:-2]), a.shape[-2], b.shape[-1], WORDS), np.int64)
    site = Site({"a": a, "b": b, "cd": words.view(np.float64)[..., 0]}, options)
    x, y, sums = site.views.values()
    problem, _ = make_problem(
        Request(options.mode, x.layout, y.layout, sums.layout, None, True, False, True, False, False)
    )
    arrays = tuple(x._replace(dtype="exact") if x and index == CD else x for index, x in enumerate(problem.arrays))
    with site:
        site.execute(site.plan(problem._replace(arrays=arrays)), (x, y, None, None, None, sums, None), 1.0, 0.0)
    return words


def rounded(words: NDArray[np.int64], options: Options) -> NDArray[np.float64]:
    result = np.empty(words.shape[:-1])
    site = Site({"sums": words.reshape(1, -1, WORDS)[..., 0], "cd": result.reshape(1, -1)}, options)
    sums, cd = site.views.values()
    with site:
        site.convert(sums._replace(layout=sums.layout._replace(dtype="exact")), cd)
    return result
