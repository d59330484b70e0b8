"""Which code and objects `jit` trusts without looking inside, and which hide state from it."""

from __future__ import annotations

import functools
import struct
import sys
from collections import OrderedDict, defaultdict, deque
from types import MemberDescriptorType, SimpleNamespace
from typing import Any

# What these do follows from their arguments, or is only output.
_TRUSTED = frozenset(
    {"pyfuse_cl", "numpy", "scipy.special", "builtins", "math", "cmath", "operator", "itertools"}
    | {"functools", "collections", "contextlib", "copy", "dataclasses", "enum", "abc", "typing"}
    | {"types", "numbers", "fractions", "re", "bisect", "heapq", "logging", "warnings"}
    | {"_operator", "_functools", "_collections", "_collections_abc", "_bisect", "_heapq", "_abc"}
    | {"_warnings", "_typing", "namedtuple"}
)
_READERS = frozenset(
    {"load", "loadtxt", "genfromtxt", "fromfile", "fromregex", "memmap"}
    | {"open", "input", "eval", "exec", "globals", "__import__"}
)
_CONTAINERS = (list, tuple, dict, OrderedDict, defaultdict, deque, set, frozenset)
_PLAIN = frozenset({object, SimpleNamespace, bool, int, float, complex, str, bytes, *_CONTAINERS})
_POINTER = struct.calcsize("P")
_IMMUTABLE = 1 << 8  # the flag of a class that was written in C


def is_trusted(module: object) -> bool:
    if not isinstance(module, str) or module.startswith("numpy.random"):
        return False
    parts = module.replace("namedtuple_", "namedtuple.").split(".")
    return parts[0] in _TRUSTED or ".".join(parts[:2]) in _TRUSTED


def is_trusted_class(kind: type) -> bool:
    """`make_dataclass` and its like give the user's classes the name of a library's module."""
    if not is_trusted(kind.__module__):
        return False
    names = vars(sys.modules.get(kind.__module__, SimpleNamespace()))
    return bool(kind.__flags__ & _IMMUTABLE) or names.get(kind.__name__) is kind


def reads_the_world(function: Any) -> bool:
    """For a function or class of a trusted module."""
    return getattr(function, "__name__", None) in _READERS


def slots_of(kind: type) -> dict[str, MemberDescriptorType]:
    return {name: own for name, own in vars(kind).items() if type(own) is MemberDescriptorType}


@functools.lru_cache(maxsize=1024)
def hides_state(kind: type) -> bool:
    """Whether its instances hold more than their attributes and items, as a generator does."""
    if kind in _PLAIN or kind.__base__ is None:
        return False
    shown = len(slots_of(kind)) + sum(name in vars(kind) for name in ("__dict__", "__weakref__"))
    extra = kind.__basicsize__ - kind.__base__.__basicsize__
    return extra > shown * _POINTER or hides_state(kind.__base__)
