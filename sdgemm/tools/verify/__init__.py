"""Checks that a device gives the release's bits, on a small known case of every routine and mode."""
