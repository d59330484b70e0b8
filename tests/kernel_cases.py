"""A small program for each branch of each template, and a check that forces that branch.

Every program is defined for every dtype, and exact on small whole numbers in any order.
"""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from unittest import mock

import numpy as np
import targets

import pyfuse_cl as pf
from pyfuse_cl.fusion.fusers.attention import AttentionSchedule
from pyfuse_cl.fusion.fusers.elementwise import ElementwiseSchedule
from pyfuse_cl.fusion.fusers.matmul import MatmulSchedule
from pyfuse_cl.fusion.fusers.staged import StagedSchedule
from pyfuse_cl.fusion.kernel import Kernel
from pyfuse_cl.fusion.tuning import tuning_for

DTYPES = [np.dtype(code) for code in "fdebhilBHIL?"]


@dataclass(frozen=True)
class Case:
    run: Callable  # (xp, *arrays) -> a list of arrays
    shapes: Callable  # (the length of a row worth splitting, lanes) -> the arrays' shapes, each run
    wanted: Callable  # whether a schedule is the intended one
    suits: Callable = lambda target: True
    parts: int = 1  # of the one step
    wide: bool = False
    unsuited: str = ""  # the codes of dtypes that never take this schedule
    least_size: str = ""  # a fuser's constant that would keep small arrays from it


def elementwise(test=lambda sweep: True):
    return lambda s: isinstance(s, ElementwiseSchedule) and test(s.sweep)


def staged(across, split=False, test=lambda s: True):
    return lambda s: (
        isinstance(s, StagedSchedule)
        and (s.teams.across, s.teams.splits > 1) == (across, split)
        and test(s)
    )


def matmul(test=lambda s: True):
    return lambda s: isinstance(s, MatmulSchedule) and test(s)


def each(*shapes, arrays=1):
    return lambda long, lanes: [(shape,) * arrays for shape in shapes]


def products(*sizes, order="ikkj"):
    def shapes(i, k, j):
        extents = [{"i": i, "k": k, "j": j}[letter] for letter in order]
        return tuple(extents[:2]), tuple(extents[2:])

    return lambda long, lanes: [shapes(*size) for size in sizes]


def on_gpu(target):
    return target.kind == "gpu"


def groups_of(least, most=2**20):
    return lambda target: on_gpu(target) and least <= target.max_group_size <= most


def folds(axis):
    return lambda xp, x: [xp.sum(x, axis), xp.max(x, axis), xp.argmin(x, axis)]


def twice_folded(axis):
    def run(xp, x):
        halved = x // 2
        shifted = halved - xp.max(halved, axis, keepdims=True)
        return [shifted + xp.sum(shifted == 0, axis, x.dtype, keepdims=True)]

    return run


def scan(axis):
    return lambda xp, x: [xp.cumulative_sum(x, axis=axis) + x]


def written(xp, x, y):
    x[1:-1, 2::2] += y[1:-1, 2::2]
    return [x]


def stencil(xp, x):
    x[1:-1, 1:-1] = x[:-2, 1:-1] + x[2:, 1:-1] + x[1:-1, :-2] + x[1:-1, 2:]
    return [x]


def gathered(xp, x, y):
    return [xp.take_along_axis(x, (y > 0).astype("int32") * -1, 1) + y]


def nested(xp, x, y):
    return [xp.argmax(xp.max(x[:, None, :] * y[None, :, :], 2), 1)]


def shared(xp, *arrays):
    return [x + x * x for x in arrays[:3]] + [xp.maximum(arrays[3], arrays[3][::-1])]


def product(xp, a, b):
    return [a @ b + b[0]]


def routine(name):
    return lambda s: s.kernel.routine is None or name in s.template


def added_at(xp, x, bins=7):
    totals = xp.zeros((bins, x.shape[1]), x.dtype)
    xp.add.at(totals, xp.arange(len(x)) * 5 % bins, x)
    return [totals]


def ranked(xp, x):
    return [xp.partition(x, 700, axis=1)[:, 700] + xp.quantile(x, 0.3, 1, method="lower")]


def there_and_back(xp, x):
    return [xp.rint(xp.fft.irfft2(xp.fft.rfft2(x)))]


def factorised(xp, x):
    """Each result is put together again, and so is whole."""
    la, big = xp.linalg, 512 * xp.eye(x.shape[1], dtype=x.dtype)
    a = x @ x.mT + big
    (q, r), (w, v), (u, s, vh) = la.qr(a), unchecked(la.eigh, a), unchecked(la.svd, a)
    lower = unchecked(la.cholesky, a)
    products = [q @ r, v * w[:, None] @ v.mT, u * s[:, None] @ vh, lower @ lower.mT]
    return [xp.rint(own) for own in (*products, unchecked(la.solve, a, a @ x))]


