"""One linear pass that puts ops into groups, each of which runs with its values on the chip.

An op joins the latest group with as many points, unless it needs what another point of that group
makes. A write in place shares its base's *storage*, which is named for the first node to have it.
"""

from __future__ import annotations

from typing import Any

from pyfuse_cl.codegen.interpreter import BUFFERS, LARGEST
from pyfuse_cl.operation import Operation
from pyfuse_cl.program import Node, Program
from pyfuse_cl.ready.translation import (
    FOLD,
    GATHER,
    PRODUCT,
    SCATTERING,
    TRANSFORM,
    UPDATE,
    Translation,
    is_apart,
    translation_of,
)

ARRAYS = BUFFERS - 2  # of a launch


class Group:
    def __init__(self, number: int, points: int, way: int) -> None:
        self.number, self.points, self.way = number, points, way
        self.members: list[int] = []
        self.parts = -1  # that have all its cases
        self.folding: Translation | None = None  # whose rows all its folds have
        self.arrays = 0  # at least as many as it needs in memory
        # For each storage that it uses: the loops and offsets of its reads, and of its writes.
        self.reads: dict[int, list[tuple[Any, int]]] = {}
        self.writes: dict[int, list[tuple[Any, int]]] = {}


def is_interpreted(operation: Operation, options: Any) -> bool:
    """Whether it can be in a run of tiny ops. `fuse=False` and `reorder=False` promise kernels."""
    own = translation_of(operation)
    return own.way < TRANSFORM and bool(options[0] and options[1] and own.spelling.parts)


def _all_agree(others: list[tuple[Any, int]] | None, loops: Any, offset: int) -> bool:
    """Whether no point meets another's element. A gather or a scatter has no loops."""
    if others is None:
        return True
    if loops is None or len(others) > BUFFERS:
        return False
    for theirs, at in others:
        if theirs is None:
            return False
        if not (at == offset and theirs == loops) and not is_apart(loops, offset, theirs, at):
            return False
    return True


