import gc
import itertools
import json
import subprocess
import sys
import weakref
from dataclasses import replace
from pathlib import Path

import pytest
import targets

from pyfuse_cl.__main__ import main
from pyfuse_cl.fusion.tuning import choices_for, default_tuning, tuning_for
from pyfuse_cl.report import probes, tuner
from pyfuse_cl.runtime import driver_of, find_device, queue_of, tuning_file_of, with_target
from pyfuse_cl.target import Target

FASTER = (("pointwise_group_size", 64),)


@pytest.fixture
def search(monkeypatch):
    """Tunes a small GPU's group size on two real probes, with the times that a test supplies."""
    targets.skip_on_llvmpipe("allows none of the group sizes that are tuned")
    monkeypatch.setattr(tuner, "probe_elements", lambda target: 0)
    monkeypatch.setattr(tuner, "choices_for", lambda target: {"pointwise_group_size": (64, 128)})
    monkeypatch.setattr(tuner, "PROBES", ("chain", "bytes"))
    monkeypatch.setattr(tuner, "SAMPLES", ("gather",))
    target = Target(compute_units=2, max_group_size=128)
    device = with_target(find_device(None), target)

    def run(rival_seconds, seconds=100, clock=lambda: 0):
        def timer(candidate, probe):
            return rival_seconds(probe) if candidate.target.tuned else 1

        return tuner.Tuner(device, seconds, timer, clock).improve(target).tuned

    return run


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.setenv("PYFUSE_CACHE_DIR", str(tmp_path))
    return tuning_file_of(find_device(None))


def unusual_unroll():
    target = driver_of(find_device(None))[1]
    other = next(n for n in choices_for(target)["unroll"] if n != default_tuning(target).unroll)
    return (("unroll", other),)


def in_turn(*times):
    """Each time serves one round of both probes."""
    doubled = itertools.cycle([time for time in times for _ in range(2)])
    return lambda probe: next(doubled)


def test_a_steady_gain_is_kept_and_shown(search, capsys):
    assert search(lambda probe: 0.8) == FASTER
    assert "kept: 1.25x on chain, bytes" in capsys.readouterr().out


@pytest.mark.parametrize(
    "times",
    [
        pytest.param(in_turn(0.99), id="too small"),
        pytest.param(in_turn(0.5, 0.5, 1.1), id="noisy"),
        pytest.param({"chain": 0.3, "bytes": 1.2}.get, id="at another probe's cost"),
        pytest.param(in_turn(*[0.8] * tuner.ROUNDS, 1, 1), id="not repeated"),
    ],
)
def test_an_unclear_gain_is_not_kept(search, times, capsys):
    assert search(times) == ()
    assert "x on chain, bytes" in capsys.readouterr().out


def test_a_fast_candidate_with_a_wrong_result_is_rejected(search, monkeypatch, capsys):
    record = probes.Candidate._record

    def spoiled(self, probe):
        return record(self, probe) + 1 if self.target.tuned else record(self, probe)

    monkeypatch.setattr(probes.Candidate, "_record", spoiled)
    assert search(lambda probe: 0.1) == ()
    assert "rejected: chain gave 65,536 wrong values" in capsys.readouterr().out


def test_a_winner_that_breaks_another_family_is_rejected(search, monkeypatch, capsys):
    def fail(family, device):
        raise ArithmeticError("wrong")

    monkeypatch.setattr(tuner, "check_family", fail)
    assert search(lambda probe: 0.1) == ()
    assert "rejected: wrong" in capsys.readouterr().out


def test_the_search_stops_when_time_is_up(search, capsys):
    assert search(lambda probe: 0.1, seconds=5, clock=itertools.count().__next__) == ()
    assert "out of time" in capsys.readouterr().out


def test_every_probe_matches_numpy_and_a_dropped_candidate_frees_its_memory():
    device = find_device(None)
    candidate = probes.Candidate(device, driver_of(device)[1], probes.Samples(0))
    for probe in probes.PROBES:
        candidate.check(probe)
        assert candidate.launches(probe)
        assert candidate.seconds(probe) > 0
    pool = weakref.ref(queue_of(candidate.device).pool)
    del candidate
    gc.collect()
    assert pool() is None


def test_only_listed_choices_override_the_defaults():
    tuned = (("unroll", 2.0), ("lanes", 4), ("group_size", 64), ("colour", 1))
    cpu = Target(kind="cpu", tuned=tuned)
    assert tuning_for(cpu) == replace(default_tuning(cpu), unroll=2)
    assert type(tuning_for(cpu).unroll) is int
    assert tuning_for(Target(max_group_size=32, tuned=tuned)).group_size == 32


def test_a_later_process_loads_the_outcome_until_it_is_reset(file, monkeypatch):
    tuned = unusual_unroll()
    monkeypatch.setattr(tuner, "probe_elements", lambda target: 0)
    monkeypatch.setattr(tuner.Tuner, "improve", lambda self, start: replace(start, tuned=tuned))
    assert main(["tune"]) == 0
    script = "from pyfuse_cl.runtime import *; print(queue_of(find_device(None)).target.tuned)"
    output = subprocess.check_output([sys.executable, "-c", script], cwd=Path(__file__).parents[2])
    assert output.decode().strip() == str(tuned)
    assert main(["tune", "--reset"]) == main(["tune", "--reset"]) == 0
    assert file.load().tuned == ()


def test_a_file_that_is_wrong_in_any_way_means_the_defaults(file):
    file.save(unusual_unroll())
    good = file.path.read_bytes()
    changes = [{"version": 2}, {"driver": "older"}, {"defaults": {}}, {"tuned": [1]}]
    changes += [{"tuned": {name: 2}} for name in ("launch_seconds", "__class__")]
    for value in (0, -1, 3, 10**400, float("nan"), True, None, [2], "2\n#error"):
        changes.append({"tuned": {"unroll": value}})
    contents = [json.dumps(json.loads(good) | change).encode() for change in changes]
    for content in (b"", b"\xff\xfe\xfd", b"[]", b"[" * 100_000, good[:-9], *contents):
        file.path.write_bytes(content)
        assert file.load().tuned == (), content
    file.path.write_bytes(good)
    assert file.load().tuned == unusual_unroll()
    file.path.parent.chmod(0o777)
    assert file.load().tuned == ()


def test_bad_options_and_an_unwritable_folder_fail_before_any_search(file, capsys):
    file.path.parent.write_text("not a folder")
    for options, message in (
        (["--seconds", "nan"], "must be positive"),
        (["--device", "no such device"], "matches no device"),
        ([], "cannot write"),
    ):
        assert main(["tune", *options]) == 1
        output = capsys.readouterr()
        assert (output.out, message in output.err) == ("", True)
