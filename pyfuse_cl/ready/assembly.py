"""Turns a program's groups into the steps of a blueprint, and into the interpreter's code.

Neighbouring groups share a step, and its launches, if they are tiny or if neither needs the other.
"""

from __future__ import annotations

from array import array
from typing import Any, NamedTuple

from pyfuse_cl.codegen.blueprint import Blueprint, BlueprintStep
from pyfuse_cl.codegen.interpreter import ADDRESS, CONSTANTS, INDEX, NOTHING
from pyfuse_cl.fusion.planner import Partition
from pyfuse_cl.fusion.tuning import tuning_for
from pyfuse_cl.graph import DType
from pyfuse_cl.program import Node, Program, releases
from pyfuse_cl.promotion import INT64
from pyfuse_cl.ready.alone import add_alone, finish
from pyfuse_cl.ready.code import NeedsPlanError, Writer, constants_of
from pyfuse_cl.ready.grouping import ARRAYS, Group, Grouping
from pyfuse_cl.ready.kernels import Kernels
from pyfuse_cl.ready.steps import SCRATCH, Launches
from pyfuse_cl.ready.translation import (
    FOLD,
    GATHER,
    IOTA,
    LOCATE,
    MAP,
    SCATTERING,
    UPDATE,
    Loops,
    Spelling,
    Translation,
    number_of,
    translation_of,
)
from pyfuse_cl.thresholds import TINY_POINTS

OWN_CONSTANTS = (0, 2**63 - 1)  # They come before the program's scalars.
_ZERO, _NOWHERE = CONSTANTS, CONSTANTS - 1
_ADDRESS, _INDEX = number_of(ADDRESS), number_of(INDEX)


class Assembled(NamedTuple):
    blueprint: Blueprint
    code: bytes  # that follows the table of constants
    dtypes: list[DType]  # of those
    loss: float  # seconds that a plan might save on each run

    def constants(self, scalars: list[Any]) -> bytes:
        given = [*OWN_CONSTANTS, *scalars, 0]
        return constants_of(given[: len(self.dtypes)], self.dtypes)


def assemble(program: Program, kernels: Kernels) -> Assembled | None:
    """None if the program needs a plan."""
    grouping = Grouping(program)
    try:
        return Assembler(grouping, kernels).run(program.numbers) if grouping.run() else None
    except NeedsPlanError:
        return None


