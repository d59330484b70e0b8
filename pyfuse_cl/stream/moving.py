"""The effect that carries an array to another device."""

from __future__ import annotations

from dataclasses import dataclass

from pyfuse_cl.graph import DType
from pyfuse_cl.runtime import ThreadGroup, Upload
from pyfuse_cl.stream.arrivals import Arrival
from pyfuse_cl.stream.cells import Cell
from pyfuse_cl.stream.checks import raise_again
from pyfuse_cl.stream.effects import Effect, Inputs, Outputs, Run
from pyfuse_cl.stream.recording import record_effect
from pyfuse_cl.stream.tape import Tape
from pyfuse_cl.thresholds import FEW_ITEMS

_in_flight: dict[Arrival, None] = {}


def move(run: Run, destination: Tape) -> Cell:
    """A cell on another device that will hold a copy of the run. Waits for neither device."""
    return record_effect(_Move(destination, run.size, run.cell.dtype), [[run]])[0]


@dataclass
class _Move(Effect):
    size: int
    dtype: DType

    def start(self, inputs: Inputs, arrival: Arrival) -> Outputs:
        if inputs.error is not None:
            raise_again(inputs.error)
        upload = Upload(self.tape.queue.staging, inputs.nbytes)
        arrival.buffers[0] = upload.buffer()

        def carry() -> None:
            upload.append(inputs.staged[0], 0, inputs.nbytes)
            arrival.end(upload.error or inputs.failure())
            _in_flight.pop(arrival, None)

        while len(earlier := list(_in_flight)) >= FEW_ITEMS:
            earlier[0].ended.wait(None)  # It depends on no rank, so this needs no gate.
            _in_flight.pop(earlier[0], None)
        try:
            arrival.begin()
            _in_flight[arrival] = None
            if not ThreadGroup().start(carry):
                carry()
        except BaseException as interruption:
            arrival.end(interruption)
            raise
        return {0: (self.size, self.dtype)}
