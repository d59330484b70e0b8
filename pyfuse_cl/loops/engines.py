"""A lifted loop's kernel, built for one device on another thread."""

from __future__ import annotations

import functools
import platform
import struct
import sys
from typing import Any

import numpy as np

from pyfuse_cl import events
from pyfuse_cl.codegen.launch import Source
from pyfuse_cl.errors import DeviceError
from pyfuse_cl.loops.encoding import address_of
from pyfuse_cl.loops.limits import limits
from pyfuse_cl.loops.translation import Translation
from pyfuse_cl.runtime import (
    Buffer,
    Device,
    Latch,
    Queue,
    ThreadGroup,
    devices,
    driver_of,
    find_device,
    queue_of,
    with_target,
)

GROUP = 64  # work-items, on a GPU
MOST_INNER_TURNS = 2**28  # between two looks for Ctrl-C
TURNS_PER_SECOND = 2e6  # of one work-item of a GPU, at the least

_CALLS = {"pocl": 1, "intel": 2}  # how templates/lifted.cl calls the host's functions
_PAGE = 4096
_SWITCH_SECONDS = 5e-5


def _is_exact(device: Device) -> bool:
    target = driver_of(device)[1]
    return target.float64 and target.exact_division and target.subnormals and not target.loop_limit


def _is_in_host(device: Device) -> bool:
    target = driver_of(device)[1]
    return target.kind == "cpu" and target.vendor in _CALLS and _is_exact(device)


@functools.cache
def _opened(device: Device) -> tuple[Queue, Any, Buffer]:
    """A queue of the loops' own, so that they wait for no other work. And a page to share."""
    queue, memory = (
        queue_of(with_target(device, driver_of(device)[1])),
        np.zeros(2 * _PAGE, np.uint8),
    )
    page = memory[-address_of(memory) % _PAGE :][:_PAGE]
    return queue, page, queue.around(page)


def cpu_for(translation: Translation) -> Device | None:
    can_call = (sys.platform, platform.machine()) == ("linux", "x86_64")
    found = next(filter(_is_in_host, [find_device(None), *devices()]), None)
    return found if can_call or not translation.calls_host else None


def gpu_for(translation: Translation) -> Device | None:
    is_portable = (
        not translation.calls_host and not translation.lessons.samples and not translation.tallies
    )
    device = find_device(None)
    return (
        device
        if is_portable and _is_exact(device) and (device.kind == "gpu" or limits.copies)
        else None
    )


class Engine:
    def __init__(self, translation: Translation, prefers_gpu: bool) -> None:
        self.translation, self.built = translation, Latch()
        self.failure: str | None = None
        self.rate = 0.0  # seconds a turn: of its latest batch, or of all if that is more
        self.most_turns = 0  # whose temporaries fit, if that is known
        self._seconds, self._turns = 0.0, 0
        self.room = 0  # bytes of temporaries for each work-item
        self._prefers_gpu = prefers_gpu
        if not ThreadGroup().start(self._build):
            self._build()

    def note(self, seconds: float, turns: int) -> None:
        self._seconds, self._turns = self._seconds + seconds, self._turns + turns
        self.rate = max(self._seconds / self._turns, seconds / turns if turns > GROUP else 0)

    def _build(self) -> None:
        """Each call into the system gives up the GIL, which a busy loop would keep for 5 ms."""
        interval = sys.getswitchinterval()
        sys.setswitchinterval(min(interval, _SWITCH_SECONDS))
        try:
            cpu, gpu = cpu_for(self.translation), gpu_for(self.translation)
            device = gpu if gpu and (self._prefers_gpu or not cpu) else cpu
            if device is None:
                self.failure = "it needs a CPU device, on Linux for x86-64: see docs/loops.md"
                return
            self.device, self.is_in_host = device, device is not gpu
            self.queue, self.page, self.buffer = _opened(device)
            # PoCL has a cache of its own. To export a binary, it compiles again and holds the GIL.
            self.kernel = self.queue.build(
                [self._source()], False, self.queue.target.vendor != "pocl"
            )[0]
            self.group = min(GROUP, self.kernel.max_group_size) if device.kind == "gpu" else 1
            self.kernel.launch(
                [self.buffer], bytes(80), 1, self.group, "loop", 0
            )  # PoCL compiles only now.
            self.queue.marker().wait()
        except (DeviceError, MemoryError, ValueError) as error:
            self.failure = str(error)
        finally:
            if interval > _SWITCH_SECONDS:
                sys.setswitchinterval(interval)
            self.built.set()

    def _source(self) -> Source:
        vendor, attributes = self.queue.target.vendor, ""
        if self.device.kind == "cpu":
            attributes = "__attribute__((reqd_work_group_size(1, 1, 1)))"
            attributes += " __attribute__((vec_type_hint(double8)))" * (
                vendor == "intel"
            )  # or it makes lanes of turns
        calls = _CALLS[vendor] if self.translation.calls_host else 0
        settings = {"IN_HOST": int(self.is_in_host), "CALLS_HOST": calls, "ATTRIBUTES": attributes}
        name = f"{self.translation.name}_{'in_host' if self.is_in_host else 'on_copies'}"
        lines = [f"#define {key} {x}\n" for key, x in (settings | {"NAME": name}).items()]
        return Source(name, "".join(lines) + self.translation.text)

    def launch(
        self,
        buffer: Buffer,
        inputs: int,
        rows: int,
        row_bytes: int,
        turns: int,
        workers: int,
        scratch: int,
        room: int,
    ) -> None:
        """Waits for it, too. Ctrl-C halts the kernel, and is raised once it has stopped."""
        watched = self.queue.target.longest_launch or 10 * limits.batch
        fuel = MOST_INNER_TURNS if self.is_in_host else int(watched * TURNS_PER_SECOND)
        batch = (
            address_of(self.page),
            0,
            inputs,
            rows,
            row_bytes,
            turns,
            workers,
            scratch,
            room,
            fuel,
        )
        self.page[0] = 0
        try:
            with events.activity("launch"):
                self.kernel.launch(
                    [buffer],
                    struct.pack("10q", *batch),
                    -(-workers // self.group),
                    self.group,
                    "loop",
                    0,
                )
            self.queue.marker().wait()
        except BaseException:
            self.halt()
            self._wait_through_interrupts()
            raise

    def halt(self) -> None:
        self.page[0] = 1

    def _wait_through_interrupts(self) -> None:
        while True:
            try:
                return self.queue.marker().wait()
            except KeyboardInterrupt:
                continue
