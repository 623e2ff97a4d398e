"""Proved error bounds. docs/accuracy.md derives them."""

from .bounds import error_bound

__all__ = ["error_bound"]
