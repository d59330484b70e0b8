"""The hooks that templates call to compute and store expressions at one point of a loop."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from pyfuse_cl.codegen.frame import Frame
from pyfuse_cl.codegen.memory import Place
from pyfuse_cl.codegen.spelling import (
    converted,
    lane,
    literal,
    register_type,
    unless_power_of_two,
    unsigned_like,
)
from pyfuse_cl.fusion.expression import Expression, Lookup, Term, reachable
from pyfuse_cl.fusion.index import Atom, Division, Index, Terms, Unrolled, Variable, uses_of
from pyfuse_cl.fusion.kernel import Store, roots_of
from pyfuse_cl.fusion.schedule import aligned, store_runs
from pyfuse_cl.ops import OPS
from pyfuse_cl.promotion import BOOL, FLOAT32, FLOAT64, DType

_EARLY_LOADS = 6  # each holds registers until it is used
Named = Expression | Atom | Terms


@dataclass(frozen=True)
class Lanes:
    """Lane `k` of a vector is the point at `variable + k * spacing`."""

    variable: Variable
    width: int
    spacing: str | None = None  # None: neighbours, starting at a multiple of the width


class Scope:
    """A block of C, and what has a name in it. Each hook returns the statements to put there."""

    def __init__(self, frame: Frame, serial_loop: Callable[[Scope, Expression], str]) -> None:
        self.frame = frame
        self.lanes: Lanes | None = None
        self.opening = ""  # declares this block's loop variables
        self._serial_loop = serial_loop
        self._names: dict[Named, str] = {}
        self._counters: dict[Variable, str] = {}
        self._lines: list[str] = []

    def inside(self, values: Mapping[Variable, str], lanes: Lanes | None = None) -> Scope:
        """A nested block, in which these variables have these values."""
        child = Scope(self.frame, self._serial_loop)
        if lanes and lanes.width > 1:
            child.lanes = lanes
        elif self.lanes and self.lanes.variable not in values:  # a nested loop may reuse it
            child.lanes = self.lanes
        rebound = uses_of(values)
        child._names = {key: name for key, name in self._names.items() if not _uses(key) & rebound}
        child._counters = dict(self._counters)
        for variable, value in values.items():
            child._counters[variable] = child._define("i", self.frame.index_dtype, 1, value)
        child.opening = child._take()
        return child

    def __contains__(self, expression: Expression) -> bool:
        return expression in self._names

    def bind(self, expression: Expression, name: str) -> str:
        """Say that the template has computed an expression itself."""
        self._names[expression] = name
        return ""

    def define(self, expression: Expression, value: str) -> str:
        """`bind`, to a value that should be worked out only once."""
        width = self.width_of(expression.uses)
        self._names[expression] = self._define("v", expression.dtype, width, value)
        return self._take()

    @property
    def width(self) -> int:
        return self.lanes.width if self.lanes else 1

    def width_of(self, uses: int) -> int:
        return self.lanes.width if self.lanes and uses & self.lanes.variable.uses else 1

    def value(self, expression: Expression, width: int) -> str:
        """A computed expression, repeated in each lane if it is the same in all."""
        name = self._names[expression]
        if self.width_of(expression.uses) == width:
            return name
        return f"(({register_type(expression.dtype, width)})({name}))"

    def compute(self, roots: Iterable[Expression]) -> str:
        self._compute(roots)
        return self._take()

    def hoist(self, roots: Iterable[Expression], loop: Sequence[Variable]) -> str:
        """Compute whatever a loop over these variables would otherwise repeat."""
        known = uses_of(self._counters) & ~uses_of(loop)
        ready: list[Expression] = []
        stack = [(root, known) for root in roots]
        seen = set(stack)
        while stack:
            expression, fixed = stack.pop()
            if expression in self._names and not expression.uses & ~fixed:
                continue
            if not expression.uses & ~fixed:
                ready.append(expression)
                continue
            fixed &= ~uses_of(expression.loop)
            fresh = [(c, fixed) for c in expression.children if (c, fixed) not in seen]
            seen.update(fresh)
            stack += fresh
        return self.compute(ready)

    def load_for(self, stores: Sequence[Store]) -> str:
        """The first loads that these stores need, so that several points' can be in flight."""
        return self.compute(self._first_loads(roots_of(stores)))

    def _first_loads(self, roots: Iterable[Expression]) -> list[Expression]:
        """A compiler will not move a load above the branches of a division or a square root."""
        loads = [e for e in self._needed(roots) if e.term is Term.LOAD and not e.children]
        return loads[:_EARLY_LOADS]

    def store(self, stores: Sequence[Store]) -> str:
        """Every load comes before any store, which is what makes working in place safe."""
        roots = roots_of(stores)
        if self.frame.target.kind == "gpu":
            self._compute(self._first_loads(roots))
        self._compute(roots)
        for run in store_runs(stores):
            store = run[0]
            uses = store.address.uses | store.value.uses
            width = self.width_of(uses | (store.condition.uses if store.condition else 0))
            width = self.width if store.fold else width
            condition = self.value(store.condition, width) if store.condition else None
            place = self._place(store.node, store.address, width)
            values = [self.value(own.value, width) for own in run]
            if len(run) > 1:
                self._lines.append(place.write_tuples(values, self.frame.target.kind == "gpu"))
            else:
                self._lines.append(place.write(values[0], condition, store.fold))
        return self._take()

    def position(self, index: Index, width: int, node: int | None = None) -> tuple[str, str]:
        """Statements, and then an index's value in the kernel's index type."""
        value = self._index(index, width, node)
        return self._take(), value

    def _take(self) -> str:
        text, self._lines = "\n".join(self._lines), []
        return text

    def _define(self, stem: str, dtype: DType, width: int, value: str) -> str:
        if value.isidentifier():
            return value
        name = self.frame.name(stem)
        self._lines.append(f"const {register_type(dtype, width)} {name} = {value};")
        return name

    def _needed(self, roots: Iterable[Expression]) -> Iterable[Expression]:
        return reachable(roots, lambda e: e not in self._names and e.term is not Term.REDUCE)

    def _compute(self, roots: Iterable[Expression]) -> None:
        names = self._names
        for expression in self._needed(roots):
            if expression in names:
                continue
            if expression.term is Term.REDUCE:
                earlier = self._take()
                self._lines = [earlier, self._serial_loop(self, expression)]
            else:
                width = self.width_of(expression.uses)
                value = self._spell(expression, width)
                names[expression] = self._define("v", expression.dtype, width, value)

    def _spell(self, expression: Expression, width: int) -> str:
        frame, dtype = self.frame, expression.dtype
        arguments = [self.value(argument, width) for argument in expression.arguments]
        dtypes = tuple(argument.dtype for argument in expression.arguments)
        match expression.term:
            case Term.APPLY:
                assert expression.op is not None
                call = frame.library.call(expression.op, dtypes, dtype, arguments, width)
                if frame.target.kind == "gpu" and _divides_by_scalar(expression):
                    divisor = self.value(expression.arguments[1], 1)
                    return unless_power_of_two(divisor, arguments[0], dtype, call)
                return call
            case Term.CAST:
                return frame.library.cast(arguments[0], dtypes[0], dtype, width)
            case Term.SCALAR:
                return frame.scalar(expression)
            case Term.CONSTANT:
                return literal(expression.number, dtype)
            case Term.POSITION:
                return converted(self._index(expression.index, width), dtype, width)
            case Term.INSIDE:
                unsigned = unsigned_like(frame.index_dtype)
                vector = register_type(unsigned, width)
                extent = frame.size("extent", expression.number, expression)
                index = converted(self._index(expression.index, width), unsigned, width)
                pair = (self._define("u", unsigned, width, index), f"(({vector})({extent}))")
                return frame.call("less", (unsigned, unsigned), BOOL, pair, width)
            case Term.LOAD:
                size = frame.kernel.window[expression.source].size
                if expression.index.within(size):
                    return self._place(expression.source, expression.index, width).read()
                place = self._place(expression.source, expression.index, width, size % width == 0)
                limit = frame.size("size", size, expression.source)
                if place.consecutive and not place.aligned:
                    reader = frame.library.overhanging_load(dtype, width)
                    return f"{reader}({place.pointer}, {place.addresses[0]}, {limit})"
                return place.read(limit, f"u{frame.index}")
        raise AssertionError(f"a template must compute {expression.term} itself")

    def _place(self, node: int, index: Index, width: int, whole_vectors: bool = True) -> Place:
        pointer, dtype = self.frame.array(node), self.frame.kernel.window[node].dtype
        if width == 1 or self.lanes is None:
            return Place(pointer, dtype, (self._index(index, 1, node),))
        variable, spacing = self.lanes.variable, self.lanes.spacing
        stride = index.stride(variable)
        if stride is None:
            vector = self._define(
                "a", self.frame.index_dtype, width, self._index(index, width, node)
            )
            return Place(pointer, dtype, tuple(lane(vector, number) for number in range(width)))
        first = self._define("a", self.frame.index_dtype, 1, self._index(index, 1, node))
        step = self._times(spacing or "1", variable, stride) if stride else "0"
        addresses = (first, *(f"{first} + {_product(str(k), step)}" for k in range(1, width)))
        if step != "1":
            alternate = (
                self.frame.target.kind == "cpu" and not spacing and width > 2 and stride == 2
            )
            return Place(pointer, dtype, addresses, alternate=alternate)
        if self.frame.target.kind == "cpu":
            return Place(pointer, dtype, addresses, consecutive=True)
        fits = whole_vectors and aligned(index, variable, width)
        return Place(pointer, dtype, addresses, consecutive=fits, aligned=fits)

    def _index(self, index: Index, width: int, node: int | None = None) -> str:
        """An index in every lane or, at width 1, in the first. `node` is the array it is into."""
        frame = self.frame
        vector = register_type(frame.index_dtype, width)
        own = tuple(term for term in index.terms if width > 1 and self._is_vector(term[0]))
        shared = tuple(term for term in index.terms if term not in own)
        parts = [self._sum(shared)] if shared else []
        if frame.kernel.takes_offset(index, node):
            parts.append(frame.size("offset", index.offset, (node, index.offset)))
        first = " + ".join(parts) or f"({frame.index})0"
        if width == 1:
            return first
        parts = [f"({vector})({first})"]
        parts += [self._times(self._atom(atom), atom, factor) for atom, factor in own]
        if self.lanes and (factor := index.factor(self.lanes.variable)):
            numbers = f"({vector})({', '.join(map(str, range(width)))})"
            spread = _product(numbers, self.lanes.spacing or "1")
            parts.append(self._times(spread, self.lanes.variable, factor))
        return " + ".join(parts)

    def _is_vector(self, atom: Atom) -> bool:
        return not isinstance(atom, Variable) and self.width_of(atom.uses) > 1

    def _sum(self, terms: Terms) -> str:
        if terms not in self._names:
            text = " + ".join(self._times(self._atom(atom), atom, f) for atom, f in terms)
            self._names[terms] = self._define("a", self.frame.index_dtype, 1, text)
        return self._names[terms]

    def _times(self, value: str, atom: Atom, factor: int) -> str:
        if abs(factor) == 1 or factor in self.frame.kernel.unrolled_extents:
            return _product(value, str(factor))
        owner = None if isinstance(atom, Unrolled) else atom
        return _product(value, self.frame.size("stride", factor, (owner, factor)))

    def _atom(self, atom: Atom) -> str:
        if isinstance(atom, Variable):
            return self._counters[atom]
        if isinstance(atom, Unrolled):
            return str(atom.low)
        if atom not in self._names:
            width = self.width_of(atom.uses)
            if isinstance(atom, Lookup):
                value = self._lookup(atom, width)
            else:
                assert isinstance(atom, Division)
                value = self._division(atom, width)
            value = converted(value, self.frame.index_dtype, width)
            self._names[atom] = self._define("j", self.frame.index_dtype, width, value)
        return self._names[atom]

    def _lookup(self, atom: Lookup, width: int) -> str:
        source = atom.source
        if source.term is Term.CAST and source.arguments[0].dtype is self.frame.index_dtype:
            source = source.arguments[0]  # Arithmetic on 64 bits takes twice the instructions.
        if source not in self._names:
            source = atom.source
        vector, chosen = register_type(source.dtype, width), self.value(source, width)
        extent = f"({vector})({self.frame.size('extent', atom.high + 1, atom)})"
        wrapped = f"{chosen} + (({chosen} >> {8 * source.dtype.itemsize - 1}) & {extent})"
        return f"clamp({wrapped}, ({vector})(0), {extent} - ({vector})(1))"

    def _division(self, atom: Division, width: int) -> str:
        frame = self.frame
        dividend = self._index(atom.index, width)
        if atom.index.bounds()[0] < 0:
            dividend = f"max({dividend}, ({register_type(frame.index_dtype, width)})(0))"
        dividend = converted(dividend, unsigned_like(frame.index_dtype), width)
        divisor = frame.size("divisor", atom.divisor, atom)
        return f"{dividend} {'%' if atom.remainder else '/'} (u{frame.index}){divisor}"


def _divides_by_scalar(expression: Expression) -> bool:
    divides = expression.op is OPS["divide"] and expression.dtype in (FLOAT32, FLOAT64)
    return divides and expression.arguments[1].term is Term.SCALAR


def _product(first: str, second: str) -> str:
    return first if second == "1" else second if first == "1" else f"{first} * {second}"


def _uses(key: Named) -> int:
    return Index(key).uses if isinstance(key, tuple) else key.uses
