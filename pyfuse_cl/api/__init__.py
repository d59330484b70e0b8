"""The public functions, filed by the chapters of NumPy's reference to its routines.

A file's `__all__` names what it adds to `pyfuse_cl`. An alias, or a version that skips NaN, stands
beside its function. Helpers of several chapters are in `shared/`.

Positional parameters are NumPy's, in NumPy's order, because `numpy.f(array)` is answered by `f`
here with the same arguments.
"""
