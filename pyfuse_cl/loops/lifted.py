"""A hot loop's kernels, and the batches in which they run its turns.

A turn that a kernel cannot finish *stops* it. The batch is undone and run again up to that turn,
which Python then runs. So Python raises, prints and returns for itself, and nothing shows.
"""

from __future__ import annotations

import contextlib
import gc
import math
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from types import FrameType
from typing import Any

from pyfuse_cl import events
from pyfuse_cl.errors import DeviceError
from pyfuse_cl.loops import engines, reader, sources
from pyfuse_cl.loops.batches import NOT_RUN, Batch, UnpagedError, UnprintableError
from pyfuse_cl.loops.encoding import SharedError
from pyfuse_cl.loops.engines import Engine
from pyfuse_cl.loops.flow import MOST_PASSES, Lessons
from pyfuse_cl.loops.iterables import Remainder
from pyfuse_cl.loops.limits import limits
from pyfuse_cl.loops.obstacles import obstacle_to, reason_for
from pyfuse_cl.loops.reader import MismatchError
from pyfuse_cl.loops.records import Loop, ledger
from pyfuse_cl.loops.signals import HeldSignals
from pyfuse_cl.loops.translation import Translation, translated
from pyfuse_cl.loops.values import UnsupportedError
from pyfuse_cl.loops.writer import ENDED, FINISHED, FULL, HALTED, UNSENT

LIKELY_GAIN = 32  # times Python's speed, which sizes the first batch
MOST_BYTES = 2**32  # of a batch's temporaries
SAVED_BYTES = 2**30  # a second, before turns are shared
FIRST_TURNS, GROWTH = 2**14, 8
SETUP = 0.025  # seconds. A batch that takes longer to set up lasts longer in proportion.
SHARES = 8  # of a batch, for each core, since turns may differ in length
MOST_WORK_ITEMS = 2**17
_TOO_MUCH = "to give its lists to a kernel would take longer than its turns do"
_UNFIT = "an array that is read-only or shared, or a list of too many kinds of item"


@dataclass
class _Variant:
    translation: Translation
    engines: list[Engine]
    is_shared: bool = True  # until that has stopped where turns in order did not


@contextlib.contextmanager
def _without_collection() -> Iterator[None]:
    """New objects stay young, and millions of them are not searched again and again."""
    was_on = gc.isenabled()
    try:
        gc.disable()
        yield
    finally:
        if was_on:
            gc.enable()


