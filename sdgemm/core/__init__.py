"""Plain values that every other package shares: devices, layouts, kernels and launches. Nothing here runs a kernel."""
