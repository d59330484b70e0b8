"""Calls a program over and over, from its first call until it has its plans, and under `jit`.

Each file is a module with `import numpy as np`, `generate_inputs(size)` and `run(*inputs)`, as
those of pyhpc-benchmarks have. The process starts with only what `doctor` builds.
"""

import argparse
import json
import os
import time
from pathlib import Path
from unittest import mock

import numpy as np

import pyfuse_cl as pf
from benchmarks.caches import new_caches
from benchmarks.timing import describe_device
from pyfuse_cl.stream.dispatch import Dispatcher


def call(function, hosts):
    """Its results, its profile, and its seconds."""
    arrays = [pf.asarray(host) for host in hosts]
    pf.synchronize()
    with pf.profile() as profile:
        start = time.perf_counter()
        results = function(*arrays)
        results = results if isinstance(results, tuple | list) else [results]
        pf.flush(*[x for x in results if isinstance(x, pf.Array)])
        pf.synchronize()
    return results, profile, time.perf_counter() - start


def measure(path, size, seconds):
    theirs, ours, text = {}, {}, path.read_text()
    exec(text, theirs)
    exec(text.replace("import numpy as np", "import pyfuse_cl as np"), ours)
    hosts, run = theirs["generate_inputs"](size), ours["run"]
    with mock.patch.object(Dispatcher, "_run", autospec=True, side_effect=Dispatcher._run) as spy:
        results, first, took = call(run, hosts)
    found = {"ops": sum(own.args[3] - own.args[2] for own in spy.call_args_list)}
    found |= {"first_launches": first.launches, "first_seconds": took}
    wanted = theirs["run"](*[host.copy() for host in hosts])
    pairs = zip(results, wanted if isinstance(wanted, tuple | list) else [wanted], strict=True)
    found["right"] = all(np.allclose(np.asarray(a), b, 1e-9, equal_nan=True) for a, b in pairs)

    profiles, deadline = [first], time.monotonic() + seconds
    while time.monotonic() < deadline:
        _, profile, took = call(run, hosts)
        profiles.append(profile)
    waits = [own.host_seconds["planning"] + own.host_seconds["compiling"] for own in profiles]
    found |= {"calls": len(profiles), "longest_wait": max(waits)}
    found |= {"waits_over_50_ms": sum(wait > 0.05 for wait in waits)}
    found |= {"last_launches": profiles[-1].launches, "last_seconds": took}
    pf.wait_for_plans()
    found["settled_launches"] = call(run, hosts)[1].launches
    try:
        jitted = pf.jit(run)
        found["jit_launches"] = [call(jitted, hosts) for _ in range(3)][-1][1].launches
    except RuntimeError:  # It reads a value.
        found["jit_launches"] = None
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--size", type=int, default=2**20)
    parser.add_argument("--seconds", type=float, default=10, help="for which each is called")
    parser.add_argument("--json", type=Path, help="also write the results to this file")
    options, results = parser.parse_args(), {}
    with new_caches() as caches:
        os.environ.update(caches)
        for path in options.files:
            results[path.stem] = measure(path, options.size, options.seconds)
            print(path.stem, results[path.stem], flush=True)
    if options.json:
        report = {"device": describe_device(), "size": options.size, "results": results}
        options.json.write_text(json.dumps(report, indent=2) + "\n")
    raise SystemExit(not all(own["right"] for own in results.values()))


if __name__ == "__main__":
    main()
