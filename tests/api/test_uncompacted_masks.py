"""`x[mask]` is compacted only when its length or its order is needed."""

import copy
import pickle

import numpy as np
import pytest
from numpy_checks import assert_matches, assert_same_results, numbers

import pyfuse_cl as pf
from benchmarks.common_calls import masked_update
from pyfuse_cl.handle import selection

X, Y, ROWS = numbers(1001), numbers(1001, seed=1), numbers((1001, 3), seed=2)


def in_place(xp, x, y, rows):
    mask = y > 0
    x[mask] += 1
    x[mask] -= 0.5 * xp.sqrt(y[mask])
    x[mask] **= 2
    return x


def mask_written_twice(xp, x, y, rows):
    x[(x > 0) & (y < 2)] = -y[(x > 0) & (y < 2)]
    return x


def short_rows(xp, x, y, rows):
    mask = x > 0
    rows[mask] *= xp.asarray(np.float32([1, -1, 2]))
    rows[mask, 0] += y[mask]
    rows[mask, 1:] = rows[mask, :2].astype("i4")
    return rows


def choice(xp, x, y, rows):
    mask = rows > 1
    rows.T[mask.T] = xp.where(rows.T[mask.T] > 2, 7, abs(rows.T[mask.T]) * x[5])
    return rows


def reductions(xp, x, y, rows):
    mask = y > 0
    chosen = x[mask]
    totals = [chosen.sum(), (chosen * y[mask]).sum(0), xp.count_nonzero(chosen), chosen.any()]
    totals += [chosen.all(), x[y > 9].sum(), rows[mask].sum(0)[1], rows[rows > 2].sum()]
    return xp.stack([xp.astype(total, "f4") for total in totals])


@pytest.mark.parametrize("program", [in_place, mask_written_twice, short_rows, choice, reductions])
def test_nothing_is_sent_to_the_host(device, program):
    expected, arrays = program(np, X.copy(), Y.copy(), ROWS.copy()), map(pf.asarray, (X, Y, ROWS))
    with pf.profile() as profile:
        pf.flush(result := program(pf, *arrays))
    assert profile.launches > 0 and profile.bytes_to_host == 0
    assert_matches((result, expected))


def test_a_masked_update_is_one_launch(device):
    x, y = pf.asarray(X), pf.asarray(Y)
    with pf.profile() as profile:
        pf.flush(result := masked_update(pf, x, y))
    assert (profile.launches, profile.bytes_to_host) == (1, 0)
    assert_matches((result, masked_update(np, X, Y)))


def test_moments_skip_what_is_not_selected(device):
    def run(xp, x, rows):
        return [x[x < 3].mean(), x[x < 3].std(ddof=1), rows[x < 3].var(0)]

    hostile = np.where(X == 3, np.nan, np.where(X == 4, np.inf, X)).astype("f4")
    assert_same_results(run, hostile, ROWS, ulps=64)


def test_a_selection_keeps_the_values_that_it_was_made_from():
    def run(xp, x):
        mask = x > 0
        first, second = x[mask], x[mask]
        x[:] = 9
        mask[::2] = False
        alias = second
        second += 1
        xp.asarray(x * 2).tolist()
        view = second[::2]
        second *= 3
        return [first, alias, view.copy(), x[mask]]

    assert_same_results(run, X)


def test_different_masks_pair_elements_by_their_order():
    def run(xp, x, y):
        x[x > 0] = y[y > 0] + x[x > 0]
        return [x]

    assert_same_results(run, X, X[::-1].copy())
    x = pf.asarray(X)
    with pytest.raises(ValueError, match="broadcast"):
        x[x > 0] = x[x > 1]
    with pytest.raises(ValueError, match="broadcast"):
        x[x > 0] + x


def test_elements_that_are_left_out_raise_nothing():
    def run(xp, n):
        return [2 ** n[n >= 0], n[n > 0] ** n[n > 0], xp.power(n[n > 9], -1)]

    assert_same_results(run, X.astype("i4"))


