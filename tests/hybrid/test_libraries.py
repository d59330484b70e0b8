"""Under `run`, code that is not the user's sees NumPy's own arrays, however they get there."""

import textwrap

import processes
import pytest
from processes import OURS, seen

LIBRARY = """
    import sys, warnings
    import numpy as np
    def kinds(*things, **named):
        found = []
        for x in (*things, *named.values()):
            if isinstance(x, dict):
                x = list(x.values())
            found += kinds(*x) if isinstance(x, list | tuple) else [type(x).__name__]
        return found
    def call(f, x):
        return kinds(f(x))
    def drain(items):
        return [kinds(x) for x in items]
    def fill(arrays):
        arrays[0][:] = 7
        arrays.append(None)
    def caller():
        warnings.warn("from the library", stacklevel=2)
        return sys._getframe(1).f_code.co_name
    class Box:
        def __init__(self, x=None): self.kept, self.log = x, kinds(x)
        def __call__(self, x): return kinds(x)
        def __add__(self, x): return kinds(x)
        __radd__ = __iadd__ = __matmul__ = __lt__ = __getitem__ = __add__
        def __setitem__(self, index, x): self.log = kinds(index, x)
        def __delitem__(self, index): self.log = kinds(index)
        def held(self): return kinds(self.kept)
        __array_ufunc__ = None
"""
HEAD = """
import argparse, collections, copy, ctypes, functools, gc, hashlib, io, multiprocessing, operator
import pickle, sys, warnings
from concurrent.futures import ThreadPoolExecutor
import numpy as np, pandas as pd
from numpy.lib.stride_tricks import as_strided
from scipy import ndimage, sparse
sys.path.append(sys.path[0] + "/site-packages")
import library
from library import Box, kinds
Pair = collections.namedtuple("Pair", "a b")
def large(*shape):
    return np.arange(40_000.0).reshape(shape or -1) + 1
"""
# Each has `x`, which only the device holds.
CASES = {
    "containers": "print(kinds([x], (x, [x * 2]), {'a': x + 1}, Pair(x, 1), *[x], **{'k': x}))",
    "a plain view of a subclass": """
        m = np.matrix(x.reshape(200, -1))
        a, b = np.asarray(m), np.asarray(np.matrix(m * 2))
        for _ in range(2):
            a += 1
            b += a
            m[0, 0] = m[0, 1] * 2
        print(m.sum(), a.sum(), a.base is m, a[1:].base is a, b.flags.owndata, type(b.base))
        kept = b.base
        b *= 2
        kept[1, 1] = kept[2, 2]
        plain = np.ones((200, 200))
        c = np.asarray(np.asmatrix(plain))
        c += b
        plain[3] += 1
        del plain, m
        c, a = c * 2 + a, a * 2
        print(kept.sum(), b.sum(), c.sum(), a.sum())
    """,
    "the address of a subclass": """
        for address_of in (
            lambda m: m.ctypes.data,
            lambda m: m.__array_interface__["data"][0],
            lambda m: ctypes.addressof(ctypes.c_char.from_buffer(m)),
        ):
            m = np.matrix(x.reshape(200, -1))
            address, a = address_of(m), np.asarray(m)
            del m
            a += 1
            ctypes.memset(address, 0, 800)
            print(a.sum())
    """,
    "any name": """
        class Holder: f = staticmethod(kinds)
        print([f(x * 2) for f in (kinds, Holder().f, Box(), functools.partial(kinds, x + 1))])
    """,
    "forwarders": """
        print(list(map(kinds, [x])), operator.add(Box(), x * 2), operator.getitem(Box(), x * 3))
        with ThreadPoolExecutor(1) as pool: print(pool.submit(kinds, x * 4).result())
    """,
    "operators": """
        box, boxes, holder = Box(), [Box()], type("Holder", (), {"box": Box()})
        print(box + x, x * 2 + box, box @ (x * 3), box < x * 4)
        box += x * 5; boxes[0] += x * 6; holder.box += x * 7
        print(box, boxes, holder.box)
    """,
    "subscripts": """
        box = Box()
        print(box[x > 5], box[1, x * 2])
        box[x > 6] = x * 3; print(box.log)
        del box[x > 7]; print(box.log)
    """,
    "attributes": "box = Box(); box.kept = x; print(box.held())",
    "subclasses": """
        class Mine(Box): pass
        class Passes(Box):
            def __init__(self, x): super().__init__(x * 2)
        print(Mine(x).log, Passes(x).log, Mine() + x * 3)
    """,
    "callbacks": """
        def rows():
            yield x * 2
        print(library.call(lambda y: (y * 2, [y + x]), x), library.call(lambda y: y * 2 + 1, x))
        print(library.drain(rows()), library.drain(x * k for k in (1, 2)))
    """,
    "a list that the library changes": """
        arrays = [x]; library.fill(arrays)
        print((x * 2).sum(), len(arrays), arrays[0] is x)
    """,
    "a helper that has gone quiet": """
        def apply(f, y): return f(y)
        for _ in range(1000): apply(abs, 1)
        print(apply(kinds, x))
    """,
    "a branch that is seldom taken": """
        for turn in range(1000):
            if turn % 999 == 998: print(kinds(x))
    """,
    "the caller's frame": """
        limit, table = 5, pd.DataFrame({"a": x})
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", UserWarning)
            print(library.caller(), caught[0].lineno, len(table.query("a > @limit")))
    """,
    "masks in pandas": """
        table = pd.DataFrame({"a": x})
        print(len(table.iloc[x * 2 > 9]), len(table.index[x * 2 > 9]), len(table[x * 2 > 9]))
        table["a"] += x * 2; table.loc[x * 2 > 9, "a"] = 0
        print(table.a.sum(), (pd.DataFrame(large(200, 200)) + large(200, 200)).values.sum())
    """,
    "outputs": """
        def apply(f, y):
            out = np.zeros(y.shape); f(y, output=out); return out
        print(apply(ndimage.laplace, large(200, 200) ** 2).sum())
    """,
    "compiled methods": """
        from scipy.sparse.linalg import splu
        print(splu(2 * sparse.eye(len(x), format="csc")).solve(x)[1])
    """,
    "buffers": """
        small = (x % 200).astype("u2")
        print(len(bytearray(small + 0)), io.BytesIO().write(small + 0), memoryview(x * 1).nbytes)
        print(hashlib.md5(x * 2).hexdigest(), len(b"".join([x * 2])))
    """,
    "addresses": """
        for take in (lambda y: y.ctypes.data, lambda y: y.__array_interface__["data"][0]):
            y = x * 1; address = take(y); y += 1; y.sum()
            ctypes.memset(address, 0, 800); print(y.sum())
    """,
    "strides beyond a view": "print(as_strided(large(200, 200)[0], (200,), (8 * 201,)).sum())",
    "owners": """
        print(x.base, x[5:].base is x, x[5:][1:9].base is x, x.reshape(2, -1).T.base is x)
        print(x.flags.owndata, x[:].flags.owndata, np.asarray(x) is x, Box(x).kept is x)
        print(type(x), type(np.zeros(300)) is np.ndarray, np.ndarray.sum(x), x.__class__)
    """,
    "flags that are kept": """
        flags = x.flags; x += 1; flags.writeable = False
        try: x += 1
        except ValueError as error: print(error)
    """,
    "generators": """
        rng, rows = np.random.default_rng(0), large(200, 200)
        for restored in (copy.deepcopy(rng), pickle.loads(pickle.dumps(rng))):
            restored.shuffle(rows); rows += 0
        print(rows[:3, 0], len(set(rows[:, 0].tolist())))
    """,
    "subclasses of the array": """
        class Tagged(np.ndarray):
            def __new__(cls, y): return np.asarray(y).view(cls)
        print([type(y).__name__ for y in (Tagged(x * 1) + x * 2, x * 2 + Tagged(x * 1))])
        print(np.ma.filled(np.ma.masked_less(x * 2, 9) * (x + 1), 0).sum())
    """,
    "patches": """
        zeros, np.zeros = np.zeros, lambda *a, **k: "patched"
        print(np.zeros(10**6), library.np.zeros(1)); np.zeros = zeros
    """,
    "saved files": """
        import cloudpickle
        things = x, np.ma.masked_less(x, 5), np.unique_counts(x * 2), {"a": x[::2] * 2}, np.ones
        print([b"pyfuse" in pickle.dumps(y) for y in things])
        print(b"pyfuse_cl" in cloudpickle.dumps(lambda y: y * 2 + x))
    """,
    "arrays of objects": """
        cells = np.empty(2, object); cells[0] = x; x += 1
        print(kinds(*cells), cells[0].sum())
    """,
    "views of an array that a library keeps": """
        box = Box(np.ones((200, 200)).copy()); kept = box.kept
        np.einsum("ii->i", np.ones((40_000, 1))[:1]); np.einsum("ij->ji", kept)[0] = 5
        kept *= 2; kept += x.reshape(200, 200)
        print(box.kept.sum(), kept is box.kept)
    """,
    "rows that threads write at once": """
        source, out = large(8, -1) ** 2 % 7, np.ones((8, 5000)) * 2
        first = out[0]; held = Box(first).kept
        out[1] += 1; library.fill([out[2]]); held[:] = 3
        with ThreadPoolExecutor(4) as pool:
            for i in range(3, 8):
                pool.submit(lambda i: ndimage.median_filter(source[i], 9, output=out[i]), i)
        print(out.sum(1))
    """,
    "addresses that C keeps": """
        fill = ctypes.CDLL(None).memset
        fill.argtypes = np.ctypeslib.ndpointer(), ctypes.c_int, ctypes.c_size_t
        fill.restype = ctypes.c_void_p
        rows = large(200, 200) * 1; rows.tolist(); rows[0, 0] = 0
        for y, address in ((x, fill(x, 0, 0)), (rows, rows[0].ctypes.data)):
            y *= 2; y.sum(); ctypes.memset(address, 0, 800); print(y.sum())
    """,
    "members that a list gets back": """
        fields = [x, x * 2]; kinds(fields)
        print(x in fields[:1], id(fields[0]) == id(x))
        pd.Series(fields); print(fields.index(x), Box(fields).held())
    """,
    "one array twice in a pickle": """
        first, holder = pickle.loads(pickle.dumps([x, argparse.Namespace(y=x)]))
        first[0] = 5; print(holder.y[0])
    """,
    "the rest of a part that a library keeps": """
        print(Box(x[:9]).kept.base[-1], as_strided(Box((x * 2)[:9]).kept, (99,), (8,)).sum())
    """,
    "arrays of the user's own class": """
        class Field:
            def __array__(self, dtype=None, copy=None): return x * 2
        print(np.asarray(Field()).sum(), np.negative(Field()).sum())
    """,
    "lazy iterables and keys": """
        print(list(map(kinds, {1: x * 2}.values())), list(map(np.ndarray.sum, iter([x * 3]))))
        print(max([x * 4], key=lambda y: 0).sum(), list(map(type, [x * 5])))
    """,
    "an arm that is seldom taken": """
        print([kinds(x * 2) if k == 999 else abs(k) + 1 for k in range(1000)][-1])
        print([k + 1 == 1000 and kinds(x * 2) for k in range(1000)][-1])
    """,
    "a stand-in for Numba": """
        def njit(f): return f
        @njit
        def mixed(rows): np.random.default_rng(0).shuffle(rows); return rows[:3, 0]
        print(mixed(large(200, 200)))
    """,
    "a new dtype": "x.dtype = complex; print(x.shape, (x * 2).sum())",
    "a fork after freezing": """
        global total
        def total(_): return float(x.sum())
        gc.freeze()
        with multiprocessing.get_context("fork").Pool(1) as pool: print(pool.map(total, [0]))
    """,
}


