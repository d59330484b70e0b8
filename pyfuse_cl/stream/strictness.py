"""Whether the present call is held to NumPy's rules, as those of `pyfuse_cl.numpy` are.

If so, an error that depends on values is waited for, and raised before anything is written. And a
device with no float64 refuses an op that needs it, where it would otherwise use float32.
"""

from contextvars import ContextVar

is_strict = ContextVar("is_strict", default=False)
