"""A process that holds one peer, and checks or times one workload at a time."""

import functools
import multiprocessing
import time
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks import reference
from benchmarks.peers import PEERS
from benchmarks.timing import seconds_per_call
from benchmarks.workloads import WORKLOADS

CHECKED_ROWS = 257


@dataclass
class Case:
    """A workload at one size, with its inputs in files that every process maps."""

    name: str
    files: list[Path]
    expected: list[reference.Expected]

    @classmethod
    def create(cls, name, size, folder):
        inputs = WORKLOADS[name].inputs(size)
        files = [Path(folder, f"{name}-{position}.npy") for position in range(len(inputs))]
        for file, array in zip(files, inputs, strict=True):
            np.save(file, array)
        return cls(name, files, reference.expected_results(name, inputs, CHECKED_ROWS))

    def inputs(self):
        return [np.load(file, mmap_mode="r") for file in self.files]


class _Session:
    """What runs inside the process."""

    def __init__(self, peer_name, device, scratch):
        self.peer_name = peer_name
        self.peer = PEERS[peer_name](device, scratch)
        self.function = functools.cache(lambda name: self.peer.function(WORKLOADS[name].run))

    def check(self, case):
        """Make the first call, and compare rows of it; then all of a call at a small, odd size."""
        peer, name, inputs = self.peer, case.name, case.inputs()
        arrays = [peer.upload(each) for each in inputs]
        peer.wait(arrays)
        start = time.perf_counter()
        results = self.function(name)(*arrays)
        peer.wait(results)
        first_call_seconds = time.perf_counter() - start
        peer.settle()  # So that what is checked is what is timed.
        arrays = [peer.upload(each) for each in inputs]
        results = [peer.download(each) for each in self.function(name)(*arrays)]
        expected = case.expected
        if self.peer_name == "clblast":
            expected = reference.expected_product(inputs, CHECKED_ROWS)
        errors = [reference.error_of(name, results, expected)]
        if not peer.compiles_per_shape:
            errors.append(self._error_at_small_size(name))
        error = float(np.max(errors))
        return {
            "device": peer.device_name,
            "version": peer.version(),
            "first_call_seconds": first_call_seconds,
            "error": error,
            "right": reference.is_right(name, error),
            "least_bytes": sum(each.nbytes for each in (*inputs, *results)),
        }

    def time(self, case):
        peer = self.peer
        arrays = [peer.upload(each) for each in case.inputs()]
        call = functools.partial(self.function(case.name), *arrays)
        peer.wait(call())
        peer.settle()
        counts = peer.counts(call)
        return {"seconds": seconds_per_call(call, peer.wait, peer.settle), **counts}

    def _error_at_small_size(self, name):
        workload, peer = WORKLOADS[name], self.peer
        inputs = workload.inputs(workload.cpu_size // 32 * 2 + 1)
        results = peer.function(workload.run)(*map(peer.upload, inputs))
        results = [peer.download(each) for each in results]
        return reference.error_of(name, results, reference.expected_results(name, inputs))


def _serve(connection, peer_name, device, scratch):
    warnings.simplefilter("ignore")
    start = functools.cache(lambda: _Session(peer_name, device, scratch))
    while request := connection.recv():
        step, case = request
        try:
            session = start()
            answer = {} if step == "start" else getattr(session, step)(case)
            session.peer.release()
        except Exception as error:
            answer = {"failure": f"{type(error).__name__}: {error}"[:2000]}
        connection.send(answer)


class Worker:
    """The parent's handle on that process. One that overruns is killed, and then replaced."""

    def __init__(self, peer_name, device, scratch, time_limit):
        self.peer_name = peer_name
        self._arguments = (peer_name, device, scratch)
        self._time_limit = time_limit
        self._process = None

    def ask(self, step, case=None):
        if self._process is None:
            spawning = multiprocessing.get_context("spawn")
            self._connection, theirs = spawning.Pipe()
            self._process = spawning.Process(target=_serve, args=(theirs, *self._arguments))
            self._process.start()
            theirs.close()
        try:
            self._connection.send((step, case))
            if self._connection.poll(self._time_limit):
                return self._connection.recv()
            failure = f"timed out after {self._time_limit:g} s"
        except (EOFError, OSError):
            failure = "the process died"
        self.stop()
        return {"failure": failure}

    def stop(self):
        process, self._process = self._process, None
        if process is not None:
            process.kill()
            process.join()
