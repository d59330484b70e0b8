"""Distances between points, as expressions that fuse."""

from pyfuse_cl.scipy.calls import expose

expose(globals())
