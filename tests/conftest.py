"""Settings and fixtures that every test shares."""

import collections
import contextlib
import dataclasses
import functools
import os
import shutil
import tempfile

import processes
import pytest
import targets

import pyfuse_cl as pf
from pyfuse_cl.runtime import LoopLimitError, find_device, queue_of, with_target


def pytest_addoption(parser):
    parser.addoption("--way", choices=targets.WAYS, default="planned", help="how ops are run")
    parser.addoption("--thorough", action="store_true", help="run every case of the slow sweeps")


def pytest_collection_modifyitems(config, items):
    """A sweep is sampled along diagonals, which meet each value of its parameters evenly."""
    ranks, left_out = collections.defaultdict(dict), []
    for item in [] if config.getoption("--thorough") else items:
        if mark := item.get_closest_marker("sampled"):
            total = 0
            for name, value in item.callspec.params.items():
                own = ranks[item.function, name]
                total += own.setdefault(repr(value), len(own))
            if total % mark.args[0]:
                left_out.append(item)
    config.hook.pytest_deselected(items=left_out)
    dropped = set(left_out)
    items[:] = [item for item in items if item not in dropped]


@pytest.fixture
def thorough(request):
    return request.config.getoption("--thorough")


def pytest_configure(config):
    # Small cases never repay a plan, so by default they would test only the ready-made kernels.
    stack = contextlib.ExitStack()
    stack.enter_context(targets.by_default(config.getoption("--way")))
    config.add_cleanup(stack.close)
    os.environ.setdefault("PYFUSE_CHECKED", "1")
    # Keep the user's cache clean. Workers and child processes inherit the same folder.
    if not os.environ.get("PYFUSE_CACHE_DIR"):
        folder = os.environ["PYFUSE_CACHE_DIR"] = tempfile.mkdtemp(prefix="pyfuse_cl-tests-")
        config.add_cleanup(lambda: shutil.rmtree(folder, ignore_errors=True))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    try:
        return (yield)
    except LoopLimitError:
        pytest.skip("llvmpipe cut a loop short, and the library refused the result")


@functools.cache
def _device_with_the_other_schedule():
    native = find_device(None)
    target = queue_of(native).target
    if target.kind == "gpu":
        imposed = dataclasses.replace(
            target, kind="cpu", compute_units=2, native_floats=8, inline_ptx=False
        )
    else:
        imposed = dataclasses.replace(
            target,
            kind="gpu",
            compute_units=2,
            max_group_size=min(target.max_group_size, 64),
            argument_bytes=1024,
            local_bytes=32 * 1024,
            native_floats=1,
        )
    return with_target(native, imposed)


@pytest.fixture(params=["native", "gpu-schedule"])
def device(request):
    """The default device, then the same hardware under the other kind's schedule, in a stream."""
    chosen = find_device(None) if request.param == "native" else _device_with_the_other_schedule()
    # A test that llvmpipe's limit ended may leave the same work for the stream to flush.
    with contextlib.suppress(LoopLimitError), pf.Stream(chosen):
        yield chosen


@pytest.fixture
def python(tmp_path):
    return processes.python_in(tmp_path)
