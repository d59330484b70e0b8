import inspect
import itertools
import json
import re
from collections import defaultdict
from unittest import mock

import numpy as np
import pytest
import targets

import pyfuse_cl as pf
from pyfuse_cl import events
from pyfuse_cl.report import profile_tables
from pyfuse_cl.runtime import find_device, with_target


def next_line():
    return f"test_profile.py:{inspect.currentframe().f_back.f_lineno + 1}"


def forced(profile):
    """The count in each row of the printed table of lines."""
    rows = re.findall(r"^(\S+:\d+) .*  ([a-z]+(?: call)?) +(\d+) +\S+$", str(profile), re.MULTILINE)
    return {(line, what): int(times) for line, what, times in rows}


def tracks_of(profile, path):
    """The slices on each named track of the saved trace."""
    profile.save_trace(path)
    trace = json.loads(path.read_text(), parse_constant=pytest.fail)["traceEvents"]
    names = {e["tid"]: e["args"]["name"] for e in trace if e["name"] == "thread_name"}
    tracks = defaultdict(list)
    for event in trace:
        if event["ph"] == "X":
            tracks[names[event["tid"]]].append(event)
    return tracks


def test_a_hidden_float_in_a_loop_is_named_by_its_line():
    x = pf.asarray(np.ones(64, np.float32))
    with pf.profile() as profile:
        for _ in range(7):
            x = x * 0.5
            line = next_line()
            assert float(x[0]) < 1
    assert forced(profile)[line, "read"] == 7
    assert "assert float(x[0]) < 1" in str(profile)


def test_searches_compiles_waits_and_host_calls_are_charged_to_their_lines(monkeypatch, tmp_path):
    monkeypatch.setenv("PYFUSE_CACHE_DIR", str(tmp_path))
    x = pf.asarray(np.eye(2, dtype=np.float32), device=targets.impose(targets.SMALL_GPU))
    with pf.profile() as profile:
        y = pf.sinh(x) * pf.atan(x) - pf.log1p(x)
        flushing = next_line()
        pf.flush(y)
        waiting = next_line()
        pf.synchronize()
        factoring = next_line()
        pf.linalg.eigh(x)
    found = forced(profile)
    assert found[flushing, "search"] == found[flushing, "compile"] == 1
    assert found[waiting, "synchronize"] == found[factoring, "host call"] == 1
    assert (flushing, "read") not in found


def test_the_hosts_time_is_split_and_each_part_names_its_lines(monkeypatch, tmp_path):
    monkeypatch.setenv("PYFUSE_CACHE_DIR", str(tmp_path))
    x = pf.asarray(np.ones(2**16, np.float32), device=targets.impose(targets.SMALL_GPU))
    with pf.profile() as profile:
        for _ in range(20):
            recording = next_line()
            x = pf.cosh(x) * 0.125
        flushing = next_line()
        pf.flush(x)
        waiting = next_line()
        np.asarray(x)
    assert forced(profile)[recording, "record"] == 40
    assert all(seconds > 0 for seconds in profile.host_seconds.values())
    named = dict(re.findall(r"^([a-z]+ing) +(\S+) \(\d+%\)", str(profile), re.MULTILINE))
    assert named.keys() == profile.host_seconds.keys()
    assert named == dict.fromkeys(named, flushing) | {"recording": recording, "waiting": waiting}


def test_kernels_are_compared_with_the_bandwidth(monkeypatch):
    monkeypatch.setattr(profile_tables, "bandwidth", lambda device: 1e6)
    x = pf.asarray(np.ones(2**16, np.float32))
    with pf.profile() as profile:
        for _ in range(3):
            pf.flush(x * 0.5)
    totals = profile.kernels["multiply"]
    assert totals.bytes_moved == 3 * 2 * x.nbytes
    share = f"{totals.bytes_moved / totals.seconds / 1e6:.0%}"
    label, launches, _, of_time, _, of_bandwidth = str(profile).splitlines()[-1].split()
    assert (label, launches, of_time, of_bandwidth) == ("multiply", "3", "100%", share)


def test_measuring_the_bandwidth_is_in_no_profile_and_flushes_nothing():
    device = with_target(find_device(None), targets.target_of(find_device(None)))
    x = pf.asarray(np.ones(64, np.float32), device=device)
    with pf.profile() as profile:
        pf.flush(x * 0.5)
        pending = x + 1
        before = repr(profile)
        assert re.search(r"bandwidth measured at \d", str(profile))
    assert repr(profile) == before
    assert str(pf.explain(pending)).startswith("1 op in 1 kernel")


def test_the_trace_has_tracks_for_the_host_kernels_and_transfers(device, tmp_path):
    targets.skip_on_llvmpipe("gives every command the same made-up times")
    host = np.ones(2**21, np.float32)
    with pf.profile() as profile:
        small, large = pf.asarray(host[:64]), pf.asarray(host)
        line = next_line()
        results = [np.asarray(x * 0.5) for x in (small, large)]
    tracks = tracks_of(profile, tmp_path / "trace.json")
    moved = [(each["name"], each["args"]["bytes"]) for each in tracks["transfers"]]
    assert moved == [(way, x.nbytes) for way in ("upload", "download") for x in results]
    assert [each["name"] for each in tracks["kernels"]] == ["multiply"] * 2
    reads = [each for each in tracks["MainThread"] if each["name"] == "read"]
    assert [each["args"]["line"] for each in reads] == [line] * 2
    assert reads[0]["pid"] != tracks["kernels"][0]["pid"]
    for first, second in itertools.pairwise(tracks["kernels"]):
        assert first["ts"] + first["dur"] <= second["ts"]


def test_each_ranks_collectives_have_a_track(tmp_path):
    line = next_line()
    exchange = lambda comm: np.asarray(comm.allreduce(np.ones(64, np.float32)))  # noqa: E731
    with pf.profile() as profile:
        results = pf.collective.run(exchange, [find_device(None)] * 2)
    np.testing.assert_array_equal(results, 2)
    tracks = tracks_of(profile, tmp_path / "trace.json")
    for rank in range(2):
        set_up, call = tracks[f"collectives of rank {rank}"]
        assert set_up["name"] == "set-up"
        assert call["name"].startswith("allreduce(float32 (64,)")
        assert call["args"]["line"] == line


def test_a_long_trace_is_cut_short_and_the_totals_are_not(monkeypatch, tmp_path):
    monkeypatch.setattr(events, "MOST_SPANS", 10)
    x = pf.asarray(np.ones(64, np.float32))
    pf.flush(x * 0.5)
    with pf.profile() as profile:
        for _ in range(100):
            pf.flush(x * 0.5)
    assert sum(map(len, tracks_of(profile, tmp_path / "trace.json").values())) == 10
    assert json.loads((tmp_path / "trace.json").read_text())["otherData"]["dropped_spans"] >= 190
    assert profile.kernels["multiply"].launches == 100


def test_with_no_profile_open_nothing_is_timed_or_recorded():
    unused = mock.Mock(side_effect=AssertionError)
    with mock.patch.multiple(events, calling_line=unused, _listeners=unused, time=None):
        x = pf.asarray(np.ones(64, np.float32))
        np.testing.assert_array_equal(x * 0.5, 0.5)
        pf.synchronize()
    assert not x._cell.tape.queue.commands.timed
