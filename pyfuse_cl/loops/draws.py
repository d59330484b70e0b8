"""The stream that a batch draws from, for each of the user's generators."""

from __future__ import annotations

import random
from typing import Any

import numpy as np

from pyfuse_cl.loops.library.generators import Legacy, Modern
from pyfuse_cl.loops.library.streams import Pythons, Stream
from pyfuse_cl.loops.reader import ITERATED, MismatchError

__all__ = ["Stream", "stream_of"]

_STREAMS: dict[type, Any] = {
    random.Random: Pythons,
    np.random.RandomState: Legacy,
    np.random.Generator: Modern,
}


def stream_of(found: list[Any], generator: Any, _: None) -> Stream:
    """A step of a `Reader`. Each batch has one stream for each generator."""
    streams = found[ITERATED].setdefault(Stream, {})
    bits = getattr(generator, "_bit_generator", generator)
    if id(bits) not in streams:
        streams[id(bits)] = _STREAMS[type(generator)](generator, len(streams))
    if streams[id(bits)].generator is not generator:
        raise MismatchError
    return streams[id(bits)]  # type: ignore[no-any-return]
