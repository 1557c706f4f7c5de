"""The command line: parse, call, print. Commands import the library when they run, so `--help` is quick."""

from harnessgit.cli.app import main

__all__ = ["main"]
