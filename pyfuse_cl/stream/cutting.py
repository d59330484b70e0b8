"""Where to cut a long run of pending ops, so that a loop keeps meeting the same plan."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from itertools import accumulate

from pyfuse_cl.stream.values import Value


def loop_cut(pending: Sequence[Value]) -> int | None:
    """How many ops to run: whole turns of a loop, up to where least is live. None if no loop."""
    position = {value: number for number, value in enumerate(pending)}
    names: list[Hashable] = [(v.instruction.name, v.dtype) for v in pending if v.instruction]
    wired: list[Hashable] = [
        (name, *(number - position.get(x, number) for x in value.inputs if type(x) is Value))
        for number, (name, value) in enumerate(zip(names, pending, strict=True))
    ]
    # The wiring tells alike ops apart, but never repeats while the loop reads what came before it.
    period = _period(wired) or _period(names)
    if period is None:
        return None

    last_read: dict[Value, int] = {}
    for number, value in enumerate(pending):
        last_read.update((x, number) for x in value.inputs if x in position)
    change = [0] * (len(pending) + 1)
    for value, number in last_read.items():
        change[position[value] + 1] += value.nbytes
        change[number + 1] -= value.nbytes
    crossing = list(accumulate(change))
    # In the newest turn it is not yet known what will be read again.
    end = len(pending) - period
    return min(range(end - period + 1, end + 1), key=lambda cut: (crossing[cut], cut % period))


def _period(tokens: Sequence[Hashable]) -> int | None:
    """The shortest period of the longest ending that repeats, if that is half of all or more."""
    backwards = tokens[::-1]
    border = [0] * len(backwards)  # of each prefix, as in Knuth, Morris and Pratt's matcher
    period = None
    for end in range(1, len(backwards)):
        length = border[end - 1]
        while length and backwards[end] != backwards[length]:
            length = border[length - 1]
        length = border[end] = length + (backwards[end] == backwards[length])
        if 2 * length >= end + 1 >= len(backwards) // 2:
            period = end + 1 - length
    return period
