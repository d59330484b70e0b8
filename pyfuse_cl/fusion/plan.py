"""From blocks to a plan: which buffers are reused, what shares a launch, and in what order."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field

from pyfuse_cl.fusion.fusers import argument_bytes, argument_limit, fuse, fuse_afresh
from pyfuse_cl.fusion.index import Index
from pyfuse_cl.fusion.kernel import disjoint
from pyfuse_cl.fusion.partition import WindowProblem
from pyfuse_cl.fusion.precedence import Precedence
from pyfuse_cl.fusion.schedule import Schedule
from pyfuse_cl.fusion.search import Block, external_inputs, precedence_of
from pyfuse_cl.fusion.symbols import estimate, same
from pyfuse_cl.fusion.tuning import tuning_for
from pyfuse_cl.fusion.window import Window, excerpt
from pyfuse_cl.program import releases
from pyfuse_cl.target import Target

SMALL_LAUNCHES = 16
SMALL_BYTES = 4 * 2**20
OPEN_PACKS = 4
MOST_CHAINS = 12  # different kernel bodies in one launch


@dataclass
class Part:
    """One block, as a kernel."""

    block: Block
    schedule: Schedule
    nodes: tuple[int, ...]  # the window's node for each of the kernel's
    inputs: set[int]
    reuses: dict[int, int] = field(default_factory=dict)  # output: the input whose buffer it takes
    copies: dict[int, int] = field(default_factory=dict)  # output: the input it starts as a copy of

    @property
    def cleared(self) -> list[int]:
        return [self.nodes[output] for output in self.schedule.kernel.cleared]


@dataclass
class PlanStep:
    """Independent parts that share their launches."""

    parts: list[Part]
    released: list[int] = field(default_factory=list)  # nodes that no later step needs


@dataclass(frozen=True)
class Plan:
    window: Window
    steps: tuple[PlanStep, ...]


def parts_of(
    problem: WindowProblem, blocks: Sequence[Block], symbolic: bool = False
) -> list[Part] | None:
    """None if a block cannot be a kernel, as when it was found for other offsets or sizes."""
    parts = []
    for block in blocks:
        own, nodes = excerpt(problem.window, *block)
        schedule = (fuse_afresh if symbolic else fuse)(own, problem.target)
        if isinstance(schedule, str):
            return None
        parts.append(Part(block, schedule, nodes, external_inputs(problem, block)))
    return parts


def assemble(problem: WindowProblem, parts: Sequence[Part]) -> Plan:
    window = problem.window
    graph = precedence_of(problem, [part.block for part in parts])
    _reuse_buffers(window, parts, graph)
    packs = _share_launches(problem, parts, graph)
    steps = [[parts[number] for number in packs[first]] for first in graph.order()]
    ending = releases(window, [[x for part in step for x in part.inputs] for step in steps])
    return Plan(window, tuple(map(PlanStep, steps, ending)))


def _reuse_buffers(window: Window, parts: Sequence[Part], graph: Precedence) -> None:
    """Let outputs take the buffers of dying inputs, once every other reader is ordered first."""
    readers: dict[int, set[int]] = {}
    for number, part in enumerate(parts):
        for node in part.inputs:
            readers.setdefault(node, set()).add(number)
    taken: set[int] = set()

    def take(number: int, output: int, source: int) -> bool:
        part = parts[number]
        kernel, node = part.schedule.kernel, part.nodes[source]
        if (
            window[node].keep
            or node in taken
            or not part.schedule.may_overwrite(source)
            or kernel.clashes(output, source)
            or not graph.require(readers[node] - {number}, number)
        ):
            return False
        taken.add(node)
        part.reuses[part.nodes[output]] = node
        return True

    # Partial writes choose first: without their base's buffer they would have to copy it.
    for number, part in enumerate(parts):
        for output, base in part.schedule.kernel.bases.items():
            if not window[part.nodes[base]].unwritten and not take(number, output, base):
                part.copies[part.nodes[output]] = part.nodes[base]
    for number, part in enumerate(parts):
        kernel = part.schedule.kernel
        for output in kernel.outputs:
            if output in kernel.bases or output in kernel.cleared:
                continue
            for source in kernel.inputs:
                node = part.nodes[source]
                old, new = kernel.window[source], kernel.window[output]
                alike = old.dtype == new.dtype and same(old.size, new.size)
                # Ordering a temporary's readers would only keep them from sharing a launch.
                free = readers[node] == {number} or not window[node].computed
                if alike and free and take(number, output, source):
                    break


@dataclass
class _KernelPack:
    first: int
    room: int  # bytes of arguments
    chains: set[tuple[str, ...]] = field(default_factory=set)
    exchanges: dict[Hashable, int] = field(default_factory=dict)
    outputs: set[int] = field(default_factory=set)
    # For each array that is written only in part, where the pack reads or writes its buffer.
    touched: dict[int, list[Index]] = field(default_factory=dict)

    def add(self, part: Part, size: int, chain: tuple[str, ...]) -> None:
        self.room -= size
        self.chains.add(chain)
        self.exchanges.update(part.schedule.exchanges)
        self.outputs |= part.block.outputs
        for output, base in part.schedule.kernel.bases.items():
            earlier = self.touched.pop(part.nodes[base], [])
            self.touched[part.nodes[output]] = earlier + _addresses(part, output, base)

    def continues_elsewhere(self, part: Part) -> bool:
        """Whether all that `part` needs of the pack is a buffer, to write another region of it."""
        kernel = part.schedule.kernel
        if len(kernel.outputs) != 1 or not (kernel.bases and part.reuses):
            return False
        ((output, base),) = kernel.bases.items()
        earlier = self.touched.get(part.nodes[base])
        if earlier is None or part.inputs & self.outputs != {part.nodes[base]}:
            return False
        return all(disjoint(a, b) for a in _addresses(part, output, base) for b in earlier)


def _addresses(part: Part, output: int, base: int) -> list[Index]:
    kernel = part.schedule.kernel
    read = [load.index.folded() for load in kernel.loads if load.source == base]
    return read + [store.address.folded() for store in kernel.stores if store.node == output]


def is_small(schedule: Schedule, target: Target) -> bool:
    """Whether a kernel has anything to gain from sharing its launch."""
    brief = schedule.seconds <= SMALL_LAUNCHES * tuning_for(target).launch_seconds
    # A launch is split as if all its work-groups were alike.
    splits = 0 < target.longest_launch < SMALL_LAUNCHES * schedule.seconds
    return brief or (estimate(schedule.bytes_moved) <= SMALL_BYTES and not splits)


def _share_launches(
    problem: WindowProblem, parts: Sequence[Part], graph: Precedence
) -> dict[int, list[int]]:
    """Join small independent parts in `graph`. Returns the parts of each remaining vertex."""
    members = {number: [number] for number in range(len(parts))}
    packs: dict[tuple[int, bool], list[_KernelPack]] = {}
    for number in graph.order():
        part = parts[number]
        schedule, options = part.schedule, problem.window[part.block.members[-1]].options
        if not (schedule.packable and options.fuse and options.reorder):
            continue
        if not is_small(schedule, problem.target):
            continue
        size = argument_bytes(schedule)
        chain = tuple(problem.instruction(op).name for op in part.block.members)
        alike = packs.setdefault((schedule.group_size, options.fast_math), [])
        for pack in alike[-OPEN_PACKS:]:
            fits = size <= pack.room and len(pack.chains | {chain}) <= MOST_CHAINS
            local_bytes = sum({**pack.exchanges, **schedule.exchanges}.values())
            fits = fits and local_bytes <= problem.target.local_bytes
            apart = graph.can_join if fits and pack.continues_elsewhere(part) else graph.independent
            if fits and apart(pack.first, number):
                graph.join(pack.first, number)
                members[pack.first] += members.pop(number)
                break
        else:
            alike.append(pack := _KernelPack(number, argument_limit(problem.target)))
        pack.add(part, size, chain)
    return members
