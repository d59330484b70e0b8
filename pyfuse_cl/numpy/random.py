"""`numpy.random`. NumPy draws the numbers, so a seed gives its own; large draws may then move."""

import copy as _copy
import typing as _typing

import numpy as _numpy

if _typing.TYPE_CHECKING:
    from numpy.random import *  # noqa: F403
else:
    from pyfuse_cl.hybrid import aliases as _aliases
    from pyfuse_cl.hybrid.makers import drawing as _drawing

    _theirs = _numpy.random

    class _Either(type):
        def __instancecheck__(cls, x):
            is_ours = cls.__module__ == __name__
            return isinstance(x, cls.__base__) if is_ours else super().__instancecheck__(x)

    def _deep_copy(self, memo):
        twin = type(self)(_copy.deepcopy(self._bit_generator, memo))
        if isinstance(self, _theirs.RandomState):  # It may hold the second of two normal numbers.
            twin.set_state(self.get_state(legacy=False))
        return twin

    def _adopting(base):
        methods = {
            name: _drawing(member)
            for name, member in vars(base).items()
            if callable(member) and not name.startswith("_")
        }
        extras = {"__module__": __name__, "__deepcopy__": _deep_copy}
        return _Either(base.__name__, (base,), methods | extras)

    Generator, RandomState = _adopting(_theirs.Generator), _adopting(_theirs.RandomState)

    def default_rng(seed=None):
        """A `Generator`, as `numpy.random.default_rng` gives."""
        made = _theirs.default_rng(seed)
        return made if made is seed else Generator(made.bit_generator)

    for _name in _theirs.mtrand.__all__:
        if _name != "RandomState":
            globals()[_name] = _drawing(getattr(_theirs, _name))
            globals()[_name].__module__, globals()[_name].__qualname__ = __name__, _name
    _aliases.take_names(globals(), _theirs)
