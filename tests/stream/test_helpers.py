"""Helpers plan off the script's path, and a script is none the worse for what befalls them."""

import os
import signal
import subprocess
import sys
import time

import pytest
import targets

from pyfuse_cl.planning.helpers import Request
from pyfuse_cl.stream import tape_for

START = """
import os, signal, sys, time
import numpy as np, pyfuse_cl as pf
from pyfuse_cl import thresholds
from pyfuse_cl.stream import tape_for
thresholds.PLANNING_SECONDS = 1e-3
helpers = tape_for(None).dispatcher.helpers
x, unique = pf.asarray(np.arange(9, dtype="int32")), np.random.default_rng().integers(0, 2, 24)

def call():
    y, wanted = x, np.arange(9)
    for bit in unique:  # so that no cache has its plan
        y, wanted = (y + 3, wanted + 3) if bit else (y ^ 5, wanted ^ 5)
    with pf.profile() as p:
        assert y.tolist() == wanted.tolist()
    return p

def until(condition):
    searches, deadline = 0, time.monotonic() + 200
    while not condition(p := call()):
        searches += p.searches
        assert time.monotonic() < deadline
        time.sleep(0.002)
    return searches + p.searches

def until_planned():
    return until(lambda p: "interpreted" not in p.kernels)

def helper():
    until(lambda p: helpers._processes)
    return next(iter(helpers._processes)).pid
"""


def is_gone(process):
    deadline = time.monotonic() + 30
    while time.monotonic() < deadline:
        try:
            with open(f"/proc/{process}/stat") as status:
                if status.read().rpartition(")")[2].split()[0] == "Z":
                    return True
        except OSError:
            return True
        time.sleep(0.05)
    return False


def test_a_helper_makes_the_plan_and_the_script_does_no_search():
    assert targets.run_python("-c", START + "print(until_planned())") == "0"


def test_while_the_script_builds_one_ready_kernel_a_helper_builds_the_next(tmp_path):
    script = """
import numpy as np, pyfuse_cl as pf
from pyfuse_cl.stream import tape_for
for dtype in ("int16", "float64" if tape_for(None).target.float64 else "int64"):
    with pf.profile() as p:
        assert (pf.asarray(np.arange(9, dtype=dtype)) * 3).tolist() == list(range(0, 27, 3))
    print(p.compiles, list(p.kernels))
"""
    printed = targets.run_python("-c", script, PYFUSE_CACHE_DIR=str(tmp_path), PYFUSE_HELPERS="1")
    assert printed.splitlines() == ["1 ['interpreted']", "0 ['interpreted']"]


@pytest.mark.parametrize(
    "mishap",
    [
        "sys.executable = '/nowhere/python'",
        "os.kill(helper(), signal.SIGKILL)",
        "helpers._most = 0",
    ],
)
def test_with_no_helper_the_script_makes_the_plan_itself(mishap):
    assert targets.run_python("-c", f"{START}{mishap}\nprint(until_planned())") == "1"


def test_a_helper_that_dies_while_idle_is_replaced_even_if_a_broken_pipe_is_fatal():
    code = """
signal.signal(signal.SIGPIPE, signal.SIG_DFL)
until_planned()
(process,) = helpers._processes
process.kill()
process.wait()
unique = 1 - unique
print(until_planned())
"""
    assert targets.run_python("-c", START + code) == "0"


def test_a_withdrawal_that_ctrl_c_broke_off_can_be_made_again():
    helpers, request = tape_for(None).dispatcher.helpers, Request(None)
    request.take(helpers)
    helpers.withdraw(request)
    assert request.ended.is_set


def test_a_cache_that_cannot_be_written_costs_only_time(tmp_path):
    (file := tmp_path / "file").touch()
    code = START + "print(until_planned())"
    assert targets.run_python("-c", code, PYFUSE_CACHE_DIR=str(file)) == "0"


def test_ctrl_c_at_a_terminal_does_not_reach_a_helper():
    code = """
os.setpgid(0, 0)
helper()
try:
    os.killpg(0, signal.SIGINT)
    time.sleep(60)
except KeyboardInterrupt:
    print(until_planned())
"""
    assert targets.run_python("-c", START + code) == "0"


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
@pytest.mark.parametrize("ending", ["pass", "os._exit(0)", "os.kill(os.getpid(), signal.SIGKILL)"])
def test_a_helper_does_not_outlive_the_script_even_if_a_forked_child_does(ending):
    code = f"""
own = helper()
if not (child := os.fork()):
    os.closerange(0, 3)
    time.sleep(90)
    os._exit(0)
print(own, child, flush=True)
{ending}
"""
    command = [sys.executable, "-W", "ignore", "-c", START + code]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as script:
        helper, child = map(int, script.stdout.readline().split())
    try:
        assert is_gone(helper)
    finally:
        os.kill(child, signal.SIGKILL)


@pytest.mark.parametrize(
    ("settings", "most"), [({"OMPI_COMM_WORLD_SIZE": "8"}, "1"), ({"PYFUSE_HELPERS": "0"}, "0")]
)
def test_helpers_are_few_under_mpi_and_can_be_switched_off(settings, most):
    assert targets.run_python("-c", START + "print(helpers._most)", **settings) == most
