"""Banded solves, for many right sides at once."""

from pyfuse_cl.scipy.calls import expose

expose(globals())
