"""What each rank says of its call before any data moves, and whether the calls fit together."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from pyfuse_cl.errors import CollectiveError
from pyfuse_cl.layout import Shape

_MOST_NAMED = 8
_MOST_CAUSE_CHARACTERS = 1000
_ANY_LENGTH = ("allgather", "gather", "alltoall", "exchange_halos")
_ONLY_ROOT_GIVES = ("bcast", "scatter")


class Spec(NamedTuple):
    shape: Shape
    dtype: str

    def __str__(self) -> str:
        return f"{np.dtype(self.dtype)} {self.shape}"


class RankCall(NamedTuple):
    name: str
    arrays: tuple[Spec, ...] = ()
    options: tuple[tuple[str, object], ...] = ()
    problem: str = ""  # why this rank has no data to give
    choice: tuple[int | None, int] | None = None  # the colour and key of a split
    outline: str = ""  # of the dicts and lists that hold the arrays

    def __str__(self) -> str:
        return self.text(0)

    def text(self, first: int) -> str:
        """Of a long list, only a few arrays from `first` on are shown."""
        arrays = [str(spec) for spec in self.arrays]
        if self.outline:
            arrays = [self.outline[:_MOST_CAUSE_CHARACTERS], *arrays[first:][:3]]
        elif len(arrays) > _MOST_NAMED:
            arrays = [f"[{len(arrays)} arrays; from #{first}: {', '.join(arrays[first:][:3])}]"]
        elif len(arrays) > 1:
            arrays = [f"[{', '.join(arrays)}]"]
        elif not arrays and self.name in _ONLY_ROOT_GIVES:
            arrays = ["None"]
        options = [f"{name}={value!r}" for name, value in self.options]
        return f"{self.name}({', '.join([*arrays, *options])})"


def error_text(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}".removesuffix(": ")[:_MOST_CAUSE_CHARACTERS]


def name_ranks(ranks: Iterable[int]) -> str:
    """Such as "rank 2" or "ranks 0, 3-9"."""
    ordered = sorted(ranks)
    runs: list[list[int]] = []
    for rank in ordered:
        if runs and runs[-1][-1] == rank - 1:
            runs[-1].append(rank)
        else:
            runs.append([rank])
    texts = [f"{run[0]}-{run[-1]}" if len(run) > 2 else ", ".join(map(str, run)) for run in runs]
    return f"rank{'s' * (len(ordered) != 1)} {', '.join(texts)}"


def error_in(calls: Sequence[RankCall]) -> CollectiveError | None:
    """Why these calls cannot go ahead. Every rank comes to the same answer."""
    # Under MPI, equal calls are one object, and hashing a long list for each rank would add up.
    distinct = dict.fromkeys({id(call): call for call in calls}.values())
    if len(distinct) > 1 and not _fit(list(distinct)):
        lists = zip(*(call.arrays for call in distinct), strict=False)
        first = next((number for number, specs in enumerate(lists) if len(set(specs)) > 1), 0)
        lines = [f"  rank {rank}: {call.text(first)}" for rank, call in enumerate(calls)]
        if len(calls) > _MOST_NAMED:
            lines = [
                f"  {name_ranks(r for r, own in enumerate(calls) if own == call)}: "
                f"{call.text(first)}"
                for call in distinct
            ]
        return CollectiveError("\n".join(["the ranks made different calls:", *lines]))
    if any(call.problem for call in distinct):
        rank, call = next((rank, call) for rank, call in enumerate(calls) if call.problem)
        return no_input(call, rank)
    return None


def no_input(call: RankCall, rank: int) -> CollectiveError:
    return CollectiveError(f"{call} has no input from rank {rank}: {call.problem}")


def _fit(calls: list[RankCall]) -> bool:
    if len({(call.name, call.options) for call in calls}) > 1:
        return False
    name, options = calls[0].name, dict(calls[0].options)
    if name in _ONLY_ROOT_GIVES:
        calls = [call for call in calls if call.arrays or call.outline]
    if len({call.outline for call in calls}) != 1:
        return False
    given = {call.arrays for call in calls}
    if name not in _ANY_LENGTH:
        return len(given) == 1
    axes: Any = options.get("axes", [(0,)])
    return len({tuple(map(_section, specs, axes)) for specs in given}) == 1


def _section(spec: Spec, axes: Sequence[int]) -> Spec:
    """Leaves out the lengths that may differ between ranks."""
    shape = [-1 if axis in axes else length for axis, length in enumerate(spec.shape)]
    return Spec(tuple(shape), spec.dtype)
