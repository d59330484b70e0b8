"""Translates the making of instances, dicts and sets, and the methods of the last two."""

from __future__ import annotations

import abc
import ast
import dataclasses
import inspect
from typing import Any

from pyfuse_cl.loops import containers, library, mappings, reader, scalars
from pyfuse_cl.loops.functions import INTRINSICS
from pyfuse_cl.loops.inputs import StartAgainError, is_plain_class
from pyfuse_cl.loops.members import Members
from pyfuse_cl.loops.values import NONE, Stored, UnsupportedError, Value, known, tuple_of

_VIEWS = {"keys": ["_keys"], "values": ["_values"], "items": ["_keys", "_values"]}


def is_makeable(kind: Any) -> bool:
    is_plain = type(kind) in (type, abc.ABCMeta) and is_plain_class(kind)
    return is_plain and kind not in INTRINSICS and not inspect.isabstract(kind)


class Objects(Members):
    def instance(self, kind: type, arguments: list[Value], options: dict[str, Value]) -> Value:
        for hook in ("__new__", "__del__"):
            self.stop_if(self.has_method(kind, hook), f"a class with `{hook}`")
        if kind not in self.lessons.records:
            self.lessons.records.add(kind)
            raise StartAgainError
        arguments = [self.kept(x) for x in arguments]
        options = {name: self.kept(x) for name, x in options.items()}
        found = containers.new_record(self, kind, kind)
        place, initializer = self.inherited("__init__", kind)
        if place is None:
            self.stop_if(bool(arguments or options), "those arguments")
        elif _is_of_dataclass(initializer, kind):
            self.reader.guard(self.reader.step(reader.item_of, *place))
            self._fill_dataclass(found, inspect.signature(initializer), arguments, options)
        else:
            result = self.call(self._class_attribute("__init__", kind, found), arguments, options)
            self.stop_if(result != NONE, "an `__init__` that returns something")
        return found

    def _fill_dataclass(
        self, x: Stored, signature: Any, arguments: list[Value], options: dict[str, Value]
    ) -> None:
        """Its `__init__` has no source."""
        try:
            given = signature.bind(x, *arguments, **options).arguments
        except TypeError:
            raise UnsupportedError("those arguments") from None
        fields = dataclasses.fields(x.kind)
        is_plain = [field.name for field in fields] == list(signature.parameters)[1:]
        self.stop_if(not is_plain, "a dataclass whose fields are not its arguments")
        for field in fields:
            value = given.get(field.name)
            if value is None:
                name = "default_factory" if field.default is dataclasses.MISSING else "default"
                step = self.reader.step(reader.attribute_of, self.pinned(field).step or 0, name)
                value = self.named_at(step)
                value = value if name == "default" else self.call(value, [], {})
            self.set_attribute(field.name, value, x)
        self.special("__post_init__", x)

    def of_super(self, name: str, arguments: list[Value]) -> Value:
        """`super(*arguments).name`."""
        step = self.scope_.function
        if not arguments and step and (code := self.reader.found[step].__code__).co_argcount:
            arguments = [self._of_Name(ast.Name(n)) for n in ("__class__", code.co_varnames[0])]
        self.stop_if(len(arguments) != 2, "`super` here")
        owner, x = arguments
        kind = x.kind if isinstance(x, Stored) else type(getattr(x, "item", None))
        after = self.fixed(owner)
        self.stop_if(not is_plain_class(kind) or after not in kind.__mro__, "`super` here")
        if name == "__init__" and self.inherited(name, kind, after)[0] is None:
            return self.pinned(library.python.nothing)
        return self._class_attribute(name, kind, x, after)

    def table(self, kind: Any, *arguments: Value) -> Stored:
        """An empty one."""
        family = containers.new_family(self, kind)
        self.lessons.tables.add(family)
        found = containers.new_record(self, family, kind)
        self.special("__init__", found, *arguments)
        return found

    def dict_of(self, pairs: list[tuple[Value, Value]]) -> Value:
        family = containers.new_family(self, dict)
        if not pairs and not self.lessons.fields.get(family):
            self.lessons.tables.add(family)
        found = containers.new_record(self, family, dict)
        names = [containers.field_name(self, found, key) for key, _ in pairs]
        if not pairs or None in names:
            containers.as_table(self, found)
            self.special("__init__", found)
        else:
            keys = tuple_of(map(known, dict.fromkeys(names)))
            containers.set_attribute(self, found, mappings.KEYS, keys)
        for name, (key, value) in zip(names, pairs, strict=True):
            if None in names:
                self.special("__setitem__", found, key, value)
            else:
                containers.set_attribute(self, found, str(name), value)
        return found

    def _of_Dict(self, node: ast.Dict) -> Value:
        self.stop_if(None in node.keys, "`**` in a dict")
        nodes: Any = [x for pair in zip(node.keys, node.values, strict=True) for x in pair]
        values = [self.kept(self.value(x)) for x in nodes]
        return self.dict_of(list(zip(values[::2], values[1::2], strict=True)))

    def _of_DictComp(self, node: ast.DictComp) -> Value:
        return self._of_ListComp(node, "dict")

    def _of_SetComp(self, node: ast.SetComp) -> Value:
        return self.call(self.pinned(set), [self._of_ListComp(node)], {})

    def _of_Set(self, node: ast.Set) -> Value:
        self.stop_if(len(node.elts) > 2, "a long set display")  # which Python may fill at once
        return self.call(self.pinned(set), [self._of_Tuple(node)], {})

    def call_of_mapping(
        self, name: str, x: Value, arguments: list[Value], options: dict[str, Value]
    ) -> Value:
        if name == "get" and len(arguments) in (1, 2) and not options:
            key, default = (*map(self.kept, arguments), NONE)[:2]
            if self.is_fixed_key(x, key):
                is_there = scalars.truth(self.has_key(x, key))
                return self.choose(
                    [(is_there, lambda: self.subscript(False, x, key)), (True, lambda: default)]
                )
        table = containers.as_table(self, x)
        if name in _VIEWS and not arguments and not options:
            return containers.entries(self, table, *_VIEWS[name])
        inner = self.as_instance(table)
        return self.call(self._class_attribute(name, inner.kind, inner), arguments, options)


def _is_of_dataclass(initializer: Any, kind: type) -> bool:
    code = getattr(initializer, "__code__", None)
    is_own = "__dataclass_fields__" in vars(kind) and vars(kind).get("__init__") is initializer
    return is_own and code is not None and code.co_filename == "<string>"
