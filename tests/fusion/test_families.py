"""A family and a routine are added from these files alone, and neighbours fuse into routines."""

import dataclasses
import math
from pathlib import Path

import numpy as np
import pytest
import targets

import pyfuse_cl as pf
from pyfuse_cl.codegen import templating
from pyfuse_cl.fusion import fusers
from pyfuse_cl.fusion.fusers import KernelFamily
from pyfuse_cl.fusion.fusers.routine import instruction_of, routine_schedule
from pyfuse_cl.fusion.schedule import Schedule, Sweep
from pyfuse_cl.graph import Output, Routine, same_shape
from pyfuse_cl.handle import routines
from pyfuse_cl.promotion import INT64


@dataclasses.dataclass(frozen=True, kw_only=True)
class SerialSchedule(Schedule):
    sweep: Sweep


def serial_schedules(kernel, target):
    if kernel.has_one_domain and not (kernel.reductions or kernel.scans):
        domain = kernel.stores[0].domain
        yield SerialSchedule(
            kernel=kernel,
            template="serial.mako",
            group_size=1,
            phases=(1,),
            seconds=1e-9,
            bytes_moved=0,
            constants=len(domain) + 1,
            sweep=Sweep(domain),
        )


def some_of_each_row(shape, extents):
    return (*shape[:-1], *extents)


def one_of_each_row(shape, extents):
    return (*shape[:-1], 1)


SMALLEST = Routine(
    "smallest",
    {"keys": same_shape, "bounds": one_of_each_row},
    (
        Output("smallest", "keys", some_of_each_row),
        Output("argsmallest", INT64, some_of_each_row),
        Output("next", "keys", one_of_each_row),  # the least of the rest, or the row's bound
    ),
)


def smallest_schedules(kernel, target):
    instruction = instruction_of(kernel)
    rows, length = math.prod(instruction.shape[:-1]), instruction.shape[-1]
    phases = [("rank", rows), ("place", rows)]
    sizes = {"length": length, "count": instruction.indexed[0].extent}
    yield routine_schedule(
        kernel, target, "smallest.mako", phases, sizes, scratch=[4 * rows * length], group_size=1
    )


@pytest.fixture
def register(device, monkeypatch):
    lookup = templating._lookup()
    folder = str(Path(__file__).with_name("templates"))
    monkeypatch.setattr(lookup, "directories", [*lookup.directories, folder])
    with targets.without_fallbacks(), targets.running(device, "planned"):
        yield lambda family: monkeypatch.setattr(fusers, "FAMILIES", [*fusers.FAMILIES, family])


def numbers(*shape, dtype="float32"):
    return np.random.default_rng(0).integers(-50, 50, shape).astype(dtype)


def launches_of(*arrays):
    with pf.profile() as profile:
        pf.flush(*arrays)
    assert not targets.interpreted_launches(profile)
    return profile.launches


def assert_equal(results, expected):
    for got, wanted in zip(results, expected, strict=True):
        np.testing.assert_array_equal(np.asarray(got), wanted, strict=True)


def test_a_family_takes_a_fuser_a_template_and_one_entry(register):
    register(KernelFamily(serial_schedules, {}))
    host = numbers(7, 33)
    x = pf.asarray(host)
    y = x * 2 + x[0]
    assert "// serial" in pf.explain(y).source(1)
    assert launches_of(y) == 1
    assert_equal([y], [host * 2 + host[0]])


def smallest(keys, bounds, count):
    names = [output.name for output in SMALLEST.outputs]
    return [routines.emit(SMALLEST, name, (keys, bounds), extents=(count,)) for name in names]


def test_the_outputs_of_a_new_routine_and_their_neighbours_share_its_launches(register):
    register(KernelFamily(smallest_schedules, {}, SMALLEST))
    for rows, length, count in [(7, 33, 5), (9, 40, 6), (8, 37, 6), (1, 9, 1)]:
        host, limits = numbers(rows, length), numbers(rows, 1)
        x, bounds = pf.asarray(host), pf.asarray(limits)
        values, positions, rest = smallest(abs(x) * 2, bounds + 60, count)
        results = [values - x[:, :count], positions + 1, values * positions.astype("f4"), -rest]
        del values, positions, rest
        assert launches_of(*results) == 2

        order = np.argsort(abs(host), stable=True)
        ranked = np.take_along_axis(abs(host) * 2, order, 1)
        values, positions = ranked[:, :count], order[:, :count]
        rest = np.minimum(ranked[:, count : count + 1], limits + 60)
        wanted = [values - host[:, :count], positions + 1, values * positions.astype("f4"), -rest]
        assert_equal(results, wanted)


def test_a_routine_computes_only_the_outputs_that_are_needed(register):
    register(KernelFamily(smallest_schedules, {}, SMALLEST))
    host = numbers(7, 33)
    positions = smallest(pf.asarray(host), pf.asarray(host[:, :1]), 5)[1]
    assert "out1" not in pf.explain(positions).source(1)
    assert launches_of(positions) == 2
    assert_equal([positions], [np.argsort(host, stable=True)[:, :5]])


def in_order(xp, x):
    return xp.sort(x), xp.argsort(x, stable=True)


@pytest.mark.parametrize("shape", [(9, 37), (2, 5003)], ids=["short-rows", "radix"])
@pytest.mark.parametrize("dtype", ["float16", "float32", "int8"])
def test_a_sort_its_positions_and_their_neighbours_take_the_launches_of_one(device, shape, dtype):
    def program(xp, x):
        values, positions = in_order(xp, x + x)
        return [values, values - x, positions % 2 == 0 if dtype == "int8" else positions + 1]

    host = numbers(*shape, dtype=dtype)
    x = pf.asarray(host)
    with targets.without_fallbacks(), targets.running(device, "planned"):
        alone, results = launches_of(pf.argsort(x)), program(pf, x)
        assert launches_of(*results) == alone + (dtype == "int8")  # A remainder is too much work.
    assert_equal(results, program(np, host))


@pytest.mark.parametrize(
    "reader",
    [
        lambda xp, x, ordered: ordered[:, ::-1] + x,
        lambda xp, x, ordered: ordered[:, 1:] - ordered[:, :-1],
        lambda xp, x, ordered: ordered.T.copy().T * ordered[:, :1],
        lambda xp, x, ordered: xp.cumsum(ordered, axis=1),
        lambda xp, x, ordered: ordered.sum(axis=1),
        lambda xp, x, ordered: xp.sort(-ordered),
        lambda xp, x, ordered: xp.take_along_axis(ordered, (x > 0).astype("int64"), 1),
    ],
)
def test_a_reader_of_other_elements_waits_for_the_sort(device, reader):
    host = numbers(9, 37)
    x = pf.asarray(host)
    with targets.without_fallbacks(), targets.running(device, "planned"):
        result = reader(pf, x, pf.sort(x))
        assert launches_of(result) == 2
    assert_equal([result], [reader(np, host, np.sort(host))])


def test_what_follows_a_selection_by_a_mask_is_stored_by_it(device):
    host = numbers(40003)
    x = pf.asarray(host)
    mask = x > 30
    with targets.without_fallbacks(), targets.running(device, "planned"):
        first, result = x[mask][:], x[mask][:] * 2 + 1  # A slice needs them compacted.
        alone = launches_of(first)
        assert launches_of(result) == alone == 2
    assert_equal([result], [host[host > 30] * 2 + 1])
