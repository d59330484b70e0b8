"""The errors that have no counterpart in Python or NumPy."""


class DeviceError(RuntimeError):
    """An OpenCL driver is missing, or refused a request."""


class NoDeviceError(DeviceError):
    """No usable OpenCL device exists on this machine."""


class BuildError(DeviceError):
    """A driver could not compile a kernel."""


class LaunchError(DeviceError):
    """A driver refused to start a kernel. Nothing was written."""


class CollectiveError(RuntimeError):
    """Ranks disagreed on a call, or one of them failed, left or did not come in time."""


class ForkError(DeviceError):
    """OpenCL was used in a process forked after the drivers were loaded."""
