"""Runs each window of a flush by a plan that fits it, or else on the ready-made kernels.

One rule gets plans: a window's *loss* is the time that a plan would have saved so far, by a model.
Once that would pay for the asking, a helper is asked, and its plan is used as soon as it arrives.
A plan that could change bits is taken only when the loss reaches its price, and is waited for then.
So is any plan where there is no helper. No clock and no cache has a say in a result.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

from pyfuse_cl import config, thresholds
from pyfuse_cl.codegen.blueprint import Blueprint
from pyfuse_cl.errors import BuildError, LaunchError
from pyfuse_cl.planning import Job, Planner
from pyfuse_cl.planning.helpers import Helpers, Request
from pyfuse_cl.program import Program
from pyfuse_cl.ready.assembly import assemble
from pyfuse_cl.ready.kernels import Kernels
from pyfuse_cl.stream.checks import inherit_checks
from pyfuse_cl.stream.cutting import SHORT_OPS, Cutter
from pyfuse_cl.stream.execution import Executable
from pyfuse_cl.stream.invariants import check_lifetimes, check_program
from pyfuse_cl.stream.selection import Selector
from pyfuse_cl.stream.values import Value
from pyfuse_cl.stream.windows import Binding, bind, bind_again

AFTER_A_SHORTAGE = -1
"""In the place of a fallback: a plan as usual, which needs less memory than ready-made kernels."""


class History:
    """What is known of the windows with one key."""

    def __init__(self) -> None:
        self.plans: list[Executable] = []  # oldest first, so each keeps the windows that it had
        self.made = 0  # of those, in this process
        self.family = ""
        self.ready: Executable | None = None
        self.missed: Program | None = None  # the latest that no plan fitted
        self.seen: list[list[int]] = []  # other numbers than its own
        self.kinds: list[int] = []
        self.loss = 0.0
        self.request: Request | None = None

    def fitting(self, numbers: list[int]) -> Executable | None:
        for plan in self.plans:
            if plan.fits(numbers):
                return plan
        return None

    def job(self, program: Program, fallback: int) -> Job:
        """Numbers that have changed become symbols, one for all that changed alike."""
        kinds: dict[tuple[int, ...], int] = {}
        seen = [*self.seen, *[plan.blueprint.numbers for plan in self.plans], program.numbers]
        self.kinds = [
            kinds.setdefault((kind, *own), len(kinds) + 1) if kind or len(set(own)) > 1 else 0
            for kind, *own in zip(self.kinds or [0] * len(program.numbers), *seen, strict=True)
        ]
        hint = self.plans[-1].blueprint.partition if self.plans and not fallback else None
        return Job(program, self.kinds, hint, fallback, self.family or program.digest())


class Dispatcher:
    """One device's two tiers. Use it under the tape's lock."""

    always_plans = False  # for checks and measurements, which are of fused kernels

    def __init__(self, selector: Selector, planner: Planner) -> None:
        self._selector, self.planner, self._queue = selector, planner, planner.queue
        self.helpers = Helpers(planner)
        # Mesa's compiler takes minutes over an interpreter, and gets some of its cases wrong.
        self.kernels = None if planner.queue.is_mesa else Kernels(planner, self.helpers)
        self.histories: dict[tuple[Any, ...], History] = {}
        self._key_items, self._is_checked = 0, config.is_checked()
        self._latest: dict[int, tuple[Program, History]] = {}  # of each length, but for tiny runs
        # If set, the work is known to repeat. It gets each plan that runs, and None for the rest.
        self.log: list[tuple[Executable, Binding] | None] | None = None
        self.is_jitted = False  # and this says that it waits for its plans

    def run(self, chosen: list[Value], leave: int, fallback: int) -> int:
        """Runs the chosen values, but for about the last `leave`. Returns how many ran."""
        count = len(chosen)
        whole = None if leave and count > SHORT_OPS else self._repeated(chosen, 0, count)
        if whole is not None or count <= SHORT_OPS:
            self._run(chosen, 0, count, whole or bind(chosen, 0, count), fallback, False)
            return count
        cutter, start, stop = self.cutter(chosen, fallback), 0, count - leave
        while start < stop:
            end = cutter.next_cut(start, leave > 0)
            if cutter.is_tiny:
                end = stop if end - stop >= SHORT_OPS else end
            elif leave and start and end == count:
                break
            binding = self._repeated(chosen, start, end) or bind(chosen, start, end)
            self._run(chosen, start, end, binding, fallback, cutter.is_tiny)
            start = end
        return start

    def _repeated(self, chosen: list[Value], start: int, end: int) -> Binding | None:
        latest = self._latest.get(end - start)
        return latest and bind_again(latest[0], chosen, start, end)

    def cutter(self, chosen: list[Value], fallback: int) -> Cutter:
        cutter = Cutter(chosen, self._selector)
        is_planned = self.always_plans or self.log is not None or fallback
        if self.kernels and not is_planned:
            cutter.find_tiny_runs()
        return cutter

    def _run(
        self, chosen: list[Value], start: int, end: int, binding: Binding, fallback: int, tiny: bool
    ) -> None:
        program, latest = binding.program, self._latest.get(end - start)
        if latest is not None and latest[0] is program:
            history = latest[1]
        else:
            history = self.histories.get(program.key) or self._new_history(program)
            if not tiny and self.log is None:
                self._latest[end - start] = program, history
        if fallback > 0:  # A more cautious plan takes the place of those that may have failed.
            history.plans = [plan for plan in history.plans if plan.fallback >= fallback]
        executable = history.fitting(program.numbers)
        try:
            if executable is None:
                executable = self._choose(history, program, fallback, tiny)
            if self._is_checked and not executable.runs:
                check_program(program)
                check_lifetimes(program, executable.blueprint)
            if self._selector.suspect:
                inherit_checks(chosen, start, end, self._queue)
            executable.run(binding.values, binding.scalars, end)
        except (BuildError, LaunchError):
            if executable is not None and executable is history.ready:
                self.kernels = None  # The flush is tried again, and all is planned from now on.
            raise
        if self.log is not None:
            is_plan = executable is not history.ready and not fallback
            self.log.append((executable, binding) if is_plan else None)

    def _new_history(self, program: Program) -> History:
        self._key_items += len(program.key)
        most = thresholds.REMEMBERED_WINDOWS
        while self.histories and (len(self.histories) >= most or self._key_items > most * most):
            oldest = next(iter(self.histories))
            self._key_items -= len(oldest)
            if request := self.histories.pop(oldest).request:
                self.helpers.withdraw(request)
            self._latest.clear()
        history = self.histories[program.key] = History()
        return history

    def _choose(self, history: History, program: Program, fallback: int, tiny: bool) -> Executable:
        """For a program that no plan fits so far."""
        request, numbers = history.request, program.numbers
        if not (program.changes_bits or tiny or fallback):
            if request is not None and request.blueprint is not None:
                self._adopt(history, request.blueprint, 0)
            elif not history.family:
                history.family = program.digest()
                history.plans += [self._executable(x) for x in self.planner.stored(history.family)]
            if plan := history.fitting(numbers):
                return plan
        # A jitted function's first few shapes are planned at once.
        is_jitted = self.is_jitted and history.made < thresholds.LOOP_TURNS
        ready = (
            None if self.always_plans or is_jitted or fallback else self._ready(history, program)
        )
        if ready is None:
            return self._plan(history, program, max(fallback, 0))
        # Work that repeats need not even be recorded, once it has plans.
        recording = 0.0 if self.log is None else program.ops * thresholds.RECORDING_SECONDS
        if not tiny and self._is_due(history, program, ready.loss + recording):
            self._wait(history)
        elif history.request is not None and not program.changes_bits:
            self._queue.keep_close(ready.blueprint.seconds)  # What is enqueued gains no plan.
        return history.fitting(numbers) or ready

    def _ready(self, history: History, program: Program) -> Executable | None:
        if self.kernels is not None and not (history.ready and history.ready.fits(program.numbers)):
            try:
                made = assemble(program, self.kernels)
                ready = made and Executable(made.blueprint, self.planner, 0, made)
                history.ready = ready if ready and ready.fits(program.numbers) else None
            except (BuildError, LaunchError):
                self.kernels = None
                raise
            steps = len(made.blueprint.steps) if made else 0  # Assembling them is a loss too.
            history.loss += (program.ops / 256 + steps / 32) * thresholds.LOADING_SECONDS
        return history.ready if self.kernels else None

    def _is_due(self, history: History, program: Program, loss: float) -> bool:
        """Counts the loss, and asks for a plan. Returns whether to wait for it now."""
        if history.missed is not None and history.missed.numbers != program.numbers:
            history.seen[thresholds.LOOP_TURNS :] = [history.missed.numbers]
        history.missed, history.loss = program, history.loss + loss
        lost = history.loss / 2**history.made  # Plans that keep failing to fit must earn more.
        price = thresholds.PLANNING_SECONDS * (1 + program.ops / 64)
        # A helper takes its core from a CPU's kernels.
        asking = thresholds.LOADING_SECONDS + price / thresholds.FAR_MORE * (
            self._queue.target.kind == "cpu"
        )
        if history.request is None and lost >= min(asking, price):
            history.request = self.helpers.send(history.job(program, 0))
        if (request := history.request) is None:
            return False
        request.loss = lost
        is_unanswered = request.ended.is_set and request.blueprint is None
        return lost >= price and (program.changes_bits or is_unanswered)

    def _wait(self, history: History) -> None:
        assert history.request is not None
        self._adopt(history, self.helpers.finish(history.request), 0)

    def _plan(self, history: History, program: Program, fallback: int) -> Executable:
        if history.request is not None:
            self.helpers.withdraw(history.request)
        blueprint = self.planner.blueprint(history.job(program, fallback))
        plan = self._adopt(history, blueprint, fallback)
        plan.fits(program.numbers)
        return plan

    def _adopt(self, history: History, blueprint: Blueprint, fallback: int) -> Executable:
        plan = self._executable(blueprint, fallback)
        history.plans = [*history.plans[-Planner.VARIANTS :], plan]
        history.made, history.loss = min(history.made + 1, 64), 0.0
        history.request = history.missed = None
        return plan

    def _executable(self, blueprint: Blueprint, fallback: int = 0) -> Executable:
        return Executable(blueprint, self.planner, fallback, None)

    @contextlib.contextmanager
    def planning_all(self, wanted: bool) -> Iterator[None]:
        self.always_plans = wanted
        try:
            yield
        finally:
            del self.always_plans

    def wait_for_plans(self) -> None:
        """Every window that has run with no plan gets one now."""
        missed = [(own, own.missed) for own in self.histories.values() if own.missed is not None]
        for history, program in missed:
            history.request = history.request or self.helpers.send(history.job(program, 0))
        for history, program in reversed(missed):  # The helpers start from the other end.
            self._wait(history)
            if history.fitting(program.numbers) is None:
                self._plan(history, program, 0)
