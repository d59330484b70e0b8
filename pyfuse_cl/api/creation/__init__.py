"""NumPy's "Array creation routines". With no `device`, they use that of the current stream."""