def unchecked(function, *arrays):
    """With no wait for its status, so that it stays pending."""
    with mock.patch.multiple(
        "pyfuse_cl.linalg.stacks", refuse=mock.DEFAULT, has_any=lambda *_: False
    ):
        return function(*arrays)


def one_hot_attention(xp, x):
    """Each row has one score far above the rest, so that its softmax is exact."""
    keys = (xp.arange(len(x))[:, None] == xp.arange(x.shape[1])).astype(x.dtype)
    scores = keys @ keys.T * 500
    e = xp.exp(scores - scores.max(axis=1, keepdims=True))
    return [e / e.sum(axis=1, keepdims=True) @ x]


def long_rows(long, lanes):
    return [((1, long * lanes),), ((1, long * lanes + 1),), ((2, long * lanes + lanes - 1),)]


def long_columns(long, lanes):
    return [((max(long, 1100) + extra, columns),) for extra, columns in [(0, 8), (1, 5), (7, 20)]]


def tile(side, patch, across=None):
    shape = (side * patch, (across or side) * patch, patch)
    wanted = matmul(lambda s: (s.left.tile, s.right.tile, s.left.patch) == shape and not s.unit)
    fits = groups_of(side * side, 63 if side == 4 else 2**20)

    def suits(target):
        return fits(target) and patch <= tuning_for(target).matmul_patch

    return Case(product, products((130, 12, 132), (33, 9, 131)), wanted, suits)


def packed(run, *sizes, order="ikkj", is_split=False):
    wanted = matmul(lambda s: s.packs_left and s.is_split == is_split)
    return Case(
        run,
        products(*sizes, order=order),
        wanted,
        lambda t: not on_gpu(t),
        unsuited=_FLOATS["unsuited"],
    )


_FLOATS = {"parts": 0, "unsuited": "ebhilBHIL?"}
_NUMBERS = {"parts": 0, "unsuited": "e?"}
_ROWS = each((37, 5), (9, 16), (7, 33), (5, 257), (2, 1030))
_COLUMNS = each((5, 37), (16, 8), (33, 6), (257, 20), (1001, 7))
_PRODUCTS = [(8, 8, 8), (5, 7, 6), (33, 132, 20), (97, 17, 65)]

