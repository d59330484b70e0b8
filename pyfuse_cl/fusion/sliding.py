"""Lets one plan serve a window whose views have slid along their arrays, as `x[i]` does in a loop.

An array in memory, with the partial writes that build on it, is a track. If every view of a track
moves by the same distance, the overlaps between them stay as they were, and only offsets change.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from functools import lru_cache

from pyfuse_cl.fusion.plan import Plan
from pyfuse_cl.fusion.schedule import ACCESS_BYTES
from pyfuse_cl.fusion.window import Window
from pyfuse_cl.graph import Instruction, Kind
from pyfuse_cl.target import Target

_PLAIN_FIELDS = [name for name in Instruction.__slots__ if name not in ("operands", "region")]
_WIDEST_TUPLE = 4  # elements that any dtype may be accessed by at once


def tracks(window: Window) -> dict[int, int]:
    """For each node on a track, the node that the track starts from."""
    found: dict[int, int] = {}
    for position, node in enumerate(window):
        if not node.computed:
            found[position] = position
        elif node.instruction and node.instruction.kind is Kind.UPDATE and node.inputs[0] in found:
            found[position] = found[node.inputs[0]]
    return found


@lru_cache(maxsize=4096)
def _parts(instruction: Instruction) -> tuple[Hashable, tuple[tuple[int, int], ...]]:
    """An instruction without its offsets, and each of those with the operand that it is into."""
    offsets = [(n, o.layout.offset) for n, o in enumerate(instruction.operands) if o.layout]
    if instruction.region:
        offsets[0] = (0, instruction.region.offset)
    operands = tuple((dtype, layout and layout[1:]) for dtype, layout in instruction.operands)
    fields = tuple(getattr(instruction, name) for name in _PLAIN_FIELDS)
    return (fields, operands, instruction.region and instruction.region[1:]), tuple(offsets)


def slid_form(window: Window, target: Target) -> tuple[tuple[Hashable, ...], dict[int, int]]:
    """What stays the same as views slide, and where the first view of each track now is."""
    track_of = tracks(window)
    anchors: dict[int, int] = {}
    form: list[Hashable] = []
    for node in window:
        form.append(node[1:])
        if node.instruction is None:
            continue
        rest, offsets = _parts(node.instruction)
        form.append(rest)
        for operand, offset in offsets:
            track = track_of.get(node.inputs[operand])
            form.append(offset if track is None else offset - anchors.setdefault(track, offset))
    for track, anchor in anchors.items():
        alignment = max(ACCESS_BYTES // window[track].dtype.itemsize, _WIDEST_TUPLE)
        # A kernel has no argument for an offset of zero, so its plan could not slide.
        form.append((anchor == 0, anchor % alignment if target.kind == "gpu" else 0))
    return tuple(form), anchors


class Slack:
    """How far each track of a plan can slide, in either direction."""

    def __init__(self, plan: Plan) -> None:
        self.tracks = tracks(plan.window)
        self._limits = {track: [-(2**30), 2**30] for track in self.tracks.values()}
        for part in (part for step in plan.steps for part in step.parts):
            kernel, nodes = part.schedule.kernel, part.nodes
            partial = {nodes[output] for output in kernel.bases}
            self._fix([op for op in part.block.members if op not in partial])
            # An output that took its input's buffer relies on the two having the same offset.
            self._fix([source for output, source in part.reuses.items() if output not in partial])
            self._fix(
                [nodes[base] for o, base in kernel.bases.items() if nodes[o] not in self.tracks]
            )
            touched = [(load.source, load.index) for load in kernel.loads]
            for node, index in touched + [(store.node, store.address) for store in kernel.stores]:
                if nodes[node] not in self.tracks:
                    continue
                low, high = index.bounds()
                size = kernel.window[node].size
                if (
                    not index.offset
                    or low < 0
                    or high >= size
                    or (size >= 2**29 and not kernel.wide)
                ):
                    self._fix([nodes[node]])
                limits = self._limits[self.tracks[nodes[node]]]
                limits[:] = max(limits[0], -low), min(limits[1], size - 1 - high)

    def _fix(self, nodes: Sequence[int]) -> None:
        for node in nodes:
            if node in self.tracks:
                self._limits[self.tracks[node]] = [1, -1]

    def allows(self, distances: dict[int, int]) -> bool:
        limits = self._limits
        return all(not d or limits[t][0] <= d <= limits[t][1] for t, d in distances.items())
