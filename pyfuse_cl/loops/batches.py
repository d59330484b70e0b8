"""One launch of a lifted loop: it is given Python's variables, and is then kept or undone."""

from __future__ import annotations

import ctypes
import functools
import itertools
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from pyfuse_cl.loops import draws, reader
from pyfuse_cl.loops.decoding import Decoder
from pyfuse_cl.loops.encoding import Encoder, Input, SharedError, Words, address_of
from pyfuse_cl.loops.engines import Engine
from pyfuse_cl.loops.host_code import HostFunction
from pyfuse_cl.loops.limits import limits
from pyfuse_cl.loops.printing import PRINTED
from pyfuse_cl.loops.reader import MISSING, MismatchError
from pyfuse_cl.loops.records import Host
from pyfuse_cl.loops.residence import Residence
from pyfuse_cl.loops.translation import ROW_HEAD, Translation
from pyfuse_cl.loops.values import UNSET, Choice

PAGE, SAVED, ZEROS = 4096, 1, 2  # as in templates/lifted.cl
NOT_RUN = -1
MOST_TALLY_BYTES = 2**16


class UnpagedError(MismatchError):
    """Its argument is a home that is too large to save before each batch."""


class UnprintableError(Exception):
    """Python is to run the batch's turns, and so raise from the right one."""


@dataclass
class Region:
    """Memory that some arrays share, with no other array."""

    start: int
    end: int
    home: Hashable
    placed: int = 0  # where the kernel has its start
    shadow: int = 0  # where its old bytes are
    flags: Any = None  # for each page, whether it is `SAVED` or was `ZEROS`. None if all are saved

    def bytes(self) -> Any:
        return np.ctypeslib.as_array(
            ctypes.cast(self.start, ctypes.POINTER(ctypes.c_uint8)), (self.end - self.start,)
        )


def _bounds(x: Input) -> tuple[int, int]:
    if x.array.flags.forc:
        return x.address, x.address + x.array.nbytes
    spans = [(n - 1) * stride for n, stride in zip(x.array.shape, x.array.strides, strict=True)]
    return x.address + sum([n for n in spans if n < 0]), x.address + sum(
        [n for n in spans if n > 0]
    ) + x.array.itemsize


def _runs(pages: Any) -> Any:
    """Where each run of true pages starts and ends, in bytes."""
    edges = np.flatnonzero(np.diff(pages, prepend=False, append=False)) * PAGE
    return edges.reshape(-1, 2).tolist()


def _is_writable(x: Any) -> bool:
    """And no two of its elements are one."""
    reach = x.itemsize
    for stride, n in () if x.flags.forc else sorted(zip(map(abs, x.strides), x.shape, strict=True)):
        if n > 1 and stride < reach:
            return False
        reach += stride * (n - 1)
    return bool(x.flags.writeable)


@functools.cache
def _kept(nbytes: int, use: str) -> Words:
    """Memory whose pages stay mapped between batches. Only those that are used are ever made."""
    return _fresh(nbytes)


