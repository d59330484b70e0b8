"""Runs data-apis/array-api-tests on this checkout, and fails on any failure that is not listed.

    python scripts/conformance.py SUITE [--examples 5] [pytest's own arguments]

SUITE is a clone of the suite with its submodule. Its requirements.txt must be installed.
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
EXPECTED_FAILURES = ROOT / "tests" / "array_api_expected_failures.txt"


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("suite", type=Path)
    parser.add_argument("--examples", type=int, default=5, help="examples for each test")
    parser.add_argument("--module", default="pyfuse_cl", help="another namespace, to compare")
    options, for_pytest = parser.parse_known_args()
    if not (options.suite / "array-api" / "src").is_dir():
        parser.error(f"{options.suite} is not a clone of array-api-tests with its submodule")

    # Hypothesis's deadline would count the time spent compiling kernels.
    command = [sys.executable, "-m", "pytest", "-q", "--disable-deadline", "--derandomize"]
    command += [f"--max-examples={options.examples}"]
    if options.module == "pyfuse_cl":
        command += [f"--xfails-file={EXPECTED_FAILURES}"]
    if not any(argument.startswith("array_api_tests") for argument in for_pytest):
        command += ["array_api_tests"]
    environment = {**os.environ, "ARRAY_API_TESTS_MODULE": options.module, "PYTHONPATH": str(ROOT)}
    return subprocess.call([*command, *for_pytest], cwd=options.suite, env=environment)


if __name__ == "__main__":
    sys.exit(main())
