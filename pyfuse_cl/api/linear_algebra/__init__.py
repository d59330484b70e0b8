"""The part of NumPy's "Linear algebra" that lies outside `numpy.linalg`."""
