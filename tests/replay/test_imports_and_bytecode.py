"""However a function gets at a module's state, and whichever Python compiled it, it is fresh."""

import dis
import sys
import textwrap
import types

import pytest

import pyfuse_cl as pf
from pyfuse_cl.replay import bytecode, opcodes

FOLLOWED = [
    "from plant.settings import rate; return rate",
    "from plant.settings import rate as own; return own",
    "global rate; from plant.settings import rate; return rate",
    "from plant.settings import rate; return (lambda: rate)()",
    "from plant.settings import rate; rate += 1; return rate - 1",
    "from plant import settings; return settings.rate",
    "import plant.settings; return plant.settings.rate",
    "import plant.settings as own; return own.rate",
    "from .settings import rate; return rate",
    "from . import settings; return settings.rate",
    "from plant import unlisted; return unlisted.rate",
    "from plant.dynamic import speed; return speed",
    "import plant.dynamic as own; return own.speed",
    "from plant.classy import speed; return speed",
    "def inner():\n    from plant.settings import rate\n    return rate\nreturn inner()",
    "class Own:\n    from plant.settings import rate\nreturn Own.rate",
]
NOT_FOLLOWED = [
    "import importlib; return importlib.import_module('plant.settings').rate",
    "return __import__('plant.settings').settings.rate",
    "import sys; return sys.modules['plant.settings'].rate",
    "from sys import modules; return modules.get('plant.settings').rate",
    "return globals()['hidden'].rate",
    "return (lambda: 0).__globals__['hidden'].rate",
    "try:\n    from ...nowhere import rate\nexcept ImportError:\n    from .settings import rate\n"
    "return rate",
]


@pytest.fixture
def install(monkeypatch):
    """A function that makes a package anew, and gives its module of settings."""

    def module(name, **attributes):
        made = types.ModuleType(name)
        vars(made).update(attributes)
        monkeypatch.setitem(sys.modules, name, made)
        return made

    def install():
        settings = module("plant.settings", rate=1)

        def speed(name):
            if name != "speed":
                raise AttributeError(name)
            return settings.rate

        class Classy(types.ModuleType):
            speed = property(lambda _: settings.rate)

        dynamic = module("plant.dynamic", __getattr__=speed)
        module("plant.classy").__class__ = Classy
        module("plant", settings=settings, dynamic=dynamic, __path__=[])
        monkeypatch.setitem(sys.modules, "plant.unlisted", settings)
        return settings

    return install


def scaled_by(body, prelude=""):
    names = {"__name__": "plant.model", "__package__": "plant"}
    exec(f"{prelude}\ndef read():\n{textwrap.indent(body, '    ')}", names)
    return pf.jit(eval("lambda x: x * read()", names)), names


def is_replayed(step, x):
    with pf.profile() as profile:
        step(x)
    return not profile._record.not_replayed


@pytest.mark.parametrize("body", FOLLOWED + NOT_FOLLOWED)
def test_a_module_that_is_changed_or_replaced_is_never_stale(body, install):
    (step, names), x = scaled_by(body), pf.asarray([1.0, 2.0])
    for rates in ((2, 3), (4,)):
        settings = names["hidden"] = install()
        for settings.rate in rates:
            assert [step(x).tolist() for _ in range(4)] == [[settings.rate, 2 * settings.rate]] * 4
    assert is_replayed(step, x) == (body in FOLLOWED)


@pytest.mark.skipif(sys.version_info < (3, 15), reason="needs lazy imports")
@pytest.mark.parametrize(
    ("prelude", "body"),
    [
        ("lazy import plant.settings", "return plant.settings.rate"),
        ("lazy from plant import settings", "return settings.rate"),
    ],
)
def test_a_lazy_import_is_followed(prelude, body, install):
    settings, (step, _), x = install(), scaled_by(body, prelude), pf.asarray([1.0, 2.0])
    for settings.rate in (1, 1, 1, 3, 3, 3):
        assert step(x).tolist() == [settings.rate, 2 * settings.rate]
    assert is_replayed(step, x)


@pytest.mark.parametrize(
    "body",
    [
        "a, b = 1, 2; return 1 + isinstance(Made(a, b), Made)",
        "c = True; return 1 + (state == (other if c else 0))",
        "t = [0, 0, 0]; t[len(log)] += 1; return t[1] + 1",
        "t = [0, 0, 0]; t[log.__len__()] += 1; return t[1] + 1",
    ],
)
def test_code_that_only_looks_like_an_unread_use_is_followed(body):
    prelude = """if True:
        import types
        state, other, log = types.SimpleNamespace(k=0), types.SimpleNamespace(k=1), []
        class Made:
            def __new__(cls, a, b):
                return object.__new__(cls) if state.k else None
    """
    (step, names), x = scaled_by(body, prelude), pf.asarray([1.0, 2.0])
    assert [step(x).tolist() for _ in range(3)] == [[1, 2]] * 3
    names["state"].k = 1
    names["log"].append(0)
    assert step(x).tolist() == [2, 4]


def test_an_unknown_instruction_stops_the_replay(monkeypatch):
    monkeypatch.setattr(bytecode, "KNOWN", opcodes.KNOWN - {"UNARY_NEGATIVE"})
    step, x = pf.jit(lambda x: -x), pf.asarray([1.0, 2.0])
    with pf.profile() as profile:
        assert [step(x).tolist() for _ in range(3)] == [[-1, -2]] * 3
    bytecode.names_used.cache_clear()
    assert sum(profile._record.not_replayed.values()) == 3
    assert "UNARY_NEGATIVE" in str(profile)


@pytest.mark.skipif(sys.version_info >= (3, 16), reason="a later Python may have more")
def test_every_instruction_that_a_function_can_have_is_known():
    names = {name for name, number in dis.opmap.items() if number < 256}
    names.update(getattr(dis, "_intrinsic_1_descs", ()), getattr(dis, "_intrinsic_2_descs", ()))
    names = {name.removeprefix("INTRINSIC_") for name in names if "INSTRUMENTED" not in name}
    internal = {"CACHE", "RESERVED", "INTERPRETER_EXIT", "EXIT_INIT_CHECK", "ENTER_EXECUTOR"}
    internal |= {"TRACE_RECORD", "1_INVALID", "2_INVALID", "CALL_INTRINSIC_1", "CALL_INTRINSIC_2"}
    of_modules = {"IMPORT_STAR", "PRINT", "PRINT_EXPR"}
    assert not names - opcodes.KNOWN - opcodes.SPELLINGS.keys() - internal - of_modules
