"""Runs the installed NumPy's own tests against this checkout. `__main__` says how."""
