"""When a loop is lifted, and how its turns are batched. None of these changes a result."""

from dataclasses import dataclass


@dataclass
class Limits:
    short: float = 2e-4
    """Seconds. An entry that takes Python less is not worth a launch."""

    hot: float = 0.02
    """Seconds in Python, before a loop's length is judged."""

    worthwhile: float = 0.25
    """Seconds, spent and to come, that repay translating and building."""

    long_turn: float = 0.2
    """Seconds. An outer loop whose turn is longer lets its inner loops go first."""

    hot_ops: int = 1000
    """On a device. A loop that records any is judged by counts, as lifting may change bits."""

    worthwhile_ops: int = 30_000

    core_points: int = 2**15
    """Of a mean op. One core does fewer, fused, in the time that recording them takes."""

    repeated_points: int = 2**13
    """Of a mean op. From here a turn is traced first, as repeating its launches may be quicker."""

    launch_points: int = 2**17
    """That one core does in the time of a launch."""

    repeated_turns: int = 64
    """Past and to come, that repay tracing one."""

    batch_ops: int = 2**17
    """That are repeated, after which Python gets its variables."""

    tested_turns: int = 8
    """At least, before a test of a number from the device is read."""

    lost_ops: int = 10_000
    """That repeating may lose to Python, besides its traces, before it is given up."""

    patience: float | None = 0.25
    """The share of a loop's remaining time for which Python waits for the build. Or all of it."""

    batch: float = 0.2
    """Seconds, after which a kernel gives Python its variables."""

    shared: float = 1e-3
    """Seconds of independent turns, that are worth sharing among a CPU's cores."""

    for_gpu: float = 0.5
    """Seconds of independent turns on the CPU, for which a GPU is tried."""

    loss: float = 0.05
    """Seconds that a kernel may lose to Python, before it is given up."""

    room: int = 2**26
    """Bytes for a batch's temporaries, at first."""

    paged_bytes: int = 2**20
    """A larger array is saved a page at a time as it is written, unless its loop is long."""

    tail: int = 16
    """Items at the end of a list that grows, which are all that a kernel is sent at first."""

    variants: int = 6
    """Kernels of one loop, for other types, ranks or aliases."""

    copies: bool = False
    """Whether even a CPU device is given copies, as a GPU is."""


limits = Limits()