class Lifted:
    def __init__(self, site: Loop) -> None:
        self.site, self.node = site, sources.loop_at(site.original, site.line.number)
        self.is_matched = False  # A kernel fits the objects that were there at the last look.
        self.python_turns = 1  # that are to run next
        self.ways: Counter[str] = Counter()  # turns, by how they ran
        self.gain = 0.0  # seconds that Python would have taken
        self._variants: list[_Variant] = []
        self._is_ahead = False  # The variables have had turns that the iterator has not skipped.
        self._balance = 0.0
        self._overhead = 0.0  # seconds of the quickest batch
        self._cost: float | None = None  # of a turn, if it is being compared with Python's afresh

    def add_variant(
        self, frame: FrameType, iterator: Any, done: int, patience: float | None
    ) -> None:
        """Waits so many seconds for it to be built. With None, until it is."""
        if (
            any(not variant.engines[0].built.is_set for variant in self._variants)
            and patience is not None
        ):
            return
        if obstacle := obstacle_to(self.site.host):
            self.site.reason = obstacle
            return
        ledger.changes += 1
        try:
            if len(self._variants) >= limits.variants:
                raise UnsupportedError("the types of its variables keep changing")
            with events.metered("plan"), _without_collection():
                translation = self._translated(frame, Remainder(iterator, done), done, patience)
        except (UnsupportedError, MismatchError) as error:
            self.site.give_up(error.args[-1] if error.args else _UNFIT)
            return
        except Exception as error:
            self.site.give_up(reason_for(error))
            return
        finally:
            reader.forget_locals(frame)
            gc.collect(0)  # The translator's garbage would keep the program's arrays alive.
        engine = Engine(translation, limits.copies)
        self._variants.insert(0, _Variant(translation, [engine]))
        deadline = time.perf_counter() + (math.inf if patience is None else patience)
        with events.metered("compile"):
            while not engine.built.is_set and time.perf_counter() < deadline:
                time.sleep(1e-3)

    def _translated(
        self, frame: FrameType, remainder: Remainder, done: int, patience: float | None
    ) -> Translation:
        """Which arrays share memory shows only when all are known, so it may take several tries."""
        lessons, host = Lessons(), self.site.host
        # To save a little for each second of Python's is cheaper than a test at each write.
        seconds = remainder.count * self.site.rate * bool(remainder.pattern)
        unpaged = limits.paged_bytes * min(1 + int(4 * seconds), 32)
        entry = (done + remainder.count) * self.site.rate
        longest = math.inf if patience is None else max(entry / 2, limits.worthwhile)
        for _ in range(MOST_PASSES):
            found = reader.first_steps(frame, remainder.leaves)
            translation = translated(self.node, remainder.pattern, found, lessons, host)
            lessons, translation.unpaged_bytes = translation.lessons.afresh(), unpaged
            start = time.perf_counter()
            try:
                Batch(translation, reader.first_steps(frame, remainder.leaves), host)
            except SharedError as error:
                lessons.aliases[error.args[0]] = error.args[1]
            except UnpagedError as error:
                lessons.paged.update(error.args)
            except MismatchError:
                break
            else:
                return translation
            finally:
                if time.perf_counter() - start > longest:
                    raise UnsupportedError(_TOO_MUCH) from None
        raise MismatchError

    def advance(self, frame: FrameType, iterator: Any, done: int) -> tuple[int, bool]:
        """Runs turns until one is Python's. Returns how many, and whether the loop has ended."""
        site, start, skipped, status = self.site, time.perf_counter(), 0, FINISHED
        if self._cost is not None and self._cost > site.rate:
            site.give_up(site.reason or "Python was as quick")
            return 0, False
        self._cost, self.is_matched, self.python_turns = None, False, 1
        try:
            while status in (FINISHED, FULL) and any(
                x.engines[0].built.is_set for x in self._variants
            ):
                with HeldSignals(frame) as signals:
                    status, turns = self._next_batch(signals, iterator, done + skipped)
                skipped += turns
        finally:
            reader.forget_locals(frame)
        self._settle(skipped, time.perf_counter() - start)
        return skipped, status == ENDED

    def _next_batch(self, signals: HeldSignals, iterator: Any, done: int) -> tuple[int, int]:
        site, self._is_ahead = self.site, False
        try:
            remainder = Remainder(iterator, done)
            if remainder.count * site.rate < self._overhead or not remainder.count:
                self.is_matched, self.python_turns = True, remainder.count + 1
            elif obstacle := obstacle_to(site.host):
                site.reason = obstacle
            else:
                status, turns = self._run(signals, remainder)
                remainder.skip(turns)
                return status, turns
        except UnsupportedError:
            pass  # It iterates over something else this time.
        except UnprintableError as error:
            site.give_up(str(error))
        except Exception as error:
            if self._is_ahead:
                raise
            site.give_up(reason_for(error))
        return NOT_RUN, 0

    def _settle(self, turns: int, seconds: float) -> None:
        """After enough of a loss, Python's next turn is timed, and the quicker of the two stays."""
        self.gain += turns * self.site.rate
        self._balance = min(self._balance + turns * self.site.rate - seconds, 4 * limits.loss)
        if self._balance < -limits.loss:
            self._balance, self._cost = 0.0, seconds / turns if turns else math.inf
            self.python_turns = max(self.python_turns, int(limits.short / (self.site.rate or 1)))

    @property
    def has_stopped(self) -> bool:
        return self.is_matched and self.python_turns == 1 and self._cost is None

    def _batch(self, frame: FrameType, remainder: Remainder, variant: _Variant) -> Batch:
        return Batch(
            variant.translation, reader.first_steps(frame, remainder.leaves), self.site.host
        )

    def _run(self, signals: HeldSignals, remainder: Remainder) -> tuple[int, int]:
        frame, start = signals.frame, time.perf_counter()
        for variant in self._variants:
            first = variant.engines[0]
            if first.built.is_set and first.failure:
                raise DeviceError(first.failure)
            if first.built.is_set and variant.translation.pattern == remainder.pattern:
                with contextlib.suppress(MismatchError):
                    batch = self._batch(frame, remainder, variant)
                    break
        else:
            self.is_matched = False
            return NOT_RUN, 0
        self.is_matched = True
        engine, workers, turns = self._plan(variant, batch, remainder, time.perf_counter() - start)
        signals.halt = engine.halt
        status, ran = self._attempt(batch, engine, turns, workers)
        if status > ENDED and workers > 1:
            if status == FULL and self._widen(engine, workers):
                return FULL, 0
            status, ran = self._attempt(self._batch(frame, remainder, variant), engine, turns, 1)
            variant.is_shared = status > ENDED
        if status == NOT_RUN:
            raise DeviceError("the CPU device does not share the program's memory")
        if status > ENDED and ran:
            again, _ = self._attempt(self._batch(frame, remainder, variant), engine, ran, 1)
            status, ran = (status, ran) if again == FINISHED else (HALTED, 0)
        if status == UNSENT:  # The innermost lists are tried whole first.
            variant.translation.sent_whole.add(batch.encoder.shortened[-1])
            status = FULL
        elif status in (FULL, HALTED) and ran:
            engine.most_turns, status = max(ran * 7 // 8, 1), FULL
        elif status == FULL and not self._widen(engine, 1):
            self.site.reason, status = "one turn makes too many temporaries", HALTED
        elif status >= HALTED:
            self.site.reason = ["a very long inner loop", *variant.translation.stops][
                status - HALTED
            ]
        self._overhead = min(self._overhead or math.inf, time.perf_counter() - start, limits.short)
        return status, ran

    def _widen(self, engine: Engine, workers: int) -> bool:
        least = limits.room if engine.is_in_host and workers == 1 else 1024
        engine.room, engine.most_turns = 8 * max(engine.room, least), 0
        return engine.room * workers <= MOST_BYTES

    def _engine(self, variant: _Variant, count: int) -> Engine:
        """For independent turns. A GPU is tried on many that take long, and the quicker is kept."""
        first = variant.engines[0]
        if count * first.rate <= limits.for_gpu or count < 16 * engines.GROUP:
            return first
        if variant.engines == [first] and first.is_in_host and engines.gpu_for(variant.translation):
            variant.engines.append(Engine(variant.translation, True))
        return min(
            [x for x in variant.engines if x.built.is_set and not x.failure], key=lambda x: x.rate
        )

    def _plan(
        self, variant: _Variant, batch: Batch, remainder: Remainder, setup: float
    ) -> tuple[Engine, int, int]:
        """Returns the engine, the work-items and the turns of the next batch."""
        counters, count = variant.translation.independence, remainder.count
        is_shared = (
            variant.is_shared
            and counters is not None
            and all(remainder.least[leaf] + offset >= 0 for leaf, offset in counters)
            and batch.tallies() is not None
        )
        engine = self._engine(variant, count) if is_shared else variant.engines[0]
        likely = self.site.rate / LIKELY_GAIN
        rate = engine.rate or variant.engines[0].rate or likely or limits.batch
        # Later turns may be far longer, so batches grow by steps.
        most_turns = engine.most_turns or max(GROWTH * sum(self.ways.values()), FIRST_TURNS)
        seconds = limits.batch * max(1, setup / SETUP * engine.is_in_host)
        turns = max(1, min(most_turns, int(seconds / rate), count))
        serial = max(rate, likely)
        # Shared turns need all that they may write saved first, and not a page at a time.
        is_shared &= (
            not engine.is_in_host
            or batch.written_bytes() <= limits.paged_bytes + turns * serial * SAVED_BYTES
        )
        if not is_shared or count * serial < limits.shared:
            return engine, 1, turns
        cores = engine.queue.target.compute_units if engine.group == 1 else MOST_WORK_ITEMS
        turns, room = (
            min(max(turns, cores), count),
            variant.translation.fixed_bytes + engine.room + 64,
        )
        return (
            engine,
            max(1, min(turns, SHARES * cores, MOST_WORK_ITEMS, MOST_BYTES // room)),
            turns,
        )

    def _attempt(self, batch: Batch, engine: Engine, turns: int, workers: int) -> tuple[int, int]:
        """Keeps a batch that has ended well, and undoes any other."""
        results, start = None, time.perf_counter()
        ledger.changes += not engine.rate
        try:
            status, ran = batch.run(engine, turns, workers)
            seconds = time.perf_counter() - start
            ledger.on_devices += max(seconds - limits.short, 0)
            if status in (FINISHED, ENDED):
                engine.note(seconds, ran)
                with _without_collection():
                    results = batch.results()
                self._is_ahead = True
                batch.keep(results)
            elif status == HALTED and seconds > limits.batch:
                engine.rate = max(engine.rate, seconds / turns)
        except BaseException:
            batch.undo() if results is None else batch.keep(results)
            raise
        if results is None:
            batch.undo()
        else:
            cores = "in turn" if workers == 1 else "side by side"
            self.ways[f"{cores} on {engine.device.name}"] += ran
        return status, ran
