"""How fast a device's memory is, as a yardstick for its kernels."""

import contextlib
from weakref import WeakKeyDictionary

from pyfuse_cl import events
from pyfuse_cl.api.creation.from_shape import zeros
from pyfuse_cl.api.evaluation import flush
from pyfuse_cl.errors import DeviceError
from pyfuse_cl.runtime import Device
from pyfuse_cl.stream import Stream, Tape, tape_for

_PASSES = 5
_measured: WeakKeyDictionary[Tape, float] = WeakKeyDictionary()


def bandwidth(device: Device) -> float | None:
    """Bytes read plus bytes written a second, measured once. None if the device cannot say."""
    tape = tape_for(device)
    if tape not in _measured:
        with contextlib.suppress(DeviceError, MemoryError, ValueError):
            _measured[tape] = _measure(tape)
    return _measured.get(tape)


def _measure(tape: Tape) -> float:
    """The best of a few passes that negate an array too large for the caches."""
    wanted = 2**28 if tape.device.kind == "gpu" else 2**26
    nbytes = min(wanted, tape.target.memory_bytes // 32, tape.target.max_buffer_bytes)
    with events.private_record() as record, Stream(tape.device), tape.dispatcher.planning_all(True):
        x = zeros(nbytes // 4, dtype="float32")
        flush(x)
        for _ in range(_PASSES):
            flush(-x)
        del x
        passes = [span for span in record.spans() if span.name == "negative"]
    return max(span.nbytes / (span.end - span.start) for span in passes if span.end > span.start)