def _fresh(nbytes: int) -> Words:
    words = np.empty(nbytes // 8 + 16, np.int64)
    return Words(words[-address_of(words) % 64 // 8 :])


class Batch:
    def __init__(self, translation: Translation, found: list[Any], host: Host) -> None:
        """Raises `MismatchError` if the kernel is not for these objects."""
        self.translation, self.found = translation, translation.reader.again(found)
        encoder = self.encoder = Encoder(
            translation.lessons, found, Residence(host), translation.sent_whole
        )
        count = sum(map(encoder.width, translation.inputs.values()))
        self.words, at = Words(np.zeros(count + len(translation.given) + 1, np.int64)), 0
        self.starts: dict[Hashable, int] = {}
        for place, form in translation.inputs.items():
            item = (
                found[place.namespace].get(place.name, MISSING)
                if place in translation.lessons.read
                else MISSING
            )
            self.starts[place] = at
            try:
                encoder.put(form, item, place, self.words, at)
            except MismatchError as error:
                if error.args or not translation.lessons.read[place]:
                    raise
                encoder.put(form, MISSING, place, self.words, at)  # Reading it stops the kernel.
            at += encoder.width(form)
        encoder.finish()
        self._given, self.regions = at, self._regions()

    def _regions(self) -> list[Region]:
        regions: list[Region] = []
        written, paged = self.translation.written, self.translation.lessons.paged
        for (start, end), x in sorted(
            [(_bounds(x), x) for x in self.encoder.arrays if x.array.size], key=lambda pair: pair[0]
        ):
            if x.home in written and not _is_writable(x.array):
                raise MismatchError
            if not regions or start >= regions[-1].end:
                regions.append(Region(start, end, x.home, start))
            elif regions[-1].home != x.home:
                raise SharedError(x.home, regions[-1].home)
            regions[-1].end = max(regions[-1].end, end)
        for region in regions:
            is_large = (
                region.end - region.start > self.translation.unpaged_bytes
                and region.home in written
            )
            if is_large and region.home not in paged:
                raise UnpagedError(region.home)
        return regions

    def run(self, engine: Engine, turns: int, workers: int) -> tuple[int, int]:
        """Returns how it ended, and after how many turns. Unless it is then kept, undo it."""
        self.engine, self._blocks = engine, list(self.encoder.blocks)
        width = ROW_HEAD + sum(map(self.encoder.width, self.translation.outputs.values()))
        self.rows = np.full((workers, width), NOT_RUN, np.int64)
        self.room = -(-(self.translation.fixed_bytes + engine.room) // 64) * 64
        if workers > 1:
            for place, form in self.translation.outputs.items():
                self.encoder.put(form, MISSING, place, self.words, self.starts[place])
        (self._run_in_host if engine.is_in_host else self._run_on_copies)(turns, workers)
        worst = int(self.rows[:, 0].argmax()) if workers > 1 else 0
        status, turn = self.rows[worst, :2].tolist()
        return status, turn if status else turns

    def _supply(self, words: dict[Hashable, tuple[int, ...]]) -> None:
        """Any that is not among these is 0."""
        for at, key in enumerate(self.translation.given, self._given):
            if isinstance(key, HostFunction):
                self.words.integers[at] = key.address
            elif key[:2] in words:
                self.words.integers[at] = words[key[:2]][key[2]]

    def written_bytes(self) -> int:
        return sum([x.end - x.start for x in self.regions if x.home in self.translation.written])

    def tallies(self) -> dict[Hashable, Any] | None:
        """By input, the arrays that each work-item needs its own of. None if one is unfit."""
        found = {}
        for home, source in self.translation.tallies.items():
            arrays = [x.array for x in self.encoder.arrays if x.home == home]
            if (
                len(arrays) != 1
                or not arrays[0].flags.c_contiguous
                or arrays[0].nbytes > MOST_TALLY_BYTES
            ):
                return None
            found[source] = arrays[0]
        return found

    def _run_in_host(self, turns: int, workers: int) -> None:
        if workers == 1:
            self.room = max(self.room, limits.room)
        written = [region for region in self.regions if region.home in self.translation.written]
        sizes = [
            -(-(x.end - x.start) // 64) * 64 + -(-(x.end - x.start) // PAGE // 64) * 64 + 64
            for x in written
        ]
        self._shadows, scratch = [
            _kept(limits.room, use) if nbytes <= limits.room else _fresh(nbytes)
            for use, nbytes in (("shadows", sum(sizes)), ("scratch", self.room * workers))
        ]
        words: dict[Hashable, tuple[int, ...]] = {}
        for region, end in zip(written, itertools.accumulate(sizes), strict=True):
            nbytes = region.end - region.start
            at = end - -(-nbytes // 64) * 64
            is_large = nbytes > limits.paged_bytes and region.home in self.translation.lessons.paged
            if is_large and workers == 1 and ("paged", region.home) not in words:
                flags = self._shadows.words.view(np.uint8)[at - -(-nbytes // PAGE) : at][::-1]
                flags[:], region.flags = 0, flags
                words["paged", region.home] = region.start, nbytes, self._shadows.address + at
            else:
                ctypes.memmove(self._shadows.address + at, region.start, nbytes)
            region.shadow = self._shadows.address + at
        sums = []
        for source, x in (self.tallies() or {}).items() if workers > 1 else ():
            sums.append((x, np.zeros((workers, x.size + 128), x.dtype)))  # with cache lines apart
            words["tally", source] = address_of(sums[-1][1]) - address_of(x), sums[-1][1].strides[0]
        self._supply(words)
        self._blocks.append(scratch)
        rows = address_of(self.rows), self.rows.strides[0]
        self.engine.launch(
            self.engine.buffer,
            self.words.address,
            *rows,
            turns,
            workers,
            scratch.address,
            self.room,
        )
        for x, own in sums:
            x += own[:, : x.size].sum(0, x.dtype).reshape(x.shape)

    def _run_on_copies(self, turns: int, workers: int) -> None:
        queue, at = self.engine.queue, -(-self.words.words.nbytes // 64) * 64
        for region in self.regions:
            region.placed = at + region.start % 64
            at += -(-(region.end - region.start) // 64) * 64 + 64
        for x in self.encoder.arrays:
            self.words.integers[x.word] = self._input_at(x)
        self._supply({})
        self._scratch = at + -(-self.rows.nbytes // 64) * 64
        self._buffer = queue.allocate(self._scratch + self.room * workers + 64)
        queue.write(self._buffer, 0, self.words.words)
        for region in self.regions:
            queue.write(self._buffer, region.placed, region.bytes())
        self.engine.launch(
            self._buffer, 0, at, self.rows.strides[0], turns, workers, self._scratch, self.room
        )
        queue.download(self._buffer, at, self.rows).wait()

    def _input_at(self, x: Input) -> int:
        within = (region for region in self.regions if region.start <= x.address < region.end)
        return next(
            (x.address - region.start + region.placed for region in within),
            0 if not self.engine.is_in_host else x.address,
        )

    def _block_at(self, address: int) -> Words:
        for block in reversed(self._blocks):
            if 0 <= address - block.address <= block.words.nbytes - 8:
                return block
        start = (
            address - 1 - (address - 1 - self._scratch) % self.room
        )  # of one work-item's temporaries
        self._blocks.append(Words(np.empty(self.room // 8 + 1, np.int64), start))
        self.engine.queue.download(self._buffer, start, self._blocks[-1].words).wait()
        return self._blocks[-1]

    def undo(self) -> None:
        for region in self.regions:
            nbytes = region.end - region.start
            if region.flags is not None:
                for start, end in _runs(region.flags == SAVED):
                    count = min(end, nbytes) - start
                    ctypes.memmove(region.start + start, region.shadow + start, count)
                for start, end in _runs(region.flags == ZEROS):
                    ctypes.memset(region.start + start, 0, end - start)
            elif region.shadow:
                ctypes.memmove(region.start, region.shadow, nbytes)

    def results(self) -> list[tuple[Any, Any, Any]]:
        """What to assign, to make Python's objects as the kernel left them."""
        decoder = Decoder(self.encoder, self._block_at, self._input_at)
        rows, at, changes = (
            Words(self.rows.reshape(-1)),
            ROW_HEAD,
            [*decoder.changes(self.translation.assigned)],
        )
        for place, form in self.translation.outputs.items():
            row = 0
            if len(self.rows) > 1 and isinstance(
                form, Choice
            ):  # The last turn to assign it counts.
                row = (
                    len(self.rows)
                    - 1
                    - int((self.rows[::-1, at] != form.items.index(UNSET)).argmax())
                )
            changes.append(
                (
                    self.found[place.namespace],
                    place.name,
                    decoder.get(form, rows, row * self.rows.shape[1] + at),
                )
            )
            at += self.encoder.width(form)
        for region in () if self.engine.is_in_host else self.regions:
            if region.home in self.translation.written:
                values = np.empty(region.end - region.start, np.uint8)
                self.engine.queue.download(self._buffer, region.placed, values).wait()
                changes.append((region.bytes(), ..., values))
        written = [x.owner for x in self.encoder.arrays if x.home in self.translation.written]
        changes += self.encoder.residence.write_backs(written)
        printed, self._texts = self.found[reader.ITERATED][PRINTED], []
        for container, _, notes in changes if self.translation.printers else ():
            if container is printed:
                try:
                    self._texts = [
                        "".join([self.translation.printers[n](values) for n, *values in notes])
                    ]
                except (ArithmeticError, LookupError, TypeError, ValueError) as error:
                    raise UnprintableError(f"`print` raised {error!r}") from None
        return [change for change in changes if change[2] is not MISSING]

    def keep(self, results: list[tuple[Any, Any, Any]]) -> None:
        """May be repeated, if Ctrl-C breaks in."""
        for container, key, value in results:
            container[key] = value
        reader.write_back(self.found[reader.FRAME])
        for stream in self.found[reader.ITERATED].get(draws.Stream, {}).values():
            stream.save()
        if self._texts:
            print(self._texts.pop(), end="", flush=True)
