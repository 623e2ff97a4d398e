"""Draws the sweep's calls of `sum` and `mean`, whose peers convert to float64 and then use numpy's or torch's."""

from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...statistics import sums
from .cases import Case
from .inputs import Pair
from .trial import Trial


def _with_positive_weights(a: NDArray[Any], b: NDArray[Any]) -> Pair:
    return a, abs(b) + np.float32(0.1)


def draw_sum_or_mean(random: np.random.Generator) -> Trial:
    """Return a Trial that sums or averages each row of `a`, perhaps with the weights `b`."""
    rows, terms = (int(2 ** random.uniform(0, 22)) for _ in range(2))
    form = str(random.choice(["sum", "mean", "weighted mean, skipping NaN"]))

    def ours(a: Any, b: Any, device: Any) -> Any:
        if form in ("sum", "mean"):
            return getattr(sums, form)(a, 1, device=device)[:, None]
        return sums.mean(a, 1, weights=b[:, 0], missing="skip", device=device)[:, None]

    def peer(a: Any, b: Any) -> Any:
        library = np if isinstance(a, np.ndarray) else import_module("torch")
        x, weights = (library.asarray(y, dtype=library.float64) for y in (a, b[:, 0]))
        if form in ("sum", "mean"):
            return getattr(x, form)(1)
        is_present = x == x
        return library.where(is_present, x, 0) @ weights / (library.asarray(is_present, dtype=x.dtype) @ weights)

    def definition(a: Any, b: Any, column: Any, i: int, j: int) -> tuple[Any, Any]:
        x = a[i].astype(np.float64)
        if form in ("sum", "mean"):
            return column[i], x / (len(x) if form == "mean" else 1)
        weights = np.where(np.isnan(x), 0, b[:, 0].astype(np.float64))
        return column[i], np.where(np.isnan(x), 0, x) * weights / weights.sum()

    return Trial(
        case=Case(rows, 1, terms, transposes=str(random.choice(["nn", "tn"]))),
        form=form,
        ours=ours,
        peer_name="convert, sum",
        peer=peer,
        definition=definition,
        prepare=_with_positive_weights,
        data="A",
    )
