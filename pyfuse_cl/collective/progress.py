"""The thread that does a rank's communication, in program order, and notices faults."""

from __future__ import annotations

import contextlib
import queue
import threading
import time
import weakref
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from pyfuse_cl import events
from pyfuse_cl.collective.calls import RankCall, error_text, name_ranks
from pyfuse_cl.collective.transport import (
    Broken,
    GroupName,
    Left,
    Message,
    Present,
    Received,
    ThreadTransport,
)
from pyfuse_cl.errors import CollectiveError
from pyfuse_cl.stream.arrivals import Arrival
from pyfuse_cl.stream.waiting import wait_for

if TYPE_CHECKING:
    from pyfuse_cl.collective.mpi import MpiLink, MpiTransport

MOST_QUEUED_JOBS = 256
MOST_QUEUED_BYTES = 2**30
GRACE_SECONDS = 2.0  # for the other processes to report a failure before MPI ends them
_POST_AFTER_SECONDS = 1.0


@dataclass(eq=False)
class Group:
    name: GroupName
    members: Sequence[int]  # ranks of the world
    rank: int
    timeout: float
    shares_device: bool
    is_set_up: bool = False
    link: MpiLink | None = None

    def disconnect(self) -> None:
        if self.link is not None:
            self.link.free()
            self.link = None


