"""A program in, a blueprint out. The disk only spares work: an entry's key has all that made it."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from pyfuse_cl import events
from pyfuse_cl.codegen.blueprint import Blueprint, blueprint_of
from pyfuse_cl.codegen.launch import Source
from pyfuse_cl.codegen.templating import template_folder
from pyfuse_cl.fusion import planner
from pyfuse_cl.fusion.plan import Plan
from pyfuse_cl.fusion.planner import Partition
from pyfuse_cl.fusion.symbols import Facts
from pyfuse_cl.fusion.window import Window, window_of
from pyfuse_cl.program import Program
from pyfuse_cl.runtime import CompiledKernel, DiskCache, Queue
from pyfuse_cl.target import Target

FALLBACKS = ("as planned", "with smaller work-groups", "with a kernel for each op")


@cache
def code_digest() -> str:
    """The version of what is stored: any change to the code that makes it starts anew."""
    package = Path(__file__).resolve().parent.parent
    globs = ("*.py", "fusion/**/*.py", "codegen/*.py", "planning/planner.py")
    files = [path for glob in globs for path in sorted(package.glob(glob))]
    files += sorted(template_folder().rglob("*.mako"))
    return hashlib.sha256(b"\0".join([path.read_bytes() for path in files])).hexdigest()


class Job(NamedTuple):
    """All that decides a plan."""

    program: Program
    kinds: Sequence[int]  # for each number: 0 if it is fixed, or the same for those that go alike
    hint: Partition | None  # the blocks of an earlier plan, which may still serve
    fallback: int
    family: str  # under which `stored` lists it


class KernelJob(NamedTuple):
    """A ready-made kernel. Its blueprint has the source and no steps."""

    name: str
    render: Callable[[str, Target], Source]


class Planner:
    VARIANTS = 16  # plans that a family keeps

    def __init__(self, queue: Queue, disk: DiskCache) -> None:
        self.queue, self.disk, self.target = queue, disk, queue.target
        small = replace(self.target, max_group_size=min(self.target.max_group_size // 2, 64) or 1)
        small = replace(small, inline_ptx=False, subgroup_size=0, tuned=())
        smallest = replace(small, max_group_size=min(small.max_group_size, 16))
        self._targets, self._text = (self.target, small, smallest), repr(self.target)

    def key(self, suffix: str, *parts: Any) -> str:
        text = repr((code_digest(), self._text, *parts))
        return f"{hashlib.sha256(text.encode()).hexdigest()}.{suffix}"

    def stored(self, family: str) -> list[Blueprint]:
        """The family's plans that are on disk, the latest first."""
        entries = map(self.disk.get, self._listed(family))
        return [Blueprint.from_bytes(entry) for entry in entries if entry]

    def _listed(self, family: str) -> list[str]:
        return (self.disk.get(self.key("plans", family)) or b"").decode().split()

    def _key_of(self, job: Job | KernelJob) -> str:
        if isinstance(job, KernelJob):
            return self.key("ready", job.name)
        program, hint = job.program, job.hint and job.hint.text
        return self.key("plan", program.digest(), program.numbers, job.kinds, hint, job.fallback)

    def find(self, job: Job | KernelJob) -> Blueprint | None:
        entry = self.disk.get(self._key_of(job))
        return Blueprint.from_bytes(entry) if entry else None

    def blueprint(self, job: Job | KernelJob) -> Blueprint:
        """It is stored only once its kernels are, so that whoever finds it compiles nothing."""
        with events.activity("plan"):
            if found := self.find(job):
                return found
            made = self._make(job)
        self.kernels(made)
        key = self._key_of(job)
        if self.disk.put(key, made.to_bytes()) and isinstance(job, Job) and not job.fallback:
            listed = list(dict.fromkeys([key, *self._listed(job.family)]))[: self.VARIANTS]
            self.disk.put(self.key("plans", job.family), " ".join(listed).encode())
        return made

    def kernels(self, blueprint: Blueprint) -> list[CompiledKernel]:
        built: dict[tuple[str, bool], CompiledKernel] = {}
        for fast in {own for _, _, own in blueprint.sources}:
            sources = [Source(name, text) for name, text, own in blueprint.sources if own is fast]
            names = [(source.name, fast) for source in sources]
            built.update(zip(names, self.queue.build(sources, fast), strict=True))
        return [built[name, fast] for name, _, fast in blueprint.sources]

    def preview(self, program: Program, blocks: Partition | None) -> Plan:
        """The plan that a program has, or would get. It is neither compiled nor kept."""
        window = window_of(program, program.numbers)
        plan = blocks and planner.plan(window, self.target, blocks)
        plan = plan or planner.plan(window, self.target, self._search(window, 0))
        assert plan is not None
        return plan

    def _search(self, window: Window, fallback: int) -> Partition:
        events.count("searches")
        with events.activity("search"):
            return planner.search(window, self._targets[fallback])

    def _make(self, job: Job | KernelJob) -> Blueprint:
        if isinstance(job, KernelJob):
            name, text = job.render(job.name, self.target)
            return Blueprint((), Partition((), ()), [(name, text, False)], (), (), 0.0, [])
        program, kinds, hint, fallback, _ = job
        target, numbers = self._targets[fallback], program.numbers

        def window_for(numbers: Sequence[int]) -> Window:
            nodes = window_of(program, numbers)
            if fallback < len(FALLBACKS) - 1:
                return nodes
            return tuple(n._replace(options=n.options._replace(fuse=False)) for n in nodes)

        window = window_for(numbers)
        if hint is None or not planner.serves(hint, window, target):
            hint = self._search(window, fallback)
        if any(kinds):
            facts = Facts()
            if plan := planner.plan(window_for(facts.symbols(numbers, kinds)), target, hint, True):
                return blueprint_of(plan, hint, target, facts, numbers)
        plan = planner.plan(window, target, hint)
        assert plan is not None
        return blueprint_of(plan, hint, target, None, numbers)
