"""A compiled kernel, and its launch."""

from collections.abc import Callable, Sequence
from typing import Any

import pyopencl as cl
from pyopencl import enqueue_nd_range_kernel

from pyfuse_cl.errors import LaunchError
from pyfuse_cl.events import launched, open_records
from pyfuse_cl.runtime import process
from pyfuse_cl.runtime.commands import Commands, EventTimer
from pyfuse_cl.runtime.pool import Buffer, Pool


def _enqueue(commands: Commands, kernel: cl.Kernel, groups: int, group_size: int) -> cl.Event:
    commands.launches += 1  # Python raises a Ctrl-C after a call into C, never just before it.
    try:
        return enqueue_nd_range_kernel(
            commands.current, kernel, (groups * group_size,), (group_size,)
        )
    except cl.Error:
        commands.launches -= 1
        raise


class CompiledKernel:
    """Takes its buffers, then one struct by value. Launch only under the queue's lock."""

    __slots__ = (
        "_buffer_count",
        "_commands",
        "_kernel",
        "_pool",
        "_serials",
        "_set_buffers",
        "_set_bytes",
        "max_group_size",
    )
    _FIRST_BUFFER = 0  # the position of the first argument that callers give

    def __init__(self, kernel: cl.Kernel, commands: Commands, pool: Pool, group_limit: int) -> None:
        self._kernel = kernel
        self._commands = commands
        self._pool = pool
        self._serials: list[object] | None = None  # of the memory that its arguments are set to
        self._buffer_count = kernel.num_args - 1 - self._FIRST_BUFFER
        # The public `set_arg` reaches bytes only after failed casts, which take 12 microseconds.
        private: Any = kernel
        self._set_buffers: Callable[[tuple[Any, ...]], None] = private._set_arg_multi
        self._set_bytes: Callable[[int, bytes], None] = private._set_arg_buf
        own_limit = kernel.get_work_group_info(
            cl.kernel_work_group_info.WORK_GROUP_SIZE, commands.hardware
        )
        self.max_group_size: int = min(own_limit, group_limit)

    def launch(
        self,
        buffers: Sequence[Buffer],
        constants: bytes,
        groups: int,
        group_size: int,
        label: str,
        bytes_moved: int,
    ) -> None:
        """Enqueue `groups * group_size` work-items."""
        if process.forked:
            raise process.fork_error()
        if len(buffers) != self._buffer_count:
            # A driver would quietly keep the last launch's arguments.
            raise LaunchError(f"{label} takes {self._buffer_count} buffers, not {len(buffers)}")
        commands = self._commands
        if not groups:
            commands.launches += 1
            return
        timed = bool(open_records)
        try:
            if commands.timed is not timed:
                commands.set_timed(timed)
            # A driver keeps the arguments that were set before.
            arguments: list[Any] = []
            serials, self._serials = self._serials or [None] * len(buffers), None
            for position in range(len(buffers)):
                buffer = buffers[position]
                if serials[position] is not buffer.serial:
                    serials[position] = buffer.serial
                    arguments.append(self._FIRST_BUFFER + position)
                    arguments.append(buffer.memory)
            if arguments:
                self._set_buffers(tuple(arguments))
            self._serials = serials
            self._set_bytes(self._FIRST_BUFFER + len(buffers), constants)
            event = _enqueue(commands, self._kernel, groups, group_size)
        except cl.Error as error:
            event = self._retry(error, groups, group_size, label)
        if timed:
            launched(label, bytes_moved, EventTimer(commands, event))

    def _retry(self, error: cl.Error, groups: int, group_size: int, label: str) -> cl.Event:
        commands = self._commands
        try:
            if error.routine != "clEnqueueNDRangeKernel":
                raise error  # The arguments are not all set.
            return self._pool.retry_without_idle(
                error, lambda: _enqueue(commands, self._kernel, groups, group_size)
            )
        except cl.Error as final:
            if final.code == cl.status_code.MEM_OBJECT_ALLOCATION_FAILURE:
                raise commands.failure(final) from final
            raise LaunchError(
                f"{commands.name} refused {label} as {groups} groups of {group_size}: {final}"
            ) from final
