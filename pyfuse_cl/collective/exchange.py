"""A communicator's calls as effects: each starts on the rank's thread, and ends as a job."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from pyfuse_cl.collective.calls import RankCall, error_in, error_text, no_input
from pyfuse_cl.collective.delivery import Delivery, combined, within_device
from pyfuse_cl.collective.progress import Group, Progress
from pyfuse_cl.collective.routes import Route
from pyfuse_cl.collective.transport import Message
from pyfuse_cl.errors import CollectiveError
from pyfuse_cl.handle import Array, storage, transfer
from pyfuse_cl.handle.access import array_over, cell_of, tape_of
from pyfuse_cl.handle.form import Form, Role, laid_out_form
from pyfuse_cl.promotion import real_dtype, supported
from pyfuse_cl.runtime import Upload
from pyfuse_cl.stream import Cell
from pyfuse_cl.stream.arrivals import Arrival
from pyfuse_cl.stream.context import current, forbid_replay
from pyfuse_cl.stream.effects import Effect, Inputs, Outputs, Run
from pyfuse_cl.stream.recording import record_effect
from pyfuse_cl.stream.waiting import announcement_of, gate

Given = Sequence[Sequence[Array]]
"""For each part, the arrays of one dtype that travel end to end."""

Forms = Sequence[Sequence[Form]]
"""For each part, those of the results that lie end to end in it."""

Results = Forms | Callable[[Sequence[RankCall]], Forms]
"""A function, if the call has to wait for those of the other ranks."""

Router = Callable[[Sequence[RankCall]], Sequence[Route]]


def _wait_for_job(progress: Progress, job: Callable[[], None]) -> None:
    arrival = Arrival(current.get().rank)
    progress.submit(arrival, job, "set-up", 0)
    announcement_of(arrival)


def connect_in_split(progress: Progress, parent: Group, child: Group | None) -> None:
    """For an MPI that can make a group only while all of the parent's ranks are at hand."""

    def divide() -> None:
        assert parent.link is not None
        with progress.blocking(parent, RankCall("split")):
            link = parent.link.split(child.members if child else (), child.rank if child else 0)
        if child is not None:
            child.link = link
            progress.connected.add(child)

    if parent.link is not None and not progress.transport.connects_late:
        _wait_for_job(progress, divide)


@dataclass
class Exchange(Effect):
    """Each subclass has the job that the progress thread does for it."""

    progress: Progress
    group: Group
    call: RankCall
    results: Results
    _forms: Forms = field(init=False)

    def on_device(self) -> bool:
        return self.group.shares_device

    def record(self, given: Given) -> list[Array]:
        """The results, part after part. They can be used at once."""
        parts: list[list[Run]] = []
        try:
            parts = [[self._run_of(x) for x in part] for part in given]
        except Exception as error:  # The rank still takes its turn, to tell the others why.
            self.call = self.call._replace(problem=error_text(error))
            forbid_replay("a collective's input raised an error in it")
        return self._arrays(record_effect(self, parts))

    def _run_of(self, x: Array) -> Run:
        if self.on_device():
            if tape_of(x) is not self.tape:  # In a replay, a failed move would skip the turn.
                forbid_replay("its ranks share a device, and it gives them an array of another")
            x = storage.copy(x.to_device(self.tape.device), order="C", role=Role.ARRAY)
        return transfer.run_of(x, range(x.ndim))

    def start(self, inputs: Inputs, arrival: Arrival) -> Outputs:
        self.progress.submit(arrival, lambda: self._job(inputs, arrival), self.call, inputs.nbytes)
        if callable(self.results):
            self._forms = self.results(announcement_of(arrival))
            if self._forms:
                forbid_replay(
                    f"the shape of the result of `{self.call.name}` is up to another rank"
                )
        else:
            self._forms = self.results
        outputs = {}
        for part, forms in enumerate(self._forms):
            if size := sum([form.size for form in forms]):
                reals = real_dtype(forms[0].dtype)
                outputs[part] = size * forms[0].dtype.itemsize // reals.itemsize, reals
        return outputs

    def _arrays(self, cells: dict[int, Cell]) -> list[Array]:
        float64, arrays = self.tape.target.float64, []
        for part, forms in enumerate(self._forms):
            if forms and forms[0].float64 is not float64:
                dtype = supported(forms[0].dtype, float64)
                forms = [laid_out_form(dtype, form.layout, float64, form.role) for form in forms]
            if forms and part not in cells:
                cells[part] = cell_of(storage.allocate(self.tape, forms[0].dtype, (0,)))
            starts = itertools.accumulate([form.size for form in forms], initial=0)
            arrays += [array_over(cells[part], form, next(starts)) for form in forms]
        return arrays

    def _job(self, inputs: Inputs, arrival: Arrival) -> None:
        raise NotImplementedError

    def _checked_call(self, inputs: Inputs) -> RankCall:
        failure = inputs.failure()
        return self.call if failure is None else self.call._replace(problem=error_text(failure))


