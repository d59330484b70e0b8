"""The command line: `python -m pyfuse_cl`."""

import argparse
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

from pyfuse_cl.deferring import deferred
from pyfuse_cl.errors import DeviceError
from pyfuse_cl.scripting import command as script_command

if TYPE_CHECKING:
    from pyfuse_cl.report import commands as device_commands
else:
    device_commands = deferred("pyfuse_cl.report.commands")


def _parser(arguments: Sequence[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m pyfuse_cl", description="NumPy-style code, run as fused OpenCL kernels."
    )
    commands = parser.add_subparsers(dest="command", required=True)
    script_command.add_to(commands)
    if not arguments or arguments[0] != "run":  # The other commands load the whole package.
        device_commands.add_to(commands)
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command, and return the exit status."""
    arguments = sys.argv[1:] if arguments is None else arguments
    options = _parser(arguments).parse_args(arguments)
    if options.command == "run":  # Its errors are the script's own.
        script_command.run(options)
        return 0
    try:
        options.run(options)
    except (ArithmeticError, DeviceError, MemoryError, OSError, ValueError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
