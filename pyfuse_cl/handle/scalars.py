"""The classes that an element or a full reduction answers to, so that it counts as a number.

They have no instances: `Array.__class__` names one. `numpy.isscalar`, and through it SciPy and
`numpy.testing`, ask `isinstance(x, numbers.Number)`, which then needs no value.
"""

from __future__ import annotations

import abc
import numbers

from pyfuse_cl.handle.array import Array


def _counted_as(number: abc.ABCMeta) -> type:
    return number.register(type("Array", (Array,), {"__slots__": (), "__module__": "pyfuse_cl"}))


_INTEGER = _counted_as(numbers.Integral)

KINDS = {
    "b": _counted_as(numbers.Number),
    "i": _INTEGER,
    "u": _INTEGER,
    "f": _counted_as(numbers.Real),
    "c": _counted_as(numbers.Complex),
}
"""By the kind of the dtype."""
