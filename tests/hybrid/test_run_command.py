"""`python -m pyfuse_cl run` behaves as `python` does, with large work on the device."""

import pytest
from processes import OURS, seen


def test_the_users_code_has_numpy_itself_and_reaches_the_device(python):
    script = """
        import numpy as np, numpy.linalg, helper, scipy.special, scipy.stats._stats_py as library
        from numpy.random import default_rng
        from numpy.lib.stride_tricks import as_strided
        import pyfuse_cl as pf
        with pf.profile() as profile:
            total = (helper.ones(10**6) * 2).sum()
        print(np.__name__, numpy.__name__, library.np.__name__, total, profile.launches > 0)
    """
    finished = python(*OURS, "script.py", script=script, helper="from numpy import *")
    assert seen(finished) == (0, "numpy numpy numpy 2000000.0 True\n", "")


@pytest.mark.parametrize("start", [["script.py"], ["-m", "script"]])
def test_arguments_names_and_status_are_pythons(python, start):
    script = """
        import sys, numpy
        print(sys.argv, __name__, __file__, sys.path[0])
        sys.exit(7)
    """
    arguments = [*start, "--report", "-m", "--", "a b"]
    assert seen(python(*OURS, *arguments, script=script)) == seen(python(*arguments))


@pytest.mark.parametrize("fault", ["x + x[1:]", "raise KeyboardInterrupt", "x x"])
def test_tracebacks_are_pythons(python, fault):
    script = f"""
        import numpy as np
        def fail(x):
            {fault}
        fail(np.ones(10**6))
    """
    assert seen(python(*OURS, "script.py", script=script)) == seen(python("script.py"))


@pytest.mark.parametrize("helper", ["x x", "import math\n1 / 0", "import nothing_of_this_name"])
def test_a_faulty_module_reads_as_in_python(python, helper):
    ours = python(*OURS, "script.py", script="import helper", helper=helper)
    assert seen(ours) == seen(python("script.py"))


def test_a_missing_script_is_named(python):
    finished = python(*OURS, "nothing.py")
    assert finished.returncode == 2 and "nothing.py" in finished.stderr


@pytest.mark.parametrize("method", ["spawn", "fork"])
def test_workers_see_the_arrays(python, method):
    script = f"""
        import multiprocessing, numpy as np
        SHARED = np.arange(10**5) * 2
        def work(x):
            return int((x + SHARED).sum()), x * 2
        if __name__ == "__main__":
            with multiprocessing.get_context({method!r}).Pool(1) as pool:
                ((total, doubled),) = pool.map(work, [SHARED + 1])
            print(total, doubled[-1])
    """
    assert seen(python(*OURS, "script.py", script=script)) == (0, "19999900000 399998\n", "")


LIBRARY_CALLS = """
    '''A docstring.'''
    from __future__ import annotations
    import numpy as np, scipy.special, skimage as ski, helper, sys
    sys.path.append(sys.path[0] + '/site-packages')
    import library
    from skimage.measure import *
    from skimage.transform import hough_line
    image = (np.arange(250_000).reshape(500, 500) % 501 == 0) * 1.0
    print(hough_line(image * 2)[0].max(), len(find_contours(image=image + 0, level=0.5)))
    for grow in [ski.segmentation.watershed]:
        print(grow(image, (image > 0).astype(int)).sum(), helper.peak(image * 3), __doc__)
    ski.draw.set_color(image, (np.array([1]), np.array([0])), 7.0)
    print((image * 2).sum())
    print(library.kinds([image + 1, image + 2]), library.Maker().kinds((image + 3,)))
"""
HELPER = """
    from skimage.transform import hough_line as votes
    def peak(x):
        return votes(x)[0].max()
    def doubled(x):
        return x * 2
"""


@pytest.mark.parametrize("start", [["script.py"], ["-m", "script"]])
def test_libraries_are_handed_numpys_own_class(python, start, tmp_path):
    (tmp_path / "site-packages").mkdir()
    (tmp_path / "site-packages" / "library.py").write_text(
        "def kinds(arrays): return [type(x) for x in arrays]\n"
        "class Maker: kinds = staticmethod(kinds)"
    )
    ours = python(*OURS, *start, script=LIBRARY_CALLS, helper=HELPER)
    assert seen(ours) == seen(python(*start)) and ours.returncode == 0


