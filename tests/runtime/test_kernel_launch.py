import math

import numpy as np
import pytest
from runtime_support import ADD, added, fresh_queue, launch, read, source

from pyfuse_cl import events
from pyfuse_cl.errors import LaunchError
from pyfuse_cl.report.profile import profile


def test_order_holds_as_profiles_open_and_close():
    queue, count = fresh_queue(), 2**14
    (kernel,) = queue.build([ADD], False)
    buffer = queue.upload(np.zeros(count, np.float32))
    with profile() as whole:
        for _ in range(1500):
            launch(kernel, [buffer, buffer], count, 1)
            queue.submit()
    for _ in range(50):
        launch(kernel, [buffer, buffer], count, 1)
        with profile() as each:
            launch(kernel, [buffer, buffer], count, 1)
    assert (read(queue, buffer, count) == 1600).all()
    assert (whole.launches, each.launches) == (1500, 1)
    totals = whole.kernels["k"]
    assert (totals.launches, totals.bytes_moved) == (1500, 1500 * 8 * count)
    assert math.isfinite(totals.seconds)
    assert str(whole).splitlines()[-1].split()[:2] == ["k", "1500"]


def test_profiles_nest_and_stop_counting_when_left():
    with profile() as outer:
        events.count("searches")
        with pytest.raises(KeyError), profile() as inner:
            events.count("host_calls", 2)
            raise KeyError
        events.count("host_calls")
    events.count("searches")
    assert (outer.searches, outer.host_calls, inner.searches, inner.host_calls) == (1, 3, 0, 2)


def test_a_refused_launch_leaves_the_queue_usable():
    queue = fresh_queue(max_group_size=32)
    (kernel,) = queue.build([ADD], False)
    assert kernel.max_group_size == 32
    buffer = queue.allocate(2**22)
    with pytest.raises(LaunchError, match="1 groups of 1048576"):
        kernel.launch([buffer, buffer], bytes(8), 1, 2**20, "k", 0)
    with pytest.raises(LaunchError, match="takes 2 buffers"):
        kernel.launch([buffer], bytes(8), 1, 1, "k", 0)
    assert added(queue, kernel, 1) == [2, 3, 4]


def test_division_and_square_root_are_exact_where_the_target_says_so():
    queue, count = fresh_queue(), 2**18
    if not queue.target.exact_division:
        pytest.skip("this device does not round division correctly")
    (kernel,) = queue.build([source("divide", "to[i] = sqrt(from[i]) / to[i];")], False)
    a, b = np.random.default_rng(0).random((2, count), dtype=np.float32) + np.float32(0.01)
    buffers = [queue.upload(a), queue.upload(b)]
    launch(kernel, buffers, count)
    assert np.array_equal(read(queue, buffers[1], count), np.sqrt(a) / b)


def test_fast_math_keeps_nan_and_infinity():
    queue = fresh_queue()
    classify = source("classify", "to[i] = isnan(from[i]) ? 1 : isinf(from[i]) ? 2 : 3;")
    (kernel,) = queue.build([classify], True)
    assert added(queue, kernel, 0, [np.nan, np.inf, 5]) == [1, 2, 3]
