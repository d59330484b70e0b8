"""Runs scripts and notebooks unchanged, with `pyfuse_cl.numpy` for their `numpy`."""
