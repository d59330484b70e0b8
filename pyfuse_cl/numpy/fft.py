"""`numpy.fft`, with frequencies that may move to the device."""

import typing as _typing

import numpy as _numpy

if _typing.TYPE_CHECKING:
    from numpy.fft import *  # noqa: F403
else:
    from pyfuse_cl.hybrid import aliases as _aliases
    from pyfuse_cl.hybrid import makers as _makers

    fftfreq = _makers.adopting(_numpy.fft.fftfreq, __name__)
    rfftfreq = _makers.adopting(_numpy.fft.rfftfreq, __name__)
    _aliases.take_names(globals(), _numpy.fft)
