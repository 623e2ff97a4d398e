"""The rules for the two random draws that are covered: an integer seed, and multinomial of one row.

Both take integers from the CPU's generator, a Mersenne Twister whose output is the same on every machine.
"""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from .table import AS_USUAL, UncoveredError, operator
from .tensor_calls import check_floating


@operator("random.default")
def _seed(x: Any, generator: Any = None) -> Any:
    """Let torch draw one int64 on the CPU, as a DataLoader does each time that it is iterated."""
    if not (x.is_cpu and x.dtype is torch.int64 and x.numel() == 1):
        raise UncoveredError("of anything but one int64 on the CPU")
    return AS_USUAL


def _draw(weights: NDArray[np.float64], count: int, generator: Any) -> NDArray[np.intp]:
    """Return `count` indices, drawn with replacement by inverting the running sum of the weights.

    Dividing by the greatest weight keeps the total from overflowing or being subnormal. So u * total < total for
    every fraction u below 1, and the index is in range.
    """
    sums = np.add.accumulate(weights / weights.max())
    integers = torch.empty(count, dtype=torch.int64, device="cpu").random_(generator=generator).numpy()  # of 63 bits
    return np.asarray(np.searchsorted(sums, (integers >> 10) * 2.0**-53 * sums[-1], side="right"))


def _draw_distinct(weights: NDArray[np.float64], count: int, generator: Any) -> NDArray[np.intp]:
    """Return `count` distinct indices, by dropping repeats and drawing again among the indices that are left.

    When only weights of 0 are left, torch goes on to their indices. Here the lowest come first.
    """
    left, chosen = weights.copy(), list[int]()
    while len(chosen) < count and left.any():
        drawn = _draw(left, count - len(chosen), generator)
        chosen += dict.fromkeys(drawn.tolist())
        left[drawn] = 0
    return np.concatenate([chosen, np.flatnonzero(weights == 0)[: count - len(chosen)]])


@operator("multinomial")
def _multinomial(x: Any, num_samples: int, replacement: bool = False, generator: Any = None) -> Any:
    if check_floating(x).dim() not in (1, 2):
        raise RuntimeError(f"The weights have shape {tuple(x.shape)}. Pass one or two dimensions.")
    if num_samples < 1 or not x.shape[-1] or (num_samples > x.shape[-1] and not replacement):
        raise RuntimeError(
            f"num_samples is {num_samples}, for {x.shape[-1]} categories. "
            "Pass at least 1, and without replacement no more than there are categories."
        )
    if x.numel() > x.shape[-1]:
        raise UncoveredError("of several rows (a row's draws depend on its place in the batch, so pass one at a time)")
    if generator is not None and generator.device.type != "cpu":
        raise UncoveredError(f"with a generator on {generator.device} (pass one on the CPU)")
    if not x.numel():
        return x.new_empty((0, num_samples), dtype=torch.int64)
    weights = x.detach().cpu().double().numpy().ravel()
    if not (weights.min() >= 0 and 0 < weights.max() < np.inf):
        raise RuntimeError(
            f"The weights range from {weights.min()} to {weights.max()}. "
            "Pass finite weights, of which none is negative and at least one is positive."
        )
    drawn = (_draw if replacement else _draw_distinct)(weights, num_samples, generator)
    return torch.tensor(drawn, dtype=torch.int64, device=x.device).view(*x.shape[:-1], num_samples)
