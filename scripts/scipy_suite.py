"""Runs SciPy's own tests against pyfuse_cl.scipy, with the device forced.

    python -m scripts.scipy_suite [pytest's options] [--only ndimage]

Each call that a test makes of a covered function runs on the device, and the test sees that result.
SciPy repeats the call on copies, so a silent difference shows even where the test would pass.
A call that the device refuses is SciPy's, as under `run`. Only tests with such calls are counted.
"""

import argparse
import collections
import functools
import importlib
import sys
import warnings
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse

import pyfuse_cl as pf
from pyfuse_cl.handle.transfer import on_the_host
from pyfuse_cl.hybrid.device import REFUSALS
from pyfuse_cl.scipy import calls
from pyfuse_cl.scipy.coverage import COVERED, FINITE_ONLY, SOLVERS

FILES = {
    "ndimage": "datatypes filters interpolation measurements morphology splines",
    "fft": "basic helper real_transforms",
    "fftpack": "basic helper real_transforms",
    "signal": "savitzky_golay signaltools spectral upfirdn",
    "spatial": "distance",
    "interpolate": "rgi",
    "linalg": "basic",
    "sparse": "base",
    "sparse/linalg/_isolve": "iterative",
    "sparse/linalg/_eigen/arpack": "arpack",
    "integrate/_ivp": "ivp",
    "special": "basic digamma gamma",
}
SELECTED = {
    "linalg": "anded",
    "sparse": "(matvec or matmul or dot or matmat or mul) and not (LIL or DOK or BSR)",
}
BOUNDS = {4: 2e-5, 8: 1e-11}  # of the largest operand or result, by the narrowest float's bytes
RECURSIVE = ("decimate", "filtfilt", "lfilter", "sosfilt", "sosfiltfilt")
RECURSIVE_BOUNDS = {4: 2e-4, 8: 1e-8}
_seen = collections.Counter()


def differs(name, ours, theirs, given):
    """By the bounds of docs/scipy.md."""
    if isinstance(theirs, tuple | list):
        pairs = zip(ours, theirs, strict=False)
        return len(ours) != len(theirs) or any(differs(name, a, b, given) for a, b in pairs)
    if theirs is None or isinstance(theirs, slice):
        return ours != theirs
    ours, theirs = np.asarray(ours), np.asarray(theirs)
    if (ours.shape, ours.dtype) != (theirs.shape, theirs.dtype):
        return True
    if theirs.dtype.kind not in "fc":
        return not np.array_equal(ours, theirs)
    arrays = [x for x in (theirs, *given) if type(x) is np.ndarray and x.dtype.kind in "iufc"]
    scale = max(float(abs(x).max(initial=0, where=np.isfinite(x))) for x in arrays)
    size = min(max(x.real.itemsize, 4) for x in arrays if x.dtype.kind in "fc")
    bound = (RECURSIVE_BOUNDS if name in RECURSIVE else BOUNDS)[size] * scale
    return not np.allclose(ours, theirs, 0, bound, equal_nan=True)


def _is_plain(x):
    """As `run` asks before it tries the device."""
    is_array = type(x) is np.ndarray and x.dtype.isnative and x.dtype.char not in "gGOSUVMm"
    return (
        is_array
        or not (isinstance(x, np.ndarray) or hasattr(x, "__array__") or callable(x))
        or (isinstance(x, type | np.generic))
    )


def _on_host(function):
    """For a solver's callbacks, which the tests wrote for NumPy's arrays."""
    if isinstance(function, type) or not callable(function) or hasattr(function, "shape"):
        return function
    return functools.wraps(function)(lambda *given: function(*on_the_host(given)))


def _mirrored(theirs, ours, name, is_solver=False):
    @functools.wraps(theirs)
    def call(*arguments, **options):
        given = (*arguments, *options.values())
        caller = sys._getframe(1).f_globals.get("__name__", "")
        if ".tests." not in caller or not (is_solver or all(map(_is_plain, given))):
            return theirs(*arguments, **options)
        copies = {id(x): x.copy("K") if isinstance(x, np.ndarray) else x for x in given}
        copies = [copies[id(x)] for x in arguments], {k: copies[id(x)] for k, x in options.items()}
        placed = [*map(_on_host, arguments)], {key: _on_host(x) for key, x in options.items()}
        try:
            found = on_the_host(ours(*placed[0], **placed[1]))
        except REFUSALS as refusal:
            if is_solver and not isinstance(refusal, NotImplementedError):
                raise
            _seen["refused"] += 1
            found = theirs(*arguments, **options)
            _seen[f"refusal {name}: {str(refusal)[:70]}"] += 1
            return found
        _seen["device"] += 1
        if isinstance(found, dict):
            found.update({key: on_the_host(x) for key, x in found.items()})
        if is_solver:  # whose results agree only to their tolerances, which the tests check
            return found
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            try:
                wrong = differs(name, found, theirs(*copies[0], **copies[1]), given)
            except Exception:
                wrong = True
        _seen[f"differs {name}"] += wrong
        return found

    return call


