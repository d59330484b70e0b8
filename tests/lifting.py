"""Runs a program plainly and with its loops lifted at once, and compares all that is left."""

import contextlib
import dataclasses
import io
import math
import random
import traceback
import types
import warnings
from collections import deque
from typing import NamedTuple

import numpy as np

from pyfuse_cl.hybrid.policy import NEVER, the_policy
from pyfuse_cl.loops.limits import limits
from pyfuse_cl.loops.records import ledger
from pyfuse_cl.loops.sites import Site
from pyfuse_cl.scripting.rewriting import compiled

AT_ONCE = {"short": 0, "hot": 0, "worthwhile": 0, "patience": None, "loss": math.inf}
HEADER = "import cmath, math, random\nimport numpy as np\n"
PATH = "/a/script.py"


class Names(dict):
    """A function's variables."""


class Outcome(NamedTuple):
    state: dict
    sites: list

    @property
    def ways(self):
        """Turns in kernels, by how they ran."""
        found = {}
        for site in self.sites:
            for way, turns in site.lifted.ways.items() if site.lifted else ():
                found[way.partition(" on ")[0]] = found.get(way.partition(" on ")[0], 0) + turns
        return found

    @property
    def turns(self):
        return sum(self.ways.values())

    @property
    def is_wholly_lifted(self):
        """Whether no turn of the last outermost loop stopped its kernel."""
        site = min([x for x in self.sites if x.rank], key=lambda x: (x.rank, -x.line.number))
        assert not site.reason, str(site.reason)
        return bool(site.lifted and site.lifted.ways)

    @property
    def reasons(self):
        return [str(site.reason) for site in self.sites if site.reason]


@contextlib.contextmanager
def limited(**changes):
    before = dataclasses.asdict(limits)
    vars(limits).update(changes)
    try:
        yield
    finally:
        vars(limits).update(before)


def _frozen(x, seen, arrays):
    """Types, bits, layouts, and which names are one object."""
    if hasattr(x, "to_numpy"):
        x = x.to_numpy()
    if isinstance(x, np.ndarray | list | dict | set | deque) or type(x).__module__ == "program":
        if id(x) in seen:
            return "the same as", seen[id(x)][0]
        seen[id(x)] = len(seen), x
    if isinstance(x, np.ndarray):
        shares = [n for n, other in enumerate(arrays) if np.shares_memory(x, other)]
        arrays.append(x)
        strides = [step for n, step in zip(x.shape, x.strides, strict=True) if n > 1 and x.size]
        return x.dtype.str, x.shape, repr(x.tolist()), strides, shares, x.flags.writeable
    if isinstance(x, list | tuple | set | deque):
        return type(x).__name__, [_frozen(item, seen, arrays) for item in x]
    if isinstance(x, Names):
        return _frozen_names(x, seen, arrays)
    if isinstance(x, dict):
        return type(x).__name__, _frozen(list(x.items()), seen, arrays)
    if isinstance(x, np.random.Generator):
        return repr(x.bit_generator.state)
    if isinstance(x, type | types.FunctionType | types.ModuleType):
        return x.__name__
    if type(x).__module__ == "program":
        return _frozen_names(vars(x), seen, arrays)
    return repr(x) if np.isscalar(x) or x is None else type(x).__name__


def _frozen_names(names, seen, arrays):
    """Their order may differ."""
    return {name: _frozen(names[name], seen, arrays) for name in sorted(names)}


def outcome_of(code):
    scope, printed, raised = {"__name__": "program", "__Names": Names}, io.StringIO(), None
    np.random.seed(1)
    random.seed(1)
    with contextlib.redirect_stdout(printed), warnings.catch_warnings(action="ignore"):
        try:
            exec(code, scope)
        except Exception as error:
            frames = [
                x for x in traceback.walk_tb(error.__traceback__) if x[0].f_code.co_filename == PATH
            ]
            if frames[-1][0].f_code.co_name == "<module>" and not frames[-1][1]:
                raise
            raised = repr(error), [line for _, line in frames]
            scope["frames"] = [Names(frame.f_locals) for frame, _ in frames[1:]]
            if any(
                "pyfuse_cl/loops" in x.filename for x in traceback.extract_tb(error.__traceback__)
            ):
                raise
    names = {name: x for name, x in scope.items() if not name.startswith("__")}
    state = _frozen_names(names, {}, [])
    state["(raised)"], state["(printed)"] = raised, printed.getvalue()
    legacy = np.random.get_state()
    state["(generators)"] = (
        hash((random.getstate()[1], legacy[1].tobytes())),
        random.getstate()[2],
        legacy[2:],
    )
    return Outcome(state, [x for x in scope.values() if type(x) is Site] + _given_up(scope))


def _given_up(scope):
    return [site for site in ledger.hot if site.scope is scope and not site.is_on]


def as_python(source):
    return outcome_of(compile(HEADER + source, PATH, "exec"))


def lifted(source, expected=None, **changes):
    """Asserts that nothing differs from Python's run."""
    expected = expected or as_python(source)
    ledger.claim = (0, 0), 0.0
    policy = the_policy()
    break_even, policy.break_even = policy.break_even, NEVER  # A device rounds in its own way.
    try:
        with limited(**AT_ONCE | changes):
            found = outcome_of(compiled(HEADER + source, PATH))
    finally:
        policy.break_even = break_even
    assert_same(found, expected, source, changes)
    return found


def assert_same(found, expected, source, changes):
    for name in expected.state | found.state:
        ours, theirs = found.state.get(name), expected.state.get(name)
        assert ours == theirs, (
            f"{name}, with {changes}:\n{ours}\nand not\n{theirs}\nafter\n{source}"
        )
