"""After a failure at any step of a plan, every array is right or raises the cause."""

import contextlib
import itertools
import warnings

import numpy as np
import pytest
import targets

import pyfuse_cl as pf
from pyfuse_cl.errors import BuildError, DeviceError, LaunchError
from pyfuse_cl.runtime import CompiledKernel, queue_of

FAULTS = {
    "allocate": MemoryError,
    "build": BuildError,
    "launch": LaunchError,
}


def program(xp):
    """Writes in place, a copy, temporaries that are released, and a sum in several launches."""
    x, y = (xp.asarray(np.arange(40_000, dtype="int32") % n) for n in (7, 5))
    x += 1
    running = xp.cumulative_sum(x * y, dtype="int32")
    old = x[::-1] + running[::-1]
    y[10:20] = running[:20:2]
    x[1:] += x[:-1]
    copy = y.copy()
    copy[3] = xp.max(old)
    return [x, y, old, copy, xp.sum(old + x, dtype="int32")]


@contextlib.contextmanager
def failing(monkeypatch, device, fault, first, count):
    """Calls `first` to `first + count` of one kind fail. Yields the list of those that did."""
    numbers, failed = itertools.count(), []
    owner, name = CompiledKernel if fault == "launch" else queue_of(device), fault
    real = getattr(owner, name)

    def unreliable(*arguments):
        if first <= (number := next(numbers)) < first + count:
            failed.append(number)
            raise FAULTS[fault]("injected")
        return real(*arguments)

    with monkeypatch.context() as patch, warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)
        patch.setattr(owner, name, unreliable)
        yield failed


@pytest.mark.parametrize(
    ("flush", "way"), [("named", "planned"), ("everything", "planned"), ("named", "ready")]
)
@pytest.mark.parametrize("count", [1, 10**6], ids=["once", "from-then-on"])
@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.sampled(4)
def test_no_array_is_silently_wrong(monkeypatch, device, fault, count, flush, way):
    expected = program(np)
    for first in itertools.count():
        with targets.running(device, way):
            arrays = program(pf)
            with (
                failing(monkeypatch, device, fault, first, count) as failed,
                contextlib.suppress(FAULTS[fault]),
            ):
                pf.flush(*arrays if flush == "named" else ())
            for array, wanted in zip(arrays, expected, strict=True):
                try:
                    got = np.asarray(array)
                except (DeviceError, MemoryError) as error:
                    assert "injected" in f"{error} {error.__cause__}"
                    assert count > 1 and flush == "everything"
                else:
                    np.testing.assert_array_equal(got, wanted, f"{fault} {first}")
        if not failed:
            break
    assert first >= (1 if fault == "build" else 3)


@pytest.mark.parametrize(("refusals", "plan"), [(1, "smaller work-groups"), (2, "for each op")])
def test_a_refused_kernel_is_retried_more_cautiously_with_one_warning(monkeypatch, refusals, plan):
    device = targets.impose(targets.SMALL_GPU)
    x = pf.asarray([1, 2, 3], device=device)
    with (
        failing(monkeypatch, device, "build", 0, refusals),
        pytest.warns(RuntimeWarning, match=f"injected.*{plan}") as caught,
    ):
        for _ in range(2):
            assert (x * 2 + 1).tolist() == [3, 5, 7]
    assert len(caught) == 1


def test_kernels_that_allow_only_16_work_items_still_run(monkeypatch):
    device = targets.impose(targets.TARGETS["amd-rdna"])
    x = pf.asarray([1, 2, 3], device=device)
    monkeypatch.setattr(
        CompiledKernel, "max_group_size", property(lambda self: 16, lambda self, _: None)
    )
    with pytest.warns(RuntimeWarning, match="allows it 16"):
        assert (x * 2 + 1).tolist() == [3, 5, 7]
