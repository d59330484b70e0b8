"""A plan as SVG: a card for each kernel, in launch order, with arrows for what each one reads."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence
from html import escape
from typing import NamedTuple

from pyfuse_cl.report.plan_summary import KernelSummary, Repeat, folded

_COLUMNS = 84
_CHARACTER, _LINE = 7.3, 17  # pixels of a 12-pixel monospaced font
_MARGIN, _PADDING, _GAP, _LANE, _BAR = 16, 12, 22, 11, 150
_CARD = round(_COLUMNS * _CHARACTER) + 2 * _PADDING
_INK, _FAINT, _FUSED, _UNFUSED = "#1f2328", "#59636e", "#0969da", "#d1d9e0"
_COLOURS = {
    "stored": "#cf222e",
    "cycle": "#8250df",
    "limit": "#bc4c00",
    "cost": "#1a7f37",
    "option": "#0969da",
    "search": _FAINT,
}


class _Arrow(NamedTuple):
    source: int  # positions among the cards
    target: int
    colour: str


def draw(headline: Sequence[str], kernels: Sequence[KernelSummary]) -> str:
    entries = list(folded(kernels))
    arrows = _arrows(entries)
    lanes = _lanes([arrow for arrow in arrows if arrow.target > arrow.source + 1])
    left = _MARGIN + _LANE * (max(lanes.values(), default=-2) + 2)
    most_bytes = max((max(k.bytes_moved, k.unfused_bytes) for k in kernels), default=0) or 1

    shapes, y = [], _MARGIN
    for number, sentence in enumerate(headline):
        for line in textwrap.wrap(sentence, _COLUMNS):
            y += _LINE
            shapes.append(_text(left, y - 5, line, _FAINT if number else _INK, bold=not number))
    extents, y = [], y + _GAP // 2
    for entry in entries:
        card, height = _card(entry, left, y, most_bytes)
        shapes += card
        extents.append((y, y + height))
        y += height + _GAP
    shapes += [_arrow(arrow, lanes.get(arrow), left, extents) for arrow in arrows]
    width, height = left + _CARD + _MARGIN, y
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
            f'viewBox="0 0 {width} {height}" font-size="12" '
            'font-family="DejaVu Sans Mono, Menlo, Consolas, monospace">',
            f'<rect width="{width}" height="{height}" fill="white"/>',
            *shapes,
            "</svg>\n",
        ]
    )


def _card(
    entry: KernelSummary | Repeat, left: int, top: int, most_bytes: int
) -> tuple[list[str], int]:
    x, y = left + _PADDING, top + _PADDING + 11
    shapes = [_text(x, y, entry.title, _INK, bold=True)]
    if isinstance(entry, KernelSummary):
        for name, fact in entry.facts.items():
            shapes.append(_text(x, y + _LINE, name, _FAINT))
            for line in textwrap.wrap(fact, _COLUMNS - 8):
                y += _LINE
                shapes.append(_text(x + 8 * _CHARACTER, y, line, _INK))
        bars = ((entry.unfused_bytes, _UNFUSED, -10, 12), (entry.bytes_moved, _FUSED, -7, 6))
        shapes += [
            f'<rect x="{left + _CARD - _PADDING - _BAR}" y="{y + rise}" height="{thickness}" '
            f'width="{max(1, _BAR * size / most_bytes):.1f}" fill="{colour}"/>'
            for size, colour, rise, thickness in bars
        ]
        for cause, sentence in entry.reasons:
            for line in textwrap.wrap(sentence, _COLUMNS):
                y += _LINE
                shapes.append(_text(x, y, line, _COLOURS[cause]))
    height = y + _PADDING - top
    dashes = ' stroke-dasharray="5 4"' * isinstance(entry, Repeat)
    outline = (
        f'<rect x="{left}" y="{top}" width="{_CARD}" height="{height}" rx="6" fill="#f6f8fa" '
        f'stroke="#818b98"{dashes}/>'
    )
    return [outline, *shapes], height


def _text(x: float, y: float, content: str, colour: str, bold: bool = False) -> str:
    weight = ' font-weight="bold"' * bold
    return f'<text x="{x:g}" y="{y:g}" fill="{colour}"{weight}>{escape(content)}</text>'


def _arrows(entries: Sequence[KernelSummary | Repeat]) -> list[_Arrow]:
    card_of: dict[int, int] = {}
    arrows: dict[tuple[int, int], str] = {}
    for card, entry in enumerate(entries):
        for kernel in entry.kernels if isinstance(entry, Repeat) else [entry]:
            card_of[kernel.number] = card
            for boundary in kernel.boundaries:
                if boundary.reads and card_of[boundary.other] != card:
                    arrows.setdefault((card_of[boundary.other], card), _COLOURS[boundary.cause])
    return [_Arrow(*ends, colour) for ends, colour in arrows.items()]


def _lanes(arrows: Sequence[_Arrow]) -> dict[_Arrow, int]:
    """Arrows from one card share a lane in the margin, and short lanes lie nearest the cards."""
    reach: dict[int, int] = {}
    for source, target, _ in arrows:
        reach[source] = max(reach.get(source, 0), target)
    taken: list[set[int]] = []
    lane_of = {}
    for source in sorted(reach, key=lambda card: reach[card] - card):
        gaps = range(source, reach[source])
        lane = next((n for n, own in enumerate(taken) if own.isdisjoint(gaps)), len(taken))
        if lane == len(taken):
            taken.append(set())
        taken[lane].update(gaps)
        lane_of[source] = lane
    return {arrow: lane_of[arrow.source] for arrow in arrows}


def _arrow(arrow: _Arrow, lane: int | None, left: int, extents: Sequence[tuple[int, int]]) -> str:
    start, end = extents[arrow.source][1], extents[arrow.target][0]
    if lane is None:
        line, head = f"M{left + 40} {start}V{end - 7}", f"M{left + 40} {end}l-5 -8h10z"
    else:
        line = f"M{left} {start - 10}H{left - _LANE * (lane + 2)}V{end + 12}H{left - 7}"
        head = f"M{left} {end + 12}l-8 -5v10z"
    return (
        f'<path d="{line}" fill="none" stroke="{_FAINT}" stroke-width="1.5" '
        f'stroke-linejoin="round"/><path d="{head}" fill="{arrow.colour}"/>'
    )
