"""The notices that ranks send each other, and the transport for ranks that are threads."""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from pyfuse_cl.collective.calls import RankCall
from pyfuse_cl.runtime import Device

GroupName = tuple[int, ...]


class Present(NamedTuple):
    """The sender has come to this turn of a group."""

    group: GroupName
    turn: int
    content: Any


class Message(NamedTuple):
    """Point to point. The array is its payload."""

    group: GroupName
    tag: int
    call: RankCall


class Broken(NamedTuple):
    """The sender gave up a turn, so the group's ranks are out of step for good."""

    group: GroupName
    reason: str


class Left(NamedTuple):
    """The sender's last notice."""

    turns: dict[GroupName, int]  # how many it completed
    cause: str | None  # if it failed


Notice = Present | Message | Broken | Left


class Received(NamedTuple):
    source: int
    notice: Notice
    payload: Any = None  # staged bytes, or a `Run` where the ranks share a device
    is_complete: Callable[[], bool] = lambda: True


class Inbox:
    def __init__(self, device: Device) -> None:
        self.device = device
        self.notices: deque[Received] = deque()
        self.has_news = threading.Event()


class ThreadTransport:
    """Notices pass by reference. `MpiTransport` has the same members.

    Only one thread uses a transport. Ranks are those of the world, and notices keep their order.
    """

    must_linger = False  # whether what was posted is lost if the rank goes before the others
    connects_late = True  # whether a group can be set up with no help from the ranks outside it

    def __init__(self, inboxes: Sequence[Inbox], rank: int) -> None:
        self.rank = rank
        self.size = len(inboxes)
        self._inboxes = inboxes
        self._own = inboxes[rank]

    def post(self, destination: int, notice: Notice, payload: Any = None) -> None:
        """Never waits for the destination."""
        inbox = self._inboxes[destination]
        inbox.notices.append(Received(self.rank, notice, payload))
        inbox.has_news.set()

    def collect(self) -> Iterator[Received]:
        """The notices that have come since the last call."""
        self._own.has_news.clear()
        while self._own.notices:
            yield self._own.notices.popleft()

    def pause(self, waited: float) -> None:
        """Rest a little, having waited for so many seconds."""
        self._own.has_news.wait(0.05)

    def poll_seconds(self) -> float | None:
        """How soon an idle rank must `collect` again to keep notices moving. None for never."""

    def is_quiet(self) -> bool:
        """Whether no notice is half sent or half received."""
        return True

    def share_device(self, members: Sequence[int]) -> bool:
        """Whether all of them use one OpenCL context."""
        return all(self._inboxes[member].device is self._own.device for member in members)

    def connect(self, members: Sequence[int]) -> None:
        """MPI's own collectives for a group, all of whose members make this call now."""

    def close(self) -> None:
        """Every rank has left."""
