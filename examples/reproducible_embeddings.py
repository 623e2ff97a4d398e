"""Shows that a sentence's embedding has the same bits alone and in a batch, inside sdgemm.torch.reproducible().

It needs `pip install sentence-transformers`, and downloads 90 MB.
"""

import numpy as np
from sentence_transformers import SentenceTransformer

import sdgemm.torch

sentences = [
    "The ferry leaves at noon.",
    "Rain.",
    "A longer sentence makes the batch wider, so the shorter ones are padded at the end to match it.",
]


def report(name):
    """Print how many numbers differ between embedding the sentences together and one at a time."""
    model = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2")
    together = model.encode(sentences)
    alone = np.stack([model.encode(sentence) for sentence in sentences])
    print(f"{name:8} embeddings of {together.size} numbers, differing {np.count_nonzero(together != alone)}")


report("float32")
with sdgemm.torch.reproducible():  # Loading inside the block covers any tables that a model computes then.
    report("sdgemm")
