"""Replays a function's launches without recording its ops again."""

from pyfuse_cl.replay.jitted import jit

__all__ = ["jit"]
