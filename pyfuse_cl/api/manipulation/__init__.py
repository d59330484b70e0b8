"""NumPy's "Array manipulation routines"."""
