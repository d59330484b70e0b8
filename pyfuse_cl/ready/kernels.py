"""One device's ready-made kernels. Each is built when it is first needed, and kept on disk."""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import partial

import numpy as np

from pyfuse_cl.codegen.blueprint import Blueprint
from pyfuse_cl.codegen.interpreter import NARROW, interpreter_source, parts
from pyfuse_cl.codegen.launch import Source
from pyfuse_cl.codegen.ready import fourier_source, product_source
from pyfuse_cl.formulas import Formulas
from pyfuse_cl.graph import DType
from pyfuse_cl.planning import Job, KernelJob, Planner
from pyfuse_cl.planning.helpers import Helpers, Request
from pyfuse_cl.program import Program
from pyfuse_cl.ready.translation import Part, all_parts
from pyfuse_cl.target import Target

# What scripts need most often, in that order.
_USUAL = [f"interpreter for {name}" for name in ("float64", "int64", "float32", NARROW)]
_USUAL += ["transform for float64", "interpreter for float64 tan", "product for float64"]
_USUAL += ["product for float32", "transform for float32", "interpreter for int32"]


def _render(name: str, target: Target) -> Source:
    """From the name alone: dtypes and ops are compared by identity, which a pickle would lose."""
    kind, _, own = name.partition(" for ")
    if kind == "interpreter":
        return interpreter_source(next(x.cases for x in all_parts() if x.name == own), target)
    return (product_source if kind == "product" else fourier_source)(np.dtype(own), target)


class Kernels:
    def __init__(self, planner: Planner, helpers: Helpers) -> None:
        self._planner, self._helpers, self.target = planner, helpers, planner.target
        self._sources: dict[str, Source] = {}
        self._requests: dict[str, Request] = {}
        self._routines: dict[object, list[tuple[Blueprint, Formulas]]] = {}
        self._built = 0  # a set of parts, as is the next
        self._usable = ~sum(1 << n for n, name in enumerate(parts()) if not self._needs(name))

    def _needs(self, part: str) -> bool:
        if part == NARROW:
            return self.target.kind == "gpu"
        return self.target.float64 or not part.startswith("float64")

    def part_among(self, choices: int) -> Part:
        choices &= self._usable
        # The narrow part comes first, and is the fastest. Of the others, any will do.
        choices = choices & 1 or choices & self._built or choices
        return all_parts()[(choices & -choices).bit_length() - 1]

    def interpreter(self, part: Part) -> Source:
        self._built |= 1 << all_parts().index(part)
        return self._source(f"interpreter for {part.name}")

    def product(self, dtype: DType) -> Source:
        return self._source(f"product for {dtype}")

    def fourier(self, dtype: DType) -> Source:
        return self._source(f"transform for {dtype}")

    def routine(self, program: Program) -> tuple[Blueprint, list[int]]:
        """A plan with a symbol for every size, and its table for this program's."""
        key = tuple([node.operation and node.operation.structure for node in program.nodes])
        name = repr([own and own.text for own in key])
        if key not in self._routines:
            stored = self._planner.stored(name)
            self._routines[key] = [(own, Formulas(own.words, own.table)) for own in stored]
        known, numbers = self._routines[key], program.numbers
        for plan, formulas in known:
            if formulas.fit(numbers) if plan.words else plan.numbers == numbers:
                return plan, formulas.table
        job = Job(program, [int(number > 1) for number in numbers], None, 0, name)
        plan = self._planner.blueprint(job)
        known[:] = [(plan, Formulas(plan.words, plan.table)), *known[: self._planner.VARIANTS]]
        return plan, list(plan.table)

    def builders(self) -> list[Callable[[], Blueprint]]:
        return [partial(self._planner.blueprint, job) for job in self._fixed()]

    def _fixed(self) -> list[KernelJob]:
        """The fixed set, the most useful first."""
        names = [f"interpreter for {name}" for name in parts() if self._needs(name)]
        for dtype in filter(self._needs, ("float64", "float32")):
            names += [f"product for {dtype}", f"transform for {dtype}"]
        names.sort(key=lambda name: [*_USUAL, name].index(name))
        return [KernelJob(name, _render) for name in names]

    def _source(self, name: str) -> Source:
        if name not in self._sources:
            job = KernelJob(name, _render)
            blueprint = self._planner.find(job) or self._build(job)
            self._planner.kernels(blueprint)
            self._sources[name] = Source(*blueprint.sources[0][:2])
        return self._sources[name]

    def _build(self, job: KernelJob) -> Blueprint:
        """For as long as the script waits for one kernel, the helpers go on to others."""
        is_watched = sys.stderr is not None and sys.stderr.isatty()
        line = f"pyfuse_cl: building the {job.name}"[:60] + ", only this once"
        print(line, end="\r", file=sys.stderr, flush=True) if is_watched else None
        requests = self._requests
        try:
            for other in self._fixed():
                if other.name not in (job.name, *requests) and not self._planner.find(other):
                    requests[other.name] = self._helpers.send(other)
            return self._helpers.finish(requests.pop(job.name, Request(job)))
        finally:
            self._requests = {n: x for n, x in requests.items() if not self._helpers.withdraw(x)}
            print(" " * len(line), end="\r", file=sys.stderr, flush=True) if is_watched else None
