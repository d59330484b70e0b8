"""What is known of each loop, and of all of them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from pyfuse_cl.caller import Line
from pyfuse_cl.originals import Original


class Host(NamedTuple):
    """What lifting needs from the layer that runs the program."""

    to_numpy: Callable[[Any], Any]
    take_up: Callable[[Any], Any]  # a large array that a kernel made
    is_users_file: Callable[[str], bool]
    obstacle: Callable[[], str | None]  # to lifting anything just now
    repeat: Callable[[Loop, float, float], Any] | None  # given a turn's ops, and an op's points


class Ledger:
    """Of all loops."""

    def __init__(self) -> None:
        self.on_devices = 0.0  # seconds in kernels and in fetching arrays, which are not Python's
        self.changes = 0  # Each build counts when it starts, and when it is first used.
        self.claim: tuple[tuple[int, int], float] = ((0, 0), 0.0)  # a rank, and when it was renewed
        self.hot: dict[Loop, None] = {}


ledger = Ledger()


class Loop:
    """One in the source. It is the value of a global `flag`, until it gives up."""

    def __init__(
        self, scope: dict[str, Any], flag: str, original: Original, line: int, host: Host
    ) -> None:
        self.scope, self.flag, self.original, self.host = scope, flag, original, host
        self.line, self.is_on = Line("", line), True
        self.lifted: Any = None
        self.repeated: Any = None
        self.is_liftable = True  # as far as is known
        self.prefers_kernel = False  # to repeating its launches
        self.reason: object = None  # why some turns were Python's
        self.rate = 0.0  # seconds a turn in Python, of late
        self.rank: tuple[int, int] | None = None  # how deep it is in calls, and then in loops

    def __reduce__(self) -> Any:
        return bool, ()  # A function that is pickled by value needs nothing of ours to load.

    def release_claim(self) -> None:
        if ledger.claim[0] == self.rank:
            ledger.claim = (0, 0), 0.0

    def give_up(self, reason: object) -> None:
        self.is_on, self.scope[self.flag], self.reason = False, False, reason
        self.release_claim()
