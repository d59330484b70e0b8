"""The arguments of `python -m pyfuse_cl run`."""

import argparse
import importlib
from typing import Any


def add_to(commands: Any) -> None:
    parser = commands.add_parser("run", help="run a NumPy script, with large work on a device")
    parser.add_argument("--report", action="store_true", help="say where the time went")
    parser.add_argument(
        "--include",
        action="append",
        default=[],
        metavar="PACKAGE",
        help="treat an installed package as your own code",
    )
    parser.add_argument("--check", action="store_true", help="compare what is read with NumPy's")
    parser.add_argument("-m", dest="is_module", action="store_true", help="the script is a module")
    parser.add_argument("program", nargs=argparse.PARSER, metavar="script [argument ...]")


def run(options: argparse.Namespace) -> None:
    target, *arguments = options.program
    running = importlib.import_module("pyfuse_cl.scripting.running")
    running.run(
        target, arguments, options.is_module, options.report, options.check, options.include
    )
