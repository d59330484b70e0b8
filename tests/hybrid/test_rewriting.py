"""Rewritten code means what it did, watched or quiet, and soon runs as it was written."""

import sys
from pathlib import Path

import lifting
import pytest
from processes import OURS, seen

from pyfuse_cl.originals import TABLE_PREFIX, original_code
from pyfuse_cl.scripting import blocks
from pyfuse_cl.scripting.rewriting import compiled

LANGUAGE = '''
"""A docstring."""
import asyncio, collections, dataclasses, enum, sys
log = []
def note(x):
    log.append(x)
    return x
class Base:
    def size(self): return 1
@dataclasses.dataclass
class Point(Base):
    "Its docstring."
    x: int = note(1) + 1
    ys: list = dataclasses.field(default_factory=lambda: [k * 2 for k in range(3) if k % 2 == 0])
    def size(self):
        self.__hidden = 1
        self.__hidden += super().size()
        return self.__hidden + len(locals())
class Colour(enum.Enum):
    RED = 1 + len("a")
def numbers(n):
    got = yield n + 1
    yield from (got * k for k in range(n))
async def later(x):
    return [await asyncio.sleep(0, x + k) for k in range(2)][-1] * 2
def stops():
    return next(iter(map(int, "")))
def turn(k):
    table, point, same = {"a": [1, 2, 3]}, Point(), [0]
    alias = same
    same += [k]
    table[note("a")][note(0) : note(2)] += [note(k)]
    note(point).x **= note(2)
    del table["a"][0]
    first, *rest = table["a"]
    total: int = first if 0 else (y := k + 1) + y
    items = numbers(2)
    found = [next(items), items.send(k), *items, alias is same, k is not total, 1 < k + 2 < 9]
    match table["a"][-1] + k:
        case int(n) if n % 2 == 0: found += [f"{n + 1=:>{2 + 2}}"]
        case _: found.append("%d" % (k - 1))
    try:
        stops()
    except StopIteration as error:
        found.append(error.__traceback__.tb_lineno)
    with memoryview(b"abc")[k % 2 :] as view:
        found += [view[0], eval("k + 1"), collections.namedtuple("T", "a").__module__]
    return found, table, point, point.size(), {a: b for a in "ab" for b in [k + 1]}, total
first = [asyncio.run(later(3)), __doc__, Point.__doc__, Colour.RED.value, log]
results = first, [turn(k) for k in range(150)]
'''


def executed(code):
    names = {"__name__": "__main__"}
    exec(code, names)
    return names


def test_the_language_means_what_it_did():
    ours, theirs = executed(compiled(LANGUAGE, "a.py")), executed(compile(LANGUAGE, "a.py", "exec"))
    assert repr(ours["results"]) == repr(theirs["results"])
    flags = [type(value) for name, value in ours.items() if name.startswith(TABLE_PREFIX)]
    assert bool in flags and blocks.Block in flags


def test_a_loop_with_no_large_array_soon_calls_nothing_of_ours():
    source = """if True:
        import math, numpy as np
        def work(turns):
            x = np.zeros(3)
            for k in range(turns):
                x[k % 3] += math.sqrt(k) * np.dot(x, x).clip(0, 1)
    """
    work, calls = executed(compiled(source, "a.py"))["work"], {}
    for turns in (blocks.PATIENCE, 100 * blocks.PATIENCE):
        made = []
        sys.setprofile(lambda frame, event, _, made=made: made.append(frame.f_code.co_filename))
        with lifting.limited(hot=1e6):
            work(turns)
        sys.setprofile(None)
        ours = [path for path in made if "pyfuse_cl" in path]
        timing = sum(Path(path).parent.name == "loops" for path in ours)
        calls[turns] = len(ours) - timing
    assert calls[100 * blocks.PATIENCE] <= calls[blocks.PATIENCE] > 0
    assert timing < turns / 2  # The loop is timed in chunks that grow.


def test_each_function_still_has_its_original():
    source = "fs = [lambda x: x + 1, lambda x: x * 2]\ndef outer():\n return lambda y: y[0]"
    ours, theirs = executed(compiled(source, "a.py")), executed(compile(source, "a.py", "exec"))
    for function, wanted in zip(*[[*x["fs"], x["outer"]] for x in (ours, theirs)], strict=True):
        assert function.__code__ != wanted.__code__
        assert original_code(function.__code__, ours) == wanted.__code__


def test_deep_recursion_beside_a_large_array_takes_no_more_stack(python):
    script = """
        import sys, numpy as np
        sys.setrecursionlimit(10**6)
        def down(x, n):
            return x if not n else down(x, n - 1)
        print(down(np.ones(10**6), 100_000).sum())
    """
    assert seen(python(*OURS, "script.py", script=script)) == (0, "1000000.0\n", "")


@pytest.mark.parametrize(
    "start", ["exec(open('helper.py').read(), {'__name__': 'a'})", "runpy.run_path('helper.py')"]
)
def test_a_file_that_the_script_runs_is_rewritten_too(python, start):
    script = f"""
        import runpy, pyfuse_cl as pf
        with pf.profile() as counts:
            {start}
        print(counts.launches > 0 and counts.bytes_to_host == 8)
    """
    helper = "import numpy as np\ndef made(): return np.ones(10**6) * 2\nprint(made().sum() / 2)"
    finished = python(*OURS, "script.py", script=script, helper=helper)
    assert seen(finished) == (0, "1000000.0\nTrue\n", "")


def test_jit_replays_the_users_functions(python):
    script = """
        import pyfuse_cl as pf
        rate = [2]
        def scaled(x):
            return x * rate[0] + 1
        fast = pf.jit(lambda x: scaled(x) - 1)
        with pf.profile() as counts:
            for rate[0] in (2, 2, 2, 3, 3):
                print(float(fast(pf.ones(8))[0]))
        print(dict(counts._record.not_replayed))
    """
    ours = python(*OURS, "script.py", script=script)
    assert seen(ours) == seen(python("script.py")) and ours.returncode == 0