class Grouping:
    """The groups, in an order in which they can run, and a table for each thing found of nodes."""

    def __init__(self, program: Program) -> None:
        self.nodes, count = program.nodes, len(program.nodes)
        self.groups: list[Group] = []
        self.group_of = [-1] * count
        self.last_reader = [-1] * count
        self.held_reads = [0] * count  # by its own group
        self.stored = [False] * count  # it is in memory, and not only in a temporary
        self.storage = list(range(count))
        self.last_group = [-1] * count  # that uses this storage
        self._latest: dict[Any, Group] = {}

    def run(self) -> bool:
        """False if some op needs a plan."""
        for number in range(len(self.nodes)):
            node: Node = self.nodes[number]
            if node.size > LARGEST:
                return False
            for source in node.inputs:
                if source >= 0:
                    self.last_reader[source] = number
        for number in range(len(self.nodes)):
            node = self.nodes[number]
            operation = node.operation
            if operation is None:
                self.stored[number] = not node.unwritten
                continue
            translation = translation_of(operation)
            is_plain = node.options[0] and node.options[1] and len(node.inputs) < ARRAYS
            is_short = operation.points <= LARGEST or translation.way >= PRODUCT
            if not (is_plain and is_short and translation.spelling.parts):
                return False
            self._place(number, node, operation, translation)
        return True

    def works_in_place(self, number: int) -> bool:
        node: Node = self.nodes[number]
        first = node.inputs[0]
        base: Node = self.nodes[first]
        last = self.last_reader[first]
        return last == number and not base.keep and not base.unwritten

    def _place(self, number: int, node: Node, operation: Operation, own: Translation) -> None:
        writes = operation.structure.writes
        in_place = writes and self.works_in_place(number)
        group: Group | None = None
        key: Any = operation.points if own.way <= FOLD else None
        if own.way <= FOLD:
            group = self._latest.get(key)
            if group is not None and not self._may_join(group, node, own, writes, in_place):
                group = None
        elif own.way >= TRANSFORM:  # The outputs of one use of a routine run together.
            use: Any = operation.structure
            key = (use.routine, use.op, use.fold, use.dtypes, operation.numbers)
            key += (node.inputs, node.offsets)
            group = self._latest.get(key)
            others: list[Any] = [self.nodes[x].operation for x in group.members] if group else []
            if use in [other.structure for other in others]:
                group = None
        if group is None:
            group = Group(len(self.groups), operation.points, own.way if own.way > FOLD else 0)
            self.groups.append(group)
            self._latest[key] = group

        group.members.append(number)
        group.parts &= own.spelling.parts
        if own.way == FOLD:
            group.folding = own
        self.group_of[number] = group.number
        self.stored[number] = node.keep or own.way > GATHER
        for place in range(len(node.inputs)):
            source = node.inputs[place]
            if source < 0 or self.nodes[source].unwritten:
                continue
            if self.is_held(source, group.number):
                self.held_reads[source] += 1
                is_last = self.last_reader[source] == number and node.inputs.index(source) == place
                group.arrays -= is_last and not self.stored[source]
                continue
            self.stored[source] = True
            self._note(group, group.reads, source, self._loops(own, place), node.offsets[place])
        if in_place:
            self.storage[number] = self.storage[node.inputs[0]]
        group.arrays += not in_place
        if writes:
            self._note(group, group.writes, number, self._loops(own, 0), node.offsets[0])

    def is_held(self, source: int, group: int) -> bool:
        """Whether this group has the node in a temporary."""
        if self.group_of[source] != group:
            return False
        node: Node = self.nodes[source]
        assert node.operation is not None
        return translation_of(node.operation).way <= GATHER

    def _loops(self, own: Translation, place: int) -> Any:
        is_indexed = place == 0 and (own.way == GATHER or own.way == SCATTERING)
        return None if is_indexed else own.loops[place]

    def _note(self, group: Group, uses: dict[int, Any], node: int, loops: Any, offset: int) -> None:
        storage = self.storage[node]
        last = self.last_group[storage]
        self.last_group[storage] = max(last, group.number)
        earlier = uses.get(storage)
        if earlier is None:
            uses[storage] = [(loops, offset)]
            group.arrays += uses is group.reads
        elif len(earlier) <= BUFFERS and (loops, offset) not in earlier:
            earlier.append((loops, offset))

    def _may_join(
        self, group: Group, node: Node, own: Translation, writes: bool, in_place: bool
    ) -> bool:
        if not group.parts & own.spelling.parts or group.arrays + len(node.inputs) >= ARRAYS:
            return False
        other = group.folding
        if other and own.way == FOLD and (other.terms != own.terms or other.inner != own.inner):
            return False
        for place in range(len(node.inputs)):
            source = node.inputs[place]
            if source < 0:
                continue
            made, loops, offset = (
                self.group_of[source],
                self._loops(own, place),
                node.offsets[place],
            )
            is_base = writes and place == 0
            if made > group.number or (made == group.number and is_base and not in_place):
                return False
            if made == group.number:
                producer: Node = self.nodes[source]
                assert producer.operation is not None
                way = translation_of(producer.operation).way
                if way <= GATHER:
                    if is_base or offset or loops != (group.points, 1):
                        return False
                    continue
                if way != UPDATE:
                    return False
            storage = self.storage[source]
            if is_base and in_place and self.last_group[storage] > group.number:
                return False
            if is_base and in_place and self.reads_its_base(node, own):
                return False  # That operand is copied before the group starts.
            if group.points == 1:  # One work-item does it all, in order.
                continue
            if not _all_agree(group.writes.get(storage), loops, offset):
                return False
            if is_base and in_place and not _all_agree(group.reads.get(storage), loops, offset):
                return False
        return True

    def reads_its_base(self, node: Node, own: Translation) -> bool:
        """Whether one point of a write could overwrite what another has yet to read."""
        for place in range(1, len(node.inputs)):
            if node.inputs[place] == node.inputs[0]:
                region = [(self._loops(own, 0), node.offsets[0])]
                if not _all_agree(region, own.loops[place], node.offsets[place]):
                    return True
        return False
