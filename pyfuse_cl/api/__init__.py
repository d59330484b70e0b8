"""The public functions, in a file for each chapter of the Array API standard.

Positional parameters are NumPy's, in NumPy's order, because `numpy.f(array)` is answered by `f`
here with the same arguments.
"""
