"""NumPy, with its large numeric work on an OpenCL device: `import pyfuse_cl.numpy as np`.

Most names are NumPy's own objects, whose dispatch brings a large array's calls to the device. Only
those that make arrays are wrapped.
"""

import typing as _typing

import numpy as _numpy

if _typing.TYPE_CHECKING:
    from numpy import *  # noqa: F403
else:
    from pyfuse_cl.hybrid import aliases as _aliases
    from pyfuse_cl.hybrid import makers as _makers
    from pyfuse_cl.numpy import fft as fft
    from pyfuse_cl.numpy import random as random

    globals().update({_theirs.__name__: _ours for _theirs, _ours in _makers.MAKERS.items()})
    for _wrap, _names in {
        _makers.adopting: """bartlett blackman fromfile fromfunction fromiter genfromtxt geomspace
            hamming hanning kaiser load loadtxt logspace tri""",
        _makers.Subscriptable: "c_ mgrid ogrid r_",
    }.items():
        globals().update({name: _wrap(getattr(_numpy, name)) for name in _names.split()})
    _aliases.take_names(globals(), _numpy)
    _aliases.import_submodules_from_numpy()
