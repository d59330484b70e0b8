"""Several stencil steps in one kernel give the bits that NumPy gives step by step."""

import dataclasses
from unittest import mock

import dry_runs
import numpy as np
import pytest
import stencil_programs
import targets

import pyfuse_cl as pf
from pyfuse_cl.codegen import hooks
from pyfuse_cl.fusion.fusers import marching
from pyfuse_cl.runtime import find_device
from scripts import fuzz

NVIDIA = targets.TARGETS["nvidia"]


@pytest.fixture
def marches():
    """A stream in which small grids march too. Yields the sources that it builds."""
    targets.skip_on_llvmpipe("cuts long loops short")
    device = find_device(None)
    if targets.target_of(device).kind != "gpu":
        device = targets.imposed(dataclasses.replace(targets.SMALL_GPU, max_group_size=256))
    with (
        mock.patch.object(marching, "LEAST_CELLS", 0),
        targets.without_fallbacks(),
        dry_runs.watching(device) as seen,
        targets.repriced(device, lambda s: 1 if s.template == "marching.mako" else 1.4),
    ):
        yield seen.sources


def check(program, shape, dtype="float32"):
    """Returns the launches that it took."""
    hosts = np.random.default_rng(0).uniform(-99, 99, (2, *shape)).astype(dtype)
    arrays = [pf.asarray(host) for host in hosts]
    with pf.profile() as profile:
        pf.flush(*(results := program(pf, *arrays)))
    for got, wanted in zip(results, program(np, *hosts), strict=True):
        np.testing.assert_array_equal(np.asarray(got), wanted, str(shape), strict=True)
    return sum(totals.launches for totals in profile.kernels.values())


@pytest.mark.parametrize("program", stencil_programs.PLANAR)
def test_steps_with_edges_share_a_launch_in_two_dimensions(marches, program):
    for shape in [(45, 531), (67, 23), (150, 240), (31, 241), (40, 300)]:
        assert check(program, shape) <= 2
    assert any("marched" in text for text in marches.values())


@pytest.mark.parametrize("program", stencil_programs.SOLID)
def test_steps_with_edges_share_a_launch_in_three_dimensions(marches, program):
    for shape in [(19, 21, 37), (40, 11, 12), (23, 33, 16)]:
        assert check(program, shape) <= 2
    assert any("marched" in text for text in marches.values())


@pytest.mark.parametrize("shape", [(37, 263), (29, 18, 21)])
def test_random_boxes_and_rolls_are_numpys(marches, shape, thorough):
    for seed in range(120 if thorough else 10):
        check(stencil_programs.random_steps(seed), shape, "fhei"[seed % 4])
    assert sum("marched" in text for text in marches.values()) >= 5


def test_the_fuzzer_draws_steps_on_grids():
    targets.skip_on_llvmpipe("cuts long loops short")
    with mock.patch.object(hooks, "body", wraps=hooks.body) as rendered:
        for seed in range(4):
            fuzz.check_grids(seed)
    assert "marching.mako" in {call.args[1].template for call in rendered.call_args_list}


@pytest.mark.parametrize(("side", "most"), [(4096, 4), (256, 20)])
def test_only_a_large_grid_marches(side, most):
    with dry_runs.watching(dry_runs.dry_device(NVIDIA)) as seen:
        u = pf.asarray(np.zeros((side, side)))
        pf.flush(*stencil_programs.heat(pf, u, None, steps=20))
    assert len(seen.seconds) <= most
    assert any("marched" in text for text in seen.sources.values()) == (side == 4096)
