"""NumPy's "Indexing routines"."""
