"""Plans and renders programs of any size for a device that is not here, and runs nothing.

Whatever a program reads back is zero.
"""

import contextlib
from types import SimpleNamespace
from unittest import mock

import numpy as np
import targets

import pyfuse_cl as pf
from pyfuse_cl.codegen import blueprint
from pyfuse_cl.fusion import watchdog
from pyfuse_cl.runtime import Queue, find_device, queue_of, with_target
from pyfuse_cl.runtime.pool import foreign_buffer


class DryQueue(Queue):
    def __init__(self, device, target):
        super().__init__(
            device, device._hardware, target, queue_of(find_device(None)).commands.context
        )
        self.allocate = lambda nbytes: foreign_buffer(SimpleNamespace(size=nbytes))

    def build(self, sources, fast_math):
        return [SimpleNamespace(max_group_size=1024, launch=self._launch) for _ in sources]

    def _launch(self, *arguments):
        self.commands.launches += 1

    def upload(self, host):
        return self.allocate(host.nbytes)

    def fetch(self, buffer, byte_offset, out):
        out[...] = 0

    def download(self, buffer, byte_offset, out):
        out[...] = 0
        return self.marker()

    def lend(self, buffer, byte_offset, like):
        return np.zeros(like.shape, like.dtype), self.marker()

    def copy(self, source, destination, nbytes):
        self._launch()

    def clear(self, buffer, nbytes):
        self._launch()


def dry_device(target):
    device = with_target(find_device(None), target)
    device._queue = DryQueue(device, target)
    return device


@contextlib.contextmanager
def watching(device, way="planned"):
    """A stream. Yields the `sources` that it builds, and its launches' estimated `seconds`."""
    queue, seen = queue_of(device), SimpleNamespace(sources={}, seconds=[])
    build = queue.build

    def noting_sources(sources, fast_math):
        seen.sources.update(sources)
        return build(sources, fast_math)

    def noting_seconds(schedules, groups, target):
        at_once = watchdog.groups_at_once(schedules, groups, target)
        # Less than a wave takes as long as a whole one.
        share = max(at_once, watchdog.wave(schedules[0], target)) / groups if at_once else 1
        seen.seconds.append(watchdog.phase_seconds(schedules, groups) * min(share, 1))
        return at_once

    with (
        mock.patch.object(queue, "build", noting_sources),
        mock.patch.object(blueprint, "groups_at_once", noting_seconds),
        targets.running(device, way),
        pf.Stream(device),
    ):
        yield seen
