"""Products and attention on NVIDIA's matrix units, or on their emulation."""

import emulated_ptx
import kernel_cases
import numpy as np
import pytest
import targets

import pyfuse_cl as pf

FORMS = {
    "plain": (lambda xp, a, b: a @ b + b[0], (136, 72), (72, 80)),
    "turned": (lambda xp, a, b: a.T @ b.T, (40, 136), (72, 40)),
    "odd": (lambda xp, a, b: a[:, 1:] @ b[::-1, ::2], (131, 38), (37, 133)),
    "computed": (lambda xp, a, b: (a + 1) @ abs(b[:, 1:]), (2, 70, 48), (48, 68)),
}


def check(function, hosts, wanted, rows=16):
    case = kernel_cases.Case(lambda *own: [function(*own)], None, wanted)
    with kernel_cases.forcing(case, emulated_ptx.device_with_matrix_units(rows)):
        (result,), _ = kernel_cases.planned(case, hosts)
        pf.flush(result)
        return np.asarray(result)


def check_product(function, shapes, dtype, test, rows=16):
    hosts = [kernel_cases.numbers(shape, np.dtype(dtype), n) for n, shape in enumerate(shapes)]
    result = check(function, hosts, kernel_cases.matmul(lambda s: s.unit and test(s)), rows)
    np.testing.assert_array_equal(result, function(np, *hosts), strict=True)


@pytest.mark.sampled(3)
@pytest.mark.parametrize("tile", [128, 64])
@pytest.mark.parametrize("dtype", "dfe")
@pytest.mark.parametrize("form", FORMS)
def test_products_of_every_layout_are_numpys(form, dtype, tile, thorough):
    if (dtype, tile) == ("e", 128) and not thorough and pf.zeros(1).device.kind == "cpu":
        pytest.skip("its emulation takes most of a minute to compile")
    function, *shapes = FORMS[form]
    check_product(function, shapes, dtype, lambda s: s.left.tile == tile)


@pytest.mark.parametrize(
    ("shapes", "dtype", "test"),
    [
        (((9, 50), (50, 140)), "f", lambda s: s.left.tile == 16),
        (((140, 50), (50, 10)), "d", lambda s: s.right.tile == 16),
        (((9, 1031), (1031, 12)), "f", lambda s: s.is_split and s.left.tile == 16),
        (((5, 8203), (8203, 6)), "d", lambda s: s.blocked and not s.is_split and s.left.tile == 16),
    ],
    ids=["few-rows", "few-columns", "split", "long"],
)
def test_narrow_and_long_products_are_numpys(shapes, dtype, test):
    check_product(lambda xp, a, b: a @ b, shapes, dtype, test)


@pytest.mark.parametrize("dtype", "de")
@pytest.mark.sampled(2)
def test_older_units_give_the_same_in_less_local_memory(dtype):
    def is_intended(s):
        slabs = s.unit.stages * s.unit.depth * s.unit.held.itemsize * 256
        return s.left.tile == 64 and slabs <= 32 * 1024

    function, *shapes = FORMS["plain"]
    check_product(function, shapes, dtype, is_intended, rows=8)


def test_what_is_not_finite_reaches_only_its_own_row_and_column():
    a, b = np.ones((70, 37), "float32"), np.ones((37, 66), "float32")
    a[-1, -1], b[-1, -1], a[3, :2] = np.inf, np.nan, 3e38
    result = check(lambda xp, a, b: a @ b, [a, b], kernel_cases.matmul(lambda s: s.unit))
    with np.errstate(all="ignore"):
        np.testing.assert_array_equal(result, a @ b)


def attention(xp, q, k, v):
    scores = q @ k.mT / 4
    e = xp.exp(scores - scores.max(axis=-1, keepdims=True))
    return e / e.sum(axis=-1, keepdims=True) @ v


@pytest.mark.parametrize(("dtype", "terms", "columns"), [("f", 64, 37), ("d", 13, 16)])
def test_attention_is_numpys(dtype, terms, columns):
    rng = np.random.default_rng(0)
    shapes = (2, 70, terms), (2, 75, terms), (2, 75, columns)
    hosts = [rng.standard_normal(shape).astype(dtype) for shape in shapes]
    hosts[0][1, 5, 0] = np.nan
    result = check(attention, hosts, lambda s: s.template == "attention_wide.mako")
    expected = attention(np, *(host.astype(float) for host in hosts))
    np.testing.assert_allclose(result, expected, 0, 20 * np.finfo(dtype).eps)


def test_large_products_choose_the_units():
    with pf.Stream(targets.pretend(targets.TARGETS["nvidia"])):
        for dtype in "dfe":
            pf.flush(a := pf.asarray(np.zeros((2048, 2048), dtype)))
            (schedule,) = targets.schedules_of(targets.plan_of(a @ a))
            assert schedule.unit.held == dtype and schedule.left.direct and schedule.right.direct


def test_awkward_float16_factors_are_padded_for_direct_copies():
    with pf.Stream(targets.pretend(targets.TARGETS["nvidia"])):
        pf.flush(a := pf.asarray(np.zeros((2045, 2045), "e")))
        schedules = targets.schedules_of(targets.plan_of(a @ a[:, ::-1]))
        assert [(s.left.direct, s.right.direct) for s in schedules if hasattr(s, "unit")] == [
            (True, True)
        ]


def test_padding_changes_no_value_nor_the_layout(thorough):
    if not thorough and pf.zeros(1).device.kind == "cpu":
        pytest.skip("its emulation takes most of a minute to compile")
    a, b = (kernel_cases.numbers((n, 259), np.dtype("e"), n) for n in (257, 261))
    a[-1, -1] = np.inf
    with pf.Stream(emulated_ptx.device_with_matrix_units()), np.errstate(invalid="ignore"):
        result = pf.asarray(a) @ pf.asarray(b).T
        assert result.flags.c_contiguous
        np.testing.assert_array_equal(np.asarray(result), a @ b.T, strict=True)
