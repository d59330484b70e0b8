"""No live array loses its buffer, and the checked mode would notice if one did."""

import inspect

import numpy as np
import pytest
import random_scripts
import targets

import pyfuse_cl as pf
from pyfuse_cl.planning import Job
from pyfuse_cl.program import given, program_of
from pyfuse_cl.runtime import find_device, queue_of
from pyfuse_cl.stream import invariants, tape_for
from pyfuse_cl.stream.cells import another_cell
from pyfuse_cl.stream.reading import read
from pyfuse_cl.stream.windows import bind


def sweeps(xp):
    u, f = xp.zeros((514, 514), "f4"), xp.zeros((514, 514), "f4")
    f[1:-1, 1:-1] = 1
    for _ in range(30):
        u[1:-1, 1:-1] = (
            u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] + f[1:-1, 1:-1]
        ) / 4
    return u, f


def rows(xp, turns=800):
    x, out = xp.arange(400_000, dtype="f4").reshape(800, 500), xp.ones((800, 500), "f4")
    for r in range(turns):
        out[r] += x[r]
    return out, x


def a_few_rows(xp):
    return rows(xp, 43)


def rows_written_under_a_reader(xp):
    """The filled value is left pending for `before`, and is also what the loop writes into."""
    x = xp.full((800, 500), 3, "f4")
    before, first = x * 2, x[1] + 1
    for r in range(200):
        x[r] += first
    return x, before, first


@pytest.mark.parametrize("way", targets.WAYS)
@pytest.mark.parametrize("program", [sweeps, rows, a_few_rows, rows_written_under_a_reader])
def test_a_large_formula_that_a_cut_stores_keeps_its_buffer(program, way):
    with targets.running(find_device(None), way), pf.profile() as profile:
        arrays = program(pf)
        found = [np.asarray(x) for x in arrays + arrays]
    for got, wanted in zip(found, 2 * program(np), strict=True):
        np.testing.assert_array_equal(got, wanted, strict=True)
    assert profile.launches


def test_a_large_formula_that_a_long_loop_writes_to_is_not_copied_at_each_cut():
    with targets.running(find_device(None), "default"), pf.profile() as profile:
        d, ratio = pf.asarray(np.ones((1500, 500), "f4")), pf.zeros((1500, 500), "f4")
        for i in range(1, 1500):
            ratio[i] = ratio[i - 1] + 1
            d[i] = d[i - 1] + ratio[i]
        assert (float(d[-1, 0]), float(ratio[-1, 0])) == (1 + 1499 * 750, 1499)
    assert 0 < profile.launches < 100 and "copy" not in profile.kernels


def test_a_replay_does_not_overwrite_a_value_that_another_cell_holds():
    """A collective between ranks on one device holds its input so, until it has read it."""

    @pf.jit
    def step(x):
        x += 1

    x = pf.asarray(np.zeros(100_000, "f4"))
    for _ in range(4):
        step(x)
    held = another_cell(x._cell.tape, x._cell.value)
    step(x)
    assert (set(read(held, 0, x.size).tolist()), set(x.tolist())) == ({4}, {5})


def test_the_suite_runs_in_the_checked_mode_which_poisons_freed_buffers():
    assert tape_for(None).is_checked
    # A queue of its own, since one that another test has shared with PyOpenCL is not poisoned.
    queue = queue_of(targets.impose(targets.target_of(find_device(None))))
    seen = np.zeros(50_000, "f4")
    memory = queue.upload(seen).memory
    buffers = [queue.allocate(seen.nbytes)]
    assert buffers[0].memory is memory
    queue.download(buffers[0], 0, seen).wait()
    assert np.isnan(seen).all()


def test_the_check_knows_each_way_to_lose_data():
    x, y = pf.asarray(np.ones(9, "f4")), pf.asarray(np.ones(9, "f4"))
    z = x + 1
    first, second, pending = (own._cell.value for own in (x, y, z))
    invariants.check_data([first, second, pending], [pending], ())
    with pytest.raises(AssertionError, match="dropped from the pending ops"):
        invariants.check_data([pending], [], ())
    second.buffer = first.buffer
    with pytest.raises(AssertionError, match="shares its buffer"):
        invariants.check_data([first, second], [], ())
    first.buffer = None
    with pytest.raises(AssertionError, match="has lost its buffer"):
        invariants.check_data([pending], [pending], ())


THE_FAULT = """
from pyfuse_cl.stream.values import Value
def store(self, buffer):
    self.buffer, self.operation, self.inputs = buffer, None, ()
Value.store = store
"""


def test_the_fuzzer_catches_that_fault_when_it_is_put_back():
    if not targets.target_of(find_device(None)).float64:
        pytest.skip("these scripts are float64")
    with pytest.raises(random_scripts.Mismatch):
        random_scripts.check(
            range(60, 70), "plain", prelude=THE_FAULT, PYFUSE_NATIVE="0", PYFUSE_CHECKED="0"
        )


# The poison stays, so that no luck gives the lost array its old memory back.
NO_ASSERTIONS = "from pyfuse_cl.stream import tape\ntape.check_data = lambda *given: None\n"


@pytest.mark.parametrize(
    ("options", "prelude", "complaint"),
    [([], "", "a live float32.264196. "), (["--check"], NO_ASSERTIONS, "differs from NumPy")],
    ids=["checked mode", "run --check"],
)
def test_both_checks_catch_it_too(options, prelude, complaint, tmp_path):
    script = tmp_path / "script.py"
    reads = "import numpy\nprint([x.tolist()[9][9] for x in sweeps(numpy)])"
    script.write_text(THE_FAULT + prelude + inspect.getsource(sweeps) + reads)
    command = ["-m", "pyfuse_cl", "run", *options, str(script)]
    with pytest.raises(AssertionError, match=complaint):
        targets.run_python(*command, PYFUSE_NATIVE="0", PYFUSE_CHECKED="1")


def test_the_checker_knows_a_bad_program_and_a_plan_that_frees_what_is_kept():
    x = pf.asarray(np.ones(9, "f4"))
    y, tape = x + 1, x._cell.tape
    chosen = tape.selector.select(tape.pending, [y._cell.value], (), (), False)
    good = bind(chosen, 0, 1).program
    plan = tape.dispatcher.planner.blueprint(Job(good, (), None, 0, "a family"))
    invariants.check_program(good)
    invariants.check_lifetimes(good, plan)
    with pytest.raises(AssertionError, match="out of bounds"):
        invariants.check_program(program_of((given(8, x.dtype, True, False), good.nodes[1])))
    with pytest.raises(AssertionError, match="a kept value with no buffer"):
        invariants.check_lifetimes(
            good, plan._replace(steps=[plan.steps[0]._replace(released=[0])])
        )
