"""Works out the digests of `sdgemm verify` from sdgemm.reference, with no kernel.

After changing a case, write them anew with `python -m tests.support.verify_digests`.
"""

import json
from fractions import Fraction

import numpy as np

from sdgemm import reference
from sdgemm.tools.verify.cases import known_cases
from sdgemm.tools.verify.check import DIGESTS, digest


def product(a, b):
    """Return the cd and c of a BLAS routine. `b` may be a vector."""
    results = reference.sdgemm(a, b.reshape(len(b), -1), mode="double-product")
    return tuple(x.reshape(*a.shape[:-1], *b.shape[1:]) for x in results)


def exact(a, b):
    return reference.sdgemm(a, b, mode="correctly-rounded")[0]


def nearest(queries, base, k, metric):
    """Each value is made of correctly rounded sums, and ties go to the lower index."""
    x, y = np.broadcast_arrays(queries[:, None], base)

    def dot(left, right):
        return exact(np.concatenate(left, -1)[..., None, :], np.concatenate(right, -1)[..., None])[..., 0, 0]

    if metric == "inner-product":
        values = dot([x], [y])
    elif metric == "cosine":
        values = np.clip(1 - dot([x], [y]) / np.sqrt(dot([x], [x]) * dot([y], [y])), 0, 2)
    else:
        values = dot([x, x, y], [x, -2 * y, y])
    best = np.argsort(-values if metric == "inner-product" else values, axis=1, kind="stable")[:, :k]
    values = np.take_along_axis(values, best, 1)
    return np.sqrt(values) if metric == "euclidean" else values, best.astype(np.int64)


def moments(x):
    """The mean and the covariance are the true values, rounded once."""
    values = np.frompyfunc(Fraction, 1, 1)(x.astype(float))
    mean = values.sum(axis=0) / len(x)
    cov = (values.T @ values - len(x) * np.outer(mean, mean)) / (len(x) - 1)
    return mean.astype(float), exact(x.T, x), cov.astype(float)


def symmetric(a):
    return np.triu(a) + np.triu(a, 1).T


# These routines have no function of their own in sdgemm.reference, since they are defined by those that do.
_DERIVED = {
    "matmul": lambda a, b: reference.sdgemm(a, b, mode="double-product")[0],
    "Gram": reference.gram,
    "Moments": moments,
    "nearest": nearest,
    **dict.fromkeys(("gemm", "gemv"), product),
    **dict.fromkeys(("symm", "symv"), lambda a, b: product(symmetric(a), b)),
    **dict.fromkeys(("trmm", "trmv"), lambda a, b: product(np.triu(a), b)),
    "syrk": lambda a: tuple(map(np.triu, product(a, a.T))),
    "syr2k": lambda a, b: tuple(map(np.triu, product(np.hstack([a, b]), np.hstack([b, a]).T))),
}


def reference_digest(case):
    name = case.routine.rpartition(".")[2]
    results = (_DERIVED.get(name) or getattr(reference, name))(*case.arguments, **case.keywords)
    return digest(results if isinstance(results, tuple) else [results])


if __name__ == "__main__":
    digests = {case.name: reference_digest(case) for case in known_cases()}
    DIGESTS.write_text(json.dumps(digests, indent=1) + "\n", encoding="utf-8", newline="\n")
