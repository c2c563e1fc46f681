"""The subcommands that the `spinwatt` binary parses and hands to Python."""

from spinwatt.cli.entry import main, run

__all__ = ["main", "run"]