def script():
    cases = [
        f"def case(x):\n{textwrap.indent(textwrap.dedent(body), '    ')}\n"
        f"try: case(large())\nexcept Exception as error: print('failed', repr(error))\n"
        "print('end of case', flush=True)\n"
        for body in CASES.values()
    ]
    launches = "sys.modules['pyfuse_cl.stream'].tape_for(None).queue.commands.launches"
    return f"{HEAD}{''.join(cases)}if sys.argv[1:]: print({launches})"


@pytest.fixture(scope="module")
def printed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("libraries")
    (folder / "site-packages").mkdir()
    python = processes.python_in(folder)
    theirs = python("script.py", script=script(), **{"site-packages/library": LIBRARY})
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYFUSE_BREAK_EVEN", "20000")  # so that no line is left to NumPy
        ours = python(*OURS, "script.py", "count")
    assert ours.returncode == theirs.returncode == 0, ours.stderr + theirs.stderr
    *cases, launches = ours.stdout.split("end of case\n")
    assert int(launches) > len(CASES)
    return dict(zip(CASES, zip(cases, theirs.stdout.split("end of case\n"))))  # noqa: B905


@pytest.mark.parametrize("name", CASES)
def test_it_is_as_under_python(printed, name):
    ours, theirs = printed[name]
    assert ours == theirs and theirs and "failed" not in theirs


