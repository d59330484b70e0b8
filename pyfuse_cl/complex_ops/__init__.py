"""Lowers ops on complex numbers to ops on reals, so that no layer below needs a complex type.

Above, a complex dtype is like any other: offsets and strides count complex elements. Only a cell,
and so the size of what an update writes into, counts the reals, of which each element has two.
"""