CASES = {
    "flat": Case(
        lambda xp, x, y: [x * y + x, xp.where(x < y, x, y)],
        each((2,), (15,), (16,), (17,), (1023,), (4099,), arrays=2),
        elementwise(lambda sweep: len(sweep.variables) == 1),
    ),
    "single": Case(
        lambda xp, x: [x * x + x], each((1,)), elementwise(lambda sweep: not sweep.variables)
    ),
    "broadcast": Case(
        lambda xp, x: [x * x[:, :1] + x[0]],
        each((7, 5), (5, 32), (9, 67)),
        elementwise(lambda sweep: len(sweep.variables) == 2),
    ),
    "unaligned": Case(
        lambda xp, x: [x[1:-4] + x[3:-2] * x[:4:-1]],
        each((7,), (21,), (1030,)),
        elementwise(lambda sweep: sweep.interleaved),
        on_gpu,
    ),
    "transposed": Case(
        lambda xp, x: [x + x.T], each((64, 64), (67, 67)), elementwise(lambda sweep: sweep.strip)
    ),
    "transposed-strided": Case(
        lambda xp, x: [xp.ascontiguousarray(x[:, ::2].T)],
        each((64, 128), (67, 131)),
        elementwise(lambda sweep: sweep.strip),
        lambda target: not on_gpu(target),
    ),
    "turned": Case(
        lambda xp, x, y: [xp.ascontiguousarray(x.mT + y[:, ::-1].mT * x[0, 0, 0])],
        each((1, 69, 71), (2, 270, 9), (3, 17, 133), arrays=2),
        lambda s: s.template == "transposing.mako",
        groups_of(64),
        least_size="transposing.LEAST_POINTS",
    ),
    "turned-in-place": Case(
        lambda xp, x, y: [xp.add(x, y.T, out=x)],
        lambda long, lanes: [((45, 37), (37, 45)), ((130, 131), (131, 130))],
        lambda s: s.template == "transposing.mako",
        groups_of(64),
        least_size="transposing.LEAST_POINTS",
    ),
    "region": Case(written, each((7, 13), (9, 70), arrays=2), elementwise()),
    "stencil": Case(stencil, each((7, 9), (9, 32), (10, 67)), elementwise()),
    "marching": Case(
        lambda xp, x: stencil(xp, *stencil(xp, x)),
        each((9, 70), (21, 13)),
        lambda s: s.template == "marching.mako",
        lambda target: groups_of(64)(target) and not target.loop_limit,
        least_size="marching.LEAST_CELLS",
    ),
    "joined": Case(
        lambda xp, x: [xp.concat([x, x[:, ::-1]], 1) + xp.roll(xp.tile(x, (1, 2)), 3)],
        each((5, 7), (6, 33)),
        elementwise(),
    ),
    "gather": Case(gathered, each((5, 7), (6, 33), arrays=2), lambda s: True, parts=0),
    "along": Case(folds(1), _ROWS, staged(False)),
    "along-two-axes": Case(
        lambda xp, x: folds(None)(xp, x[:, 1:]),
        each((5, 7), (9, 67)),
        staged(False, test=lambda s: s.sweeps[0].rows > 1),
    ),
    "along-split": Case(folds(1), long_rows, staged(False, True)),
    "across": Case(folds(0), _COLUMNS, staged(True)),
    "across-split": Case(folds(0), long_columns, staged(True, True)),
    "kept": Case(
        twice_folded(1),
        lambda long, lanes: [((5, 128 * lanes),), ((7, 131 * lanes),), ((6, 200 * lanes + 1),)],
        staged(False, test=lambda s: s.kept),
        lambda target: target.kind == "cpu" or target.max_group_size >= 64,
    ),
    "stages-along-split": Case(twice_folded(1), long_rows, staged(False, True)),
    "stages-across": Case(twice_folded(0), _COLUMNS, staged(True)),
    "stages-across-split": Case(twice_folded(0), long_columns, staged(True, True)),
    "nested": Case(nested, each((9, 40), (37, 33), arrays=2), staged(True)),
    "nested-reusing-a-counter": Case(
        lambda xp, x: [xp.sum(x * xp.max(x, 1, keepdims=True))],
        each((9, 64), (7, 67)),
        staged(False),
    ),
    "scan-along": Case(scan(1), _ROWS, staged(False)),
    "scan-along-split": Case(scan(1), long_rows, staged(False, True)),
    "scan-across": Case(scan(0), _COLUMNS, staged(True)),
    "scan-across-split": Case(scan(0), long_columns, staged(True, True)),
    "matmul": Case(product, products(*_PRODUCTS), matmul(), lambda t: t.max_group_size >= 16),
    "matmul-transposed": Case(
        lambda xp, a, b: [a.T @ b.T],
        products(*_PRODUCTS[1:3], (20, 8, 36), order="kijk"),
        matmul(lambda s: s.left.deep != s.right.deep),
        lambda t: t.max_group_size >= 16,
    ),
    "matmul-batched": Case(
        lambda xp, a, b: [(a + a) @ b],
        each((3, 9, 9), (5, 20, 20), arrays=2),
        matmul(lambda s: s.batch),
        lambda t: t.max_group_size >= 16,
    ),
    "matmul-long": Case(
        product,
        products((5, 8203, 6)),
        matmul(lambda s: s.blocked or s.product.dtype.kind != "f"),
        lambda t: t.max_group_size >= 16,
    ),
    **{f"matmul-{side}x{patch}": tile(side, patch) for side in (16, 8, 4) for patch in (8, 4)},
    "matmul-split": Case(
        product,
        products((5, 600, 6), (9, 1031, 12)),
        matmul(lambda s: s.is_split),
        lambda t: t.max_group_size >= 16,
    ),
    "matmul-split-finely": Case(
        product,
        products((5, 9000, 7)),
        matmul(lambda s: s.slices > 1),
        lambda t: groups_of(64)(t) and t.compute_units >= 8,
    ),
    "matmul-split-batched": Case(
        lambda xp, a: [a @ a.mT - 1],
        each((2, 6, 777)),
        matmul(lambda s: s.is_split and s.batch),
        lambda t: on_gpu(t) and t.max_group_size >= 16,
    ),
    "matmul-few-rows": Case(
        product,
        products((5, 40, 1024), (13, 19, 1101)),
        matmul(lambda s: s.right.tile > 2 * s.left.tile and not s.packs_left),
        lambda t: t.max_group_size >= 64,
    ),
    "matmul-few-columns": Case(
        product,
        products((300, 40, 8), (257, 19, 13)),
        matmul(lambda s: s.left.tile > 2 * s.right.tile),
        groups_of(64),
    ),
    "matmul-packed": packed(product, (33, 5, 33), (140, 113, 261), (40, 8203, 35)),
    "matmul-packed-transposed": packed(
        lambda xp, a, b: [(a.T + 1) @ b.T], (151, 99, 70), (48, 16, 64), order="kijk"
    ),
    "matmul-packed-strided": packed(lambda xp, a, b: [a[::-1, ::2] @ b[::2, ::3]], (45, 71, 200)),
    "matmul-packed-split": packed(product, (37, 2100, 40), is_split=True),
    "matmul-half": tile(16, 8, across=8),
    "add-at": Case(added_at, each((2100, 1), (2100, 19)), routine("accumulate"), **_NUMBERS),
    "add-at-far": Case(
        partial(added_at, bins=4500), each((2100, 1)), routine("accumulate"), **_NUMBERS
    ),
    "select": Case(ranked, each((2, 2050), (1, 9000)), routine("select"), parts=0),
    "correlate": Case(
        lambda xp, x: [xp.convolve(x, x[:1020], "valid")],
        each((1030,)),
        routine("correlate"),
        parts=0,
        unsuited="ebhilBHIL?",
    ),
    "fourier": Case(there_and_back, each((20, 52), (9, 34)), routine("fourier"), **_FLOATS),
    "factorisations": Case(
        factorised, each((3, 3, 3), (2, 11, 11)), lambda s: True, parts=0, unsuited="ebhilBHIL?"
    ),
    "attention": Case(
        one_hot_attention,
        each((33, 37), (37, 45)),
        lambda s: isinstance(s, AttentionSchedule),
        lambda target: target.vendor != "intel",
        unsuited="debhilBHIL?",
    ),
    "shared": Case(
        shared, lambda long, lanes: [((5,), (1030,), (64,), (77,))], elementwise(), parts=4
    ),
    "shared-folds": Case(
        lambda xp, *arrays: [xp.max(x, 1) for x in arrays],
        lambda long, lanes: [((5, 70), (9, 67), (6, 300))],
        staged(False),
        parts=3,
    ),
}
CASES["kept"] = replace(CASES["kept"], unsuited="?bB")
CASES |= {
    name: replace(case, unsuited=case.unsuited or "e?")
    for name, case in CASES.items()
    if "matmul" in name
}
CASES |= {
    f"wide-{name}": replace(CASES[name], wide=True)
    for name in (
        *(
            "transposed",
            "turned",
            "marching",
            "stencil",
            "joined",
            "gather",
            "kept",
            "along-split",
            "across-split",
        ),
        *("scan-along-split", "scan-across", "matmul", "shared"),
        *(
            "matmul-split",
            "matmul-packed",
            "add-at",
            "select",
            "correlate",
            "attention",
            "fourier",
            "factorisations",
        ),
    )
}


