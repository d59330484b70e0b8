"""The script that runs NumPy's own tests tells a silent difference from a refusal."""

import types

import numpy as np
import pytest

import pyfuse_cl as pf
from scripts.numpy_suite import __main__ as suite
from scripts.numpy_suite import verdicts
from scripts.numpy_suite.mirror import Mirror
from scripts.numpy_suite.rewriting import HOOK, rewritten


def judged(source, **faulty):
    """The record of a test with this body, where some of our functions are replaced."""
    mirror = Mirror(ours=types.SimpleNamespace(**vars(pf) | faulty))
    record, failure = mirror.begin(), None
    try:
        exec(rewritten(source, "<test>"), {HOOK: mirror, "np": np, "raises": pytest.raises})
    except AssertionError:
        failure = "an assertion failed"
    return vars(record) | {"test": "file.py::test[1]", "failure": failure}


def refuse(*_):
    raise TypeError("not here")


FLIP = "assert np.flip(np.array([1.0, 2.0])).tolist() == [2, 1]"
COPY = "assert np.copy([1.0]).tolist() == [1]"


@pytest.mark.parametrize(
    ("source", "faulty", "kind"),
    [
        (FLIP, {"flip": lambda x: x}, "value"),
        (FLIP, {"flip": lambda x: x[None]}, "shape"),
        (FLIP, {"flip": lambda x: pf.asarray([2, 1])}, "dtype"),
        (FLIP, {"flip": lambda x: np.array([2.0, 1.0])}, "view"),
        ("np.copyto(np.array([1]), 2)", {"copyto": lambda *_: None}, "value"),
        ("raises(ValueError, np.flip, [1], 3)", {"flip": lambda x, _: x}, "accepted"),
        (COPY, {"copy": lambda x: np.nextafter(x, 2)}, "assertion"),
    ],
)
def test_each_kind_of_silent_difference_is_found(source, faulty, kind):
    record = judged(source, **faulty)
    assert verdicts.outcome(record) == "differs"
    assert [finding.kind for finding in verdicts.findings(record)] == [kind]


@pytest.mark.parametrize(
    ("source", "faulty", "outcome"),
    [
        ("x = np.array([1, 2, 3]); assert x[1:][0] == 2", {}, "agrees"),
        (COPY, {"copy": refuse}, "refused"),
        ("np.flip(np.array([1], object))", {"flip": refuse}, "lacking"),
        ("assert not np.array([1])[0]", {}, "broken"),
    ],
)
def test_other_outcomes_are_not_differences(source, faulty, outcome):
    record = judged(source, **faulty)
    assert (verdicts.outcome(record), verdicts.findings(record)) == (outcome, [])


def test_an_entry_needs_a_reason_and_covers_one_function_and_kind():
    (entry,) = verdicts.read_known("# Why.\nflip value file.py::te*\n")
    assert verdicts.covers(entry, verdicts.Finding("flip", "value", "file.py::test[1]"))
    assert not verdicts.covers(entry, verdicts.Finding("flip", "dtype", "file.py::test[1]"))
    with pytest.raises(ValueError, match="no reason"):
        verdicts.read_known("flip value file.py::test")
    assert verdicts.read_known(suite.KNOWN.read_text())


def test_a_test_that_breaks_the_memory_limit_is_stopped_and_the_rest_still_run(tmp_path, capsys):
    file = tmp_path / "test_greed.py"
    file.write_text(
        "import time\n"
        "def test_early(): pass\n"
        "def test_greedy(): held = b'x' * 500_000_000; time.sleep(60)\n"
        "def test_modest(): pass\n"
    )
    assert suite.main([str(file), "--megabytes=400"]) == 1
    printed = capsys.readouterr().out
    assert "UNLISTED: - stopped test_greed.py::test_greedy\n    used over 400 MB" in printed
    assert "Of 3 tests" in printed and "not listed: 1" in printed
