"""The routine of convolutions and their transposes, and its kernels."""
