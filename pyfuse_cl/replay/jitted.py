"""`jit`: trace a function once for each signature, then replay its launches."""

from __future__ import annotations

import functools
import itertools
import operator
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple, ParamSpec, TypeVar

from pyfuse_cl import events
from pyfuse_cl.handle import Array
from pyfuse_cl.handle.access import array_over, cell_of, form_of, offset_of, set_form, signature_of
from pyfuse_cl.handle.base import is_array
from pyfuse_cl.handle.form import Form
from pyfuse_cl.handle.selection import settle_all
from pyfuse_cl.handle.transfer import as_arrays
from pyfuse_cl.replay.guards import Guards
from pyfuse_cl.replay.looping import with_hooks
from pyfuse_cl.replay.reach import Reach
from pyfuse_cl.replay.trees import HOLE, extras, flatten, rebuild
from pyfuse_cl.stream import Cell, flush_cells
from pyfuse_cl.stream.context import current
from pyfuse_cl.stream.replay import NotReplayableError, Replay, store_inputs
from pyfuse_cl.stream.trace import Trace
from pyfuse_cl.thresholds import FAR_MORE, FEW_ITEMS, MIRRORED_BYTES

MOST_SIGNATURES = 2 * FEW_ITEMS
UNREPEATED_SIGNATURES = FAR_MORE  # in a row, after which one is traced only when it comes again
FREELY_COMPARED_BYTES = 4 * MIRRORED_BYTES  # on each call; more only if it uploads as much

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")


class _Traced(NamedTuple):
    replay: Replay
    guards: Guards
    offsets: list[int]  # of the arguments, when it was traced
    results: Sequence[tuple[Form, int, int]]  # a form, an offset, and the argument that it views
    outline: Any
    plain: bool  # the outline is a tuple of arrays


def jit(function: Callable[_Parameters, _Result]) -> Callable[_Parameters, _Result]:
    """Makes calls of `function` cheaper, by replaying its launches without running its Python.

    It is traced once for each signature: the arguments' shapes, dtypes, strides and aliasing, and
    the values of all other arguments. Pass a 0-d array for a number that varies. A call is
    replayed only if all the state that the function can reach is shown to be unchanged. Otherwise
    the function runs, and `profile` says why. Its hot loops on small arrays are compiled whole,
    with any test of an array's value.
    """
    if not callable(function):
        raise TypeError(f"jit takes a function, not a {type(function).__name__}")
    entries: dict[Hashable, _Traced | None] = {}
    misses: dict[Hashable, int] = {}  # calls in a row that could not be replayed
    reasons: dict[Hashable, str] = {}  # why the latest trace gave no replay
    name = getattr(function, "__qualname__", type(function).__name__)
    hooked = functools.cache(lambda: with_hooks(function))
    novelties = 0  # calls in a row with a new signature

    @functools.wraps(function)
    def jitted(*args: _Parameters.args, **kwargs: _Parameters.kwargs) -> _Result:
        nonlocal novelties
        stream = current.get()
        if stream.trace is not None:
            return function(*args, **kwargs)
        settle_all()
        leaves: Sequence[Any] = args
        outline: Hashable = None
        if kwargs or not all(map(is_array, args)):
            found: list[Any] = []
            outline = flatten((args, kwargs), found)
            leaves = as_arrays(*found)
        cells = [cell_of(x).storage for x in leaves]
        aliasing = None
        if len(set(cells)) < len(cells):
            places: dict[Cell, int] = {}
            aliasing = tuple(places.setdefault(cell, len(places)) for cell in cells)
        signatures = map(signature_of, leaves)
        # The rank is in it because `world` gives each thread another communicator.
        key = (outline, stream.device, stream.options, stream.rank, aliasing, *signatures)

        entry = entries.get(key)
        result: _Result
        changed = None if entry is None else entry.guards.changed()
        if entry is not None and changed is None:
            shifts = _shifts(entry.offsets, leaves)
            made = entry.replay.run(cells, shifts)
            if made is not None:
                novelties = 0
                if misses:
                    misses.pop(key, None)
                result = _results(entry, made, shifts)
                return result
        novelties = 0 if key in entries else novelties + 1
        # Making a replay costs several recordings, so one that keeps failing is made ever less.
        missed = misses.get(key, 0) + 1
        worth_it = missed & (missed - 1) == 0 and novelties <= UNREPEATED_SIGNATURES
        result, traced = _trace(function, hooked(), (args, kwargs), leaves, cells, worth_it)
        if len(entries) >= MOST_SIGNATURES and key not in entries:
            for table in (entries, misses, reasons):
                table.clear()
        if isinstance(traced, str):
            reasons[key] = traced
        elif traced is not None:
            entry = traced
            reasons.pop(key, None)
        if events.open_records:
            usual = "an array or generator is gone" if key in entries else "a new signature"
            events.not_replayed(
                name, reasons.get(key, f"`{changed}` changed" if changed else usual)
            )
        entries[key], misses[key] = entry, missed
        return result

    return jitted


def _width(form: Form, cell: Cell) -> int:
    """How many of the cell's numbers make an element."""
    return form.dtype.itemsize // cell.dtype.itemsize


def _shifts(offsets: list[int], leaves: Sequence[Array]) -> list[int] | None:
    """How much further each argument starts than in the trace, in real numbers."""
    if offsets == [offset_of(x) for x in leaves]:
        return None
    pairs = zip(leaves, offsets, strict=True)
    return [(offset_of(x) - offset) * _width(form_of(x), cell_of(x)) for x, offset in pairs]