def test_other_calls_leave_arrays_on_the_device(python):
    script = """
        import copy, numpy as np, scipy.special, helper, pyfuse_cl as pf
        x, kept = np.ones(10**6), list(scipy.special.erf([]))
        with pf.profile() as profile:
            kept.append(helper.doubled(scipy.special.erf(copy.copy(x) * 9)))
            print(kept[0].sum())
        print(profile.launches > 0, profile.bytes_to_host)
    """
    finished = python(*OURS, "script.py", script=script, helper=HELPER)
    assert seen(finished) == (0, "2000000.0\nTrue 8\n", "")


def test_numba_compiles_the_users_functions(python):
    script = """
        import numpy as np, numba
        from numpy import ones
        @numba.njit
        def total(x):
            out = np.zeros(len(x)) + ones(1)
            for i in numba.prange(len(x)):
                out[i] += x[i]
            return out.sum()
        def last(x):
            return total(np.array([x[-1]]))
        compiled = numba.njit(last)
        print(total(np.arange(10**6) * 2.0), compiled(np.arange(10**6) * 2.0))
    """
    finished = python(*OURS, "script.py", script=script)
    assert seen(finished) == (0, "1000000000000.0 1999999.0\n", "")


def test_numbas_classes_and_cache_work(python):
    script = """
        import numpy as np, numba
        @numba.experimental.jitclass([("x", numba.float64[:])])
        class Held:
            def __init__(self, x):
                self.x = x * 2
        @numba.njit(cache=True)
        def total(x):
            return x.sum() + 1
        print(total(Held(np.ones(10**6) * 2).x), len(total.stats.cache_hits))
    """
    runs = [seen(python(*OURS, "script.py", script=script)), seen(python(*OURS, "script.py"))]
    assert runs == [(0, "4000001.0 0\n", ""), (0, "4000001.0 1\n", "")]


def test_numba_sees_each_name_as_python_binds_it(python):
    script = """
        from numpy import *
        from scipy.constants import *
        from numba import njit, prange
        import numpy as np
        TABLE = arange(10**6) * 2.0
        def fast(function):
            return njit(function)
        def made(make):
            return fast(lambda n: make(n).sum() + e)
        @fast
        def power(n):
            return sum(np.array([TABLE[i] * e for i in prange(n)]))
        print(power(3), made(np.zeros)(3), njit(lambda n: power(n))(2))
    """
    ours = python(*OURS, "script.py", script=script)
    assert seen(ours) == seen(python("script.py")) and ours.returncode == 0


def test_rewriting_changes_nothing_that_a_script_sees(python):
    helper = """
        class Ring:
            turns = 0
            @property
            def next(self):
                self.turns += 1
                return []
    """
    script = """
        from __future__ import annotations
        import numpy as np, helper
        from sklearn.metrics.pairwise import cosine_distances
        ring, x = helper.Ring(), np.random.default_rng(0).random((400, 300)) + 100
        ring.next.append(x)
        limit: helper.Ring(x) = np.count_nonzero(np.diag(cosine_distances(x, x)))
        print(ring.turns, limit, __annotations__, __builtins__.len(__loader__.name))
        globals().clear()
        import scipy.special
        print(scipy.special.comb(2 + 2, 2))
    """
    ours = python(*OURS, "script.py", script=script, helper=helper)
    assert seen(ours) == seen(python("script.py")) and ours.returncode == 0


def test_rewritten_bytecode_is_kept_apart(python, monkeypatch, tmp_path):
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    monkeypatch.delenv("PYTHONPYCACHEPREFIX", raising=False)
    files = {"script": "import helper\nprint(len(vars(helper)))", "helper": HELPER}
    counts = [int(python(*start, "script.py", **files).stdout) for start in (OURS, [], OURS, [])]
    assert counts == counts[:2] * 2 and counts[0] > counts[1]
    assert len(list(tmp_path.glob("__pycache__/helper.*"))) == 2


def test_a_very_long_expression_still_runs(python):
    script = f"import scipy.special as s\nprint(s.comb({' + '.join(['1'] * 900)}, 1))"
    assert seen(python(*OURS, "script.py", script=script)) == (0, "900.0\n", "")


