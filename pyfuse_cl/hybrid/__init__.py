"""The arrays of `pyfuse_cl.numpy`, which move between the host and a device as they are used."""
