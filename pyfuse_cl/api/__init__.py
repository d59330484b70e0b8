"""The public functions, in a file for each chapter of the Array API standard.

Positional parameters are NumPy's, in NumPy's order. Those that NumPy puts after `out` are passed
by keyword.
"""