def test_with_the_import_alone_a_library_is_right_or_raises(python):
    script = """
        import copy, pickle, sys, pandas as pd
        np = __import__("importlib").import_module(sys.argv[1])
        x = np.arange(40_000.0) + 1
        rng, rows = np.random.default_rng(0), (x * 2).reshape(200, 200)
        print(len(pd.DataFrame({"a": x}).iloc[x * 2 > 9]), isinstance(x, pd.core.common.np.ndarray))
        print(np.lib.stride_tricks.as_strided((rows + 1)[0], (200,), (8 * 201,)).sum())
        copy.deepcopy(rng).shuffle(rows)
        print(rows[:3, 0])
        try:
            pickle.loads(pickle.dumps(rng)).shuffle(rows)
        except UserWarning:
            pass
        np.answer = 42
        print(len(set(rows[:, 0].tolist())), sys.modules["numpy"].answer)
    """
    ours = python("script.py", "pyfuse_cl.numpy", script=script)
    assert seen(ours) == seen(python("script.py", "numpy")) and ours.returncode == 0


PACKAGE = """
    import numpy as np
    def total(n):
        return (np.ones(n) * 2).sum()
"""
USES_IT = """
    import sys, pyfuse_cl as pf
    import package
    with pf.profile() as profile:
        print(package.total(10**6))
    print(profile.launches > 0)
"""