class Progress:
    """`submit` and `leave` are for the rank's own threads. All else is for the jobs."""

    def __init__(self, transport: ThreadTransport | MpiTransport) -> None:
        self.transport = transport
        self.connected: weakref.WeakSet[Group] = weakref.WeakSet()
        self.is_stuck = False
        self.has_left = False
        self._jobs: queue.SimpleQueue[tuple[Arrival, Callable[[], None]] | Group | None]
        self._jobs = queue.SimpleQueue()
        self._queued: dict[Arrival, int] = {}
        self._turns: defaultdict[GroupName, int] = defaultdict(int)
        self._present: defaultdict[tuple[GroupName, int], dict[int, Any]] = defaultdict(dict)
        self._messages: dict[tuple[GroupName, int, int], deque[Received]] = defaultdict(deque)
        self._broken: dict[GroupName, str] = {}
        self._left: dict[int, Left] = {}
        self._cause: str | None = None  # of this rank's own failure
        self._failed_at = 0.0
        self._failure: str | None = None  # the first heard of, from any rank
        self._blocked: tuple[float, Group, RankCall] | None = None
        self._thread = threading.Thread(target=self._serve, name="pyfuse_cl progress", daemon=True)
        if transport.size > 1:
            self._thread.start()

    def submit(self, arrival: Arrival, job: Callable[[], None], name: object, nbytes: int) -> None:
        """Queue a job, which ends `arrival`. Waits if too much is queued already."""
        if self.has_left:
            raise CollectiveError("this communicator's rank has ended")
        while (queued := self._queued.copy()) and not self.is_stuck:
            if len(queued) < MOST_QUEUED_JOBS and sum(queued.values()) < MOST_QUEUED_BYTES:
                break
            wait_for(next(iter(queued)))
        arrival.watch, arrival.must_report = self.watch, True
        arrival.begin()
        self._queued[arrival] = nbytes
        self._jobs.put((arrival, events.collective(job, self.transport.rank, name, nbytes)))

    def release(self, group: Group) -> None:
        """Disconnect a group after its queued jobs. Safe inside the garbage collector."""
        if group.link is not None:
            self._jobs.put(group)

    def watch(self) -> None:
        """Fail every job if the thread has been inside one blocking MPI call for too long."""
        if blocked := self._blocked:
            since, group, call = blocked
            if time.monotonic() - since > group.timeout:
                self.is_stuck = True
                error = CollectiveError(
                    f"rank {group.rank} waited {group.timeout:g} s for the data of {call}: "
                    "every rank had made the call, and then one stopped answering"
                )
                for arrival in self._queued.copy():
                    arrival.end(error)

    def fail(self, cause: str) -> None:
        """Give up every wait, because this rank has failed."""
        self._failed_at = time.monotonic()
        self._cause = self._cause or cause
        self._failure = self._failure or f"rank {self.transport.rank} failed: {cause}"

    @property
    def is_running(self) -> bool:
        return self._thread.is_alive()

    def start_leaving(self) -> None:
        """After the queued jobs, the others are told that no more will come."""
        self.has_left = True
        self._jobs.put(None)

    def leave(self) -> None:
        """`start_leaving`, and a wait for its end."""
        self.start_leaving()
        while self._thread.is_alive() and not self.is_stuck:
            self._thread.join(0.1)
            self.watch()
            if self._cause and time.monotonic() - self._failed_at > GRACE_SECONDS:
                return

    def _serve(self) -> None:
        while self._serve_one():
            pass
        transport = self.transport
        others = [rank for rank in range(transport.size) if rank != transport.rank]
        for rank in others:
            transport.post(rank, Left(dict(self._turns), self._cause))
        start = time.monotonic()
        while transport.must_linger and (len(self._left) < len(others) or not transport.is_quiet()):
            transport.pause(time.monotonic() - start)
            self._read_notices()
        for group in list(self.connected):
            group.disconnect()
        transport.close()

    def _serve_one(self) -> bool:
        try:
            item = self._jobs.get(timeout=self.transport.poll_seconds())
        except queue.Empty:
            try:
                self._read_notices()
            except Exception as error:  # A notice is lost, so no later wait can be trusted.
                self.fail(error_text(error))
            return True
        if item is None:
            return False
        if isinstance(item, Group):
            item.disconnect()
            return True
        arrival, job = item
        failure = None
        try:
            job()
        except BaseException as error:
            failure = error
        del self._queued[arrival], job, item
        arrival.end(failure)
        return True

    def _read_notices(self) -> None:
        for received in self.transport.collect():
            match received.notice:
                case Present(group, turn, content):
                    if turn >= self._turns[group]:
                        self._present[group, turn][received.source] = content
                case Message(group, tag):
                    self._messages[group, received.source, tag].append(received)
                case Broken(group, reason):
                    self._broken.setdefault(group, reason)
                case Left(_, cause) as notice:
                    self._left[received.source] = notice
                    if cause and not self._failure:
                        self._failure = f"rank {received.source} failed: {cause}"

    def _waiting(self, group: Group, call: RankCall) -> Iterator[float]:
        """Yields the seconds waited so far, each time that there may be news."""
        start = time.monotonic()
        while True:
            self._read_notices()
            self.check(group, call)
            waited = time.monotonic() - start
            yield waited
            self.transport.pause(waited)

    def share_with_all(self, group: Group, call: RankCall, content: Any) -> list[Any]:
        """Take a turn by notices. Returns the content that each rank gave."""
        turn = self._turns[group.name]
        self._post_presence(group, turn, content)
        shared = self._present[group.name, turn]
        self._take_turn(group, call, lambda: len(shared) == len(group.members), posted=True)
        return [shared[member] for member in group.members]

    def meet(self, group: Group, call: RankCall) -> list[RankCall]:
        """Wait until every rank has made a call, and return them."""
        if group.link is None:
            return self.share_with_all(group, call, call)
        self._take_turn(group, call, group.link.propose(call), posted=False)
        with self.blocking(group, call):
            return group.link.proposals(call)

    def _post_presence(self, group: Group, turn: int, content: Any) -> None:
        self._present[group.name, turn][self.transport.rank] = content
        for member in group.members:
            if member != self.transport.rank:
                self.transport.post(member, Present(group.name, turn, content))

    def _take_turn(
        self, group: Group, call: RankCall, is_complete: Callable[[], bool], posted: bool
    ) -> None:
        """MPI does not say who is late, so ranks that have waited a while post their presence."""
        turn = self._turns[group.name]
        try:
            for waited in self._waiting(group, call):
                if is_complete():
                    self._turns[group.name] += 1
                    return
                if self._left and (gone := self._gone_before(group, turn)):
                    self.abandon(group, f"{name_ranks(gone)} ended without making the call")
                elif waited > group.timeout:
                    here = self._present[group.name, turn]
                    late = [r for r, member in enumerate(group.members) if member not in here]
                    self.abandon(group, _overdue(group, late, call))
                elif not posted and waited > min(_POST_AFTER_SECONDS, group.timeout / 4):
                    self._post_presence(group, turn, None)
                    posted = True
        finally:
            self._present.pop((group.name, turn), None)

    def _gone_before(self, group: Group, turn: int) -> list[int]:
        return [
            rank
            for rank, member in enumerate(group.members)
            if member in self._left and self._left[member].turns.get(group.name, 0) <= turn
        ]

    def abandon(self, group: Group, reason: str) -> None:
        """Fail the group's present and later calls, on every rank."""
        if group.name not in self._broken:
            self._broken[group.name] = reason
            for member in group.members:
                if member != self.transport.rank:
                    self.transport.post(member, Broken(group.name, reason))

    def check(self, group: Group, call: RankCall) -> None:
        """Raise if the group is already known to be beyond use."""
        if reason := self._broken.get(group.name) or self._failure:
            raise CollectiveError(f"{call} cannot finish: {reason}")

    @contextlib.contextmanager
    def blocking(self, group: Group, call: RankCall) -> Iterator[None]:
        """Around an MPI call that cannot be given up, so that `watch` can time it."""
        self._blocked = time.monotonic(), group, call
        try:
            yield
        finally:
            self._blocked = None

    def next_message(self, group: Group, source: int, tag: int, call: RankCall) -> Received:
        """Its payload may still be on the way."""
        member = group.members[source]
        key = group.name, member, tag
        waiting = self._waiting(group, call)
        while key not in self._messages:
            waited = next(waiting)
            if key in self._messages:
                break
            if member in self._left:
                raise CollectiveError(f"{call} cannot finish: rank {source} ended without sending")
            if waited > group.timeout:
                raise CollectiveError(_overdue(group, [source], call))
        received = self._messages[key].popleft()
        if not self._messages[key]:
            del self._messages[key]
        return received

    def finish_message(self, group: Group, source: int, received: Received, call: RankCall) -> None:
        waiting = self._waiting(group, call)
        while not received.is_complete():
            if next(waiting) > group.timeout:
                raise CollectiveError(_overdue(group, [source], call))


def _overdue(group: Group, late: list[int], call: RankCall) -> str:
    return (
        f"rank {group.rank} waited {group.timeout:g} s for "
        f"{name_ranks(late) if late else 'a rank that stopped answering'} in {call}; "
        "the limit is comm.timeout, or PYFUSE_COLLECTIVE_TIMEOUT"
    )
