"""What there is to say about a plan's kernels, for the text and the picture alike."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from pyfuse_cl.codegen.launch import launches
from pyfuse_cl.fusion.boundaries import Boundary, boundaries
from pyfuse_cl.fusion.partition import WindowProblem
from pyfuse_cl.fusion.plan import Plan
from pyfuse_cl.report.table import counted, format_bytes
from pyfuse_cl.stream import Tape
from pyfuse_cl.stream.previews import Interpreted

_MOST_OPS_IN_ORDER = 16
_MOST_LISTED = 6
_LONGEST_PERIOD = 64
_FEWEST_FOLDED = 3


@dataclass(frozen=True)
class KernelSummary:
    number: int  # from 1, as is each boundary's `other`
    device: str
    ops: tuple[str, ...]
    shapes: tuple[tuple[int, ...], ...]
    chains: int
    launches: int
    bytes_moved: int
    unfused_bytes: int
    in_place: bool
    source: str
    boundaries: tuple[Boundary, ...]
    origins: tuple[str, ...]  # what made earlier work store this kernel's inputs
    interpreted: bool = False

    @property
    def title(self) -> str:
        notes = [counted(len(self.ops), "op")]
        notes += [f"{self.chains} independent chains"] * (self.chains > 1)
        notes += [f"{self.launches} launches"] * (self.launches > 1)
        notes += ["in place"] * self.in_place + ["interpreted"] * self.interpreted
        return f"Kernel {self.number}: {', '.join(notes)}"

    @property
    def facts(self) -> dict[str, str]:
        ops: Iterable[str] = self.ops
        if len(self.ops) > _MOST_OPS_IN_ORDER:
            tally = Counter(self.ops).items()
            ops = (name if count == 1 else f"{name}*{count}" for name, count in tally)
        return {
            "ops": ", ".join(ops),
            "shapes": _listed(self.shapes),
            "moves": _moved(self.bytes_moved, self.unfused_bytes),
        }

    @property
    def reasons(self) -> list[tuple[str, str]]:
        """A cause and a sentence for each boundary. Those with the same reason share one."""
        alike: dict[tuple[bool, str, str], list[int]] = {}
        for each in self.boundaries:
            alike.setdefault((each.reads, each.cause, each.detail), []).append(each.other)
        sentences = [("stored", f"reads what was stored by {origin}") for origin in self.origins]
        for (reads, cause, detail), others in alike.items():
            relation = "reads" if reads else "independent of"
            named = f"kernel{'s' * (len(others) > 1)} {_listed(others)}"
            sentences.append((cause, f"{relation} {named}; {cause}: {detail}"))
        return sentences


class Repeat(NamedTuple):
    """Kernels that have the ops, shapes and causes of the `period` kernels before them."""

    kernels: Sequence[KernelSummary]
    period: int

    @property
    def title(self) -> str:
        first, last = self.kernels[0].number, self.kernels[-1].number
        start, end = first - self.period, first - 1
        model = f"kernel {end}" if self.period == 1 else f"kernels {start} to {end}"
        return f"Kernels {first} to {last} repeat {model}"


def summarise(
    tape: Tape, plan: Plan, origins: Mapping[int, str], first: int
) -> Iterator[KernelSummary]:
    """A summary of each step, numbered from `first`."""
    window = plan.window
    problem = WindowProblem(window, tape.target)
    counted_ops: set[int] = set()
    for position, (step, own) in enumerate(zip(plan.steps, boundaries(problem, plan), strict=True)):
        ops = [op for part in step.parts for op in part.block.members]
        rendered = launches([part.schedule for part in step.parts], tape.target)
        # Unfused, an op that several kernels recompute would run once.
        alone = [problem.schedule(problem.block([op])) for op in set(ops) - counted_ops]
        counted_ops.update(ops)
        copied = [output for part in step.parts for output in part.copies]
        inputs = sorted(node for part in step.parts for node in part.inputs)
        yield KernelSummary(
            number=first + position,
            device=tape.device.name,
            ops=tuple(problem.instruction(op).name for op in ops),
            shapes=tuple(dict.fromkeys(problem.instruction(op).shape for op in ops)),
            chains=len(step.parts),
            launches=len(rendered) + len(copied),
            bytes_moved=sum(part.schedule.bytes_moved for part in step.parts)
            + sum(2 * window[output].nbytes for output in copied),
            unfused_bytes=sum(each.bytes_moved for each in alone if not isinstance(each, str)),
            in_place=any(part.reuses for part in step.parts),
            source="\n".join(launch.source.text for launch in rendered),
            boundaries=tuple(boundary._replace(other=first + boundary.other) for boundary in own),
            origins=tuple(dict.fromkeys(origins[node] for node in inputs if node in origins)),
        )


def summarise_interpreted(piece: Interpreted, number: int) -> KernelSummary:
    operations = piece.operations
    moved = 0
    for own in operations:
        structure = own.structure
        read = sum(
            dtype.itemsize for dtype in structure.sources[structure.writes :] if dtype is not None
        )
        moved += min(own.nbytes, own.points * structure.itemsize) + own.points * read
    return KernelSummary(
        number=number,
        device=piece.tape.device.name,
        ops=tuple(own.structure.name for own in operations),
        shapes=tuple(dict.fromkeys(own.shape for own in operations)),
        chains=1,
        launches=1,
        bytes_moved=moved,
        unfused_bytes=moved,
        in_place=False,
        source=piece.source.text,
        boundaries=(),
        origins=tuple(piece.origins),
        interpreted=True,
    )


def headline(kernels: Sequence[KernelSummary], ops: int) -> list[str]:
    devices = " and ".join(dict.fromkeys(kernel.device for kernel in kernels))
    launched = sum(kernel.launches for kernel in kernels)
    note = f" ({launched} launches)" * (launched != len(kernels))
    moved = _moved(sum(k.bytes_moved for k in kernels), sum(k.unfused_bytes for k in kernels))
    return [
        f"{counted(ops, 'op')} in {counted(len(kernels), 'kernel')}{note} on {devices}",
        f"The plan moves {moved}",
    ]


def folded(kernels: Sequence[KernelSummary]) -> Iterator[KernelSummary | Repeat]:
    """The kernels in order, with the later turns of a loop as one entry."""
    known: dict[Hashable, int] = {}
    kinds = []
    for k in kernels:
        causes = frozenset(boundary.cause for boundary in k.boundaries)
        kinds.append(known.setdefault((k.device, k.ops, k.shapes, k.origins, causes), len(known)))
    start = shown = 0
    while start < len(kernels):
        periods = range(1, min(shown, _LONGEST_PERIOD) + 1)
        runs = [(_run(kinds, start, period), period) for period in periods]
        length, period = max(runs, key=lambda run: run[0], default=(0, 0))
        if length >= max(period, _FEWEST_FOLDED):
            yield Repeat(kernels[start : start + length], period)
            start, shown = start + length, 0
        else:
            yield kernels[start]
            start, shown = start + 1, shown + 1


def _run(kinds: Sequence[int], start: int, period: int) -> int:
    end = start
    while end < len(kinds) and kinds[end] == kinds[end - period]:
        end += 1
    return end - start


def _listed(items: Sequence[object]) -> str:
    rest = len(items) - _MOST_LISTED
    return ", ".join(map(str, items[:_MOST_LISTED])) + f" and {rest} more" * (rest > 0)


def _moved(fused: int, unfused: int) -> str:
    return f"{format_bytes(fused)}, against {format_bytes(unfused)} unfused"
