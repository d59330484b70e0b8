"""One device's ready-made kernels. Each is built when it is first needed, and kept on disk."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from functools import partial

from pyfuse_cl import events
from pyfuse_cl.codegen.blueprint import Blueprint
from pyfuse_cl.codegen.interpreter import NARROW, interpreter_source, parts
from pyfuse_cl.codegen.launch import Source
from pyfuse_cl.codegen.ready import fourier_source, product_source
from pyfuse_cl.formulas import Formulas
from pyfuse_cl.graph import DType
from pyfuse_cl.planning import Job, Planner
from pyfuse_cl.program import Program
from pyfuse_cl.promotion import FLOAT32, FLOAT64
from pyfuse_cl.ready.translation import Part, all_parts


class Kernels:
    def __init__(self, planner: Planner) -> None:
        self._planner, self.target = planner, planner.target
        self._sources: dict[object, Source] = {}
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
        if part not in self._sources:
            name = f"interpreter for {part.name}"
            self._sources[part] = self._built_source(name, partial(interpreter_source, part.cases))
            self._built |= 1 << all_parts().index(part)
        return self._sources[part]

    def product(self, dtype: DType) -> Source:
        return self._source(f"product for {dtype}", partial(product_source, dtype))

    def fourier(self, dtype: DType) -> Source:
        return self._source(f"transform for {dtype}", partial(fourier_source, dtype))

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

    def builders(self) -> Iterator[Callable[[], Source]]:
        """What builds each kernel of the fixed set, the most useful first."""
        for number in range(len(parts())):
            if 1 << number & self._usable:
                yield partial(self.interpreter, all_parts()[number])
        for dtype in (FLOAT64, FLOAT32) if self.target.float64 else (FLOAT32,):
            yield partial(self.product, dtype)
            yield partial(self.fourier, dtype)

    def _source(self, name: str, render: Callable[..., Source]) -> Source:
        if name not in self._sources:
            self._sources[name] = self._built_source(name, render)
        return self._sources[name]

    def _built_source(self, name: str, render: Callable[..., Source]) -> Source:
        planner = self._planner
        key = planner.key("ready", name)
        if stored := planner.disk.get(key):
            source = Source(*stored.decode().split("\n", 1))
            planner.queue.build([source], False)
            return source
        is_watched = sys.stderr is not None and sys.stderr.isatty()
        line = f"pyfuse_cl: building the {name}"[:60] + ", only this once"
        print(line, end="\r", file=sys.stderr, flush=True) if is_watched else None
        try:
            with events.activity("plan"):
                source = render(self.target)
            planner.queue.build([source], False)
        finally:
            print(" " * len(line), end="\r", file=sys.stderr, flush=True) if is_watched else None
        planner.disk.put(key, "\n".join(source).encode())
        return source
