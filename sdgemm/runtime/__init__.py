"""Compiles, allocates, copies and launches, through OpenCL or CUDA. `base.Stream` is the whole interface."""
