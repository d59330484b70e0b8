import os
import signal

import pytest
from runtime_support import output_of, start_python

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork and POSIX signals")


def test_a_fork_works_before_first_use_and_advises_spawn_after():
    script = """
        from pyfuse_cl.errors import ForkError

        def in_child(action):
            if os.fork() == 0:
                try:
                    print(action())
                except ForkError as error:
                    print("spawn" in str(error))
                sys.stdout.flush()
                os._exit(0)  # As multiprocessing ends its children.
            assert os.wait()[1] == 0

        def compute():
            queue = fresh_queue()
            return added(queue, *queue.build([ADD], False), 1)

        in_child(compute)
        queue = fresh_queue()
        add, slow = queue.build([ADD, SLOW], False)
        buffer = queue.upload(np.ones(1, np.float32))
        launch(slow, [buffer, buffer], 1, steps=many_steps(queue))
        pending = queue.download(buffer, 0, np.empty(1, np.float32))
        in_child(compute)
        in_child(lambda: launch(add, [buffer, buffer], 1))
        in_child(lambda: added(queue, add, 1))
        in_child(pending.wait)
        print(added(queue, add, 2))
    """
    lines = output_of(start_python(script)).splitlines()
    assert lines == ["[2.0, 3.0, 4.0]", *["True"] * 4, "[3.0, 4.0, 5.0]"]


def test_ctrl_c_ends_a_wait_that_can_then_be_resumed():
    # The queue is held by an event that only this script sets, so no timing is involved.
    script = """
        import signal, threading
        import pyopencl as cl

        signal.signal(signal.SIGINT, signal.default_int_handler)
        queue = fresh_queue()
        buffer, out = queue.upload(np.float32([5])), np.empty(1, np.float32)
        queue.allocate(4)  # NVIDIA's driver would crash placing a new buffer behind the gate.
        gate = cl.UserEvent(queue.commands.context)
        queue.commands.enqueue(cl.enqueue_barrier, wait_for=[gate])
        queue.upload(np.float32([6]))  # Would never return if it waited for the queue.
        transfer = queue.download(buffer, 0, out)
        try:
            threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
            transfer.wait()
        except KeyboardInterrupt:
            print("interrupted")
        gate.set_status(cl.command_execution_status.COMPLETE)
        transfer.wait()
        print(out[0])
    """
    assert output_of(start_python(script)).split() == ["interrupted", "5.0"]


_CAUGHT = "try: {}\n        except KeyboardInterrupt: {}"
_READ = "queue.fetch(buffer, 0, np.empty(1, np.float32)).wait()"
ENDINGS = {
    "in a wait": ("transfer.wait()", -signal.SIGINT),
    "elsewhere": ("signal.raise_signal(signal.SIGINT)", -signal.SIGINT),
    "caught": (_CAUGHT.format("transfer.wait()", "sys.exit(3)"), 3),
    "twice": (_CAUGHT.format("transfer.wait()", _READ), -signal.SIGINT),
    "at exit": ("pass", 0),
}


@pytest.mark.parametrize("name", ENDINGS)
def test_ctrl_c_ends_the_process_under_a_kernel_that_would_take_hours(name, tmp_path):
    ending, status = ENDINGS[name]
    script = f"""
        import atexit, signal
        from pyfuse_cl.runtime import commands

        signal.signal(signal.SIGINT, signal.default_int_handler)
        atexit.register(print, "handled")
        notes = open({str(tmp_path / "notes")!r}, "w")
        notes.write("never closed")
        queue = fresh_queue()
        if "llvmpipe" in queue.device.name or queue.target.longest_launch:
            sys.exit("unfit")
        buffer = queue.upload(np.ones(4096, np.float32))
        launch(*queue.build([SLOW], False), [buffer, buffer], 4096, steps=2**31 - 1)
        transfer = queue.download(buffer, 0, np.empty(16, np.float32))

        def interrupted_soon(make=commands.Latch):
            signal.setitimer(signal.ITIMER_REAL, 0.2)
            return make()

        commands.Latch = interrupted_soon
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        {ending}
    """
    process = start_python(script)
    try:
        output, errors = process.communicate(timeout=60)
    finally:
        process.kill()
    if errors.startswith("unfit"):
        pytest.skip("the driver would cut the kernel short")
    assert (output, process.returncode) == ("handled\n", status), errors
    assert (tmp_path / "notes").read_text() == "never closed"


def test_exit_with_work_in_flight_is_clean():
    script = """
        for kind in ("cpu", "gpu"):
            queue = fresh_queue(kind=kind)
            buffer = queue.upload(np.ones(16, np.float32))
            launch(*queue.build([SLOW], False), [buffer, buffer], 16, steps=many_steps(queue))
            queue.download(buffer, 0, np.empty(16, np.float32))
        print("leaving")
    """
    process = start_python(script)
    assert process.communicate(timeout=120) == ("leaving\n", "")
    assert process.returncode == 0
