"""What a family's template has as `k`. One that needs more imports a subclass as `Hooks`."""

from __future__ import annotations

from typing import Generic, TypeVar

from pyfuse_cl.codegen.folds import serial_loop
from pyfuse_cl.codegen.frame import Frame
from pyfuse_cl.codegen.loop import Loop
from pyfuse_cl.codegen.scope import Scope
from pyfuse_cl.codegen.templating import render, template
from pyfuse_cl.fusion.kernel import roots_of
from pyfuse_cl.fusion.schedule import Schedule, Sweep

ScheduleType = TypeVar("ScheduleType", bound=Schedule)


class Hooks(Generic[ScheduleType]):
    """For one launch of a schedule."""

    def __init__(self, frame: Frame, schedule: ScheduleType, phase: int) -> None:
        self.frame, self.schedule, self.phase = frame, schedule, phase
        self.kernel, self.index, self.group_size = frame.kernel, frame.index, schedule.group_size
        self.scope = Scope(frame, serial_loop)

    def size(self, name: str) -> str:
        stem = f"{name}_" if name[-1].isdigit() else name
        return self.frame.size(stem, self.schedule.sizes[name])

    def loop(self, sweep: Sweep) -> Loop:
        """For the loops of loops.mako, if each point makes all the kernel's stores."""
        return Loop(self.scope, sweep, roots_of(self.kernel.stores))


def body(frame: Frame, schedule: Schedule, phase: int) -> str:
    hooks = getattr(template(schedule.template).module, "Hooks", Hooks)
    job = schedule.jobs[phase] if schedule.jobs else "body"
    return render(schedule.template, job, k=hooks(frame, schedule, phase))
