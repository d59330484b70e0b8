"""The child process of `doctor`. It prints a line of JSON as soon as it knows each fact.

With no arguments it lists the devices. Otherwise they are a device's place in that list, and the
kernel families to check on it.
"""

import json
import sys
import warnings
from collections.abc import Sequence
from dataclasses import asdict

from pyfuse_cl.errors import NoDeviceError
from pyfuse_cl.report.families import check_family
from pyfuse_cl.runtime import Device, devices, driver_of

PREFIX = "pyfuse_cl: "  # Drivers print too.


def _tell(**facts: object) -> None:
    print(f"\n{PREFIX}{json.dumps(facts)}", flush=True)


def _list_devices() -> None:
    try:
        found = devices()
    except NoDeviceError:
        return
    for device in found:
        driver, target = driver_of(device)
        _tell(name=device.name, driver=driver, target=asdict(target))


def _check(family: str, device: Device) -> None:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", RuntimeWarning)
        try:
            check_family(family, device)
        except Exception as error:
            _tell(family=family, right=False, detail=f"{type(error).__name__}: {error}")
        else:
            _tell(family=family, right=True, detail="\n".join(str(w.message) for w in caught))


def main(arguments: Sequence[str]) -> None:
    if not arguments:
        _list_devices()
    for family in arguments[1:]:
        _check(family, devices()[int(arguments[0])])


if __name__ == "__main__":
    main(sys.argv[1:])
