"""Under a watchdog no launch is long, and work that is split gives the same values."""

import dataclasses
import itertools
import time

import dry_runs
import kernel_cases
import numpy as np
import pytest
import targets
from targets import TARGETS

import pyfuse_cl as pf
from benchmarks.common_calls import attention
from pyfuse_cl.codegen import blueprint
from pyfuse_cl.errors import DeviceError, LaunchError
from pyfuse_cl.runtime import CompiledKernel, queue_of

WATCHED = dataclasses.replace(targets.SMALL_GPU, compute_units=1, longest_launch=2e-5)

LONG_PROGRAMS = {
    "product": lambda new: new(8192, 8192) @ new(8192, 8192),
    "long product": lambda new: new(128, 2**21) @ new(2**21, 128),
    "all pairs": lambda new: pf.exp(new(10**5, 1) - new(10**5)).sum(),
    "few long rows": lambda new: pf.exp(new(5, 10**4, 1) - new(10**5)).sum((1, 2)),
    "few long columns": lambda new: pf.exp(new(10**5, 1, 1) - new(10**4, 8)).sum((0, 1)),
    "attention": lambda new: attention(pf, *[new(8, 32768, 32) for _ in "qkv"]),
    "convolution": lambda new: pf.convolve(new(10**7), new(10**5)),
    "eigenvalues": lambda new: pf.linalg.eigvalsh(new(10**6, 14, 14)),
}


def zeros(*shape):
    return pf.asarray(np.zeros(shape, "float32"))


@pytest.mark.parametrize("name", LONG_PROGRAMS)
def test_by_the_model_no_launch_takes_an_integrated_gpu_200_ms(name):
    target = TARGETS["intel-integrated"]
    longest = []
    for own in (dataclasses.replace(target, longest_launch=0), target):
        with dry_runs.watching(dry_runs.dry_device(own)) as seen:
            pf.flush(LONG_PROGRAMS[name](zeros))
        longest.append(max(seen.seconds))
    assert longest[0] > 0.2 > longest[1]


def test_a_plan_for_small_sizes_is_not_stretched_over_long_work():
    device = dry_runs.dry_device(TARGETS["intel-integrated"])
    with dry_runs.watching(device) as seen:
        for side in (512, 576, 640, 704):
            pf.flush(zeros(side, side) @ zeros(side, side))
        assert len(seen.seconds) < 4, "no plan served a second size"
        before = device._queue.commands.launches
        pf.flush(zeros(8192, 8192) @ zeros(8192, 8192))
    assert device._queue.commands.launches - before > 50


@pytest.mark.parametrize("way", ["new", "in place", "replayed"])
def test_ctrl_c_breaks_off_pieces_that_the_driver_is_slow_to_take(monkeypatch, way):
    in_pieces_of(1, monkeypatch)
    device = targets.imposed(dataclasses.replace(WATCHED, compute_units=4, longest_launch=1))
    commands, flushes = queue_of(device).commands, []

    def slow_flush():
        flushes.append(time.sleep(0.1))
        if len(flushes) == 2:
            raise KeyboardInterrupt

    def update(x):
        x += 1

    step = {"new": lambda x: None, "in place": update, "replayed": pf.jit(update)}[way]
    with targets.running(device, "planned"), pf.Stream(device):
        x = zeros(2**18)
        for _ in range(3):
            step(x)
            pf.flush(x)
        y = x + 5 if way == "new" else x
        with monkeypatch.context() as patch:
            patch.setattr(commands, "flush", slow_flush)
            with pytest.raises(KeyboardInterrupt):
                step(x), pf.flush(y)
        assert len(flushes) < 8
        if way == "new":
            np.testing.assert_array_equal(np.asarray(y), 5)
        else:
            with pytest.raises(DeviceError, match="this array"):
                np.asarray(y)


def in_pieces_of(groups, monkeypatch):
    monkeypatch.setattr(blueprint, "groups_at_once", lambda *_: groups)


def every_family(x):
    bins = (x.reshape(-1) * 9).astype("int32") % 50
    return [
        pf.exp(x) + x[::-1],
        x.sum(),
        x.sum(0),
        pf.cumsum(x.reshape(-1)),
        x @ x.T,
        attention(pf, *[x[:, :16]] * 3),
        pf.sort(x.reshape(-1)),
        pf.median(x),
        x[x > 0],
        pf.bincount(bins),
        pf.bincount(bins, x.reshape(-1)),
        pf.convolve(x.reshape(-1), x[0, :40]),
        pf.fft.rfft(x[:, :256]),
        pf.linalg.det(x[:, :9].reshape(-1, 3, 3)),
    ]


def test_every_family_gives_the_same_bits_a_group_at_a_time(monkeypatch):
    device = targets.imposed(dataclasses.replace(WATCHED, compute_units=4, longest_launch=1))
    host, runs = np.random.default_rng(0).standard_normal((150, 301), np.float32), []
    for groups in (0, 0, 1):  # The first run also makes tables that are kept.
        in_pieces_of(groups, monkeypatch)
        with targets.running(device, "planned"), pf.Stream(device), pf.profile() as profile:
            runs.append(([np.asarray(y) for y in every_family(pf.asarray(host))], profile))
    _, (whole, few), (split, many) = runs
    assert many.launches > 10 * few.launches
    moved = [sum(own.bytes_moved for own in profile.kernels.values()) for profile in (few, many)]
    assert moved[0] == moved[1]
    assert [y.tobytes() for y in split] == [y.tobytes() for y in whole]


@pytest.mark.parametrize("name", ["region", "shared", "shared-folds", "wide-matmul-split"])
def test_writes_in_place_and_shared_launches_can_be_split(monkeypatch, name):
    in_pieces_of(2, monkeypatch)
    kernel_cases.check(name, targets.imposed(dataclasses.replace(WATCHED, longest_launch=1)), "f")


def test_sums_that_are_divided_for_brevity_match_numpy():
    x = kernel_cases.numbers((16, 40_000), np.dtype("float32"), 0)
    with pf.Stream(targets.imposed(WATCHED)):
        for run in (lambda y: y @ y.T, lambda y: (y * y).sum(), lambda y: y.reshape(-1, 8).max(0)):
            result = run(pf.asarray(x))
            with pf.profile() as profile:
                np.testing.assert_array_equal(np.asarray(result), run(x))
            assert profile.launches > 3


def increment_with_a_fault(monkeypatch, fault, at):
    """An array that was to be raised by one in place, in several launches."""
    numbers, launch = itertools.count(), CompiledKernel.launch

    def unreliable(*arguments):
        if next(numbers) == at:
            raise fault
        launch(*arguments)

    x = pf.asarray(np.zeros(10**6, "int32"), device=targets.impose(WATCHED))
    x += 1
    monkeypatch.setattr(CompiledKernel, "launch", unreliable)
    return x


def test_an_interrupt_between_the_pieces_repeats_none(monkeypatch):
    x = increment_with_a_fault(monkeypatch, KeyboardInterrupt, at=2)
    with pytest.raises(KeyboardInterrupt):
        pf.flush(x)
    assert (np.asarray(x) == 1).all()


@pytest.mark.filterwarnings("ignore:.*It ran with smaller")
def test_a_refusal_fails_an_array_only_once_part_of_it_is_overwritten(monkeypatch):
    with monkeypatch.context() as patch:
        assert (np.asarray(increment_with_a_fault(patch, LaunchError("no"), at=0)) == 1).all()
    x = increment_with_a_fault(monkeypatch, LaunchError("no"), at=2)
    with pytest.raises(LaunchError):
        np.asarray(x)