def test_the_check_names_the_line_that_read_a_wrong_value_and_the_one_that_made_it(python):
    script = """
        import numpy as np, pyfuse_cl as pf, sys
        if sys.argv[1:]:
            pf.cumsum = lambda x: pf.cumulative_sum(x) + (x == 5)
        x = np.arange(10**5) % 7
        x[::2] += np.exp(x[1::2]).astype(int) // 1000
        y = np.cumsum(x)
        print(y.tolist()[-1])
    """
    assert seen(python(*OURS, "--check", "script.py", script=script)) == (0, "299995\n", "")
    status, printed, message = seen(python(*OURS, "--check", "script.py", "planted"))
    assert (status, printed) == (3, "")
    assert "script.py:8: a value differs" in message and "At (5,) it is 16" in message
    assert message.strip().endswith("script.py:7") and "from cumsum at" in message


@pytest.mark.parametrize(
    "value",
    ["np.unique(x)", "np.argsort(x)", "np.exp(x).reshape(-1, 10).argmax(1)", "np.exp(x)[x == 0.3]"],
)
def test_the_check_is_not_blinded_by_ties(python, value):
    script = f"""
        import numpy as np, pyfuse_cl.hybrid.policy as policy
        x = np.round(np.random.default_rng(0).random(200_000) + 0, 1)
        check = policy.the_policy().witness
        check.fetched = lambda array, host, own=check.fetched: own(array, host * 0 + 7)
        ({value}).tolist()
    """
    status, _, message = seen(python(*OURS, "--check", "script.py", script=script))
    assert status == 3 and "it is 7" in message


def test_the_check_allows_for_rounding_that_is_biased(python):
    script = """
        import numpy as np, pyfuse_cl as pf
        pf.dot = lambda x, y: x * y * (1 + 2**-21)
        x = (np.random.default_rng(0).random(10**6) + 1).astype("f4")
        print(np.dot(x, np.float32(1.3)).astype(float).sum() > 0)
    """
    assert seen(python(*OURS, "--check", "script.py", script=script)) == (0, "True\n", "")


def test_the_check_changes_nothing_that_runs_and_allows_for_rounding(python):
    script = """
        import numpy as np, pyfuse_cl as pf
        with pf.profile() as profile:
            x = np.random.default_rng(0).standard_normal((400, 300)).astype("f4")
            u = np.empty_like(x)
            for _ in range(20):
                u[1:-1] = np.sin(x[2:] + x[:-2]) + u[1:-1] / 2
                u[u > 1] -= 0.5
            chosen = u[x > 0] * 2
            print(chosen.sum(), len(chosen), chosen[7], np.partition(u.ravel(), 9)[9])
            np.copyto(src=x, dst=u)
            print(u.sum(), np.full((200_000, 2), 0.1, "f4").sum(0))
            print((x - x.mean()).sum(), abs(np.fft.ifft(np.fft.fft(x)).imag).max())
            print(np.argsort(x.round(), 0)[5].tolist(), np.linalg.svd(x.reshape(-1, 2, 2))[0].sum())
        print(profile.launches > 5, profile.launches, profile.bytes_to_host)
    """
    unchecked = seen(python(*OURS, "script.py", script=script))
    assert seen(python(*OURS, "--check", "script.py")) == unchecked
    assert unchecked[0] == 0 and "True" in unchecked[1]


def test_a_script_with_a_module_of_its_own_runs_from_an_empty_cache(python, monkeypatch, tmp_path):
    monkeypatch.setenv("PYFUSE_CACHE_DIR", str(tmp_path / "cache"))
    helper = "import numpy as np\ndef total(n):\n    return (np.ones(n, 'f4') * 2).sum()"
    script = """
        import helper, pyfuse_cl as pf
        with pf.profile() as profile:
            print(helper.total(10**6).item())
        print(profile.launches > 0)
    """
    finished = python(*OURS, "script.py", script=script, helper=helper)
    assert seen(finished) == (0, "2000000.0\nTrue\n", "")


def test_a_cell_knows_the_libraries_of_earlier_cells(python):
    script = """
        from IPython import InteractiveShell
        run = InteractiveShell.instance().run_cell
        run("%load_ext pyfuse_cl\\nimport numpy as np\\nfrom skimage.transform import hough_line")
        run("print(hough_line(np.eye(500) * 2)[0].max())")
    """
    assert seen(python("script.py", script=script)) == (0, "500\n", "")