class Assembler:
    def __init__(self, grouping: Grouping, kernels: Kernels) -> None:
        self._grouping, self.kernels, self.nodes = grouping, kernels, grouping.nodes
        self._dtypes = [INT64] * len(OWN_CONSTANTS)
        self._holder = list(range(len(self.nodes)))  # for each storage, the node with its buffer
        self._final = self._holder.copy()  # and the last that will have it
        self._held = [NOTHING] * len(self.nodes)
        largest = 0
        for number in range(len(self.nodes)):
            node: Node = self.nodes[number]
            self._final[grouping.storage[number]] = number
            if node.keep or node.operation is None:
                largest = max(largest, node.size * node.itemsize)
            for place in range(len(node.inputs)):
                if node.operation is not None and node.inputs[place] < 0:
                    self._dtypes.append(node.operation.structure.dtypes[place])
        if len(self._dtypes) % 2:
            self._dtypes.append(INT64)
        target = kernels.target
        # What a fused kernel would keep on the chip may not fit in memory.
        self._most_bytes = min(max(target.memory_bytes // 32, 2 * largest), target.max_buffer_bytes)
        self.launches = Launches(target, len(self.nodes), len(self._dtypes))
        self.writer = Writer(target)
        self._passed_on = 0  # bytes that go through memory from one step to another

    def run(self, numbers: list[int]) -> Assembled:
        groups, launches, start = self._grouping.groups, self.launches, 0
        steps: list[Any] = []
        while start < len(groups):
            end = self._end_of_step(start)
            steps.append(self._step(start, end))
            start = end
        ending = releases(self.nodes, [step.released for step in steps])
        steps = [step._replace(released=own) for step, own in zip(steps, ending, strict=True)]
        target, sources = self.kernels.target, list(launches.sources)
        speed = tuning_for(target).bytes_per_second * target.compute_units
        made = Blueprint(
            steps, Partition((), ()), sources, (), launches.table, launches.seconds, numbers
        )
        loss = launches.loss + 2 * self._passed_on / speed
        return Assembled(made, array("i", launches.code).tobytes(), self._dtypes, loss)

    def _is_tiny(self, group: Group) -> bool:
        if group.points > TINY_POINTS or group.way > LOCATE:
            return False
        for storage in group.writes:  # It may have to be copied first.
            node: Node = self.nodes[storage]
            if node.size > TINY_POINTS and self._grouping.group_of[storage] == group.number:
                return False
        return True

    def _end_of_step(self, start: int) -> int:
        """It also chooses the step's part of the interpreter, and what needs no buffer."""
        grouping = self._grouping
        group: Group = grouping.groups[start]
        self._tiny, is_alone, parts = self._is_tiny(group), group.way > LOCATE, -1
        self._users: dict[int, int] = {}  # for each storage, how many groups
        self._transient: set[int] = set()
        for end in range(start, len(grouping.groups)):
            group = grouping.groups[end]
            used = list(group.reads)
            for number in group.members:
                storage = grouping.storage[number]
                if grouping.stored[number] and storage == number and number not in group.reads:
                    used.append(storage)
            if end > start:
                arrays = len(self._users) - len(self._transient) + len(used)
                if is_alone or group.way > LOCATE or arrays > ARRAYS or not parts & group.parts:
                    break
                if not (self._is_tiny(group) if self._tiny else self._is_free(group, start)):
                    break
            parts &= group.parts
            for storage in used:
                self._users[storage] = self._users.get(storage, 0) + 1
                node: Node = self.nodes[self._final[storage]]
                is_inner = (
                    grouping.group_of[storage] >= start and grouping.last_group[storage] == end
                )
                if is_inner and not node.keep and node.size <= TINY_POINTS:
                    self._transient.add(storage)
        else:
            end = len(grouping.groups)
        self._parts = parts
        return end

    def _is_free(self, group: Group, start: int) -> bool:
        """Whether it can run at the same time as the groups before it, from `start` on."""
        grouping = self._grouping
        for storage in group.writes:
            if storage in self._users:
                return False
        for number in group.members:
            node: Node = self.nodes[number]
            for source in node.inputs:
                if source >= 0 and start <= grouping.group_of[source] < group.number:
                    return False
        return True

    def _step(self, start: int, end: int) -> BlueprintStep:
        """Its `released` are, for now, all the nodes that it uses."""
        grouping, launches = self._grouping, self.launches
        launches.begin_step(self._tiny)
        self.part = self.kernels.part_among(self._parts)
        self.writer.codes = self.part.codes
        self._places: dict[int, tuple[int, int]] = {}  # for each storage, a buffer and an offset
        self._written: dict[int, int] = {}  # and the latest node to be written there
        self._taken: dict[int, int] = {}  # and the node whose buffer it takes
        cleared: list[int] = []
        for number in range(start, end):
            group: Group = grouping.groups[number]
            if group.way:
                cleared = add_alone(self, group.way, group.members)
            else:
                self._chain(group)
        self.interpret()
        used = [self._holder[x] for x in self._places if x not in self._written]
        allocations, reuses, outputs = [], [], []
        for storage, number in self._written.items():
            if storage in self._transient:
                continue
            node: Node = self.nodes[number]
            source = self._taken.get(storage, -1)
            if grouping.group_of[storage] < start:
                source = self._holder[storage]
            if source >= 0:
                reuses.append((number, source))
                used.append(source)
            else:
                if not self.nodes[self._final[storage]].keep:
                    self._passed_on += node.size * node.itemsize
                if node.size * node.itemsize > self._most_bytes:
                    raise NeedsPlanError
                allocations.append(number)
                launches.buffers[self._places[storage][0]] = number
            self._holder[storage] = number
            outputs.append(number)
        launches.end_step()
        return BlueprintStep(
            launches.calls, allocations, launches.scratch, reuses, (), cleared, outputs,
            used + outputs, 0,
        )  # fmt: skip

    def interpret(self) -> None:
        if self.launches.has_rounds():
            self.launches.interpret(self.kernels.interpreter(self.part))

    def place_of(self, number: int) -> tuple[int, int]:
        """The node's buffer in the interpreter's table, and where in that it starts."""
        storage = self._grouping.storage[number]
        place = self._places.get(storage)
        if place is None:
            if storage in self._transient:
                node: Node = self.nodes[number]
                place = (SCRATCH, self.launches.take(node.size, node.itemsize))
            else:
                place = (len(self.launches.buffers), 0)
                self.launches.buffers.append(self._holder[storage])
            self._places[storage] = place
        return place

    def place_to_write(self, number: int) -> tuple[int, int]:
        self._written[self._grouping.storage[number]] = number
        return self.place_of(number)

    def _take_dying_buffer(self, number: int, group: Group) -> None:
        """For a dense result, that of an input which was read for the last time, point by point."""
        grouping, node = self._grouping, self.nodes[number]
        for storage, reads in group.reads.items():
            source = self._holder[storage]
            old: Node = self.nodes[source]
            if old.keep or old.size != node.size or old.itemsize != node.itemsize:
                continue
            is_last = grouping.last_group[storage] == group.number
            if not is_last or grouping.last_reader[source] > number or storage in group.writes:
                continue
            if reads == [((node.size, 1), 0)] and self._users[storage] == 1:
                self._users[storage] = 0
                self._taken[number], self._places[number] = source, self.place_of(source)
                return

    def _chain(self, group: Group) -> None:
        grouping, writer = self._grouping, self.writer
        copies: dict[tuple[int, int], int] = {}
        for number in group.members:
            node: Node = self.nodes[number]
            operation = node.operation
            assert operation is not None
            if operation.structure.writes:
                self._prepare_write(number, node, translation_of(operation), copies)
        folding = group.folding
        if folding is None:
            partials = writer.begin(self.launches.round(0), MAP, 1, 1, group.points)
        else:
            first_round = self.launches.round(0)
            partials = writer.begin(first_round, FOLD, folding.rows, folding.terms, folding.inner)
        unfinished = []
        for number in group.members:
            node = self.nodes[number]
            operation = node.operation
            assert operation is not None
            own = translation_of(operation)
            if own.way <= GATHER:
                reads = grouping.held_reads[number] + grouping.stored[number]
                self._held[number] = result = self._pointwise(node, own, group.number, reads or 1)
                if grouping.stored[number]:
                    if not self._tiny and number not in self._transient:
                        self._take_dying_buffer(number, group)
                    self._store(own.spelling, result, number, 0, (node.size, 1))
            elif own.way <= SCATTERING:
                self._write(number, node, own, group.number, copies)
            else:
                first = self.operand(node, 0, own.loops[0], group.number)
                second = NOTHING
                if len(node.inputs) == 2:
                    second = self.operand(node, 1, own.loops[1], group.number)
                place = self.place_to_write(number)
                if partials > 1:
                    totals = self.launches.take(node.size * partials, node.itemsize)
                    unfinished.append((own.spelling.further, node.itemsize, totals, place))
                    place = (SCRATCH, totals)
                writer.fold(own.spelling.main, first, second, (place[0], place[1], 0, 0))
        for cases, itemsize, totals, place in unfinished:
            assert folding is not None
            finish(self, 1, cases, itemsize, (folding.rows, partials, folding.inner), totals, place)

    def _pointwise(self, node: Node, own: Translation, group: int, reads: int) -> int:
        writer, spelling, count = self.writer, own.spelling, len(node.inputs)
        if own.way == MAP:
            a = self.operand(node, 0, own.loops[0], group)
            b = self.operand(node, 1, own.loops[1], group) if count > 1 else NOTHING
            c = self.operand(node, 2, own.loops[2], group) if count > 2 else NOTHING
            writer.charge(spelling.cost, 0)
            return writer.compute(spelling.main, a, b, c, (), reads)
        uses = reads if spelling.last < 0 else 1
        if own.way == IOTA:
            result = writer.access(_ADDRESS, NOTHING, 0, 0, (node.size, 1), uses)
        else:
            source: Node = self.nodes[node.inputs[0]]
            if source.unwritten:
                raise NeedsPlanError
            buffer, start = self.place_of(node.inputs[0])
            address = self._address(node, own, group, start, 1)
            writer.charge(0, source.itemsize)
            result = writer.compute(
                spelling.main, address, NOTHING, NOTHING, (buffer, 0, 0, 0), uses
            )
        return self._cast(spelling.last, result, reads)

    def _address(self, node: Node, own: Translation, group: int, start: int, first: int) -> int:
        """Of a gather, or of a scatter, whose indices are the operands from `first` on."""
        writer, operation = self.writer, node.operation
        assert operation is not None
        address = writer.access(_ADDRESS, NOTHING, 0, start + node.offsets[0], own.loops[0], 1)
        for place in range(first, len(node.inputs)):
            index = self.operand(node, place, own.loops[place], group)
            more = (*operation.indexed[place - first], own.way == SCATTERING, 0)
            address = writer.compute(_INDEX, address, index, NOTHING, more, 1)
        return address

    def operand(self, node: Node, place: int, loops: Any, group: int) -> int:
        """As the op takes it, for one read."""
        source = node.inputs[place]
        if source < 0:
            return CONSTANTS - len(OWN_CONSTANTS) - ~source
        given: Node = self.nodes[source]
        if given.unwritten:
            return _ZERO
        assert node.operation is not None
        spelling = translation_of(node.operation).spelling
        if self._grouping.is_held(source, group):
            value = self._held[source]
        else:
            buffer, start = self.place_of(source)
            offset = start + node.offsets[place]
            value = self.writer.access(spelling.loads[place], NOTHING, buffer, offset, loops, 1)
            self.writer.charge(0, given.itemsize if loops[1] else 0)
        return self._cast(spelling.casts[place], value, 1)

    def _cast(self, case: int, value: int, reads: int) -> int:
        return value if case < 0 else self.writer.compute(case, value, NOTHING, NOTHING, (), reads)

    def _store(
        self, spelling: Spelling, value: int, number: int, offset: int, loops: Loops
    ) -> None:
        buffer, start = self.place_to_write(number)
        self.writer.access(spelling.store, value, buffer, start + offset, loops, 0)
        self.writer.charge(0, self.nodes[number].itemsize)

    def _prepare_write(self, number: int, node: Node, own: Translation, copies: Any) -> None:
        """Copies its base if that is needed later, or else its operands that lie in the base."""
        writer, base, spelling = self.writer, node.inputs[0], own.spelling
        assert node.operation is not None
        if self._grouping.storage[number] == number:
            if not self.nodes[base].unwritten:
                writer.begin(self.launches.round(-1), MAP, 1, 1, node.size)
                buffer, start = self.place_of(base)
                whole = writer.access(spelling.loads[0], NOTHING, buffer, start, (node.size, 1), 1)
                self._store(spelling, whole, number, 0, (node.size, 1))
        elif self._grouping.reads_its_base(node, own):
            for place in range(1, len(node.inputs)):
                if node.inputs[place] == base:
                    points, (buffer, start) = node.operation.points, self.place_of(base)
                    writer.begin(self.launches.round(-1), MAP, 1, 1, points)
                    start, copy = (
                        start + node.offsets[place],
                        self.launches.take(points, node.itemsize),
                    )
                    value = writer.access(
                        spelling.loads[0], NOTHING, buffer, start, own.loops[place], 1
                    )
                    writer.access(spelling.store, value, SCRATCH, copy, (points, 1), 0)
                    if place > 1:
                        raise NeedsPlanError  # An array that is scattered into indexes itself.
                    copies[number] = copy

    def _write(self, number: int, node: Node, own: Translation, group: int, copies: Any) -> None:
        writer, spelling = self.writer, own.spelling
        assert node.operation is not None
        if number in copies:
            loops = (node.operation.points, 1)
            value = writer.access(spelling.loads[0], NOTHING, SCRATCH, copies[number], loops, 1)
            value = self._cast(spelling.casts[1], value, 1)
        else:
            value = self.operand(node, 1, own.loops[1], group)
        value = self._cast(spelling.last, value, 1)
        if own.way == UPDATE:
            self._store(spelling, value, number, node.offsets[0], own.loops[0])
        else:
            buffer, start = self.place_to_write(number)
            address = self._address(node, own, group, start, 2)
            writer.compute(spelling.main, address, value, NOTHING, (buffer, 0, 0, 0), 0)
