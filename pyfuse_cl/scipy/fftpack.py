"""The transforms, by their older names."""

from pyfuse_cl.scipy.calls import expose

expose(globals())
