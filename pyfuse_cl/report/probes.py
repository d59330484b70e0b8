"""The synthetic programs that tuning times, and how one runs under a candidate's values."""

import math
import time
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np
from numpy.typing import NDArray

import pyfuse_cl as pf
from pyfuse_cl.codegen.launch import launches
from pyfuse_cl.fusion.tuning import tuning_for
from pyfuse_cl.handle.access import cell_of
from pyfuse_cl.report.families import require_match
from pyfuse_cl.runtime import Device, with_target
from pyfuse_cl.stream import plans, tape_for
from pyfuse_cl.target import Target

ROW = 4096
_CALLS_PER_TIMING = 3


def _centred(x: Any) -> Any:
    return (x - x.max(axis=1, keepdims=True)) * x.sum(axis=1, keepdims=True)


def _bytes(xp: Any, x: Any, octets: Any) -> Any:
    return xp.maximum(octets + 3, octets >> 1)


def _smoothed(xp: Any, x: Any, octets: Any) -> Any:
    for _ in range(4):
        x = x[1:-1, :-2] + x[1:-1, 2:] + x[:-2, 1:-1] + x[2:, 1:-1] - x[1:-1, 1:-1]
    return x


def _product(xp: Any, x: Any, octets: Any) -> Any:
    side = max(min(len(x) // 2, ROW) // 8 * 8, 8)
    factors = x.reshape(-1)[: 2 * side * side].reshape(2, side, side)
    return factors[0] @ factors[1]


# Each takes NumPy or this library, a matrix of small whole numbers, and its bytes. Such sums are
# exact in any order, so a candidate must match NumPy to the bit.
PROBES: dict[str, Callable[[Any, Any, Any], Any]] = {
    "chain": lambda xp, x, octets: xp.abs(x * 3 - 1) * x + 2,
    "bytes": _bytes,
    "total": lambda xp, x, octets: x.sum(),
    "columns": lambda xp, x, octets: (x * x).sum(axis=0),
    "short rows": lambda xp, x, octets: _centred(x.reshape(-1, 256)),
    "long rows": lambda xp, x, octets: _centred(x),
    "stencil": _smoothed,
    "matmul": _product,
}


class Samples:
    """The probes' inputs, and what NumPy makes of them."""

    def __init__(self, elements: int) -> None:
        shape = (max(elements // ROW, 16), ROW)
        matrix = np.random.default_rng(0).integers(-2, 3, shape, np.int8).astype(np.float32)
        self.inputs = (matrix, matrix.view(np.uint8))
        self._expected: dict[str, NDArray[Any]] = {}

    def expected(self, probe: str) -> NDArray[Any]:
        if probe not in self._expected:
            self._expected[probe] = np.asarray(PROBES[probe](np, *self.inputs))
        return self._expected[probe]


class Candidate:
    """The probes on a private twin of a device, which plans for `target`."""

    def __init__(self, device: Device, target: Target, samples: Samples) -> None:
        self.target = target
        self.device = with_target(device, target)
        self._samples = samples
        self._inputs = [pf.asarray(host, device=self.device) for host in samples.inputs]
        self._launches: dict[str, Hashable] = {}
        self._checked: set[str] = set()

    def launches(self, probe: str) -> Hashable:
        """What the probe would run. Two candidates that agree on it need no timing."""
        if probe not in self._launches:
            result = self._record(probe)
            self._launches[probe] = tuple(
                (launch.source.name, launch.groups, launch.sizes)
                for _, plan in plans([cell_of(result)])
                for step in plan.steps
                for launch in launches([part.schedule for part in step.parts], self.target)
            )
        return self._launches[probe]

    def check(self, probe: str) -> None:
        """Raise `ArithmeticError` if the result is wrong. This also compiles the kernels."""
        if probe not in self._checked:
            require_match(probe, np.asarray(self._record(probe)), self._samples.expected(probe))
            self._checked.add(probe)

    def seconds(self, probe: str) -> float:
        """By the device's clock, which the host's load disturbs least, plus the launches."""
        start = time.perf_counter()
        with pf.profile() as profile:
            for _ in range(_CALLS_PER_TIMING):
                pf.flush(self._record(probe))
        seconds = sum(totals.seconds for totals in profile.kernels.values())
        if math.isfinite(seconds) and seconds > 0:
            seconds += profile.launches * tuning_for(self.target).launch_seconds
        else:  # The driver keeps no times.
            seconds = time.perf_counter() - start
        return seconds / _CALLS_PER_TIMING

    def _record(self, probe: str) -> pf.Array:
        tape_for(self.device).dispatcher.always_plans = True  # The device is the tuner's own.
        result: pf.Array = PROBES[probe](pf, *self._inputs)
        return result