@dataclass
class Collective(Exchange):
    router: Router

    def record(self, given: Given) -> list[Array]:
        if len(self.group.members) > 1:
            if not self.group.is_set_up:
                gate(self._set_up, every_thread=True)
            return super().record(given)
        # A lone rank's results are ordinary ops, which fuse with those around them.
        self._forms = self.results([self.call]) if callable(self.results) else self.results
        runs = [transfer.run_of(x, range(x.ndim)) for (x,) in given]
        return self._arrays(combined([runs], self.router([self.call]), 0, self.tape))

    def _set_up(self) -> None:
        """Blocks until every rank joins. It happens once, so it is no part of a trace."""
        group, progress = self.group, self.progress

        def join() -> None:
            if not group.is_set_up:
                progress.share_with_all(group, self.call, None)
                with progress.blocking(group, self.call):
                    group.link = group.link or progress.transport.connect(group.members)
                progress.connected.add(group)
                group.is_set_up = True

        _wait_for_job(progress, join)

    def _job(self, inputs: Inputs, arrival: Arrival) -> None:
        progress, group = self.progress, self.group
        progress.check(group, self.call)
        call = self._checked_call(inputs)
        calls = progress.meet(group, call)
        if error := error_in(calls):
            raise error
        arrival.announce(calls)
        routes = self.router(calls)
        if not routes:
            return
        if self.on_device():
            given = progress.share_with_all(group, call, inputs.kept)
            arrival.buffers = within_device(given, routes, group.rank, self.tape)
            return
        delivery = Delivery(progress, group, call, self.tape.queue.staging)
        try:
            uploads = delivery.deliver(inputs.staged, routes)
        except CollectiveError:
            raise
        except Exception as error:
            progress.abandon(group, f"rank {group.rank} failed in {call}: {error_text(error)}")
            raise
        arrival.buffers = {part: upload.buffer() for part, upload in enumerate(uploads)}


@dataclass
class Send(Exchange):
    destination: int
    tag: int

    def _job(self, inputs: Inputs, arrival: Arrival) -> None:
        group, call = self.group, self._checked_call(inputs)
        for staging in inputs.staged:
            staging.wait()
        payload = None if call.problem else (inputs.staged or inputs.kept)[0]
        message = Message(group.name, self.tag, call)
        self.progress.transport.post(group.members[self.destination], message, payload)
        if call.problem:
            raise no_input(call, group.rank)


@dataclass
class Receive(Exchange):
    """The sender's call is the only one that it announces."""

    source: int
    tag: int

    def _job(self, inputs: Inputs, arrival: Arrival) -> None:
        received = self.progress.next_message(self.group, self.source, self.tag, self.call)
        assert isinstance(received.notice, Message)
        sent, payload = received.notice.call, received.payload
        if sent.problem:
            raise no_input(sent, self.source)
        arrival.announce([sent])
        if isinstance(payload, Run):
            # Nobody else reads the sender's copy, so its memory just changes hands.
            if buffer := payload.cell.value.buffer:
                arrival.buffers[0] = buffer
            return
        self.progress.finish_message(self.group, self.source, received, self.call)
        upload = Upload(self.tape.queue.staging, payload.host.size)
        upload.append(payload, 0, payload.host.size)
        arrival.buffers[0] = upload.buffer()
