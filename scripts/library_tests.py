"""Runs installed libraries' own tests as the user's code under `run`, with no break-even size.

    python -m scripts.library_tests [--jobs N] [MODULE ...]

Each module of tests also runs under plain Python, and only the tests that pass there count. It
prints the share of them that pass, and the share that launched a kernel. They need hypothesis.
"""

import argparse
import contextlib
import json
import os
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
LEAST_SHARE = 0.99
MODULES = {
    "pandas.tests": """indexing.test_iloc indexing.test_loc frame.indexing.test_indexing
        frame.indexing.test_setitem frame.indexing.test_where frame.test_arithmetic
        series.indexing.test_getitem series.test_ufunc reshape.test_cut test_algos test_nanops""",
    "scipy": """ndimage.tests.test_filters ndimage.tests.test_morphology
        ndimage.tests.test_measurements sparse.linalg._dsolve.tests.test_linsolve
        linalg.tests.test_basic integrate._ivp.tests.test_ivp interpolate.tests.test_interpolate
        signal.tests.test_spectral optimize.tests.test_minpack spatial.tests.test_distance
        stats.tests.test_morestats""",
    "sklearn": """metrics.tests.test_pairwise metrics.tests.test_classification
        preprocessing.tests.test_data cluster.tests.test_k_means linear_model.tests.test_base
        decomposition.tests.test_pca model_selection.tests.test_split utils.tests.test_extmath""",
}


class Outcomes:
    """A plug-in of pytest. For each test, it keeps why it failed and whether it launched."""

    def __init__(self, launches):
        self.tests, self._launches = {}, launches

    def pytest_runtest_logstart(self):
        self._before = self._launches()

    def pytest_runtest_logreport(self, report):
        if report.outcome != "passed" or report.when == "call":
            crash = getattr(report.longrepr, "reprcrash", None)
            why = "" if report.passed else str(crash or report.outcome)[:400]
            self.tests[report.nodeid] = why, self._launches() > self._before


def in_child(module, is_ours, result):
    device, outcomes = contextlib.nullcontext(), Outcomes(lambda: 0)
    if is_ours:
        os.environ["PYFUSE_BREAK_EVEN"] = "0"
        sys.path[:0] = [str(ROOT / "tests"), str(ROOT / "tests" / "differential")]
        import survey

        from pyfuse_cl.scripting import imports
        from pyfuse_cl.stream import tape_for

        imports.include([module.partition(".tests.")[0] + ".tests"])
        imports.begin()
        device = survey.on_a_new_device()  # Each op runs once, so to compile it well would not pay.
        outcomes = Outcomes(lambda: tape_for(None).queue.commands.launches)
    options = ["-q", "-m", "not slow", "-p", "no:cacheprovider", "-c", os.devnull, "--timeout=120"]
    with device:
        pytest.main([*options, "--assert=plain", "--pyargs", module], plugins=[outcomes])
    Path(result).write_text(json.dumps(outcomes.tests))


def outcomes_of(module, is_ours):
    with tempfile.TemporaryDirectory() as folder:
        result = Path(folder, "outcomes.json")
        code = f"import scripts.library_tests as t; t.in_child{module, is_ours, str(result)!r}"
        path = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
        settings = {**os.environ, "PYTHONPATH": path, "OMP_NUM_THREADS": "1"}
        subprocess.run([sys.executable, "-c", code], cwd=folder, env=settings, capture_output=True)
        return json.loads(result.read_text()) if result.exists() else {}


def compare(module):
    theirs, ours, counts = outcomes_of(module, False), outcomes_of(module, True), Counter()
    for test in [test for test, (why, _) in theirs.items() if not why]:
        why, launched = ours.get(test, ("it did not run", False))
        counts.update(tests=1, passed=not why, launched=launched)
        if why:
            print(f"{module} {test.partition('::')[2]}: {' '.join(why.split())}", flush=True)
    return counts


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("modules", nargs="*", help="such as numpy.lib.tests.test_shape_base")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    options, totals = parser.parse_args(), defaultdict(Counter)
    usual = [f"{top}.{name}" for top, names in MODULES.items() for name in names.split()]
    modules = options.modules or usual
    with ThreadPoolExecutor(options.jobs) as pool:
        for module, counts in zip(modules, pool.map(compare, modules), strict=True):
            totals[module.partition(".")[0]] += counts
    totals["All"] = sum(totals.values(), Counter())
    for name, counts in totals.items():
        tests, passed, launched = counts["tests"] or 1, counts["passed"], counts["launched"]
        print(f"{name}: {passed:,} of {tests:,} pass ({passed / tests:.2%})", end=", ")
        print(f"and {launched / tests:.1%} launched a kernel")
    sys.exit(passed < LEAST_SHARE * tests)


if __name__ == "__main__":
    main()
