"""The tuning constants of `stream/`, `ready/` and `replay/`, whose other sizes follow from these.

They change no result, but for the order in which a float sum takes its terms.
"""

PENDING_OPS = 4096
"""Ops. More are not left pending: the device would idle, and each flush walks past them all."""

WINDOW_OPS = 800
"""Elementwise ops, or their like in other ops. A longer window takes too long to plan."""

LOOP_TURNS = 4
"""Turns. Ops that repeat so often are a loop, and are cut into windows that repeat too."""

TINY_POINTS = 4096
"""Points. One work-group runs an op of so few in less time than a launch takes."""

RECOMPUTED_BYTES = 2**20
"""Bytes. From here, a value that is far larger than its sources is computed again, not stored."""

PINNED_BYTES = 64 * 2**20
"""Bytes. Pending ops keep no more of dropped arrays alive, so that a loop's memory stays flat."""

MIRRORED_BYTES = 2**18
"""Bytes. The host keeps a copy of an array up to this size, which costs less than one read."""

REMEMBERED_WINDOWS = 1024
"""Windows. The plans of older ones are dropped, so that memory stays flat."""

FEW_ITEMS = 32
"""Items. A list of unread checks, moves or constants is dealt with when it is longer than this, so
that walking it stays cheap."""

FAR_MORE = 8
"""Times. One size or count is far above another, by more than any model here is wrong."""

RECORDING_SECONDS = 1e-6
"""Seconds. Putting a logged op on the tape and flushing it takes about so long."""

LOADING_SECONDS = 1e-3
"""Seconds. Loading a plan takes about so long, so a window that has lost less does not get one."""

PLANNING_SECONDS = 0.2
"""Seconds. Searching and compiling take about so long for one op, and again for each 64 more."""
