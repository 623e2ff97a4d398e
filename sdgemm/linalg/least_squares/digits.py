"""Matrices of long fixed-point numbers, with exact sums and products.

A matrix is a stack of planes, each of which has one 16-bit digit of every element. Products of such digits add up
exactly in float64, so a product of two matrices takes only ordinary products of their planes.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ...gemm.functions import matmul
from ..host import Doubles

DIGIT_BITS = 16
_BASE = float(1 << DIGIT_BITS)
_MOST_PRODUCTS = 1 << 22  # elements of planes' products that are held at once

Integers = NDArray[np.object_]  # Python's, of any length


def host_product(a: NDArray[Any], b: NDArray[Any]) -> Doubles:
    """Return a @ b in float64, summed in the library's fixed order."""
    product: Doubles = matmul(a, b, device="cpu")
    return product


@dataclass(frozen=True)
class Digits:
    """The matrix Σ planes[p] * 65536 ** (place + p). Digits are from -2¹⁵ to 2¹⁵ - 1, so they are unique."""

    planes: NDArray[np.int16]
    place: int

    @classmethod
    def trimmed(cls, planes: NDArray[np.int16], place: int) -> Self:
        """Return the matrix with these digits, less the planes of zeros at either end. Zero keeps one plane."""
        used = np.flatnonzero(planes.any(axis=(1, 2)))
        if not used.size:
            return cls(np.zeros((1, *planes.shape[1:]), np.int16), 0)
        return cls(np.ascontiguousarray(planes[used[0] : used[-1] + 1]), place + int(used[0]))

    @classmethod
    def carried(cls, sums: NDArray[np.int64], place: int) -> Self:
        """Return the matrix whose planes, before any carry, are `sums`."""
        planes, carry = np.empty((len(sums) + 3, *sums.shape[1:]), np.int16), np.zeros(sums.shape[1:], np.int64)
        for index in range(len(planes)):
            if index < len(sums):
                carry += sums[index]
            planes[index] = carry  # This keeps the low 16 bits, with their sign.
            carry -= planes[index]
            carry >>= DIGIT_BITS
        return cls.trimmed(planes, place)

    @classmethod
    def of(cls, whole_numbers: Doubles, exponents: NDArray[Any]) -> Self:
        """Return the matrix whose row i is whole_numbers[i] * 2 ** exponents[i]."""
        places, shifts = np.divmod(exponents, DIGIT_BITS)
        left, lowest, rows = np.ldexp(whole_numbers, shifts[:, None]), int(places.min()), np.arange(len(places))
        count = int(np.frexp(np.abs(left).max())[1]) // DIGIT_BITS + 2
        planes = np.zeros((int(places.max()) - lowest + count, *left.shape), np.int16)
        for index in range(count):
            above = np.rint(left / _BASE)
            digits = left - above * _BASE
            is_too_large = digits == _BASE / 2
            planes[places - lowest + index, rows] = digits - is_too_large * _BASE
            left = above + is_too_large
        return cls.trimmed(planes, lowest)

    @classmethod
    def total(cls, terms: Sequence[Self]) -> Self:
        """Return the sum of one or more matrices of one shape."""
        if len(terms) == 1:
            return terms[0]
        lowest, end = min(x.place for x in terms), max(x.place + len(x.planes) for x in terms)
        sums = np.zeros((end - lowest, *terms[0].planes.shape[1:]), np.int64)
        for term in terms:
            sums[term.place - lowest :][: len(term.planes)] += term.planes
        return cls.carried(sums, lowest)

    def __matmul__(self, other: "Digits") -> "Digits":
        (count, rows, depth), (other_count, _, columns) = self.planes.shape, other.planes.shape
        sums = np.zeros((count + other_count - 1, rows, columns), np.int64)
        stacked, at_once = self.planes.reshape(-1, depth), max(1, _MOST_PRODUCTS // (count * rows * columns))
        for first in range(0, other_count, at_once):
            side_by_side = other.planes[first : first + at_once].transpose(1, 0, 2).reshape(depth, -1)
            products = host_product(stacked, side_by_side).astype(np.int64).reshape(count, rows, -1, columns)
            for index in range(products.shape[2]):
                sums[first + index :][:count] += products[:, :, index]
        return Digits.carried(sums, self.place + other.place)

    def transposed(self) -> "Digits":
        return Digits(self.planes.transpose(0, 2, 1), self.place)

    def diagonal(self) -> "Digits":
        """Return the diagonal, as a matrix of one row."""
        return Digits(self.planes.diagonal(axis1=1, axis2=2)[:, None], self.place)

    def doubles(self, exponents: NDArray[np.int32] | int = 0) -> Doubles:
        """Return the elements times 2 ** exponents, to within an ulp or two."""
        values = np.zeros(self.planes.shape[1:])
        for place, plane in enumerate(self.planes, self.place):
            values += np.ldexp(plane.astype(np.float64), exponents + DIGIT_BITS * place)
        return values

    def integers(self) -> Integers:
        """Return the elements as Python's integers. `place` must not be negative."""
        size = 2 * len(self.planes)
        # Adding 2¹⁵ to every digit makes them those of an unsigned number.
        unsigned = np.ascontiguousarray((self.planes.view(np.uint16) ^ 0x8000).transpose(1, 2, 0), "<u2").tobytes()
        excess, shift = int.from_bytes(b"\x00\x80" * len(self.planes), "little"), DIGIT_BITS * self.place
        values = [
            int.from_bytes(unsigned[at : at + size], "little") - excess << shift for at in range(0, len(unsigned), size)
        ]
        return np.array(values, object).reshape(self.planes.shape[1:])
