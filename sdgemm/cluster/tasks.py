"""What a worker runs: the sums of one tile over one piece of k, on its own device."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..api import statistics
from ..api.exact_sums import exact_sums, rounded
from ..api.product import matmul
from ..api.site import Options


def real_sums(options: Options, a: Any, b: Any, exact: bool = False) -> Any:
    if exact:
        return exact_sums(a, b, options)
    return matmul(a, b, mode=options.mode, device=options.device, path=options.path, memory_limit=options.memory_limit)


def complex_sums(options: Options, a: Any, b: Any, exact: bool) -> Any:
    """Two real products. A complex one would end in an epilogue, whose 0 * Inf spoils one part with the other."""
    a = np.ascontiguousarray(a, np.complex64).view(np.float32)  # ar, ai for each index
    b = np.asarray(b, np.complex64)

    def against(for_real: Any, for_imaginary: Any) -> Any:
        return real_sums(
            options, a, np.stack([for_real, for_imaginary], -2).reshape(*b.shape[:-2], -1, b.shape[-1]), exact
        )

    parts = against(b.real, -b.imag), against(b.imag, b.real)
    return np.stack(parts) if exact else from_parts(*parts)


def round_once(options: Options, dtype: Any, exact: Any) -> Any:
    sums = rounded(exact, options)
    return from_parts(*sums) if dtype.kind == "c" else sums


def from_parts(real: Any, imaginary: Any) -> Any:
    result = np.empty(real.shape, np.complex128)
    result.real, result.imag = real, imaginary
    return result


def column_sums(options: Options, x: Any) -> Any:
    return real_sums(options, np.ones(len(x), np.float32), x)


# A tile of a symmetric result comes from one block of columns if it is on the diagonal, and else from two.


def plain_gram(options: Options, blocks: Sequence[Any]) -> Any:
    if len(blocks) == 2:
        return real_sums(options, blocks[0].T, blocks[1])
    return weighted_gram(options, blocks, None)


def exact_gram(options: Options, blocks: Sequence[Any]) -> Any:
    return exact_sums(blocks[0].T, blocks[-1], options)


def weighted_gram(options: Options, blocks: Sequence[Any], weights: Any) -> Any:
    keywords: dict[str, Any] = {"mode": options.mode, "device": options.device, "memory_limit": options.memory_limit}
    return _tile_of(lambda x: statistics.gram(x, weights=weights, **keywords), blocks)


def centred_gram(options: Options, blocks: Sequence[Any], means: Sequence[Any]) -> Any:
    return _tile_of(lambda x: statistics.centred_gram(x, np.concatenate(means), options), blocks)


def _tile_of(gram_of: Callable[[Any], Any], blocks: Sequence[Any]) -> Any:
    if len(blocks) == 1:
        return gram_of(blocks[0])
    width = blocks[0].shape[1]
    return gram_of(np.hstack(blocks))[:width, width:].copy()
