"""The arguments of the commands that list, check and tune devices."""

from pathlib import Path
from typing import Any

from pyfuse_cl.report import doctor, tuner, verify
from pyfuse_cl.report.demo import run_demo
from pyfuse_cl.report.inventory import describe_cache, describe_devices


def _add_seconds(command: Any, default: float, meaning: str) -> None:
    text = f"{meaning} (default: %(default)g)"
    command.add_argument("--seconds", type=float, default=default, help=text)


def add_to(commands: Any) -> None:
    devices = commands.add_parser("devices", help="list the OpenCL devices, best first")
    devices.set_defaults(run=lambda _: print(describe_devices()))

    cache = commands.add_parser("cache", help="show or empty the cache of plans and kernels")
    cache.add_argument("--clear", action="store_true", help="remove every entry")
    cache.set_defaults(run=lambda options: print(describe_cache(options.clear)))

    demo = commands.add_parser("demo", help="time GELU fused and unfused, and a whole program")
    source = demo.add_mutually_exclusive_group()
    source.add_argument("file", nargs="?", type=Path, help="a .npy file of real numbers")
    source.add_argument("--elements", type=int, help="how many random values to use instead")
    demo.add_argument("--device", help="gpu, cpu, gpu:1, or part of a name")
    demo.set_defaults(run=lambda options: run_demo(options.file, options.elements, options.device))

    check = commands.add_parser("doctor", help="check every device, and print a report")
    _add_seconds(check, doctor.DEFAULT_SECONDS, "the time limit for each device")
    check.set_defaults(run=lambda options: doctor.run_doctor(options.seconds))

    trial = commands.add_parser("verify", help="check and time one device, and write a report")
    trial.add_argument("--device", help="gpu, cpu, gpu:1, or part of a name")
    trial.add_argument(
        "--output",
        type=Path,
        default=verify.DEFAULT_REPORT,
        help="the report's file (default: %(default)s)",
    )
    _add_seconds(trial, verify.DEFAULT_SECONDS, "the time limit")
    trial.add_argument("--reset", action="store_true", help="first switch every fast path back on")
    trial.set_defaults(
        run=lambda given: verify.run_verify(given.device, given.seconds, given.output, given.reset)
    )

    tune = commands.add_parser("tune", help="measure which schedules suit a device, and keep them")
    tune.add_argument("--device", help="gpu, cpu, gpu:1, or part of a name")
    _add_seconds(tune, tuner.DEFAULT_SECONDS, "stop searching after this long")
    tune.add_argument("--reset", action="store_true", help="go back to the defaults")
    tune.set_defaults(
        run=lambda options: tuner.run_tuner(options.device, options.seconds, options.reset)
    )