@pytest.mark.parametrize("how", ["option", "setting", "not at all"])
def test_an_included_package_is_the_users_code(python, tmp_path, monkeypatch, how):
    (tmp_path / "site-packages").mkdir()
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site-packages"), prepend=":")
    monkeypatch.setenv("PYFUSE_INCLUDE", "package" * (how == "setting"))
    files = {"script": USES_IT, "site-packages/package": PACKAGE}
    finished = python(*OURS, *["--include", "package"] * (how == "option"), "script.py", **files)
    assert seen(finished) == (0, f"2000000.0\n{how != 'not at all'}\n", "")


@pytest.mark.parametrize("name", ["nothing_of_this_name", "numpy", "json", "a-b"])
def test_what_cannot_be_included_is_named(python, name):
    finished = python(*OURS, "--include", name, "script.py", script="print(1)")
    assert seen(finished)[:2] == (2, "") and f"cannot include {name!r}" in finished.stderr


def test_what_pip_put_in_a_folder_of_the_users_choice_is_a_library(python, tmp_path):
    (tmp_path / "package-1.0.dist-info").mkdir()
    (tmp_path / "package-1.0.dist-info" / "RECORD").write_text("package.py,sha256=,1\n")
    finished = python(*OURS, "script.py", script=USES_IT, package=PACKAGE)
    assert seen(finished) == (0, "2000000.0\nFalse\n", "")
