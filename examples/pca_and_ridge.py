"""PCA and ridge regression from files that need not fit in memory, with one process for each file.

    python examples/pca_and_ridge.py [FILE.npy ...]

Each file holds rows of float32, whose last column is the one to predict. With no file, the data is the word
embeddings of sentence-transformers/all-MiniLM-L6-v2, in four files. That takes `pip install huggingface_hub`, and a
download of 90 MB.

Every sum is sdgemm's, so the digest that is printed last is the same on every machine. To see that, set SDGEMM_DEVICE
or SDGEMM_NUM_THREADS, or give the files in another order.
"""

import hashlib
import multiprocessing
import sys
import tempfile
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import sdgemm


def moments_of(path: Path) -> sdgemm.Moments:
    rows = np.load(path, mmap_mode="r")  # The file is read once, a block at a time.
    return sdgemm.Moments(rows.shape[1]).update(rows)


def ridge(moments: sdgemm.Moments, penalty: float) -> tuple[NDArray[np.float64], float, float]:
    """Return the ridge coefficients, the intercept, and the share of the last column's variance that they explain."""
    covariance, mean = moments.cov(), moments.mean()
    xx, xy = covariance[:-1, :-1], covariance[:-1, -1]
    coefficients = sdgemm.linalg.solve(xx + penalty * np.eye(len(xx)), xy)
    fitted_variance = sdgemm.einsum("i,ij,j", coefficients, xx, coefficients)
    explained = (2 * sdgemm.matmul(coefficients, xy) - fitted_variance) / covariance[-1, -1]
    return coefficients, mean[-1] - sdgemm.matmul(mean[:-1], coefficients), explained


def analyse(paths: list[Path]) -> None:
    with multiprocessing.get_context("spawn").Pool(min(len(paths), 4)) as pool:
        parts = pool.map(moments_of, paths)
    total = sum(parts[1:], parts[0])  # The sums are exact, so the order of the files does not matter.
    print(f"{total.count} rows")

    variances, axes = sdgemm.linalg.eigh(total.cov())
    shares = variances[::-1] / sdgemm.sum(variances)
    print("PCA: the first components' shares of the variance are", shares[:5].round(4))
    coefficients, intercept, explained = ridge(total, penalty=1e-5)
    print(f"ridge: R^2 {explained:.4f}, intercept {intercept:.4f}, first coefficients {coefficients[:3].round(4)}")

    fit = np.concatenate([shares, axes.ravel(), coefficients, [intercept, explained]])
    print("digest of the whole fit:", hashlib.sha256(fit.astype("<f8").tobytes()).hexdigest()[:16])


def write_embeddings(folder: Path) -> list[Path]:
    """Download the word embeddings, save them as four .npy files, and return the paths."""
    from huggingface_hub import hf_hub_download
    from safetensors.numpy import load_file

    weights = load_file(hf_hub_download("sentence-transformers/all-MiniLM-L6-v2", "model.safetensors"))
    for number, part in enumerate(np.array_split(weights["embeddings.word_embeddings.weight"], 4)):
        np.save(folder / f"{number}.npy", part)
    return sorted(folder.iterdir())


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        analyse(list(map(Path, sys.argv[1:])) or write_embeddings(Path(scratch)))
