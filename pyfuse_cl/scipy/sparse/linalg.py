"""Iterative solvers, which keep their vectors on the device."""

from pyfuse_cl.scipy.calls import expose

expose(globals())
