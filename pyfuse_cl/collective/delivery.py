"""Moves the data of an agreed call: through MPI, between threads, or within one device."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING

import numpy as np

from pyfuse_cl import events
from pyfuse_cl.collective.calls import RankCall
from pyfuse_cl.collective.cargo import Cargo, Upload, combined
from pyfuse_cl.collective.progress import Group, Progress
from pyfuse_cl.collective.routes import FOLDS, Route, share
from pyfuse_cl.handle import Array
from pyfuse_cl.handle.access import cell_of
from pyfuse_cl.runtime import CHUNK_BYTES, Buffer, Staging
from pyfuse_cl.stream import Tape, flush_cells
from pyfuse_cl.stream.reading import stored

if TYPE_CHECKING:
    from pyfuse_cl.collective.mpi import MpiLink

MOST_VECTOR_BYTES = 2**30  # for MPI's calls that take 32-bit offsets


def _chunks(span: range) -> Iterator[tuple[int, int]]:
    for start in range(span.start, span.stop, CHUNK_BYTES):
        yield start, min(start + CHUNK_BYTES, span.stop)


def _byte_span(route: Route, source: int, destination: int) -> range:
    span, itemsize = route.span(source, destination), route.dtype.itemsize
    return range(span.start * itemsize, span.stop * itemsize)


def within_device(
    shown: Sequence[Sequence[Array]], routes: Sequence[Route], rank: int, tape: Tape
) -> dict[int, Buffer]:
    """Each rank's kernel reads every rank's array where it lies."""
    with tape.lock:
        results = {
            number: combined([own[number] if own else None for own in shown], route, rank)
            for number, route in enumerate(routes)
        }
        cells = {number: cell_of(x) for number, x in results.items() if x is not None}
        flush_cells(list(cells.values()))
        return {number: stored(cell) for number, cell in cells.items()}


@dataclass
class Delivery:
    """One call's way through the host."""

    progress: Progress
    group: Group
    call: RankCall
    tape: Tape

    def deliver(self, cargo: Cargo, routes: Sequence[Route]) -> list[Upload]:
        if any(route.fold for route in routes):
            events.count("host_calls")
        # A rank that passed None gives nothing.
        staged = cargo.staged or [self.tape.queue.staging.take(0) for _ in routes]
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
        shown: list[list[Staging]] = self.progress.show(self.group, self.call, staged)
        if any(route.fold for route in routes):
            for number, route in enumerate(routes):
                self._fold_share([own[number] for own in shown], route)
            self.progress.show(self.group, self.call, None)
        uploads = []
        for number, route in enumerate(routes):
            spans = self._incoming(route)
            uploads.append(Upload(self.tape, sum(map(len, spans))))
            for own, span in zip(shown, spans, strict=False):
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
        upload = Upload(self.tape, sum(map(len, spans)))
        if route.fold:
            self._fold_over_mpi(link, staging, route, upload)
        elif self.call.name == "bcast":
            self._bcast(link, staging, spans, upload)
        else:
            self._deal(link, staging, route, spans, upload)
        return upload

    def _fold_over_mpi(self, link: MpiLink, staging: Staging, route: Route, upload: Upload) -> None:
        """While MPI works on one chunk, the next leaves the device and the last returns to it."""
        assert route.fold is not None
        rank, name = self.group.rank, self.call.name
        if name == "allreduce":
            self._fold_chunks(link, staging, route, None, upload)
        elif name == "reduce_scatter" and 0 < staging.host.size <= MOST_VECTOR_BYTES:
            counts = [len(route.span(0, to)) for to in range(len(self.group.members))]
            result = self.tape.queue.staging.take(counts[rank] * route.dtype.itemsize)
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
        for start, stop in _chunks(_byte_span(route, 0, root or 0)):
            staging.wait(stop)
            with self.progress.blocking(self.group, self.call):
                link.reduce(staging.host[start:stop], route.dtype, route.fold, root)
            if root in (None, self.group.rank):
                upload.append(staging, start, stop)

    def _bcast(self, link: MpiLink, staging: Staging, spans: list[range], upload: Upload) -> None:
        for root, span in enumerate(spans):
            if span and root != self.group.rank:
                staging = self.tape.queue.staging.take(len(span))
            for start, stop in _chunks(span):
                staging.wait(stop)
                with self.progress.blocking(self.group, self.call):
                    link.bcast(staging.host[start:stop], root)
                upload.append(staging, start, stop)

    def _deal(
        self, link: MpiLink, staging: Staging, route: Route, spans: list[range], upload: Upload
    ) -> None:
        counts = [len(span) for span in spans]
        result = self.tape.queue.staging.take(sum(counts))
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
