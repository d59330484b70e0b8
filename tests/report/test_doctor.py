import dataclasses
import re
import sys
import textwrap

import numpy as np
import pytest

import pyfuse_cl as pf
from pyfuse_cl.__main__ import main
from pyfuse_cl.report import children, doctor, families
from pyfuse_cl.runtime import driver_of, find_device, with_target


def with_child(monkeypatch, setup, checked=("transfer", "gather")):
    """The real child process, on the default device only, after `setup` has run in it."""
    script = f"""
import os, sys, time
from pyfuse_cl.report import examination, families
from pyfuse_cl.runtime import find_device
examination.devices = lambda: [find_device(None)]
examination.builders = lambda device, every=examination.builders: list(every(device))[:2]
{textwrap.dedent(setup)}
examination.main(sys.argv[1])
"""
    monkeypatch.setattr(children, "_COMMAND", (sys.executable, "-c", script))
    monkeypatch.setattr(doctor, "SAMPLES", checked)


def verdicts(report):
    return dict(re.findall(r"^  (\w+) +(ok|FAILED|not run)$", report, re.MULTILINE))


def test_a_sound_device_passes_every_family(monkeypatch, capsys):
    with_child(monkeypatch, "", checked=families.SAMPLES)
    assert main(["doctor"]) == 0
    report = capsys.readouterr().out
    assert verdicts(report) == dict.fromkeys(families.SAMPLES, "ok")
    assert find_device(None).name in report
    assert f"numpy {np.__version__}" in report


def test_a_crash_and_a_wrong_value_are_each_blamed_on_their_family(monkeypatch, capsys):
    setup = """
        def crash(*_):
            print("the driver's last words", file=sys.stderr, flush=True)
            os.kill(os.getpid(), 9)
        families.SAMPLES["sort"] = crash
        families.SAMPLES["scan"] = lambda xp, x, at: [x + 1 if xp is families.np else x]
    """
    with_child(monkeypatch, setup, checked=("sort", "scan", "transfer"))
    assert main(["doctor"]) == 1
    report = capsys.readouterr().out
    assert verdicts(report) == {"sort": "FAILED", "scan": "FAILED", "transfer": "ok"}
    assert "the driver's last words" in report
    assert "267,029 wrong values" in report


def test_a_driver_that_hangs_while_loading_is_stopped(monkeypatch, capsys):
    with_child(monkeypatch, "examination.devices = lambda: time.sleep(600)")
    assert main(["doctor", "--seconds", "0.5"]) == 1
    output = capsys.readouterr()
    assert "stopped at the time limit" in output.out
    assert "OCL_ICD_VENDORS" in output.err


def test_with_no_driver_it_says_what_to_install(monkeypatch, capsys):
    setup = """
        from pyfuse_cl.runtime import hardware
        hardware.load_platforms = list
    """
    with_child(monkeypatch, setup)
    assert main(["doctor"]) == 1
    assert "pocl" in capsys.readouterr().err


def test_a_tolerance_does_not_let_nan_through():
    with pytest.raises(ArithmeticError, match="element 1 is nan"):
        families.require_match("sin", np.float32([1, np.nan]), np.float32([1, 2]), 1e-5)


def test_every_sample_passes_on_a_device_with_no_float64():
    target = dataclasses.replace(driver_of(find_device(None))[1], float64=False)
    device = with_target(find_device(None), target)
    for name in families.SAMPLES:
        with pf.profile() as profile:
            families.check_family(name, device)
        assert profile.launches or name == "transfer"
