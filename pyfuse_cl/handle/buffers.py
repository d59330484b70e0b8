"""An array has the buffer protocol, only to refuse it.

Without it, `bytearray(x)` would iterate, and take a byte for each element. To export a copy would
lose writes, and NumPy would put that before `__array__`, which alone can refuse `copy=False`.
"""

import ctypes
from typing import TYPE_CHECKING

_GET_BUFFER = 1  # the slot's number in the stable ABI
_SUBCLASSABLE = 1 << 10
_NAME = f"{__name__}.RefusesBuffer".encode()


class _Slot(ctypes.Structure):
    _fields_ = (("number", ctypes.c_int), ("function", ctypes.c_void_p))


class _Specification(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("basic_size", ctypes.c_int),
        ("item_size", ctypes.c_int),
        ("flags", ctypes.c_uint),
        ("slots", ctypes.POINTER(_Slot)),
    )


def _refusing_class() -> type:
    """Python 3.11 has no `__buffer__`, and NumPy would swallow a Ctrl-C that was raised in one.

    `PyBytes_Size` fails as the slot must: it raises `TypeError` and returns -1.
    """
    refuse = ctypes.cast(ctypes.pythonapi.PyBytes_Size, ctypes.c_void_p)
    slots = (_Slot * 2)(_Slot(_GET_BUFFER, refuse))
    prototype = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.POINTER(_Specification))
    make = prototype(("PyType_FromSpec", ctypes.pythonapi))
    made: type = make(_Specification(_NAME, 0, 0, _SUBCLASSABLE, slots))
    return made


if TYPE_CHECKING:

    class RefusesBuffer: ...

else:
    RefusesBuffer = _refusing_class()
