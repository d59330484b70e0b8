"""Prepares the stages of a tile for filter.mako."""

from __future__ import annotations

from collections.abc import Iterator

from pyfuse_cl.codegen.frame import Frame, Parameter
from pyfuse_cl.codegen.hooks import Hooks
from pyfuse_cl.codegen.scope import Lanes
from pyfuse_cl.codegen.spelling import register_type
from pyfuse_cl.fusion.filter_stages import TileStage
from pyfuse_cl.fusion.fusers.filtering import FilterSchedule
from pyfuse_cl.fusion.fusers.routine import settings_of
from pyfuse_cl.promotion import INT64

NETWORKS = (9, 27)  # taps that are sorted in registers


class FilterHooks(Hooks[FilterSchedule]):
    """A point is `c0`, `c1`... in the grid, and `row` and `column` in its stage's tile."""

    def __init__(self, frame: Frame, schedule: FilterSchedule, phase: int) -> None:
        super().__init__(frame, schedule, phase)
        self.stages, self.filters = schedule.kernel.stages, schedule.kernel.filters
        self.width, self.rank = schedule.width, len(schedule.kernel.grid)
        self.on_cpu = frame.target.kind == "cpu"
        self.space = "__private" if self.on_cpu else "__local"
        if room := schedule.exchanges["tiles"]:
            frame.local_arrays[Parameter("__attribute__((aligned(64))) ulong", "tiles")] = room // 8

    def type(self, node: int, width: int = 1) -> str:
        return register_type(self.kernel.window[node].dtype, width)

    def cast(self, value: str, source: int, result: int, width: int) -> str:
        """From the dtype of one node to that of another."""
        old, new = (self.kernel.window[node].dtype for node in (source, result))
        if old.kind == "f" and new == "uint32":  # C lets a negative float wrap, by way of 64 bits.
            value, old = self.frame.library.cast(f"({value})", old, INT64, width), INT64
        return self.frame.library.cast(f"({value})", old, new, width)

    def setting(self, node: int, name: str) -> str:
        return self.frame.size(f"{name}_", settings_of(self.filters[node])[name], node)

    def tile(self, node: int | None, name: str) -> str:
        if node is None:
            return "0"
        return self.frame.size(name, getattr(self.schedule.tiles[node], name), node)

    def in_tile(self, stage: TileStage, node: int) -> str:
        """Points to where a held array has the stage's point."""
        down, right = (
            f"{self.tile(node, side)} - {self.tile(stage.held, side)}"
            for side in ("above", "beside")
        )
        start = f"({self.space} uchar *)tiles + {self.tile(node, 'start')}"
        start = f"({self.space} {self.type(node)} *)({start})"
        return f"({start} + (row + {down}) * {self.tile(node, 'pitch')} + column + {right})"

    def image(self, node: int) -> str:
        """Points to the first element of what a filter reads from memory."""
        layout = self.filters[node].operands[0].layout
        assert layout is not None
        offset = self.frame.size("origin", layout.offset, node)
        return f"{self.frame.array(self.kernel.window[node].inputs[0])} + {offset}"

    def finish(self, stage: TileStage, width: int) -> str:
        """The elementwise work and the stores: of all lanes as a vector, or of one `lane`."""
        axes = self.schedule.kernel.axes
        names = [*[f"c{axis}" for axis in range(self.rank - 1)], "x"]
        counters = {own: name for own, name in zip(axes, names, strict=True) if own}
        point = self.scope.inside(counters, Lanes(axes[-1], width) if axes[-1] else None)
        lines = [point.opening]
        for load in stage.filtered:
            value = f"result{load.source}" if width > 1 else f"lanes{load.source}[lane]"
            lines.append(point.define(load, value))
        for load in stage.reads:
            at = self.in_tile(stage, load.source)
            value = f"vload{width}(0, {at})" if width > 1 else f"{at}[lane * spacing]"
            lines.append(point.define(load, value))
        if stage.held is None:
            return "\n".join([*lines, point.store(stage.stores)])
        lines.append(point.compute([stage.stores[0].value]))
        value, at = point.value(stage.stores[0].value, width), self.in_tile(stage, stage.held)
        lines.append(
            f"vstore{width}({value}, 0, {at});" if width > 1 else f"{at}[lane * spacing] = {value};"
        )
        return "\n".join(lines)


def comparators(count: int) -> Iterator[tuple[int, int]]:
    """Batcher's merge exchange, which sorts so many values."""
    top = run = 1 << (count - 1).bit_length() - 1
    while run:
        reach, side, apart = top, 0, run
        while apart:
            yield from ((i, i + apart) for i in range(count - apart) if i & run == side)
            apart, reach, side = reach - run, reach >> 1, run
        run >>= 1
