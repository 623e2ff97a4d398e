"""The report behind `sdgemm accuracy`, which measures every mode against exact results from mpmath."""
