"""The drop-in's large arrays, which move between the host and a device as they are used."""

from pyfuse_cl.hybrid import arrays as arrays  # whose class the other modules make
