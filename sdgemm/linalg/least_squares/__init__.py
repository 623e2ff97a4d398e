"""Least squares: the normal equations are summed exactly on the device, and solved on the host."""
