"""Runs any program at once, on a fixed set of kernels: no search, and nothing to compile."""
