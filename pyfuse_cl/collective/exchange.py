"""One call, from the thread that makes it to the job that completes it."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence

from pyfuse_cl import events
from pyfuse_cl.collective.calls import RankCall, Spec, describe, refusal
from pyfuse_cl.collective.cargo import Cargo, Upload, combined, flat_reals
from pyfuse_cl.collective.delivery import Delivery, within_device
from pyfuse_cl.collective.progress import Group, Progress
from pyfuse_cl.collective.routes import Route
from pyfuse_cl.collective.transport import Message
from pyfuse_cl.errors import CollectiveError
from pyfuse_cl.handle import Array, storage
from pyfuse_cl.handle.access import array_over, cell_of
from pyfuse_cl.handle.form import Form, Role, laid_out_form
from pyfuse_cl.layout import dense
from pyfuse_cl.promotion import DType, real_dtype, supported
from pyfuse_cl.stream import Cell, Tape
from pyfuse_cl.stream.arrivals import Arrival, gate

Parts = Sequence[Sequence[Array]]
Router = Callable[[Sequence[RankCall]], Sequence[Route]]


class Exchange:
    """A call that has been queued. Its results can be used at once."""

    def __init__(self, progress: Progress, group: Group, tape: Tape) -> None:
        self._progress = progress
        self._group = group
        self._tape = tape  # where the results arrive
        self._arrival = Arrival(effect=True, watch=progress.watch)
        self._calls: Sequence[RankCall] = ()
        self._local: list[Array | None] | None = None  # the results, if there is one rank

    def calls(self) -> Sequence[RankCall]:
        """What each rank asked for. Waits for the ranks, but not for their data."""
        if not self._calls:
            self._arrival.wait(announcement=True)
        if not self._calls:
            self._arrival.raise_if_failed()
        return self._calls

    def results(self, part: int, forms: Sequence[Form]) -> list[Array]:
        """The arrays that lie end to end in one part of the result."""
        dtype, float64 = forms[0].dtype, self._tape.target.float64
        count = sum([form.size for form in forms]) * (2 if dtype.kind == "c" else 1)
        cell = self._part(part, count, real_dtype(dtype))
        if forms[0].float64 is not float64:
            forms = [laid_out_form(dtype, form.layout, float64, form.role) for form in forms]
        starts = itertools.accumulate([form.size for form in forms], initial=0)
        return [array_over(cell, form, start) for form, start in zip(forms, starts, strict=False)]

    def result(self, part: int, spec: Spec) -> Array:
        float64 = self._tape.target.float64
        form = laid_out_form(supported(spec.dtype, float64), dense(spec.shape), float64, Role.ARRAY)
        return self.results(part, [form])[0]

    def _part(self, part: int, count: int, dtype: DType) -> Cell:
        if count and self._local is None:
            return self._arrival.cell(self._tape, part, count, dtype)
        local = self._local[part] if self._local else None
        return cell_of(storage.allocate(self._tape, dtype, (0,)) if local is None else local)

    def _submit(self, name: RankCall | str, job: Callable[[], None], nbytes: int = 0) -> None:
        timed = events.collective(job, self._progress.transport.rank, name, nbytes)
        self._progress.submit(self._arrival, timed, nbytes)

    def set_up(self, call: RankCall) -> None:
        """Blocks until every rank joins, so all this process's work is submitted first."""
        group, progress = self._group, self._progress

        def join() -> None:
            if not group.is_set_up:
                progress.show(group, call, None)
                with progress.blocking(group, call):
                    group.link = progress.transport.connect(group.members)
                group.is_set_up = True

        def block() -> None:
            self._submit("set-up", join)
            self._arrival.wait()

        gate(block, every_thread=True)
        self._arrival.raise_if_failed()

    def start(self, call: RankCall, parts: Parts, router: Router) -> None:
        group = self._group
        if len(group.members) == 1:
            self._calls = [call]
            routed = zip(parts, router(self._calls), strict=True)
            self._local = [combined([flat_reals(x)], route, 0) for (x,), route in routed]
            return
        cargo = Cargo(parts, self._tape, group.shares_device)
        self._submit(call, lambda: self._run(call, cargo, router), cargo.nbytes)

    def _run(self, call: RankCall, cargo: Cargo, router: Router) -> None:
        progress, group = self._progress, self._group
        progress.check(group, call)
        if problem := cargo.problem():
            call = call._replace(problem=problem)
        calls = progress.meet(group, call)
        if error := refusal(calls):
            raise error
        self._calls = calls
        self._arrival.announce()
        routes = router(calls)
        if not routes:
            return
        if group.shares_device:
            shown = progress.show(group, call, cargo.arrays)
            self._arrival.buffers = within_device(shown, routes, group.rank, self._tape)
            return
        try:
            uploads = Delivery(progress, group, call, self._tape).deliver(cargo, routes)
        except CollectiveError:
            raise
        except Exception as error:
            progress.abandon(group, f"rank {group.rank} failed in {call}: {describe(error)}")
            raise
        self._arrival.buffers = {number: own.buffer() for number, own in enumerate(uploads)}

    def send(self, x: Array, call: RankCall, destination: int, tag: int) -> None:
        group = self._group
        cargo = Cargo([[x]], self._tape, group.shares_device)

        def post() -> None:
            problem = cargo.problem()
            for staging in cargo.staged:
                staging.wait()
            payload = None if problem else (cargo.staged or cargo.arrays)[0]
            message = Message(group.name, tag, call._replace(problem=problem))
            self._progress.transport.post(group.members[destination], message, payload)
            if problem:
                raise CollectiveError(f"{call} has no input from rank {group.rank}: {problem}")

        self._submit(call, post, cargo.nbytes)

    def receive(self, call: RankCall, source: int, tag: int) -> None:
        """The sender's call is then the only one of `calls`."""
        progress, group = self._progress, self._group

        def fetch() -> None:
            received = progress.next_message(group, source, tag, call)
            assert isinstance(received.notice, Message)
            sent, payload = received.notice.call, received.payload
            if sent.problem:
                raise CollectiveError(f"{sent} has no input from rank {source}: {sent.problem}")
            self._calls = [sent]
            self._arrival.announce()
            if isinstance(payload, Array):
                # Nobody else holds the sender's copy, so its memory just changes hands.
                if buffer := cell_of(payload).value.buffer:
                    self._arrival.buffers[0] = buffer
                return
            progress.finish_message(group, source, received, call)
            upload = Upload(self._tape, payload.host.size)
            upload.append(payload, 0, payload.host.size)
            self._arrival.buffers[0] = upload.buffer()

        self._submit(call, fetch)
