"""Iterative refinement: a float32 factorisation reaches float64 accuracy, given a residual with float64 sums.

pip install scipy && python examples/iterative_refinement.py
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lu_factor, lu_solve

import sdgemm

Single = NDArray[np.float32]
Double = NDArray[np.float64]


def residual(a: Single, x: Double, b: Single) -> Double:
    """Return b - a @ x, with float64 sums.

    x goes in as two float32 columns, which hold 48 of its bits between them, so that both operands are float32.
    """
    high = x.astype(np.float32)
    low = (x - high).astype(np.float32)
    products = sdgemm.matmul(a, np.column_stack([high, low]))
    return np.asarray(b - products[:, 0] - products[:, 1])


def residual_in_float32(a: Single, x: Double, b: Single) -> Double:
    return (b - a @ x.astype(np.float32)).astype(np.float64)


def solve(a: Single, b: Single, residual_of: Callable[[Single, Double, Single], Double], iterations: int = 6) -> Double:
    """Solve a @ x = b with a float32 factorisation, correcting x from its residual in each iteration."""
    factors = lu_factor(a)
    x = np.zeros(len(b))
    for _ in range(iterations):
        x += lu_solve(factors, residual_of(a, x, b).astype(np.float32))
    return x


def main() -> None:
    # Build a matrix whose condition number is 100,000.
    random, n = np.random.default_rng(0), 300
    left, right = np.linalg.qr(random.standard_normal((2, n, n))).Q
    a = ((left * np.logspace(0, -5, n)) @ right).astype(np.float32)
    b = random.standard_normal(n).astype(np.float32)

    truth = np.linalg.solve(a.astype(np.float64), b.astype(np.float64))
    print(f"float64 x[0] {truth[0]:.6f}")
    for name, residual_of in (("float32", residual_in_float32), ("sdgemm", residual)):
        x = solve(a, b, residual_of)
        print(f"{name:7} x[0] {x[0]:.6f}  error {np.linalg.norm(x - truth) / np.linalg.norm(truth):.1e}")


if __name__ == "__main__":
    main()
