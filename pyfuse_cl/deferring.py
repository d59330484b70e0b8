"""Loads a module when it is first used, so that a program's start pays only for what it needs."""

import atexit
import importlib
import os
import threading
from collections.abc import Callable
from types import ModuleType
from typing import Any

# Threads that enter one package by different modules can deadlock Python's own import locks.
_lock = threading.RLock()
_at_exit: list[Callable[[], object]] = []


def load(module: str) -> ModuleType:
    with _lock:
        return importlib.import_module(module)


def is_loading() -> bool:
    """Whether this thread's imports are for the package, and not for the program."""
    private: Any = _lock
    return bool(private._is_owned())


def deferred(module: str) -> Any:
    """Stands for `from module import ...`: each name is looked up once, at its first use."""
    stand_in = ModuleType(module)

    def look_up(name: str) -> Any:
        if name.startswith("__"):  # Tools that walk a module's globals ask for these.
            raise AttributeError(name)
        return vars(stand_in).setdefault(name, getattr(load(module), name))

    vars(stand_in)["__getattr__"] = look_up
    return stand_in


def public_name(name: str) -> Any:
    """The `__getattr__` of a module that a public name has left, since old pickles look there."""
    if name.startswith("__") and not name.startswith("__array_"):
        raise AttributeError(name)
    return getattr(load("pyfuse_cl"), name)


def last_at_exit(action: Callable[[], object]) -> None:
    """After the exit handlers registered since the package was imported, however late this is."""
    _at_exit.append(action)


@atexit.register
def _finish() -> None:
    for action in _at_exit:
        action()


if hasattr(os, "register_at_fork"):  # A child could never finish another thread's import.
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
    )
