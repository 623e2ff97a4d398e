"""Restates einsum and tensordot as products of flattened operands (docs/reference/contractions.md)."""

from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.choices import Mode
from .products import Operand, sdgemm


def tensordot(
    a: Operand, b: Operand, axes: int | Sequence[int | Sequence[int]] = 2, *, mode: Mode = "double-product"
) -> NDArray[Any]:
    """Return the float64 result that `sdgemm.tensordot` must give.

    The operands are flattened into two matrices, with the summed axes in the order in which `axes` lists them.

    Parameters
    ----------
    a, b : ndarray or nested list of any shape
        The operands, real or complex.
    axes : int, or a pair of axes or of sequences of axes, default 2
        The axes to sum over. An integer n pairs the last n axes of `a` with the first n of `b`.
    mode : {"double-product", "float-product", "float-block", "correctly-rounded"}, default "double-product"
        The arithmetic of the products and their sums.

    Returns
    -------
    ndarray
        A float64 or complex128 array, with the other axes of `a` and then those of `b`.

    Raises
    ------
    ValueError
        An axis is out of range, the summed axes hold different numbers of elements, or the mode is unknown.

    Examples
    --------
    A float32 sum would lose the 1.

    >>> from sdgemm import reference
    >>> reference.tensordot([[2**24, 1], [0, 0]], [[1, 1], [1, 1]]).item()
    16777217.0
    """
    x, y = np.asarray(a), np.asarray(b)
    of_a, of_b = (range(-axes, 0), range(axes)) if isinstance(axes, int) else (np.ravel(side).tolist() for side in axes)
    count = len(of_a)
    x, y = np.moveaxis(x, of_a, range(-count, 0)), np.moveaxis(y, of_b, range(count))
    rows, columns, k = x.shape[: x.ndim - count], y.shape[count:], prod(y.shape[:count])
    return sdgemm(x.reshape(prod(rows), k), y.reshape(k, prod(columns)), mode=mode)[0].reshape(rows + columns)


def einsum(subscripts: str, *operands: Operand, mode: Mode = "double-product") -> NDArray[Any]:
    """Return the float64 result that `sdgemm.einsum` must give.

    The operands are contracted two at a time, from left to right. numpy's own einsum is used only to transpose and to
    take diagonals, which involves no arithmetic.

    Parameters
    ----------
    subscripts : str
        Subscripts such as `"ij,jk->ik"`. They must have an explicit output, and no ellipsis or spaces.
    *operands : ndarray or nested list
        One real or complex array for each term, with one axis for each of that term's letters.
    mode : {"double-product", "float-product", "float-block", "correctly-rounded"}, default "double-product"
        The arithmetic of the products and their sums.

    Returns
    -------
    ndarray
        A float64 or complex128 array, with one axis for each letter of the output.

    Raises
    ------
    ValueError
        The subscripts have no output or do not fit the operands, or the mode is unknown.

    Examples
    --------
    >>> from sdgemm import reference
    >>> rows = [[4096, 1], [3, 4]]
    >>> reference.einsum("ij,ij->i", rows, rows).tolist()
    [16777217.0, 25.0]
    """
    inputs, output = subscripts.split("->")
    terms, arrays = inputs.split(","), [np.asarray(x) for x in operands]
    lengths: dict[str, int] = {}
    for term, array in zip(terms, arrays, strict=True):
        lengths |= {x: length for x, length in zip(term, array.shape, strict=True) if lengths.get(x, 1) == 1}
    dtype = np.complex128 if any(map(np.iscomplexobj, arrays)) else np.float64
    if 0 in lengths.values():
        return np.zeros([lengths[x] for x in output], dtype)

    def contracted(factors: list[tuple[NDArray[Any], str]], needed: str) -> tuple[NDArray[Any], str]:
        """Return the product of two labelled arrays, or of one with ones, summed over the labels not needed."""
        labels = [x for x in lengths if any(x in term for _, term in factors)]  # in the order of first naming
        kept, summed = [x for x in labels if x in needed], [x for x in labels if x not in needed]
        shape, lines = [lengths[x] for x in kept + summed], []
        for array, term in factors:
            own = np.einsum(f"{term}->{''.join(x for x in kept + summed if x in term)}", array)
            spread = np.expand_dims(own, [axis for axis, x in enumerate(kept + summed) if x not in term])
            lines.append(np.broadcast_to(spread, shape).reshape(prod(shape[: len(kept)]), -1))
        left, right = (*lines, np.ones(lines[0].shape, np.float32))[:2]
        return sdgemm(left[:, None], right[:, :, None], mode=mode)[0].reshape(shape[: len(kept)]), "".join(kept)

    factors = []
    for place, (array, term) in enumerate(zip(arrays, terms, strict=True)):
        elsewhere = "".join([output, *terms[:place], *terms[place + 1 :]])
        factors.append((array, term) if set(term) <= set(elsewhere) else contracted([(array, term)], elsewhere))
    total, labels = factors[0]
    for place in range(1, len(terms)):
        total, labels = contracted([(total, labels), factors[place]], "".join([output, *terms[place + 1 :]]))
    return np.array(np.einsum(f"{labels}->{output}", total), dtype)
