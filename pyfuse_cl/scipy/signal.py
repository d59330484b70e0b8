"""Convolutions, recursive filters, resampling and spectra."""

from pyfuse_cl.scipy.calls import expose

expose(globals())