class _Ufunc:
    def __init__(self, theirs, ours):
        def floats(*given, **options):
            if options or any(np.asarray(x).dtype.char not in "fd" for x in given[-1:]):
                raise NotImplementedError("it takes floats alone")
            return ours(*given)

        self._theirs, self.__class__ = theirs, type("ufunc", (_Ufunc,), {})
        type(self).__call__ = staticmethod(_mirrored(theirs, floats, theirs.__name__))

    def __getattr__(self, name):
        return getattr(self._theirs, name)


def _in_method(kind, name, ours):
    theirs = getattr(kind, name)

    @functools.wraps(theirs)
    def method(self, *arguments, **options):
        frame = sys._getframe(1)
        while frame.f_globals.get("__name__", "").startswith("scipy.sparse._"):
            frame = frame.f_back
        scope = {"__name__": frame.f_globals.get("__name__", "")}
        scope["call"] = _mirrored(
            functools.partial(theirs, self), functools.partial(ours, self), name
        )
        return eval("call(*given, **named)", scope | {"given": arguments, "named": options})

    setattr(kind, name, method)


def _interpolated(own, xi, method=None):
    settings = (own.method, own.bounds_error, own.fill_value)
    return pf.scipy.interpolate.RegularGridInterpolator(own.grid, own.values, *settings)(xi, method)


def _multiplied(matrix, x):
    if type(x) is not np.ndarray or matrix.ndim != 2:
        raise NotImplementedError("it is no product of a matrix and an array")
    return pf.scipy.sparse.SparseMatrix(matrix) @ x


def _install(module, name, mirror):
    """SciPy's tests look each function up in a table of what it supports."""
    table = importlib.import_module("scipy._lib._array_api").xp_capabilities_table
    table[mirror] = table.get(getattr(module, name))
    setattr(module, name, mirror)


def pytest_configure(config):
    for module, names in COVERED.items():
        theirs = calls.scipys(module)
        for name in names:
            ours = calls.on_device(module, name)
            ours = functools.partial(calls.if_finite, ours) if name in FINITE_ONLY else ours
            _install(theirs, name, _mirrored(getattr(theirs, name), ours, name, module in SOLVERS))
    special = importlib.import_module("scipy.special")
    for name in pf.scipy.special.__all__:
        if isinstance(theirs := getattr(special, name), np.ufunc):
            _install(special, name, _Ufunc(theirs, getattr(pf.scipy.special, name)))
    _in_method(scipy.interpolate.RegularGridInterpolator, "__call__", _interpolated)
    for name in ("coo", "csc", "csr", "dia"):
        for kind in ("array", "matrix"):
            _in_method(getattr(scipy.sparse, f"{name}_{kind}"), "_matmul_dispatch", _multiplied)
    for home in ("scipy.sparse.linalg._isolve", "scipy.sparse.linalg._eigen.arpack.arpack"):
        for name in COVERED["sparse.linalg"].keys() & vars(sys.modules[home]).keys():
            setattr(sys.modules[home], name, getattr(scipy.sparse.linalg, name))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if call.when == "call":
        report.user_properties.append(("calls", dict(+_seen)))
    _seen.clear()
    return report


class Tally:
    def __init__(self):
        self.tests, self.calls, self.notes = collections.Counter(), collections.Counter(), []

    def pytest_collectreport(self, report):
        if report.failed:
            pytest.exit(report.longreprtext)

    def pytest_runtest_logreport(self, report):
        seen = dict(report.user_properties).get("calls")
        if report.when != "call" or not seen or report.skipped:
            return
        self.calls.update(seen)
        wrong = [key for key in seen if key.startswith("differs")]
        self.tests.update(counted=1, passed=report.passed, on_device="device" in seen)
        self.tests["differing"] += bool(wrong)
        if wrong or report.failed:
            why = report.longreprtext.strip().splitlines() if report.failed else [""]
            errors = [line for line in why if line.startswith("E")][:3]
            self.notes.append(f"{report.outcome} {report.nodeid} {wrong} {' '.join(errors)[:200]}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", nargs="+", choices=FILES, default=list(FILES))
    options, rest = parser.parse_known_args()
    root, tally = Path(scipy.__file__).parent, Tally()
    files = [root / own / f"tests/test_{x}.py" for own in options.only for x in FILES[own].split()]
    chosen = " and ".join(f"(not {x}_marker or {y})" for x, y in SELECTED.items())
    flags = ["-p", "scripts.scipy_suite", "-c", "/dev/null", "--rootdir", root, "-k", chosen]
    flags += [
        "-m",
        "not slow and not xslow",
        "-qq",
        "--tb=short",
        "--no-summary",
        "-pno:cacheprovider",
    ]
    pytest.main([*map(str, files + flags), *rest], [tally])
    print(*tally.notes, sep="\n")
    for key, count in tally.calls.most_common():
        print(f"{count:8,} calls: {key}")
    print(dict(tally.tests))
    return not tally.tests["passed"] >= 0.98 * tally.tests["counted"] > 0


def pytest_itemcollected(item):
    item.extra_keyword_matches.add(f"{item.path.parent.parent.name}_marker")


if __name__ == "__main__":
    sys.exit(main())