def numbers(shape, dtype, seed):
    """Small whole numbers, and a few outliers so that an extreme may lie anywhere."""
    chance = np.random.default_rng(seed)
    values = chance.integers(-2, 3, shape)
    values.flat[chance.integers(0, values.size, 6)] = [-5, -4, -3, 3, 4, 5]
    return {"u": values + 5, "b": values > 0}.get(dtype.kind, values).astype(dtype)


def inputs(case, target, dtype):
    lanes = 16 if target.kind == "cpu" else 16 // dtype.itemsize
    for shapes in case.shapes(24 * tuning_for(target).split_group_size, lanes):
        yield [numbers(shape, dtype, seed) for seed, shape in enumerate(shapes)]


@contextlib.contextmanager
def forcing(case, device):
    with contextlib.ExitStack() as stack:
        stack.enter_context(targets.without_fallbacks())
        stack.enter_context(targets.running(device, "planned"))
        stack.enter_context(targets.repriced(device, lambda s: 1 if case.wanted(s) else 1.4))
        if case.least_size:
            stack.enter_context(mock.patch(f"pyfuse_cl.fusion.fusers.{case.least_size}", 0))
        if case.wide:
            stack.enter_context(mock.patch.object(Kernel, "wide", True))
        stack.enter_context(pf.Stream(device))
        yield


def planned(case, hosts):
    """The pending results and their plan, which must be the intended one."""
    results = case.run(pf, *map(pf.asarray, hosts))
    plan = targets.plan_of(*results)
    note = f"{[(host.dtype.name, host.shape) for host in hosts]} was planned otherwise"
    assert all(map(case.wanted, targets.schedules_of(plan))), note
    assert not case.parts or [len(step.parts) for step in plan.steps] == [case.parts], note
    return results, plan


def check(name, device, dtype, runs=slice(None)):
    case = CASES[name]
    with forcing(case, device):
        for hosts in list(inputs(case, targets.target_of(device), np.dtype(dtype)))[runs]:
            results, _ = planned(case, hosts)
            pf.flush(*results)
            note = f"{name} {np.dtype(dtype)} {[host.shape for host in hosts]}"
            for got, wanted in zip(results, case.run(np, *hosts), strict=True):
                np.testing.assert_array_equal(np.asarray(got), wanted, note, strict=True)
