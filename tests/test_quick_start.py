"""Each part of the package loads when it is needed, and loading late changes nothing else."""

import pkgutil

import pytest
import targets
from processes import OURS, python_in, seen

import pyfuse_cl as pf
from pyfuse_cl.hybrid.work import EXTENTS
from pyfuse_cl.traits import traits_of

LOADED = (
    "import sys; print(*{name.removeprefix('pyfuse_cl.').partition('.')[0] "
    "for name in [*sys.modules] if name.startswith(('pyfuse_cl', 'pyopencl', 'mako'))})"
)
FOR_A_DEVICE = {"api", "codegen", "fusion", "handle", "mako", "pyopencl", "runtime", "stream"}
SMALL_WORK = """
import time
x, m = np.linspace(0, 1, 500), np.random.default_rng(0).random((40, 40))
started = time.time()
for _ in range(3):
    x += np.where(x > 0.5, x, np.interp(x, x, x)) * np.dot(x, x) / 500
    m = np.linalg.solve(m @ m.T, np.dot(m, m.dot(m))).astype(np.dtype("f8")) + np.eye(40)
    x[x < 0.1] = np.concatenate([x, x])[[1, 2]].sum() + m[m[0] > 0, 1:].size
np.add(x, x), np.add.outer(x[:9], x[:9]), np.r_[x, 1], np.mgrid[:3, :3], np.fft.fft(x), x[1:].base
np.sum([1, 2]), np.meshgrid(x[:9], x[:9]), m.reshape([20, 80]), x.ctypes.data, np.array([x, x])
"""


@pytest.fixture
def python(tmp_path):
    return python_in(tmp_path)


def last_words(finished):
    assert finished.returncode == 0, finished.stderr
    return set(finished.stdout.splitlines()[-1].split())


@pytest.mark.parametrize(
    ("command", "module"),
    [(OURS, "numpy"), ([*OURS, "--report"], "numpy"), ([], "pyfuse_cl.numpy")],
)
def test_a_script_with_no_large_array_loads_nothing_for_a_device(python, command, module):
    script = f"import {module} as np\n{SMALL_WORK}{LOADED}"
    assert not last_words(python(*command, "script.py", script=script)) & FOR_A_DEVICE


@pytest.mark.parametrize(
    "work",
    [
        "np.ones(10**7)",
        "x[:, None] * x",
        "np.outer(x, x)",
        "np.meshgrid(x, x)[0]",
        "np.add.outer(x, x)",
    ],
)
def test_the_first_large_work_runs_on_the_device(python, work):
    script = (
        f"import numpy as np\nx = np.arange(3000, dtype='f4')\nprint(({work})._storage.on_device)"
    )
    assert last_words(python(*OURS, "script.py", script=script)) == {"True"}


def test_the_extents_known_beforehand_are_those_that_the_functions_declare():
    modules = (pf, pf.fft, pf.linalg, pf.special)
    traits = [(name, traits_of(getattr(m, name))) for m in modules for name in m.__all__]
    declared = {(name, each.extent) for name, each in traits if each.extent != "largest"}
    assert declared == {(name, each.extent) for name, each in EXTENTS.items()}


@pytest.mark.parametrize(
    ("code", "unneeded"),
    [
        ("import pyfuse_cl as pf; pf.__version__, pf.errors, hasattr(pf, '__x__')", FOR_A_DEVICE),
        ("import pyfuse_cl.codegen.blueprint", {"api", "handle", "hybrid", "pyopencl", "stream"}),
        ("import pyfuse_cl as pf; pf.sum", {"collective", "hybrid", "mako", "replay", "report"}),
    ],
)
def test_an_import_loads_only_what_it_needs(code, unneeded):
    assert not set(targets.run_python("-c", f"{code}\n{LOADED}").split()) & unneeded


def test_no_public_name_is_hidden_by_a_module():
    modules = {module.name for module in pkgutil.iter_modules(pf.__path__)}
    assert not modules & set(pf.deferring.load("pyfuse_cl.api").__all__)


@pytest.mark.parametrize(
    "code",
    [
        "from pyfuse_cl import *; print(int(linalg.norm(arange(2.0, dtype='f4'))))",
        "from pyfuse_cl.handle import Array; print(Array((1,), 'f4').size)",
        "from pyfuse_cl.random import default_rng; print(int(default_rng(0).integers(1, 2)))",
        r"import pickle; print(int(bool(pickle.loads(b'cpyfuse_cl.stream.context\nStream\n.'))))",
    ],
)
def test_any_import_may_be_the_first(code):
    assert targets.run_python("-c", code) == "1"


def test_threads_may_be_the_first_to_use_the_package():
    code = """if True:
        import pyfuse_cl as pf
        from concurrent.futures import ThreadPoolExecutor
        names = "Array Stream collective devices explain fft jit linalg sum".split()
        print(len([*ThreadPoolExecutor(9).map(lambda name: getattr(pf, name), names)]))
    """
    assert targets.run_python("-c", code) == "9"


def test_the_device_is_drained_after_a_handler_that_was_registered_before_it_opened():
    code = """if True:
        import atexit, pyfuse_cl as pf
        atexit.register(print, "handler")
        from pyfuse_cl.runtime import process
        process.wait_for_every_thread = lambda: print("drained")
    """
    assert targets.run_python("-c", code).split() == ["handler", "drained"]


def test_what_a_script_sets_before_its_first_large_array_holds(python):
    script = """
        import os, warnings, numpy as np
        os.environ["PYFUSE_DEVICE"] = "no such device"
        np.seterr(all="raise")
        warnings.simplefilter("error")
        np.ones(10**7)
    """
    status, _, message = seen(python(*OURS, "script.py", script=script))
    assert status == 1 and "'no such device' matches no device" in message


def test_workers_that_are_forked_before_the_first_large_array_load_nothing(python):
    script = f"""
        import os, numpy as np
        if not os.fork():
            x = np.ones(10**6)
            assert np.dot(x, x + 1) == 2 * 10**6
            exec({LOADED!r})
            raise SystemExit
        assert os.wait()[1] == 0 and np.ones(10**7)._storage.on_device
    """
    assert not last_words(python(*OURS, "script.py", script=script)) & FOR_A_DEVICE


def test_the_first_large_array_may_come_at_exit(python):
    script = """
        import atexit, numpy as np
        atexit.register(lambda: print(int((np.ones(10**6, "f4") * 2).sum())))
    """
    assert seen(python(*OURS, "script.py", script=script)) == (0, "2000000\n", "")


def test_a_file_beside_the_script_does_not_replace_a_module_that_the_package_needs(
    python, tmp_path
):
    (tmp_path / "work").mkdir()
    files = dict.fromkeys(("work/email", "work/logging"), "raise RuntimeError")
    files["work/script"] = "import numpy as np; print(np.ones(10**7)._storage.on_device)"
    assert last_words(python(*OURS, "work/script.py", **files)) == {"True"}


def test_a_name_that_loads_during_a_jitted_call_does_not_have_it_traced_again():
    code = """if True:
        import pyfuse_cl as pf
        calls = {"python": 0}
        def apply(xp, x):
            calls["python"] += 1
            return xp.tanh(x)
        step, x = pf.jit(lambda x: apply(pf, x)), pf.ones(3, "float32")
        for _ in range(3):
            step(x)
        print(calls["python"])
    """
    assert targets.run_python("-c", code) == "1"
