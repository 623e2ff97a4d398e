"""Checks the results of the calls that are timed, on a sample of their elements."""

from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from ... import reference
from ...core.choices import Mode
from ...core.errors import DeviceError
from ..report.truth import exact_dot
from .cases import Case
from .contenders import Contender
from .inputs import narrowed
from .places import Host

_MOST_TERMS = 2**21  # the most terms in a whole sample, unless a single sum has more


class Sample:
    """Up to 32 elements of a case's result, each with the row of A and the column of B that make it."""

    def __init__(self, case: Case, host: Host) -> None:
        a, b = host.operands(replace(case, dtype="float32"))
        shape = (*a.shape[:-1], case.n)
        count = max(1, min(32, _MOST_TERMS // case.k))
        random = np.random.default_rng(0)
        drawn = [tuple(int(random.integers(length)) for length in shape) for _ in range(count - 1)]
        self._indices = list(dict.fromkeys([tuple(length - 1 for length in shape), *drawn]))
        lines = [(a[index[:-1]], b[(*index[:-2], slice(None), index[-1])]) for index in self._indices]
        self._lines = [[narrowed(x, case.dtype).astype(np.float32) for x in pair] for pair in lines]
        self._expected, self._truth = cache(self._reference), cache(self._exact)

    def _reference(self, mode: Mode) -> list[float]:
        return [float(reference.sdgemm(x[None], y[:, None], mode=mode)[0][0, 0]) for x, y in self._lines]

    def _exact(self) -> list[tuple[Any, float]]:
        return [(exact_dot(x, y), float(np.abs(x.astype(np.float64) * y).sum()) or 1.0) for x, y in self._lines]

    def checked_values(self, contender: Contender) -> list[float]:
        """Run the contender, and return the sampled elements of its first result.

        If the contender is sdgemm, raise DeviceError unless both CD and C have the reference implementation's bits.
        """
        results = contender.call()
        contender.place.wait()
        values = [[contender.place.element(result, index) for index in self._indices] for result in results]
        if contender.mode:
            expected = self._expected(contender.mode)
            if values != [expected, np.array(expected).astype(np.float32).tolist()]:
                raise DeviceError(f"{contender.name} gave wrong bits. Please report this, with `sdgemm devices`.")
        return values[0]

    def error(self, contender: Contender) -> float:
        """Return the contender's largest error in the sample, relative to the sum of |a||b|."""
        pairs = zip(self.checked_values(contender), self._truth(), strict=True)
        return max(float(abs(exact - value)) / scale for value, (exact, scale) in pairs)
