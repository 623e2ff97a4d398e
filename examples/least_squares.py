"""Least squares by the normal equations, which square the condition number and so need more than float32."""

import numpy as np
from numpy.typing import NDArray

import sdgemm


def fit(x: NDArray[np.float32], y: NDArray[np.float32]) -> NDArray[np.floating]:
    return np.linalg.solve(sdgemm.gram(x), sdgemm.matmul(x.T, y))


def fit_in_float32(x: NDArray[np.float32], y: NDArray[np.float32]) -> NDArray[np.floating]:
    return np.linalg.solve(x.T @ x, x.T @ y)


def main() -> None:
    # A quintic on [0, 1], whose powers are nearly dependent.
    random = np.random.default_rng(0)
    x = np.vander(random.random(100_000), 6, increasing=True).astype(np.float32)
    y = (x @ np.arange(1.0, 7.0) + random.normal(0, 1e-3, len(x))).astype(np.float32)

    # The SVD of a float64 copy, which does not square the condition number.
    truth = np.linalg.lstsq(x.astype(np.float64), y.astype(np.float64))[0]
    print("float64 coefficients", truth.round(4))
    for name, found in (("float32", fit_in_float32(x, y)), ("sdgemm", fit(x, y))):
        print(f"{name:7} coefficients {found.round(4)}  error {np.abs(found / truth - 1).max():.1e}")


if __name__ == "__main__":
    main()
