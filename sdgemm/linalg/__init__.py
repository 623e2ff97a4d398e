"""Factorisations and solvers whose results have the same bits on every device. docs/linalg.md has their methods."""

__all__: list[str] = []
