"""Proved bounds on the error of a product. docs/internals/error-bounds.md derives them."""

from .bounds import error_bound

__all__ = ["error_bound"]
