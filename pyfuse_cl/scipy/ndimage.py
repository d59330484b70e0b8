"""Filters, morphology, labels, distance transforms and splines, in any number of dimensions."""

from pyfuse_cl.scipy.calls import expose

expose(globals())
