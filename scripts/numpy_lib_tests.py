"""Runs the installed NumPy's numpy/lib/tests through `pyfuse_cl.numpy`, with no break-even size.

    python -m scripts.numpy_lib_tests [pytest's options]

It prints the share of the tests that pass, and of their calls that ran on the device.
"""

import os
import sys
from collections import Counter
from pathlib import Path

import numpy
import pytest

ROOT = Path(__file__).resolve().parents[1]
LEAST_SHARE = 0.9


class Tally:
    def __init__(self):
        self.tests, self.calls = Counter(), Counter()

    def __call__(self, call):
        try:
            return call.perform()
        finally:
            self.calls["numpy" if call.reason else "device"] += 1

    def pytest_runtest_logreport(self, report):
        if report.when == "call" or report.outcome != "passed":
            self.tests[report.outcome] += 1


def main():
    os.environ["PYFUSE_BREAK_EVEN"] = "0"
    sys.path[:0] = [str(ROOT / "tests"), str(ROOT / "tests" / "differential")]
    import survey

    from pyfuse_cl.hybrid.policy import the_policy
    from pyfuse_cl.scripting.imports import redirect

    tally = the_policy().observer = Tally()
    redirect("numpy.lib.tests")
    folder = Path(numpy.__file__).parent / "lib" / "tests"
    chosen = [a for a in sys.argv[1:] if not a.startswith("test_")]
    files = [str(folder / a) for a in sys.argv[1:] if a.startswith("test_")] or [str(folder)]
    options = ["-q", "-m", "not slow", "-p", "no:cacheprovider", "-c", os.devnull, "--timeout=60"]
    with survey.on_a_new_device():  # Each op runs once, so compiling it well would take the time.
        pytest.main([*options, "--disable-warnings", *chosen, *files], plugins=[tally])
    passed, ran = tally.tests["passed"], tally.tests["passed"] + tally.tests["failed"]
    print(f"{passed:,} of {ran:,} tests pass: {passed / ran:.1%}")
    calls = tally.calls.total()
    print(f"{tally.calls['device'] / calls:.1%} of {calls:,} calls ran on the device")
    sys.exit(passed < LEAST_SHARE * ran)


if __name__ == "__main__":
    main()
