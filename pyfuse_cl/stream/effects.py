"""Work that leaves a device, such as a move or a collective. Another thread completes it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from pyfuse_cl.graph import DType
from pyfuse_cl.runtime import Queue, Staging
from pyfuse_cl.stream.arrivals import Arrival
from pyfuse_cl.stream.cells import Cell
from pyfuse_cl.stream.checks import first_failure
from pyfuse_cl.stream.tape import Tape
from pyfuse_cl.stream.values import Check


class Run(NamedTuple):
    """Consecutive elements of a cell."""

    cell: Cell
    start: int
    size: int


Parts = Sequence[Sequence[Run]]
"""What an effect reads, all on one device. The runs of a part travel end to end."""

Outputs = dict[int, tuple[int, DType]]
"""The size and dtype of each of an arrival's buffers that gets a cell."""


class Inputs:
    """The parts as they were when the effect was recorded. Later writes do not reach them."""

    queue: Queue  # of their device

    def __init__(self) -> None:
        self.staged: list[Staging] = []  # on its way to the host, for each part
        self.kept: list[Run] = []  # or else, left on the device
        self.nbytes = 0
        self.checks: list[Check] = []
        self.error: Exception | None = None  # why they could not be computed

    def failure(self) -> Exception | None:
        """Why the data must not be used, if so. Waits for the device if an index was unchecked."""
        if self.error is not None or not self.checks:
            return self.error
        try:
            failed = first_failure(self.checks, self.queue)
        except Exception as error:
            return error
        return failed.error if failed else None


@dataclass
class Effect:
    """A replay starts it again, on other inputs, so it must not hold a cell."""

    tape: Tape  # where its outputs arrive

    def on_device(self) -> bool:
        """Whether its inputs stay on their device. Each part is then a copy made just for it."""
        return False

    def start(self, inputs: Inputs, arrival: Arrival) -> Outputs:
        """Hands the work to the thread that will end `arrival`. No tape's lock is held."""
        raise NotImplementedError


@dataclass
class Submission(Effect):
    """Only has its inputs submitted. Unlike a flush, it keeps its place in a replay."""

    def on_device(self) -> bool:
        return True

    def start(self, inputs: Inputs, arrival: Arrival) -> Outputs:
        return {}
