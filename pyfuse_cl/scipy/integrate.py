"""`solve_ivp`, whose explicit methods keep the state on the device."""

from pyfuse_cl.scipy.calls import expose

expose(globals())
