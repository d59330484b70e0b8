import re
import sys
import textwrap

import dry_runs
import pytest
import targets

import pyfuse_cl as pf
from pyfuse_cl.__main__ import main
from pyfuse_cl.report import children, trials, verify
from pyfuse_cl.runtime import find_device

# Each shuffle takes from the wrong work-item.
FAULTY_SHUFFLES = """
from pyfuse_cl.codegen import launch
named = launch.named
launch.named = lambda text: named(text.replace("int source) {", "int source) { source ^= 1;"))
"""


@pytest.fixture(autouse=True)
def own_folders(monkeypatch, tmp_path):
    monkeypatch.setenv("PYFUSE_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)


def with_child(monkeypatch, setup, checked):
    """The real child process, planning for a GPU whatever its hardware, after `setup`."""
    script = f"""
import dataclasses, os, sys
from pyfuse_cl.report import examination, trials
from pyfuse_cl.runtime import device, hardware
def as_gpu(found):
    own = hardware.target_of(found)
    return dataclasses.replace(own, kind="gpu", max_group_size=min(own.max_group_size, 64))
device.target_of = as_gpu
trials._ROWS["gpu"] = 300
{textwrap.dedent(setup)}
examination.main(sys.argv[1])
"""
    monkeypatch.setattr(children, "_COMMAND", (sys.executable, "-c", script))
    monkeypatch.setattr(verify, "TRIALS", checked)


def verdicts():
    report = verify.DEFAULT_REPORT.read_text()
    return dict(re.findall(r"^(\w+) +(ok|FAILED|not run)\b", report, re.MULTILINE)), report


def test_a_faulty_fast_path_is_found_and_stays_off_until_reset(monkeypatch):
    native = targets.target_of(find_device(None))
    path = "inline_ptx" if native.inline_ptx else "subgroup_size"
    if not getattr(native, path):
        pytest.skip("the default device has no shuffles")
    with_child(monkeypatch, FAULTY_SHUFFLES, ["scan", "gather"])
    assert main(["verify"]) == 0
    found, report = verdicts()
    assert found == {"scan": "ok", "gather": "ok"}
    assert re.search(rf"Switched off {path} for .*\s+scan:\s+.* wrong values", report)

    later = "from pyfuse_cl.runtime import *; print(driver_of(find_device(None))[1])"
    assert re.search(rf"{path}=(0|False)", targets.run_python("-c", later))

    with_child(monkeypatch, "", ["gather"])
    assert main(["verify"]) == 0
    assert f"Switched off by verify: {path}" in verdicts()[1]
    assert main(["verify", "--reset"]) == 0
    assert "Switched off" not in verdicts()[1]


def test_a_fault_that_no_switch_cures_fails_and_switches_nothing_off(monkeypatch, tmp_path):
    setup = 'trials.TRIALS["lending"] = lambda xp, x, at: [x + 1 if xp is trials.np else x]'
    with_child(monkeypatch, setup, ["lending", "transfer"])
    assert main(["verify"]) == 1
    found, report = verdicts()
    assert found == {"lending": "FAILED", "transfer": "ok"}
    assert "wrong values" in report
    assert "Every check passed" not in report
    assert not (tmp_path / "cache" / "faults").exists()


def test_a_terminal_gets_a_progress_bar_and_the_report_has_times(monkeypatch, capsys):
    targets.skip_on_llvmpipe("has no real clock")
    with_child(monkeypatch, "", ["transfer", "gather"])
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert main(["verify"]) == 0
    assert re.findall(r"\] (\d)/2", capsys.readouterr().err) == ["0", "1", "2"]
    assert re.search(r"gather +ok +\d+\.\d+ +\d+%", verdicts()[1])


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--device=no such device", "matches no device"),
        ("--seconds=0", "must be positive"),
        ("--output=no/such/folder", "No such file"),
    ],
)
def test_a_bad_option_is_refused_and_leaves_no_report(capsys, option, message):
    assert main(["verify", option]) == 1
    assert message in capsys.readouterr().err
    assert not verify.DEFAULT_REPORT.exists()


@pytest.mark.parametrize(
    ("record", "trial", "mark"),
    [
        ("nvidia", "products", "mma.sync"),
        ("nvidia", "integers", "shfl.sync"),
        ("nvidia", "sort", "vote.sync"),
        ("nvidia", "functions", "approx.ftz"),
        ("intel-integrated", "integers", "intel_sub_group_shuffle"),
        ("intel-arc", "scan", "intel_sub_group_shuffle"),
        ("intel-arc", "attention", "float query["),
    ],
)
def test_the_trials_reach_each_fast_path(record, trial, mark):
    target = targets.TARGETS[record]
    device = dry_runs.dry_device(target)
    x, positions = trials.inputs_for(device)
    with dry_runs.watching(device) as seen:
        pf.flush(*trials.TRIALS[trial](pf, pf.asarray(x), pf.asarray(positions)))
    assert mark in "".join(seen.sources.values())
