"""The classes that an element or a full reduction answers to, so that it counts as a number.

They have no instances: `Array.__class__` names one. `numpy.isscalar`, and through it SciPy and
`numpy.testing`, ask `isinstance(x, numbers.Number)`, which then needs no value.
"""

import numbers

_NUMBERS = {"b": numbers.Number, "iu": numbers.Integral, "f": numbers.Real, "c": numbers.Complex}


def number_classes(array: type) -> dict[str, type]:
    """By the kind of the dtype."""
    classes: dict[str, type] = {}
    for kinds, number in _NUMBERS.items():
        made = type("Array", (array,), {"__slots__": (), "__module__": "pyfuse_cl"})
        classes |= dict.fromkeys(kinds, number.register(made))
    return classes
