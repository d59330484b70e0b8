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

from pyfuse_cl.replay.opcodes import ATTRIBUTES, CHANGES, KNOWN, REBINDINGS, VARIABLES, steps_of

_PATH_STEPS = ("LOAD_ATTR", "LOAD_METHOD")
BY_NAME = frozenset({"getattr", "hasattr", "setattr", "delattr"})
_REFLECTION = frozenset(
    {"vars", "dir", "__dict__", "__getattribute__", "attrgetter", "methodcaller"}
    | {"asdict", "astuple", "format_map", "__getstate__"}
)
_SCOPES = frozenset({"__globals__", "__closure__", "f_globals", "f_locals"})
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
        self.imports: set[tuple[str, tuple[str, ...]]] = set()  # a module, and what `from` takes
        self.obstacle = ""  # why these may not be all that it touches
        self.reflects = False  # It may touch attributes that it does not spell out.
        self.constructs = False  # It may call the class of any object that it meets.
        self.compares = False  # It may ask whether two such objects are equal.


@functools.lru_cache(maxsize=4096)
def names_used(code: CodeType) -> NamesUsed:
    found = NamesUsed()
    _add(found, code)
    for scope in _SCOPES.intersection([attribute for attribute, _ in found.attributes]):
        found.obstacle = f"it looks in `{scope}`"
    found.constructs &= code.co_filename != "<string>" or code.co_name != "__eq__"  # a dataclass's
    return found


def _add(found: NamesUsed, code: CodeType) -> None:
    steps = list(steps_of(code))
    # An augmented assignment loads and stores its target at one place in the source.
    stores = {
        (step.argval, step.positions)
        for at, step in enumerate(steps)
        if step.opname.startswith("STORE_") and _is_augmented(steps, at)
        if step.positions and step.positions.end_col_offset
    }
    compared: set[int] = set()
    for at, step in enumerate(steps):
        name, kind = step.argval, step.opname
        if kind not in KNOWN:
            found.obstacle = f"its code has the instruction {kind}, which jit does not know"
        if kind in VARIABLES or kind in ATTRIBUTES:
            use = Use.COMPARED if at in compared else _use(steps[at + 1 : at + 4])
            use = Use.COUNTED if (name, step.positions) in stores else use
            if name == "isinstance":
                compared.update(range(at + 1, at + 1 + len(_arguments(steps, at))))
            spelt = name in BY_NAME and _spells_name(_arguments(steps, at))
            if spelt:
                found.attributes.add((spelt, Use.READ))
            found.reflects |= name in _REFLECTION or (name in BY_NAME and not spelt)
            found.constructs |= name in _CONSTRUCTION and "DEREF" not in kind
        elif (kind in REBINDINGS or kind in CHANGES) and not _is_augmented(steps, at):
            use = Use.READ
        else:
            found.reflects |= kind == "MATCH_CLASS"
            equates = kind == "CONTAINS_OP" or (kind == "COMPARE_OP" and name in ("==", "!="))
            if equates and (steps[at - 1].opname != "LOAD_CONST" or step.is_jump_target):
                found.compares = True
            if kind == "IMPORT_NAME":
                level, taken = steps[at - 2].argval, steps[at - 1].argval
                found.imports.add(("." * level + name, taken if type(taken) is tuple else ()))
            continue
        if kind in ATTRIBUTES or kind in CHANGES:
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
    if following and following[0].opname in _PATH_STEPS and following[0].argval == "append":
        return Use.APPENDED
    if [(step.opname, step.arg) for step in following[1:]] == [("COPY", 2)] * 2:
        is_key = following[0].opname in VARIABLES | {"LOAD_CONST", "LOAD_FAST"}
        return Use.ITEM_COUNTED if is_key else Use.READ
    return Use.READ


def _path(steps: Sequence[dis.Instruction], start: int) -> tuple[str, ...]:
    end = start
    while end < len(steps) and steps[end].opname in _PATH_STEPS:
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