def test_casting_errors_come_at_their_line():
    n = pf.asarray(X.astype("i4"))
    with pytest.raises(TypeError, match="same_kind"):
        n[n > 0] += 0.5


USES = """
len(s); s.shape; s.size; s.nbytes; s.strides; s.ndim; s.dtype; s.flags.c_contiguous; list(s.flat)
s.T; s.real; s.imag; s.copy(); s.conj(); s.tolist(); s.tobytes(); str(s); f'{s}'; s.item(3); s[3:]
s @ s; np.ones(len(s), 'f4') @ s; 2 in s; list(s); copy.copy(s); copy.deepcopy(s); s.view()
pickle.loads(pickle.dumps(s)); s.reshape(-1, 1); s.astype('i2', 'C'); s.max(); s.flatten()
s == None; divmod(s, 2)[1]; s.sum(keepdims=True); s[s > 2]; s.__dlpack_device__() and 1; [s][0] * 2
xp.asarray([s, s]); xp.arange(9)[s.astype(int)]; xp.add(s, 1, out=s); xp.concatenate([s, s])
"""


@pytest.mark.parametrize("use", USES.strip().replace("\n", "; ").split("; "))
def test_any_other_use_compacts_it(use):
    def run(xp):
        x = xp.asarray(X)
        return eval(use, {"s": x[x > 0], "xp": xp, "np": np, "copy": copy, "pickle": pickle})

    np.testing.assert_array_equal(np.asarray(run(pf)), np.asarray(run(np)), strict=True)


def test_kept_selections_do_not_keep_whole_arrays():
    x, kept = pf.asarray(np.arange(100_000, dtype="f4")), []
    with pf.profile() as profile:
        for step in range(100):
            x = x + 1
            kept.append(x[x < step + 3])
            pf.flush(x)
    assert profile.peak_bytes < 2.5 * selection.MOST_UNSETTLED * x.nbytes
    assert [own.tolist() for own in kept] == [[step + 1, step + 2] for step in range(100)]


def test_a_selection_that_is_used_again_and_again_is_compacted():
    x = pf.asarray(X)
    chosen = x[x > 3]
    for _ in range(2 * selection.MOST_USES):
        chosen += 1
    assert chosen._selection is None
    assert_matches((chosen, X[X > 3] + 2 * selection.MOST_USES))


def test_a_failed_mask_fails_only_its_selection():
    x = pf.asarray(X)
    failed = x[x[pf.asarray(np.arange(1, 1002))] > 0]
    others = [x[x > 0] for _ in range(2 * selection.MOST_UNSETTLED)]
    assert_matches((others[0], X[X > 0]))
    with pytest.raises(IndexError, match="index 1001"):
        len(failed)


def test_masks_are_replayed_under_jit():
    @pf.jit
    def step(x, limit):
        mask = x > limit
        x[mask] -= x[mask].mean()
        return x[mask].sum()

    for limit in range(4):
        x, host = pf.asarray(X), X.copy()
        with pf.profile() as profile:
            step(x, pf.asarray(np.float32(limit)))
        host[limit < X] -= X[limit < X].mean()
        np.testing.assert_allclose(np.asarray(x), host, atol=1e-6)
    assert profile.launches and "not replayed" not in str(profile)


def test_jit_takes_selections_and_returns_one_unreplayed():
    x = pf.asarray(X)
    captured, double = x[x > 1], pf.jit(lambda y: y * 2 + captured.sum())
    for limit in (0, 0, 0, 2):
        assert_matches((double(x[x > limit]), X[limit < X] * 2 + X[X > 1].sum()))
    positive = pf.jit(lambda y: y[y > 0])
    for shift in (0, 1, 2):
        assert_matches((positive(x - shift), (X - shift)[X - shift > 0]))


def test_sharing_memory_later_leaves_a_selection_alone():
    x = pf.asarray(X)
    chosen = x[x > 0]
    pf.to_pyopencl(x).fill(9).finish()
    assert_matches((chosen, X[X > 0]))
