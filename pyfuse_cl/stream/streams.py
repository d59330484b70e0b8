"""The public `Stream`."""

from __future__ import annotations

from pyfuse_cl.graph import Options
from pyfuse_cl.runtime import Device, find_device
from pyfuse_cl.stream.checks import raise_again
from pyfuse_cl.stream.context import ActiveStream, current, tapes
from pyfuse_cl.stream.flushing import flush_each


class Stream:
    """A context that collects ops, and submits them on leaving.

    Streams nest, and their options bind to each op as it is recorded. `device` is where new arrays
    go; by default, that of the enclosing stream. `fuse=False` runs a kernel for each op, and
    `reorder=False` fuses only neighbours in program order that share an iteration space.
    `fast_math=True` gives up NumPy's rounding for speed.
    """

    def __init__(
        self,
        device: Device | str | None = None,
        *,
        fuse: bool = True,
        reorder: bool = True,
        fast_math: bool = False,
    ) -> None:
        self._device = None if device is None else find_device(device)
        self._options = Options(bool(fuse), bool(reorder), bool(fast_math))

    def __enter__(self) -> Stream:
        outer = current.get()
        inner = ActiveStream(self._device or outer.device, self._options, outer)
        try:
            current.set(inner)
        except BaseException:  # After a Ctrl-C here, nothing would call `__exit__`.
            current.set(outer)
            raise
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        stream = current.get()
        assert stream.outer is not None
        current.set(stream.outer)
        # After an error the ops stay pending, since a second error would hide the first.
        if kind is not None or stream.trace is not None:
            return
        for tape in tapes():
            with tape.lock:
                own = [value for value in tape.live_values() if value.stream == stream.number]
                roots = {value for value in own if not tape.selector.is_large(value)}
                if own and (failure := flush_each(tape, roots, own, "the end of a stream")):
                    raise_again(failure)

    def __repr__(self) -> str:
        fuse, reorder, fast_math, _ = self._options
        return f"Stream({self._device!r}, {fuse=}, {reorder=}, {fast_math=})"
