"""Which variables and attributes a function's code can touch, read from its bytecode."""

from __future__ import annotations

import dis
import enum
import functools
import itertools
import re
from collections import defaultdict
from collections.abc import Sequence
from types import CodeType

_VARIABLES = frozenset(
    {"LOAD_GLOBAL", "LOAD_NAME", "LOAD_DEREF", "LOAD_CLASSDEREF"}
    | {"LOAD_FROM_DICT_OR_DEREF", "LOAD_FROM_DICT_OR_GLOBALS"}
)
_REBINDINGS = frozenset({"STORE_GLOBAL", "STORE_DEREF", "DELETE_GLOBAL", "DELETE_DEREF"})
_ATTRIBUTES = frozenset({"LOAD_ATTR", "LOAD_METHOD", "LOAD_SUPER_ATTR", "IMPORT_FROM"})
_CHANGES = frozenset({"STORE_ATTR", "DELETE_ATTR"})
_IGNORED = frozenset({"EXTENDED_ARG", "NOP", "PRECALL", "PUSH_NULL"})
BY_NAME = frozenset({"getattr", "hasattr", "setattr", "delattr"})
_REFLECTION = frozenset(
    {"vars", "dir", "__dict__", "__getattribute__", "attrgetter", "methodcaller"}
    | {"asdict", "astuple", "format_map", "__getstate__"}
)
_CONSTRUCTION = frozenset({"type", "__class__", "replace"})
_FORMATTED = re.compile(r"\.(\w+)(?=[^{}\s]{0,80}\})")  # as in "{0.rate}"


class Use(enum.Enum):
    READ = enum.auto()
    COMPARED = enum.auto()  # isinstance(x, name)
    COUNTED = enum.auto()  # name += 1
    ITEM_COUNTED = enum.auto()  # name[key] += 1
    APPENDED = enum.auto()  # name.append(item)


class NamesUsed:
    """Of a function, and of those defined inside it."""

    def __init__(self) -> None:
        # With each use of a variable go the attributes that are taken from it at once.
        self.globals: dict[str, set[tuple[Use, tuple[str, ...]]]] = defaultdict(set)
        self.cells: dict[str, set[tuple[Use, tuple[str, ...]]]] = defaultdict(set)
        self.attributes: set[tuple[str, Use]] = set()
        self.imports: set[str] = set()
        self.reflects = False  # It may touch attributes that it does not spell out.
        self.constructs = False  # It may call the class of any object that it meets.
        self.compares = False  # It may ask whether two such objects are equal.


@functools.lru_cache(maxsize=4096)
def names_used(code: CodeType) -> NamesUsed:
    found = NamesUsed()
    _add(found, code)
    found.constructs &= code.co_filename != "<string>" or code.co_name != "__eq__"  # a dataclass's
    return found


def _add(found: NamesUsed, code: CodeType) -> None:
    steps = [step for step in dis.get_instructions(code) if step.opname not in _IGNORED]
    # An augmented assignment loads and stores its target at one place in the source.
    stores = {
        (step.argval, step.positions)
        for step in steps
        if step.opname.startswith("STORE_") and step.positions and step.positions.end_col_offset
    }
    compared: set[int] = set()
    for at, step in enumerate(steps):
        name, kind = step.argval, step.opname
        if kind in _VARIABLES or kind in _ATTRIBUTES:
            use = Use.COMPARED if at in compared else _use(steps[at + 1 : at + 4])
            use = Use.COUNTED if (name, step.positions) in stores else use
            if name == "isinstance":
                compared.update(range(at + 1, at + 1 + len(_arguments(steps, at))))
            spelt = name in BY_NAME and _spells_name(_arguments(steps, at))
            if spelt:
                found.attributes.add((spelt, Use.READ))
            found.reflects |= name in _REFLECTION or (name in BY_NAME and not spelt)
            found.constructs |= name in _CONSTRUCTION and "DEREF" not in kind
        elif (kind in _REBINDINGS or kind in _CHANGES) and not _is_augmented(steps, at):
            use = Use.READ
        else:
            found.reflects |= kind == "MATCH_CLASS"
            equates = kind == "CONTAINS_OP" or (kind == "COMPARE_OP" and name in ("==", "!="))
            found.compares |= equates and not steps[at - 1].opname.endswith(("CONST", "SMALL_INT"))
            if kind == "IMPORT_NAME":
                found.imports.add("." * steps[at - 2].argval + name)
            continue
        if kind in _ATTRIBUTES or kind in _CHANGES:
            found.attributes.add((name, use))
        else:
            variables = found.cells if "DEREF" in kind else found.globals
            variables[name].add((use, _path(steps, at + 1)))
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            _add(found, constant)
        elif isinstance(constant, str):
            found.attributes.update([(own, Use.READ) for own in _FORMATTED.findall(constant)])


def _is_augmented(steps: Sequence[dis.Instruction], at: int) -> bool:
    before = steps[at - 2] if steps[at - 1].opname == "SWAP" else steps[at - 1]
    return before.opname == "BINARY_OP" and before.argrepr.endswith("=")


def _use(following: Sequence[dis.Instruction]) -> Use:
    if following and following[0].opname in _ATTRIBUTES and following[0].argval == "append":
        return Use.APPENDED
    if [(step.opname, step.arg) for step in following[1:]] == [("COPY", 2)] * 2:
        return Use.ITEM_COUNTED
    return Use.READ


def _path(steps: Sequence[dis.Instruction], start: int) -> tuple[str, ...]:
    end = start
    while end < len(steps) and steps[end].opname in ("LOAD_ATTR", "LOAD_METHOD"):
        end += 1
    return tuple(step.argval for step in steps[start:end])


def _arguments(steps: Sequence[dis.Instruction], callee: int) -> list[dis.Instruction]:
    """The steps up to the call, if they only load things. Otherwise none."""
    following = (steps[at] for at in range(callee + 1, len(steps)))
    loads = list(itertools.takewhile(_only_loads, following))
    call = steps[callee + 1 + len(loads)]
    items = sum(
        1 - (step.arg or 0) if step.opname == "BUILD_TUPLE" else step.opname != "LOAD_ATTR"
        for step in loads
    )
    return loads if call.opname == "CALL" and call.arg == items else []


def _only_loads(step: dis.Instruction) -> bool:
    return step.opname.startswith(("LOAD_", "BUILD_TUPLE")) and step.opname != "LOAD_METHOD"


def _spells_name(arguments: Sequence[dis.Instruction]) -> str:
    """The name, if `getattr` or its like is given a constant."""
    rest = list(itertools.dropwhile(lambda step: step.opname == "LOAD_ATTR", arguments[1:]))
    if rest and rest[0].opname == "LOAD_CONST" and isinstance(rest[0].argval, str):
        return rest[0].argval if len(rest) == 1 or rest[1].opname != "LOAD_ATTR" else ""
    return ""
