"""The `Array` class, and the primitives that record work for it."""

from pyfuse_cl.handle.array import Array

__all__ = ["Array"]
