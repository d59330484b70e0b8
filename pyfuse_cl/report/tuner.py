"""The `tune` command: tries one value at a time, and keeps what is right and clearly faster."""

import gc
import math
import statistics
import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace

from pyfuse_cl.errors import DeviceError
from pyfuse_cl.fusion.tuning import choices_for, default_tuning, tuning_for
from pyfuse_cl.report.families import SAMPLES, check_family
from pyfuse_cl.report.probes import PROBES, Candidate, Samples
from pyfuse_cl.runtime import Device, driver_of, find_device, tuning_file_of
from pyfuse_cl.target import Target

DEFAULT_SECONDS = 120.0
ROUNDS = 9
MOST_LOST_ROUNDS = 1  # Equal candidates lose so few once in fifty comparisons.
LEAST_GAIN = 1.03
WORST_LOSS = 0.9  # on any one probe

Timer = Callable[[Candidate, str], float]
_FAILURES = (ArithmeticError, DeviceError, MemoryError, RuntimeWarning)


class _OutOfTimeError(Exception):
    pass


def run_tuner(device_text: str | None, seconds: float, reset: bool) -> None:
    """Tune a device and save the outcome, or with `reset` remove what was saved."""
    if not seconds > 0:
        raise ValueError(f"--seconds must be positive, not {seconds:g}")
    device = find_device(device_text)
    file = tuning_file_of(device)
    if reset:
        file.remove()
        print(f"{device.name} has its default tuning again.")
        return
    start = file.load()
    file.save(start.tuned)  # A folder that cannot be written should fail before the search.
    print(f"Tuning {device.name} ({driver_of(device)[0]}) for up to {seconds:g} s.", flush=True)
    best = Tuner(device, seconds).improve(start)
    file.save(best.tuned)
    values = ", ".join(f"{name} = {value:g}" for name, value in best.tuned)
    print(f"Saved {values or 'the defaults'} in {file.path}")


class Tuner:
    def __init__(
        self,
        device: Device,
        seconds: float,
        timer: Timer = Candidate.seconds,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._device = device
        self._timer = timer
        self._clock = clock
        self._started = clock()
        self._seconds = seconds
        self._samples = Samples(probe_elements(driver_of(device)[1]))

    def improve(self, start: Target) -> Target:
        """`start`, or a target whose results were checked and that beat it twice."""
        with warnings.catch_warnings():
            # The stream warns when it has replaced a refused plan, which is not the candidate's.
            warnings.filterwarnings("error", category=RuntimeWarning, module=r"pyfuse_cl\.stream")
            first = Candidate(self._device, start, self._samples)
            best = self._search(first)
            if best is first:
                return start
            self._seconds = math.inf
            try:
                # Among many comparisons one may be won by luck, so the winner is measured afresh.
                won, verdict = self._compare(first, best)
                for family in SAMPLES if won else ():
                    check_family(family, best.device)
            except _FAILURES as error:
                won, verdict = False, _rejection(error)
        self._show("all changes together", verdict)
        return best.target if won else start

    def _search(self, best: Candidate) -> Candidate:
        trials = list(_trials(best.target))
        for number, (name, value) in enumerate(trials, 1):
            label = f"{number}/{len(trials)} {name} = {value:g}"
            try:
                self._check_time()
                gc.collect()  # The last loser's context and memory are held by a cycle.
                rival = Candidate(self._device, _changed(best.target, name, value), self._samples)
                won, verdict = self._compare(best, rival)
            except _OutOfTimeError:
                self._show(label, f"out of time, with {len(trials) - number + 1} values untried")
                break
            except _FAILURES as error:
                won, verdict = False, _rejection(error)
            self._show(label, verdict)
            best, rival = rival if won else best, best
        return best

    def _compare(self, holder: Candidate, rival: Candidate) -> tuple[bool, str]:
        """Whether `rival` wins, and why."""
        probes = [probe for probe in PROBES if holder.launches(probe) != rival.launches(probe)]
        if not probes:
            return False, "changes no kernel"
        for probe in probes:
            self._check_time()
            holder.check(probe)
            rival.check(probe)
        gains: dict[str, list[float]] = {probe: [] for probe in probes}
        rounds: list[float] = []
        while len(rounds) < ROUNDS and sum(gain <= 1 for gain in rounds) <= MOST_LOST_ROUNDS:
            self._check_time()
            # Taking turns to go first cancels warm caches and drifting clocks.
            pair = (holder, rival) if len(rounds) % 2 else (rival, holder)
            for probe in probes:
                seconds = {candidate: self._timer(candidate, probe) for candidate in pair}
                gains[probe].append(seconds[holder] / seconds[rival])
            rounds.append(statistics.geometric_mean(own[-1] for own in gains.values()))

        gain = statistics.median(rounds)
        speed = f"{gain:.2f}x on {', '.join(probes)}"
        if sum(own <= 1 for own in rounds) > MOST_LOST_ROUNDS or gain < LEAST_GAIN:
            return False, f"no clear gain: {speed}"
        worst = min(probes, key=lambda probe: statistics.median(gains[probe]))
        if statistics.median(gains[worst]) < WORST_LOSS:
            return False, f"slows {worst}: {speed}"
        return True, f"kept: {speed}"

    def _check_time(self) -> None:
        if self._clock() - self._started > self._seconds:
            raise _OutOfTimeError

    def _show(self, label: str, verdict: str) -> None:
        print(f"{self._clock() - self._started:4.0f} s  {label:<38} {verdict}", flush=True)


def probe_elements(target: Target) -> int:
    """Enough to overflow the caches, and few enough for three candidates to fit at once."""
    wanted = 2**25 if target.kind == "gpu" else 2**23
    return min(wanted, target.memory_bytes // 128, target.max_buffer_bytes // 4)


def _trials(target: Target) -> Iterator[tuple[str, float]]:
    tuning = tuning_for(target)
    for name, values in choices_for(target).items():
        yield from ((name, value) for value in values if value != getattr(tuning, name))


def _changed(target: Target, name: str, value: float) -> Target:
    values = {**dict(target.tuned), name: value}
    if value == getattr(default_tuning(target), name):
        del values[name]
    return replace(target, tuned=tuple(sorted(values.items())))


def _rejection(error: Exception) -> str:
    return f"rejected: {str(error).splitlines()[0]}"
