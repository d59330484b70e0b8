"""Whether the present call is held to NumPy's rules, as those of the drop-in are.

If so, an error that depends on values is waited for, and raised before anything is written. And a
device with no float64 refuses an op that needs it, where it would otherwise use float32.
"""

from threading import get_ident

strict_thread = [0]
"""The drop-in makes one call at a time. To set a context variable would add a tenth to each."""

strict_reads = [0]
"""That such calls have made for themselves, as of a mask's count. The drop-in collects them."""


def is_strict() -> bool:
    return strict_thread[0] == get_ident()


def note_read() -> None:
    if is_strict():
        strict_reads[0] += 1
