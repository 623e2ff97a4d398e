"""Benchmarks `nearest` against the searches of scikit-learn, faiss and torch."""

from collections.abc import Iterator
from dataclasses import replace
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from ... import nearest
from .cases import Case
from .comparison import Comparison
from .inputs import far_from_origin, with_duplicates

_WANTED = 10  # the number of neighbours of each query


def _ours(queries: Any, base: Any, device: Any) -> Any:
    return nearest(queries, base.T, _WANTED, device=device).distances


def _scikit_learn(queries: Any, base: Any) -> Any:
    search = import_module("sklearn.neighbors").NearestNeighbors(n_neighbors=_WANTED, algorithm="brute")
    return search.fit(base.T).kneighbors(queries)[0]


def _faiss(queries: Any, base: Any) -> Any:
    # This is the search of faiss's flat index, without the copy that building an index makes.
    return import_module("faiss").knn(queries, base.T, _WANTED)[0]


def _torch(queries: Any, base: Any) -> Any:
    return import_module("torch").cdist(queries, base.T).topk(_WANTED, largest=False).values


def searches(on_cpu: bool) -> Iterator[Comparison]:
    case = Case(1000, 100_000, 384, transposes="nt") if on_cpu else Case(2000, 10**6, 384, transposes="nt")
    name = f"nearest, {case.m} over {case.n:,} x {case.k}, k = {_WANTED}"
    if on_cpu and find_spec("sklearn"):
        yield Comparison(
            name, case, _ours, "scikit-learn, brute force", _scikit_learn, 1.4, tolerance=1e-5, peer_power=2
        )
    if on_cpu and find_spec("faiss"):
        yield Comparison(f"{name}, again", case, _ours, "faiss, flat", _faiss, 0.7, tolerance=1e-5)
    if not on_cpu:
        yield Comparison(name, case, _ours, "torch.cdist, topk", _torch, 1.5, tolerance=1e-5, peer_power=2)
    for remark, reshape in [("plus 10⁴", far_from_origin), ("in a base of 20 distinct rows", with_duplicates)]:
        yield Comparison(
            f"the same, {remark}",
            replace(case, reshape=reshape),
            _ours,
            "sdgemm's nearest, on normal data",
            lambda queries, base: _ours(queries, base, "cpu" if on_cpu else None),
            1 / 3,
            peer_case=case,
        )
