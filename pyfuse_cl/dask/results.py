"""The arrays in a task's result: finding them, weighing them, and submitting their work."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from pyfuse_cl.handle import Array, storage
from pyfuse_cl.handle.access import cell_of
from pyfuse_cl.handle.base import settled
from pyfuse_cl.stream import flush_cells
from pyfuse_cl.stream.checks import first_failure, raise_again

# Every result of every task is searched, so large collections of other things are passed over.
_DEEPEST = 4
_LONGEST = 1024


def replaced(value: Any, kind: type, function: Callable[[Any], Any], depth: int = 0) -> Any:
    """`value`, with `function` applied to each `kind` in its dicts, lists and tuples."""
    own = type(value)
    if own is kind:
        return function(value)
    is_named = issubclass(own, tuple) and hasattr(own, "_make")
    if not (is_named or own in (dict, list, tuple)) or depth == _DEEPEST or len(value) > _LONGEST:
        return value
    old = list(value.values() if own is dict else value)
    new = [replaced(item, kind, function, depth + 1) for item in old]
    if all(a is b for a, b in zip(old, new, strict=True)):
        return value
    if own is dict:
        return dict(zip(value, new, strict=True))
    return own._make(new) if is_named else own(new)


def arrays_in(value: Any) -> list[Array]:
    found: list[Array] = []

    def note(x: Array) -> Array:
        found.append(settled(x))
        return x

    replaced(value, Array, note)
    return found


def stored_bytes(x: Array) -> int:
    """What it keeps from being freed, which for a view is all that it is a view of."""
    cell = cell_of(settled(x))
    return cell.size * cell.dtype.itemsize


def size_of(x: Array) -> int:
    """A broadcast array counts as what it repeats."""
    return min(x.nbytes, stored_bytes(x))


def compact(x: Array) -> Array:
    """A narrow view, such as a halo, would keep its whole chunk on the device."""
    return storage.copy(x) if stored_bytes(x) > 2 * x.nbytes and x.ndim else x


def submit(result: Any) -> None:
    """Ends a task's fusion, so that its inputs can be freed. It waits only to check an index."""
    cells = [cell_of(x) for x in arrays_in(result)]
    flush_cells(cells)
    # Left for later, the error would come out of whichever transfer or spill read the chunk.
    for cell in cells:
        if (checks := cell.value.checks) and (failure := first_failure(checks, cell.tape.queue)):
            raise_again(failure.error)
