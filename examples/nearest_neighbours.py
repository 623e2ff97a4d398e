"""Exact search over real embeddings, and a float32 search that is wrong on them.

    pip install huggingface_hub && python examples/nearest_neighbours.py

The base is the word embeddings of sentence-transformers/all-MiniLM-L6-v2, which is downloaded once (90 MB).
"""

import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from safetensors.numpy import load_file

import sdgemm

MODEL = "sentence-transformers/all-MiniLM-L6-v2"


def search_in_float32(queries: NDArray[np.float32], base: NDArray[np.float32], k: int) -> NDArray[np.intp]:
    """Return each query's k nearest rows by the usual expansion, |x|² - 2 x·y + |y|², whose terms cancel."""
    distances = np.sum(queries**2, axis=1)[:, None] - 2 * queries @ base.T + np.sum(base**2, axis=1)
    return np.argsort(distances, axis=1, kind="stable")[:, :k]


def main() -> None:
    base = load_file(hf_hub_download(MODEL, "model.safetensors"))["embeddings.word_embeddings.weight"]
    with open(hf_hub_download(MODEL, "vocab.txt"), encoding="utf-8") as file:
        words = file.read().splitlines()

    asked = [words.index(word) for word in ("matrix", "precise", "river")]
    for row in sdgemm.nearest(base[asked], base, 5, metric="cosine").indices:
        print(f"{words[row[0]]}: {', '.join(words[index] for index in row[1:])}")

    # An offset changes no distance, but a float32 search loses its digits to it.
    for what, data in (("as they are", base), ("plus 10", base + np.float32(10))):
        queries = data[2000:2100]
        exact = sdgemm.nearest(queries, data, 10).indices
        wrong = np.count_nonzero((search_in_float32(queries, data, 10) != exact).any(axis=1))
        print(f"{what}: float32 gives other neighbours, or another order, for {wrong} of {len(queries)} queries")


if __name__ == "__main__":
    main()
