"""Processes that search and compile while the script runs, the largest loss first.

A thread serves each: it sends a job, waits for the blueprint, and loads the kernels that the helper
left on disk. A helper ends as soon as its input is closed, so it never outlives this process.
"""

from __future__ import annotations

import _thread
import contextlib
import os
import pickle
import signal
import subprocess
import sys
import threading
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any
from weakref import WeakSet

from pyfuse_cl import config, events
from pyfuse_cl.codegen.blueprint import Blueprint
from pyfuse_cl.deferring import last_at_exit
from pyfuse_cl.forking import in_every_child
from pyfuse_cl.planning.planner import Job, KernelJob, Planner, code_digest
from pyfuse_cl.runtime import Latch, devices, key_of

_IDLE_SECONDS = 10  # after which a helper gives its memory back
_START = """import runpy, sys
sys.path[:] = sys.argv[1:]
runpy.run_module("pyfuse_cl.planning.helper", run_name="__main__")"""


class Request:
    def __init__(self, job: Job | KernelJob) -> None:
        self.job, self.loss = job, 0.0
        self.blueprint: Blueprint | None = None  # It stays None if no helper could make it.
        self.ended = Latch()
        self._takers: dict[None, object] = {}

    def take(self, taker: object) -> bool:
        """Whether it is this taker's. One step settles that, which no Ctrl-C can split."""
        return self._takers.setdefault(None, taker) is taker


def _most_helpers(planner: Planner) -> int:
    """Each takes a core and, on a GPU, a context of up to half a gigabyte."""
    if (chosen := config.helpers()) is not None:
        return chosen
    if getattr(sys, "frozen", False) or not Path(sys.executable or "").name.startswith("py"):
        return 0
    if config.launched_ranks() not in (None, 1) or "distributed" in sys.modules:
        return 1
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return max(min((cores or 1) // 2, planner.target.memory_bytes // 2**33, 4), 1)


class Helpers:
    """Those of one device."""

    def __init__(self, planner: Planner) -> None:
        self._planner, self._most = planner, _most_helpers(planner)
        self._waiting: dict[Request, bool] = {}
        self._calls: SimpleQueue[None] = SimpleQueue()
        self._threads: dict[object, bool] = {}  # and whether each is busy
        self._processes: set[subprocess.Popen[bytes]] = set()
        self._loading = threading.Lock()
        _all.add(self)

    def send(self, job: Job | KernelJob) -> Request:
        request = Request(job)
        self._waiting[request] = True
        self._calls.put(None)
        busy = len(self._waiting) + sum(self._threads.copy().values())
        if len(self._threads) < min(busy, self._most):
            self._threads[name := object()] = False
            try:
                _thread.start_new_thread(self._serve, (name,))
            except RuntimeError:  # No thread can start.
                del self._threads[name]
        if not self._threads:
            self.withdraw(request)
        return request

    def withdraw(self, request: Request) -> bool:
        """Ends a request, unless a helper has begun it. Returns whether it did."""
        self._waiting.pop(request, None)
        if is_ours := request.take(self):
            request.ended.set()
        return is_ours

    def finish(self, request: Request) -> Blueprint:
        """Waits for the helper that has begun it, or else does the job in this thread."""
        self.withdraw(request)
        with events.activity("plan"):
            request.ended.wait(None)
        return request.blueprint or self._planner.blueprint(request.job)

    def _serve(self, name: object) -> None:
        if hasattr(signal, "pthread_sigmask"):  # A script may have made a broken pipe fatal.
            signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGPIPE})
        process = None
        with contextlib.suppress(Empty):
            while self._most:
                self._threads[name] = False
                if not self._waiting:
                    self._calls.get(timeout=_IDLE_SECONDS)
                request = max(self._waiting.copy(), key=lambda own: own.loss, default=None)
                if request and self._waiting.pop(request, False) and request.take(name):
                    self._threads[name] = True
                    process = self._answer(request, process)
        del self._threads[name]
        self._stop(process)
        for request in () if self._threads else self._waiting.copy():
            self.withdraw(request)

    def _answer(self, request: Request, process: Any) -> Any:
        """Whatever goes wrong, the script's own thread does the job again, and meets the error."""
        if process is not None and process.poll() is not None:
            self._stop(process)
            process = None
        try:
            if (found := self._planner.find(request.job)) is None:
                process = process or self._start()
                pickle.dump(pickle.dumps(request.job), process.stdin)
                process.stdin.flush()
                found = pickle.load(process.stdout)
            with self._loading:
                if found is not None and self._most:
                    if isinstance(request.job, Job):  # A ready-made kernel may never be needed.
                        self._planner.kernels(found)
                    request.blueprint = found
        except Exception:
            self._most = max(self._most - 1, 0)
            self._stop(process)
            process = None
        finally:
            request.ended.set()
        return process

    def _start(self) -> subprocess.Popen[bytes]:
        # The script's own folder is left out, since its files may hide the standard library's.
        path = [*sys.path[1:], str(Path(__file__).parents[2])]
        process = subprocess.Popen(
            [sys.executable, "-P", "-c", _START, *[own for own in path if own]],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
            start_new_session=True,  # Neither it nor the next lets Ctrl-C through.
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        self._processes.add(process)
        device, pipe = self._planner.queue.device, process.stdin
        number = devices().index(device) if device in devices() else 0
        assert pipe is not None
        pickle.dump((code_digest(), key_of(device), number, self._planner.target), pipe)
        return process

    def _stop(self, process: Any) -> None:
        if process is not None:
            self._processes.discard(process)
            with contextlib.suppress(OSError), process:
                process.kill()

    def close(self) -> None:
        """A thread must not be inside the driver when that is unloaded."""
        self._most = 0
        for process in self._processes.copy():
            process.kill()
        with self._loading:
            pass

    def disown(self) -> None:
        """In a forked child, whose copy of a pipe would keep the helper alive."""
        self._most, self._loading = 0, threading.Lock()
        for process in self._processes:
            assert process.stdin is not None
            with contextlib.suppress(OSError, ValueError), open(os.devnull, "wb") as nothing:
                os.dup2(nothing.fileno(), process.stdin.fileno())
            process.returncode = 0


_all: WeakSet[Helpers] = WeakSet()


@last_at_exit
def _close_all() -> None:
    for helpers in list(_all):
        helpers.close()


@in_every_child
def _disown_all() -> None:
    for helpers in _all:
        helpers.disown()
