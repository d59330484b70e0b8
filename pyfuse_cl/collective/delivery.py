"""Moves the data of an agreed call: through MPI, between threads, or within one device."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING

import numpy as np

from pyfuse_cl import events
from pyfuse_cl.collective.calls import RankCall
from pyfuse_cl.collective.progress import Group, Progress
from pyfuse_cl.collective.routes import FOLDS, Route, share
from pyfuse_cl.handle import elementwise, joining, storage
from pyfuse_cl.handle.access import array_over, cell_of
from pyfuse_cl.handle.form import Role, dense_form
from pyfuse_cl.runtime import Buffer, Staging, StagingPool, Upload, chunks
from pyfuse_cl.stream import Cell, Tape, flush_cells
from pyfuse_cl.stream.effects import Run
from pyfuse_cl.stream.flushing import stored

if TYPE_CHECKING:
    from pyfuse_cl.collective.mpi import MpiLink

MOST_VECTOR_BYTES = 2**30  # for MPI's calls that take 32-bit offsets


def _byte_span(route: Route, source: int, destination: int) -> range:
    span, itemsize = route.span(source, destination), route.dtype.itemsize
    return range(span.start * itemsize, span.stop * itemsize)


def combined(
    given: Sequence[Sequence[Run]], routes: Sequence[Route], rank: int, tape: Tape
) -> dict[int, Cell]:
    """Records a rank's results, but for empty ones, from what each rank gave on the same device."""
    cells = {}
    for part, route in enumerate(routes):
        pieces = []
        for source, runs in enumerate(given):
            if span := route.span(source, rank):
                form = dense_form(route.dtype, (len(span),), None, tape.target.float64, Role.ARRAY)
                pieces.append(array_over(runs[part].cell, form, runs[part].start + span.start))
        if len(pieces) == 1:
            cells[part] = cell_of(storage.copy(pieces[0]))
        elif pieces and route.fold:
            fold = functools.partial(elementwise.binary, FOLDS[route.fold])
            cells[part] = cell_of(functools.reduce(fold, pieces))
        elif pieces:
            cells[part] = cell_of(joining.concatenated(pieces, 0, route.dtype))
    return cells


def within_device(
    given: Sequence[Sequence[Run]], routes: Sequence[Route], rank: int, tape: Tape
) -> dict[int, Buffer]:
    """Each rank's kernel reads every rank's array where it lies."""
    with tape.lock:
        cells = combined(given, routes, rank, tape)
        flush_cells(list(cells.values()))
        return {part: stored(cell) for part, cell in cells.items()}


@dataclass
class Delivery:
    """One call's way through the host."""

    progress: Progress
    group: Group
    call: RankCall
    pool: StagingPool  # of the device that gets the results

    def deliver(self, staged: list[Staging], routes: Sequence[Route]) -> list[Upload]:
        if any(route.fold for route in routes):
            events.count("host_calls")
        # A rank that passed None gives nothing.
        staged = staged or [self.pool.take(0) for _ in routes]
        link = self.group.link
        if link is None:
            return self._between_threads(staged, routes)
        return [self._over_mpi(link, own, route) for own, route in zip(staged, routes, strict=True)]

    def _incoming(self, route: Route) -> list[range]:
        """The bytes that make up this rank's result, by source. A fold's lie at rank 0."""
        sources = range(1 if route.fold else len(self.group.members))
        return [_byte_span(route, source, self.group.rank) for source in sources]

    def _between_threads(self, staged: list[Staging], routes: Sequence[Route]) -> list[Upload]:
        for staging in staged:
            staging.wait()
        shared: list[list[Staging]] = self.progress.share_with_all(self.group, self.call, staged)
        if any(route.fold for route in routes):
            for number, route in enumerate(routes):
                self._fold_share([own[number] for own in shared], route)
            self.progress.share_with_all(self.group, self.call, None)
        uploads = []
        for number, route in enumerate(routes):
            spans = self._incoming(route)
            uploads.append(Upload(self.pool, sum(map(len, spans))))
            for own, span in zip(shared, spans, strict=False):
                uploads[-1].append(own[number], span.start, span.stop)
        return uploads

    def _fold_share(self, stagings: list[Staging], route: Route) -> None:
        """Each rank combines a share of the elements, in rank order, into rank 0's memory."""
        assert route.fold is not None
        values = [staging.host.view(route.dtype) for staging in stagings]
        own = share(values[0].size, len(values), self.group.rank)
        total, *others = (each[own.start : own.stop] for each in values)
        with np.errstate(all="ignore"):
            for other in others:
                getattr(np, FOLDS[route.fold])(total, other, out=total)

    def _over_mpi(self, link: MpiLink, staging: Staging, route: Route) -> Upload:
        spans = self._incoming(route)
        upload = Upload(self.pool, sum(map(len, spans)))
        if route.fold:
            self._fold_over_mpi(link, staging, route, upload)
        elif self.call.name == "bcast":
            self._bcast(link, staging, spans, upload)
        else:
            self._redistribute(link, staging, route, spans, upload)
        return upload

    def _fold_over_mpi(self, link: MpiLink, staging: Staging, route: Route, upload: Upload) -> None:
        """While MPI works on one chunk, the next leaves the device and the last returns to it."""
        assert route.fold is not None
        rank, name = self.group.rank, self.call.name
        if name == "allreduce":
            self._fold_chunks(link, staging, route, None, upload)
        elif name == "reduce_scatter" and 0 < staging.host.size <= MOST_VECTOR_BYTES:
            counts = [len(route.span(0, to)) for to in range(len(self.group.members))]
            result = self.pool.take(counts[rank] * route.dtype.itemsize)
            staging.wait()
            with self.progress.blocking(self.group, self.call):
                link.reduce_scatter(staging.host, result.host, route.dtype, route.fold, counts)
            upload.append(result, 0, result.host.size)
        else:
            for root in range(len(self.group.members)):
                self._fold_chunks(link, staging, route, root, upload)

    def _fold_chunks(
        self, link: MpiLink, staging: Staging, route: Route, root: int | None, upload: Upload
    ) -> None:
        assert route.fold is not None
        span = _byte_span(route, 0, root or 0)
        for start, stop in chunks(span.start, span.stop):
            staging.wait(stop)
            with self.progress.blocking(self.group, self.call):
                link.reduce(staging.host[start:stop], route.dtype, route.fold, root)
            if root in (None, self.group.rank):
                upload.append(staging, start, stop)

    def _bcast(self, link: MpiLink, staging: Staging, spans: list[range], upload: Upload) -> None:
        for root, span in enumerate(spans):
            if span and root != self.group.rank:
                staging = self.pool.take(len(span))
            for start, stop in chunks(span.start, span.stop):
                staging.wait(stop)
                with self.progress.blocking(self.group, self.call):
                    link.bcast(staging.host[start:stop], root)
                upload.append(staging, start, stop)

    def _redistribute(
        self, link: MpiLink, staging: Staging, route: Route, spans: list[range], upload: Upload
    ) -> None:
        counts = [len(span) for span in spans]
        result = self.pool.take(sum(counts))
        staging.wait()
        with self.progress.blocking(self.group, self.call):
            if self.call.name == "allgather" and 0 < result.host.size <= MOST_VECTOR_BYTES:
                link.allgather(staging.host, result.host, counts)
            else:
                given = [_byte_span(route, self.group.rank, to) for to in range(len(spans))]
                link.exchange(
                    [staging.host[span.start : span.stop] for span in given],
                    [result.host[a:b] for a, b in pairwise(accumulate(counts, initial=0))],
                )
        upload.append(result, 0, result.host.size)
