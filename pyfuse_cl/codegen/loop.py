"""A sweep as the loop templates see it: the names of its sizes, and a scope for each point."""

from __future__ import annotations

from collections.abc import Sequence

from pyfuse_cl.codegen.frame import Frame
from pyfuse_cl.codegen.scope import Lanes, Scope
from pyfuse_cl.fusion.expression import Expression
from pyfuse_cl.fusion.index import Variable
from pyfuse_cl.fusion.schedule import Sweep


def extent_of(frame: Frame, variable: Variable) -> str:
    return frame.size("n", variable.extent, variable)


def unravel(frame: Frame, position: str, variables: Sequence[Variable]) -> dict[Variable, str]:
    """The value of each variable at a position in C order."""
    values = {}
    for variable in reversed(variables[1:]):
        extent = extent_of(frame, variable)
        values[variable] = f"(u{frame.index})({position}) % {extent}"
        position = f"(u{frame.index})({position}) / {extent}"
    if variables:
        values[variables[0]] = position
    return values


class Loop:
    def __init__(self, scope: Scope, sweep: Sweep, roots: Sequence[Expression] = ()) -> None:
        frame = self._frame = scope.frame
        self.scope, self.sweep, self._roots = scope, sweep, roots
        self.index = frame.index
        self.width, self.strip = sweep.width, sweep.strip
        self.unroll = 1
        self.early_loads: Sequence[Expression] = ()
        self.flat = len(sweep.variables) <= 1
        self.has_remainder = sweep.width > 1 and not sweep.exact
        suffix = frame.name("_")
        # Names for the template's own variables, which must not hide those of an enclosing loop.
        self.item, self.row, self.column, self.stop, self.point, self.block = (
            stem + suffix for stem in ("item", "row", "column", "stop", "point", "block")
        )
        self.extent = extent_of(frame, sweep.variables[-1]) if sweep.variables else "1"
        self.vectors = self.row_items = self.extent
        if sweep.width > 1:
            self.vectors = self.row_items = f"({self.extent} >> {sweep.width.bit_length() - 1})"
        if self.has_remainder:
            self.row_items = f"(({self.extent} + {sweep.width - 1}) / {sweep.width})"

    @property
    def items(self) -> str:
        if self.flat:
            return self.row_items
        return self._frame.size("items", self.sweep.items, self.sweep)

    @property
    def rows(self) -> str:
        return self._frame.size("rows", self.sweep.rows, self.sweep)

    def goes_by_rows(self, step: str) -> bool:
        """Whether consecutive items are neighbours in a row, so that one division serves many."""
        return step == "1" and not self.strip

    def unrolled(self, row: Scope, step: str) -> tuple[str, list[tuple[Scope, str]]]:
        """The early loads of `unroll` steps, and then each step's point and column.

        A compiler will not move loads above stores that might alias them, so this does it by hand.
        """
        columns = [f"({self.column} + {ahead} * {step})" for ahead in range(self.unroll)]
        points = [self.vector(row, column) for column in columns]
        loads = [f"{point.opening}\n{point.compute(self.early_loads)}" for point in points]
        return "\n".join(loads), list(zip(points, columns, strict=True))

    def hoisted(self, scope: Scope) -> str:
        """What stays the same along a row, for a scope from `in_row`."""
        return scope.hoist(self._roots, self.sweep.variables[-1:])

    def in_row(self) -> Scope:
        return self.scope.inside(unravel(self._frame, self.row, self.sweep.variables[:-1]))

    def vector(self, row: Scope, column: str) -> Scope:
        if not self.sweep.variables:
            return row.inside({})
        variable = self.sweep.variables[-1]
        if self.sweep.interleaved or self.width == 1:
            return row.inside({variable: column}, Lanes(variable, self.width, self.vectors))
        return row.inside({variable: f"{column} * {self.width}"}, Lanes(variable, self.width))

    def single(self, row: Scope) -> Scope:
        """One of the points that a row's vectors leave over."""
        return row.inside({self.sweep.variables[-1]: self.point})

    def slot(self, point: Scope, column: str) -> str:
        """A number for the point's first lane, different for each point of the sweep."""
        along = f"{column} * {self.width}" if point.width == self.width else self.point
        return along if self.flat else f"{self.row} * {self.extent} + {along}"
