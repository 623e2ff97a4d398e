"""Nearest neighbours among points that lie close together, far from the origin."""

import numpy as np
from numpy.typing import NDArray

import sdgemm


def sqdist_in_float32(x: NDArray[np.float32], y: NDArray[np.float32]) -> NDArray[np.floating]:
    """The usual expansion, |x|² - 2 x·y + |y|², whose terms cancel."""
    return np.asarray(np.sum(x * x, axis=1)[:, None] - 2 * x @ y.T + np.sum(y * y, axis=1))


def main() -> None:
    random = np.random.default_rng(0)
    points = random.normal(1000, 1, (2000, 32)).astype(np.float32)
    queries = random.normal(1000, 1, (200, 32)).astype(np.float32)

    truth = np.array([np.sum((points - query) ** 2, axis=1).argmin() for query in queries.astype(np.float64)])
    print("float64 neighbours", truth[:5])
    for name, sqdist in (("float32", sqdist_in_float32), ("sdgemm", sdgemm.sqdist)):
        found = sqdist(queries, points).argmin(axis=1)
        print(f"{name:7} neighbours {found[:5]}  wrong {np.count_nonzero(found != truth)} of {len(queries)}")


if __name__ == "__main__":
    main()
