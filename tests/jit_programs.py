"""Random functions with captured state that changes, each compared with itself unjitted."""

import collections
import dataclasses
import enum
import functools
import operator
import random
import types

import numpy as np

import pyfuse_cl as pf

KINDS = {
    "array": lambda n: pf.asarray([n, n + 1.0]),
    "numpy": lambda n: np.array([n, n + 1.0]),
    "number": lambda n: n + 0.5,
}


def counted(function):
    """The jitted function, and a counter of the times that its Python ran."""
    runs = collections.Counter()

    def body(*args, **kwargs):
        runs["python"] += 1
        return function(*args, **kwargs)

    return pf.jit(body), runs


def _attribute(holder, owner=None):
    return lambda: holder.w, functools.partial(setattr, owner or holder, "w")


def _item(holder, key):
    return lambda: holder[key], functools.partial(operator.setitem, holder, key)


def _variable(value):
    def store(new):
        nonlocal value
        value = new

    return lambda: value, store


def _global(value):
    names = {"w": value}
    return eval("lambda: w", names), functools.partial(operator.setitem, names, "w")


def _module(value):
    module = types.ModuleType("settings")
    module.w = value
    return _attribute(module)


def _inherited(value):
    base = type("Base", (), {"w": value})
    return _attribute(type("Model", (base,), {})(), base)


def _slot(value):
    holder = type("Slotted", (), {"__slots__": ("w",)})()
    holder.w = value
    return _attribute(holder)


def _property(value):
    read, store = _variable(value)
    return _attribute(type("Model", (), {"w": property(lambda _: read())})())[0], store


def _dynamic(value):
    holder, name = types.SimpleNamespace(w0=value), "w"
    return lambda: getattr(holder, name + "0"), functools.partial(setattr, holder, "w0")


def _fallback(value):
    class Lookup:
        def __getattr__(self, name):
            return self.table[name]

    holder = Lookup()
    holder.table = {"w": value}
    return lambda: holder.w, _item(holder.table, "w")[1]


def _record(value):
    return _attribute(dataclasses.make_dataclass("Record", ["w"])(value))


def _ring(value):
    ring = collections.deque([value], maxlen=2)
    return lambda: ring[-1], ring.append


def _default(value):
    def read(box=[value]):  # noqa: B006
        return box[0]

    return read, _item(read.__defaults__[0], 0)[1]


def _bound(value):
    table = {"w": value}
    return functools.partial(table.get, "w"), _item(table, "w")[1]


def _cached(value, size):
    table = functools.lru_cache(size)(dict)
    table()["w"] = value

    def store(new):
        table()["w"] = new

    return lambda: table()["w"], store


def _fetched(value, fetcher):
    holder = types.SimpleNamespace(w=value)
    fetch = fetcher("w")
    return lambda: fetch(holder), _attribute(holder)[1]


def _by_alias(name, fetch=getattr):
    return lambda holder: fetch(holder, name)


def _member(value):
    choices = enum.Enum("Choices", {"FIRST": [0]})
    choices.FIRST.value[0] = value
    return lambda: choices["FIRST"].value[0], _item(choices.FIRST.value, 0)[1]


def _built_in(value):
    names = {"w": value}
    return eval("lambda: w", {"__builtins__": names}), _item(names, "w")[1]


HOLDERS = {
    "variable": _variable,
    "global": _global,
    "module": _module,
    "attribute": lambda value: _attribute(types.SimpleNamespace(w=value)),
    "inherited": _inherited,
    "slot": _slot,
    "property": _property,
    "getattr": _dynamic,
    "__getattr__": _fallback,
    "dataclass": _record,
    "list": lambda value: _item([0, value], 1),
    "dict": lambda value: _item({"w": value}, "w"),
    "UserDict": lambda value: _item(collections.UserDict(w=value), "w"),
    "deque": _ring,
    "default": _default,
    "bound method": _bound,
    "attrgetter": lambda value: _fetched(value, operator.attrgetter),
    "alias of getattr": lambda value: _fetched(value, _by_alias),
    "enumeration": _member,
    "built-in": _built_in,
    "cache": lambda value: _cached(value, None),
    "lru_cache": lambda value: _cached(value, 4),
}
"""Each takes a first value, and gives a function that reads the state and one that replaces it."""


def _reading(place, _):
    read = place[0]
    return lambda x: x + read()


def _updating(place, _):
    read = place[0]

    def statement(x):
        if isinstance(own := read(), pf.Array):
            own += x
        return x

    return statement


def _rebinding(place, _):
    read, store = place

    def statement(x):
        store(read() + 1)
        return x

    return statement


def _keeping(place, _):
    store = place[1]

    def statement(x):
        store(x)
        return x + 1

    return statement


def _swapping(place, other):
    def statement(x):
        first, second = place[0](), other[0]()
        place[1](second), other[1](first)
        return x + first

    return statement


_STATEMENTS = [_reading] * 5 + [_updating] * 2 + [_rebinding, _keeping, _swapping]


def outcomes(seed, wrap):
    """The results of a function's calls, between which its state may change, and that state."""
    draw = random.Random(seed)

    def value():
        return KINDS[draw.choice(list(KINDS))](draw.randrange(9))

    places = [HOLDERS[draw.choice(list(HOLDERS))](value()) for _ in range(3)]
    statements = [
        draw.choice(_STATEMENTS)(*draw.sample(places, 2)) for _ in range(draw.randint(1, 3))
    ]

    @wrap
    def function(x):
        for statement in statements:
            x = statement(x)
        return x + 0

    found, replaced = [], []
    for _ in range(14):
        found.append(function(KINDS["array"](draw.randrange(9))))
        (read, store), chance = draw.choice(places), draw.random()
        if chance < 0.15:
            replaced.append(read())  # An old array that lives on is the harder case.
            store(value())
        elif chance < 0.3 and not isinstance(read(), float):
            read()[0] = draw.randrange(9)
    return [np.asarray(x).tolist() for x in (*found, *(read() for read, _ in places), *replaced)]


def differences(seed):
    pairs = zip(outcomes(seed, pf.jit), outcomes(seed, lambda function: function), strict=True)
    return [(at, got, wanted) for at, (got, wanted) in enumerate(pairs) if got != wanted]