def _results(entry: _Traced, cells: list[Cell], shifts: list[int] | None) -> Any:
    arrays = [
        array_over(
            cell, form, offset + (shifts[at] // _width(form, cell) if shifts and at >= 0 else 0)
        )
        for cell, (form, offset, at) in zip(cells, entry.results, strict=True)
    ]
    if entry.outline is HOLE:
        return arrays[0]
    return tuple(arrays) if entry.plain else rebuild(entry.outline, iter(arrays))


def _trace(
    function: Callable[..., Any],
    hooked: Callable[..., Any],
    call: Any,
    leaves: Sequence[Array],
    cells: list[Cell],
    keep: bool,
) -> tuple[Any, _Traced | str | None]:
    """Calls the function, as lazily as ever. If `keep`, it makes a replay or says why not."""
    trace = Trace()
    store_inputs(cells)
    outcome: _Traced | str | None = None
    reach = None
    if keep:
        try:
            reach = Reach(function, rebuild(call, itertools.repeat(None)))
        except NotReplayableError as reason:
            outcome = str(reason)
    result = _call(hooked, call, leaves, cells, trace)
    returned: list[Any] = []
    flatten(result, returned)
    arrays = [x for x in returned if is_array(x)]
    if reach is not None:
        try:
            if len(arrays) < len(returned):
                raise NotReplayableError("it returns a NumPy array")
            outcome = _entry(trace, reach, result, arrays, leaves)
        except NotReplayableError as reason:
            outcome = str(reason)
    wanted = [*map(cell_of, arrays), *trace.written()]
    if isinstance(outcome, _Traced) and wanted:
        outcome.replay.flush_outputs(wanted)
    else:
        flush_cells(wanted)
    if any([type(cell_of(x)) is not Cell for x in arrays]):
        result = rebuild(result, map(_without_stand_in, returned))
    return result, outcome


def _call(
    function: Callable[..., Any],
    call: Any,
    leaves: Sequence[Array],
    cells: list[Cell],
    trace: Trace,
) -> Any:
    """The function gets copies of the containers, with stand-ins for the arrays."""
    pairs = zip(cells, leaves, strict=True)
    passed = [
        array_over(trace.argument(cell), form_of(leaf), offset_of(leaf)) for cell, leaf in pairs
    ]
    copies: list[tuple[Any, Any]] = []
    args, kwargs = rebuild(call, iter(passed), copies)
    before: list[Any] = []
    outline = flatten((args, kwargs), before, False)
    attributes = [extras(given) for _, given in copies]
    stream = current.get()
    traced = stream.tracing(trace)
    try:
        current.set(traced)
        result = function(*args, **kwargs)
        for reference in trace.unsettled:
            is_array(reference())  # which settles one that outlives the call
    finally:
        current.set(stream)  # It comes first, so Ctrl-C cannot.
        trace.after_write.clear()
        for leaf, stand_in in zip(leaves, passed, strict=True):
            if form_of(stand_in) is not form_of(leaf):
                set_form(leaf, form_of(stand_in))
                trace.obstacle = "it assigns an argument's shape"
        for (original, given), old in zip(copies, attributes, strict=True):
            new = extras(given)
            for name in old.keys() | new.keys():
                if name not in new:
                    object.__delattr__(original, name)
                elif name not in old or old[name] is not new[name]:
                    object.__setattr__(original, name, _without_stand_in(new[name]))
                else:
                    continue
                trace.obstacle = f"it sets `{name}` of an argument"
    after: list[Any] = []
    if flatten((args, kwargs), after, False) != outline or any(map(operator.is_not, after, before)):
        raise TypeError(
            "a jitted function changed a list, dict or dataclass that was passed to it, which a "
            "replay could not repeat; return the new arrays, or update the old ones in place"
        )
    return result


def _without_stand_in(x: Any) -> Any:
    """A result that views an argument gets the argument's own cell, not its stand-in."""
    return array_over(cell_of(x).storage, form_of(x), offset_of(x)) if is_array(x) else x


def _entry(
    trace: Trace, reach: Reach, result: Any, arrays: list[Array], leaves: Sequence[Array]
) -> _Traced:
    if changed := reach.changed():
        raise NotReplayableError(f"it changes `{changed}`")
    cells = [cell_of(x) for x in arrays]
    replay = Replay(trace, cells)
    captured = {cell.storage for reference in replay.captured if (cell := reference())}
    if not captured <= reach.cells:
        raise NotReplayableError("it uses an array that is kept out of sight")
    uploaded = sum([cell.size * cell.dtype.itemsize for cell in trace.constants.values()])
    if reach.host_bytes > FREELY_COMPARED_BYTES + 4 * uploaded:
        raise NotReplayableError("comparing the NumPy arrays that it captures would cost more")
    outline = rebuild(result, itertools.repeat(HOLE))
    plain = type(outline) is tuple and all(item is HOLE for item in outline)
    viewed: dict[Cell, int] = {stand_in: number for number, stand_in in enumerate(trace.arguments)}
    results = [
        (form_of(x), offset_of(x), viewed.get(cell, -1))
        for x, cell in zip(arrays, cells, strict=True)
    ]
    return _Traced(replay, reach.guards, [offset_of(x) for x in leaves], results, outline, plain)
