"""Principal components of readings that vary by about 1 around 100,000."""

import numpy as np
from numpy.typing import NDArray

import sdgemm


def spreads(covariance: NDArray[np.floating]) -> NDArray[np.floating]:
    """The standard deviation along each principal axis, the largest first."""
    variances: NDArray[np.floating] = np.linalg.eigvalsh(covariance)
    return np.sqrt(variances[::-1])


def main() -> None:
    random = np.random.default_rng(0)
    axes = np.linalg.qr(random.standard_normal((4, 4))).Q
    x = (100_000 + (random.standard_normal((200_000, 4)) * [4, 2, 1, 0.5]) @ axes).astype(np.float32)

    truth = spreads(np.cov(x.astype(np.float64), rowvar=False))
    print("float64 spreads", truth.round(4))
    # In float32 even the mean is wrong, and its error passes for a principal component.
    for name, covariance in (("float32", np.cov(x, rowvar=False, dtype=np.float32)), ("sdgemm", sdgemm.cov(x))):
        found = spreads(covariance)
        print(f"{name:7} spreads {found.round(4)}  error {np.abs(found / truth - 1).max():.1e}")


if __name__ == "__main__":
    main()
