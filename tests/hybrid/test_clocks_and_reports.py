"""A clock waits for the device, and a report accounts for the wall clock."""

import re

import pytest
from processes import OURS, seen

PENDING = "len(__import__('pyfuse_cl.stream').stream.tape_for(None).live_values())"


def test_a_clock_waits_for_the_work_before_it(python):
    script = f"""
        import datetime, time, timeit, numpy as np, pyfuse_cl as pf
        from time import perf_counter as tick
        x = np.ones(10**6)
        for clock in (int, time.time, tick, time.process_time_ns, datetime.datetime.now):
            x = x + 1
            clock()
            print({PENDING} > 0)
        with pf.profile() as counts:
            timeit.timeit(lambda: x * 2, number=3)
        print(counts.launches, counts.bytes_to_host)
    """
    finished = python(*OURS, "script.py", script=script)
    assert seen(finished) == (0, "True\n" + "False\n" * 4 + "3 0\n", "")


SLOW = """
    import time, numpy as np, scipy.ndimage
    def spend(seconds, work):
        end = time.perf_counter() + seconds
        while time.perf_counter() < end:
            work()
    x = np.arange(10**6) * 2.0
    spend(0.5, lambda: np.i0(x / 1e6))
    spend(0.5, lambda: scipy.ndimage.fourier_shift(x, 3))
    spend(0.5, lambda: sum([k * k for k in range(10**5)]))
    with np.errstate(all="raise"):
        spend(0.5, lambda: x + 1)
    spend(0.5, lambda: np.linalg.eigvals(np.sin(x[:90_000] ** 2).reshape(300, 300)))
"""


def test_the_report_names_each_kind_of_time_by_line(python):
    finished = python(*OURS, "--report", "script.py", script=SLOW)
    rows = finished.stderr.splitlines()
    causes = {row.split()[3]: rows[n + 1] for n, row in enumerate(rows) if "  script.py:" in row}
    assert "large NumPy (i0: it has no kernel)" in causes["script.py:8"]
    assert "moved" in causes["script.py:8"]
    assert "scipy.ndimage.fourier_shift" in causes["script.py:9"]
    assert causes["script.py:10"].split()[0] == "Python"
    assert "errstate" in causes["script.py:12"]
    assert "large NumPy (eigvals: it has no kernel for this input)" in causes["script.py:13"]
    total = float(re.search(r"took (\S+) s", finished.stderr)[1])
    kinds = re.findall(r"^ +(\S+) s +\d+%  (?! |script|\d)", finished.stderr, re.MULTILINE)
    assert sum(map(float, kinds)) == pytest.approx(total, abs=0.05)
    assert len(rows) <= 45 and "Up to" in rows[-1]


def test_the_report_names_a_loop_that_was_left_to_numpy(python):
    script = """
        import numpy as np
        x = np.ones(20_000)
        for _ in range(40_000):
            total = str((x * x).sum())  # which keeps it from being lifted
    """
    assert "waits too often" in python(*OURS, "--report", "script.py", script=script).stderr


NOTEBOOK = """
    import sys
    from IPython import InteractiveShell
    sys.path.append(sys.path[0] + "/site-packages")
    shell = InteractiveShell.instance()
    for cell in sys.argv[1:]:
        shell.run_cell(cell).raise_error()
"""
START = "%load_ext pyfuse_cl", "import numpy as np, pyfuse_cl as pf"
COUNTED = "with pf.profile() as counts: {}\nprint('launched', counts.launches > 0)"


def test_the_extension_can_be_loaded_and_unloaded(python):
    work = COUNTED.format("np.ones(10**6).sum()")
    cells = *START, work, "%unload_ext pyfuse_cl", work, "%load_ext pyfuse_cl", work, "1 + 1"
    finished = python("notebook.py", *cells, notebook=NOTEBOOK)
    assert re.findall(r"launched (\w+)", finished.stdout) == ["True", "False", "True"]
    assert finished.stdout.split()[-1] == "2"


def test_a_notebook_can_include_a_package(python, tmp_path):
    (tmp_path / "site-packages").mkdir()
    package = "import numpy\ndef work(): return numpy.ones(10**6).sum()"
    files = {"notebook": NOTEBOOK, "site-packages/package": package}
    cells = *START, "%pyfuse_include package", "import package", COUNTED.format("package.work()")
    assert seen(python("notebook.py", *cells, **files)) == (0, "launched True\n", "")


def test_the_magics_that_time_wait_and_a_cell_has_a_report(python):
    cells = [
        *START,
        "x = np.ones(10**6) * 2\n%time y = x + 1",
        f"print('pending', {PENDING})",
        COUNTED.format("\n  %timeit -n1 -r1 x * 3"),
        "%%pyfuse_report\nz = np.i0(x)",
        "print(z.shape)",
    ]
    printed = python("notebook.py", *cells, notebook=NOTEBOOK).stdout
    assert "Wall time" in printed and "pending 0" in printed and "launched True" in printed
    assert "The cell took" in printed and "i0: it has no kernel" in printed
    assert printed.endswith("(1000000,)\n")
