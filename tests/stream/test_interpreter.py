"""Ops that run with no plan and no kernel of their own give the bits that a kernel would."""

import gc

import numpy as np
import pytest
import targets
from interpreter_cases import CASES, check, folds, maps
from numpy.testing import assert_array_equal

import pyfuse_cl as pf
from pyfuse_cl.codegen.interpreter import parts
from pyfuse_cl.errors import BuildError
from pyfuse_cl.ops import OPS
from pyfuse_cl.ready.kernels import Kernels
from pyfuse_cl.runtime import queue_of


def need(device, dtype):
    if dtype == "float64" and not targets.target_of(device).float64:
        pytest.skip("the device has no float64")


@pytest.mark.parametrize("dtype", ["float32", "float16", "int64", "uint8", "bool"])
@pytest.mark.parametrize("case", CASES)
def test_each_kind_of_step_matches_numpy(device, case, dtype):
    check(case, device, dtype)


@pytest.mark.parametrize("case", [maps, folds])
def test_steps_that_need_many_work_groups(device, case):
    targets.skip_on_llvmpipe("allows too few turns of a loop")
    check(case, device, "int32", columns=9001)


def test_more_parts_than_an_integer_has_bits():
    """Each op of the user's gets a part of the interpreter, and a set of parts is a bit mask."""
    x = pf.asarray(np.arange(9, dtype=np.int32))
    with targets.running(x.device, "ready"), pf.profile() as profile:
        for k in range(max(33 - len(parts()), 1)):
            assert_array_equal(pf.define_op("offset", "a", f"a + {k}")(x), np.arange(9) + k)
    assert targets.interpreted_launches(profile)


@pytest.mark.parametrize("dtype", ["float32", "float64", "int16"])
@pytest.mark.sampled(2)
def test_every_function_has_the_bits_of_its_kernel(device, dtype):
    need(device, dtype)
    generator = np.random.default_rng(0)
    hosts = generator.standard_normal((2, 211)) * 4.0 ** generator.integers(-3, 4, (2, 211))
    if dtype != "int16":
        hosts[:, :7] = [0, -0.0, np.inf, -np.inf, np.nan, 1, -1]
    a, b = pf.asarray(hosts.astype(dtype))
    results = {}
    for way in ("planned", "ready"):
        made = results[way] = {}
        with targets.running(device, way), pf.profile() as profile:
            for name, op in OPS.items():
                function = getattr(pf, name, None) or getattr(pf.special, name, None)
                if function and op.ufunc and a.dtype.kind in op.overloads:
                    second = (b > 0).astype("int32") if name == "ldexp" else abs(b) % 9
                    made[name] = function(*(a, second)[: op.arity])
            pf.flush(*made.values())
        assert (list(profile.kernels) == ["interpreted"]) == (way == "ready")
    assert len(made) > 30
    for name, planned in results["planned"].items():
        got, wanted = np.asarray(made[name]), np.asarray(planned)
        assert_array_equal(got, wanted, name, strict=True)
        assert_array_equal(np.signbit(got) & (got == 0), np.signbit(wanted) & (wanted == 0), name)


def test_thousands_of_tiny_ops_share_a_few_launches_and_need_no_search(device):
    def relax(u):
        for i in range(1, 29):
            for j in range(1, 29):
                u[i, j] = (u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1]) * 0.25
        return u

    host = np.random.default_rng(0).standard_normal((30, 30), dtype="float32")
    u = pf.asarray(host) * 1  # The host does not know these values.
    gc.collect()
    pf.flush()  # The limit on pending ops would run what other tests have left.
    with targets.running(device, "default"), pf.profile() as profile:
        assert_array_equal(np.asarray(relax(u)), relax(host))
    assert profile.searches == 0
    assert 0 < profile.launches <= 16


def test_more_arrays_than_one_launch_can_take(device):
    hosts = [np.full(5, n, "int32") for n in range(100)]
    with targets.running(device, "ready"), pf.profile() as profile:
        results = [pf.asarray(host) * 2 + 1 for host in hosts]
        pf.flush(*results)
    assert list(profile.kernels) == ["interpreted"]
    assert [x.tolist() for x in results] == [[2 * n + 1] * 5 for n in range(100)]


def test_a_bad_index_fails_only_what_depends_on_it(device):
    x, index = pf.asarray([1, 2, 3], "int32"), pf.asarray([0, 1], "int32") * 3
    with targets.running(device, "ready"):
        bad, good = x[index] + 1, x + 1
        pf.flush(bad, good)
    assert good.tolist() == [2, 3, 4]
    with pytest.raises(IndexError):
        np.asarray(bad)


def test_a_device_that_refuses_the_interpreter_plans_everything(device, monkeypatch):
    def refuse(self, cases):
        raise BuildError("injected")

    monkeypatch.setattr(Kernels, "interpreter", refuse)
    fresh = targets.impose(queue_of(device).target)
    x = pf.asarray([1, 2], "int32", device=fresh)
    with targets.running(fresh, "ready"), pytest.warns(RuntimeWarning, match="injected"):
        assert (x * 2).tolist() == [2, 4]
        assert (x + 2).tolist() == [3, 4]
