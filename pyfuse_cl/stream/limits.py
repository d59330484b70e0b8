"""Bounds what stays pending. The caller holds the tape's lock."""

from pyfuse_cl.stream.retrying import submit_each
from pyfuse_cl.stream.tape import Tape
from pyfuse_cl.stream.values import Value
from pyfuse_cl.thresholds import FEW_ITEMS, PENDING_OPS, PINNED_BYTES

FREELY_PASSED_OPS = PENDING_OPS // FEW_ITEMS  # that a flush may leave pending at no charge
MOST_PASSED_OPS = 4 * PENDING_OPS  # in all, by flushes that leave more


def submit_oldest(tape: Tape, origin: str = "the limit on pending ops") -> None:
    """Run all but the latest quarter of the pending ops, whose uses are not known yet."""
    submit_each(tape, (), tape.live_values(), origin, len(tape.pending) // 4)
    # Values that are cheaper to compute than to store may have stayed behind.
    tape.limit = max(PENDING_OPS, len(tape.pending) + PENDING_OPS // 2)
    tape.passed_over = 0


def note_passed_over(tape: Tape) -> None:
    """Call after a flush. Each walks past all that is pending, so that must not pile up."""
    if len(tape.pending) <= FREELY_PASSED_OPS:
        tape.passed_over = 0
        return
    tape.passed_over += len(tape.pending)
    if tape.passed_over > MOST_PASSED_OPS:
        submit_oldest(tape, "the limit on ops that reads pass over")


def note_memory(tape: Tape, nbytes: int) -> None:
    """Call as arrays are stored. Flushes if pending ops keep too many dropped ones alive."""
    tape.new_bytes += nbytes
    bound = min(PINNED_BYTES, tape.target.memory_bytes // 16)
    if tape.new_bytes < bound // 4:
        return
    tape.new_bytes = 0
    stored = {x for v in tape.pending for x in v.inputs if type(x) is Value and x.buffer}
    if sum([value.nbytes for value in stored if not value.is_live()]) >= bound:
        submit_each(tape, (), tape.live_values(), "the limit on memory that pending ops hold")
