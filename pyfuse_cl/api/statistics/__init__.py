"""NumPy's "Statistics"."""
