"""What a helper process runs. It reads pickled jobs, and writes a blueprint or None for each."""

import contextlib
import os
import pickle
import sys
import threading
from queue import SimpleQueue
from typing import Any

from pyfuse_cl.planning.planner import Planner, code_digest
from pyfuse_cl.runtime import DiskCache, devices, key_of, queue_of, with_target


def _listen(messages: SimpleQueue[Any]) -> None:
    """A compiler cannot be interrupted, so the process ends from here."""
    try:
        while True:
            messages.put(pickle.load(sys.stdin.buffer))
    finally:
        os._exit(0)


def main() -> None:
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Drivers print.
    messages: SimpleQueue[Any] = SimpleQueue()
    threading.Thread(target=_listen, args=(messages,), daemon=True).start()
    digest, key, number, target = messages.get()
    if digest != code_digest():
        os._exit(1)
    device = next(own for own in (*devices()[number:], *devices()) if key_of(own) == key)
    planner = Planner(queue_of(with_target(device, target, own_context=True)), DiskCache())
    while True:
        job, blueprint = messages.get(), None
        with contextlib.suppress(Exception):
            blueprint = planner.blueprint(pickle.loads(job))
        pickle.dump(blueprint, answers)
        answers.flush()


if __name__ == "__main__":
    main()
