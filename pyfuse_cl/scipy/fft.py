"""Fourier, cosine and sine transforms."""

from pyfuse_cl.scipy.calls import expose

expose(globals())
