from types import SimpleNamespace

import numpy as np
import pyopencl as cl
import pytest
from runtime_support import fresh_queue, read

from pyfuse_cl.errors import DeviceError


def ended_abnormally(command_type):
    status = cl.status_code.OUT_OF_RESOURCES
    return SimpleNamespace(get_info=lambda _: status, command_type=command_type)


def test_an_upload_that_fails_unwatched_fails_later_reads_but_a_download_does_not():
    queue = fresh_queue()
    buffer = queue.upload(np.float32([5]))
    queue.commands.keep_until_finished(ended_abnormally(cl.command_type.READ_BUFFER))
    assert read(queue, buffer, 1) == [5]
    queue.commands.keep_until_finished(ended_abnormally(cl.command_type.WRITE_BUFFER))
    with pytest.raises(DeviceError, match="upload"):
        read(queue, buffer, 1)


def test_a_refused_flush_is_a_device_error(monkeypatch):
    queue = fresh_queue()

    def refuse():
        cl.Buffer(queue.commands.context, cl.mem_flags.READ_WRITE, 0)  # Any error of the driver's.

    monkeypatch.setattr(queue.commands, "current", SimpleNamespace(flush=refuse))
    with pytest.raises(DeviceError, match="A command failed"):
        queue.submit()
