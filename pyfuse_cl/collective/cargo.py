"""An array's way off its device before an exchange, and back onto one after it."""

from __future__ import annotations

import functools
from collections.abc import Sequence

from pyfuse_cl.api.manipulation.joining import concat
from pyfuse_cl.collective.calls import describe
from pyfuse_cl.collective.routes import FOLDS, Route
from pyfuse_cl.handle import Array, elementwise, pairs, storage, transfer
from pyfuse_cl.handle.access import cell_of
from pyfuse_cl.handle.form import Role
from pyfuse_cl.runtime import CHUNK_BYTES, Buffer, Staging
from pyfuse_cl.stream import Tape, flush_cells
from pyfuse_cl.stream.checks import first_failure
from pyfuse_cl.stream.moving import stage
from pyfuse_cl.stream.reading import stored
from pyfuse_cl.stream.values import Check


def flat_reals(x: Array) -> Array:
    """A new 1-d real array with the numbers of `x` in C order."""
    reals = pairs.as_pairs(x) if x.dtype.kind == "c" else x
    return storage.copy(reals, order="C", role=Role.ARRAY).reshape(-1)


class Cargo:
    """What a rank gives to an exchange, safe from later writes. Making it submits its producers.

    Each part is arrays of one dtype that travel end to end. It is staged on the host, or, where
    the ranks share a device, is one array that stays there.
    """

    def __init__(self, parts: Sequence[Sequence[Array]], tape: Tape, on_device: bool) -> None:
        self.staged: list[Staging] = []
        self.arrays: list[Array] = []
        self.nbytes = 0
        self._tape = tape
        self._checks: list[Check] = []
        self._problem = ""
        try:
            if on_device:
                self._keep([flat_reals(x.to_device(tape.device)) for (x,) in parts])
            else:
                self._stage(parts)
        except Exception as error:  # The rank still takes its turn, to tell the others why.
            self._problem = describe(error)

    def _keep(self, arrays: list[Array]) -> None:
        self.arrays, self.nbytes = arrays, sum(x.nbytes for x in arrays)
        flush_cells([cell_of(x) for x in arrays])
        with self._tape.lock:
            for x in arrays:
                if x.size:
                    stored(cell_of(x))
                    self._checks += cell_of(x).value.checks

    def _stage(self, parts: Sequence[Sequence[Array]]) -> None:
        runs = [[transfer.run_of(x, range(x.ndim)) for x in part] for part in parts]
        if len(runs) > 1:
            flush_cells([run.cell for part in runs for run in part if run.size])
        for part in runs:
            staging, checks = stage(part)
            self.staged.append(staging)
            self.nbytes += staging.host.size
            self._checks += checks

    def problem(self) -> str:
        """Why the data must not be used, if so. Waits for the device if an index was unchecked."""
        if self._checks and not self._problem:
            try:
                failure = first_failure(self._checks, self._tape.queue)
            except Exception as error:
                return describe(error)
            return describe(failure.error) if failure else ""
        return self._problem


def combined(runs: Sequence[Array | None], route: Route, rank: int) -> Array | None:
    """Records a rank's result from every rank's flat array, on their device. None if empty."""
    spans = [route.span(source, rank) for source in range(len(runs))]
    pieces = [
        run[span.start : span.stop]
        for run, span in zip(runs, spans, strict=True)
        if span and run is not None
    ]
    if len(pieces) < 2:
        return storage.copy(pieces[0]) if pieces else None
    if route.fold is None:
        return concat(pieces)
    return functools.reduce(functools.partial(elementwise.binary, FOLDS[route.fold]), pieces)


class Landing:
    """Fills a result's buffer from the host, piece after piece, without waiting for the device.

    A failure here is this rank's alone. It is held back, so that the exchange can go on.
    """

    def __init__(self, tape: Tape, nbytes: int) -> None:
        self._stock = tape.queue.stock
        self._filled = 0
        self._outcome: Buffer | Exception
        try:
            self._outcome = tape.queue.allocate(nbytes)
        except Exception as error:
            self._outcome = error

    def append(self, source: Staging, start: int, stop: int) -> None:
        for first in range(start, stop, CHUNK_BYTES):
            last = min(first + CHUNK_BYTES, stop)
            if isinstance(self._outcome, Buffer):
                try:
                    self._stock.write(self._outcome, self._filled, source, slice(first, last))
                except Exception as error:
                    self._outcome = error
            self._filled += last - first

    def buffer(self) -> Buffer:
        if isinstance(self._outcome, Exception):
            raise self._outcome
        return self._outcome
