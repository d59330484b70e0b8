"""Benchmarks of pyfuse_cl beside other array libraries."""
