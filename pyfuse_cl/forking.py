"""A forked child has one thread, so a lock that another thread held would never be released."""

import os
from collections.abc import Callable
from typing import Any, TypeVar

_Lock = TypeVar("_Lock")


def in_every_child(action: Callable[[], object]) -> None:
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=action)


def free_in_children(lock: _Lock) -> _Lock:
    """For a module's lock."""
    private: Any = lock
    in_every_child(lambda: private._at_fork_reinit())
    return lock
