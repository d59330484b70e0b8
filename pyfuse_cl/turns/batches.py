"""Runs a batch of a traced turn's repetitions, and keeps it only if all went the traced way."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from pyfuse_cl import events
from pyfuse_cl.loops import reader
from pyfuse_cl.loops.reader import MismatchError
from pyfuse_cl.stream import Cell
from pyfuse_cl.stream.flushing import buffers_of
from pyfuse_cl.stream.replay import store_inputs
from pyfuse_cl.stream.retrying import A_FLUSH
from pyfuse_cl.turns.arrays import Inputs, Outputs, private
from pyfuse_cl.turns.tracing import Turn

_WIDEST = 16  # bytes of a scalar


def _stops_at_warnings() -> Any:
    """Python then runs that turn, and warns."""
    return np.errstate(all="raise", under="ignore")


class Batch:
    """Raises `MismatchError` unless the program's state is what the turn was traced for."""

    def __init__(self, turn: Turn, found: list[Any]) -> None:
        self.turn, self._frame, self._inputs = turn, found[reader.FRAME], Inputs(False)
        self.wasted = 0  # turns that were run and dropped
        try:
            with _stops_at_warnings():
                (arrays, hosts), self._ahead, self._after = turn.enter(found)
            for x in arrays:
                self._inputs.add(x)
        except Exception:
            raise MismatchError from None
        is_same = self._inputs.signature() == turn.signature
        if not is_same or not self._inputs.are_apart(turn.written, hosts, turn.filled):
            raise MismatchError

    def written_elements(self) -> int:
        return sum([self._inputs.cells[slot].size for slot in self.turn.written])

    def run(self, count: int) -> int:
        """Returns how many of so many turns have been run, and kept."""
        with _stops_at_warnings():
            rows = self._ahead(count)
        while len(rows) > 1:  # One alone would gain nothing.
            cells, table, numbers = self._launched(rows)
            each = len(self.turn.reads)
            fetched = [numbers[each * n : each * (n + 1)] for n in range(len(rows))]
            with _stops_at_warnings():
                passed, effects, changes = self._after(
                    len(rows), fetched, numbers[each * len(rows) :]
                )
            if passed == len(rows):
                self._keep(cells, table, rows, effects, changes)
                return len(rows)
            self.wasted += len(rows)
            rows = rows[:passed]
            del cells, table
        return 0

    def _launched(self, rows: list[Any]) -> tuple[list[Cell], list[Any], list[Any]]:
        """Only the last turn gives the variables all their arrays, so it is left pending."""
        turn, repetition, given = self.turn, self.turn.repetition, self._inputs.cells
        store_inputs(given)
        with repetition.tape.lock, events.activity("launch"):
            first = [private(x) if slot in turn.written else x for slot, x in enumerate(given)]
            cells, reads = repetition.run(first, rows[:-1])
            table = repetition.record(cells, rows[-1])
            reads += [table[number] for number in (*turn.reads, *turn.lasts)]
            kept = {result.cell for result in turn.results}
            table = [cell if number in kept else None for number, cell in enumerate(table)]
        dtypes = turn.dtypes[: len(turn.reads)] * len(rows) + turn.dtypes[len(turn.reads) :]
        return first, table, _fetched(reads, dtypes)

    def _keep(
        self, cells: list[Cell], table: list[Any], rows: Any, effects: Any, changes: Any
    ) -> None:
        turn, origins = self.turn, self._inputs.objects
        for _ in range(len(rows) - 1 if turn.moves != list(range(len(origins))) else 0):
            origins = [None if place < 0 else origins[place] for place in turn.moves]
        outputs, arrays, made = Outputs(self._inputs, cells), [], {}
        for place, x in enumerate(turn.results):
            offset = x.offset + (rows[-1][1][x.shift] // x.width if x.shift >= 0 else 0)
            key = (table[x.cell], x.form, offset, place if x.origin < 0 else None)
            if x.origin >= 0 and origins[x.origin] is not None:
                made[key] = origins[x.origin]
            elif key not in made:
                made[key] = outputs.array(table[x.cell], x.form, offset, x.whole)
            arrays.append(made[key])
        changes, effects = changes(arrays), iter(effects)

        def keep() -> None:
            outputs.keep()
            for holder, key, value in changes:
                holder[key] = value
            reader.write_back(self._frame)
            for function, arguments in effects:
                function(*arguments)

        try:
            keep()
        except BaseException:
            keep()
            raise


def _fetched(cells: Sequence[Cell], dtypes: list[Any]) -> list[Any]:
    """NumPy's scalars, after one wait."""
    if not cells:
        return []
    tape, queue = cells[0].tape, cells[0].tape.queue
    host = np.empty((len(cells), _WIDEST), np.uint8)
    with events.activity("read"):
        with tape.lock:
            buffers = buffers_of(tape, [cell.value for cell in cells], A_FLUSH)
            gathered = queue.allocate(host.nbytes)  # A copy costs a fraction of a download.
            for place, (cell, buffer) in enumerate(zip(cells, buffers, strict=True)):
                queue.copy(buffer, gathered, cell.value.nbytes, place * _WIDEST)
            transfer = queue.download(gathered, 0, host)
        transfer.wait()
    rows = zip(host, cells, dtypes, strict=True)
    return [row.view(cell.dtype if dtype is None else dtype)[0] for row, cell, dtype in rows]
