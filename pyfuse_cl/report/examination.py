"""The child process of `doctor` and `verify`. It prints a line of JSON as soon as it knows a fact.

Its argument is JSON too: the keywords of `_check_all`, of `_build` or of `_list_devices`.
"""

import json
import sys
import warnings
from collections.abc import Sequence
from dataclasses import asdict

from pyfuse_cl.errors import NoDeviceError
from pyfuse_cl.report.building import builders
from pyfuse_cl.report.families import check_family
from pyfuse_cl.report.trials import run_trial
from pyfuse_cl.runtime import Device, devices, driver_of, find_device, key_of, with_target
from pyfuse_cl.runtime.fast_paths import FaultFile, without

PREFIX = "pyfuse_cl: "  # Drivers print too.


def _tell(**facts: object) -> None:
    print(f"\n{PREFIX}{json.dumps(facts)}", flush=True)


def _list_devices(only_one: bool = False, text: str | None = None) -> None:
    try:
        found = devices()
        listed = [find_device(text)] if only_one else found
    except NoDeviceError:
        return
    except ValueError as error:
        _tell(refusal=str(error))
        return
    for device in listed:
        (driver, target), key = driver_of(device), key_of(device)
        facts = {"name": device.name, "driver": driver, "target": asdict(target)}
        _tell(number=found.index(device), key=key, switched_off=FaultFile(key).load(), **facts)


def _check(family: str, device: Device, thorough: bool) -> None:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", RuntimeWarning)
        try:
            timing = (run_trial if thorough else check_family)(family, device) or {}
        except Exception as error:
            _tell(family=family, right=False, detail=f"{type(error).__name__}: {error}")
        else:
            detail = "\n".join(dict.fromkeys(str(warning.message) for warning in caught))
            _tell(family=family, right=True, detail=detail, **timing)


def _check_all(
    number: int, families: Sequence[str], thorough: bool = False, off: Sequence[str] = ()
) -> None:
    device = devices()[number]
    if off:
        device = with_target(device, without(driver_of(device)[1], off))
    for family in families:
        _check(family, device, thorough)


def _build(share: int, shares: int) -> None:
    every = list(builders(find_device(None)))
    for build in every[share::shares]:
        build()
        _tell(total=len(every))


def main(argument: str) -> None:
    request = json.loads(argument)
    if "families" in request:
        _check_all(**request)
    elif "share" in request:
        _build(**request)
    else:
        _list_devices(**request)


if __name__ == "__main__":
    main(sys.argv[1])
