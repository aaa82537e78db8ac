"""The `atlas` command. Each subcommand imports what it needs only when it runs, to start fast."""

import argparse
import importlib
import logging
import os
import pkgutil
import sys
from collections.abc import Sequence

from atlas_core.errors import AtlasError

INTERRUPTED, READER_GONE = 130, 141  # as shells report SIGINT and SIGPIPE


def parser() -> argparse.ArgumentParser:
    """The argument parser, with the subcommands of every module here that has `register`."""
    root = argparse.ArgumentParser(prog="atlas", description="Run learned policies on humanoids.")
    subparsers = root.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for found in pkgutil.iter_modules(__path__):
        module = importlib.import_module(f"{__name__}.{found.name}")
        if hasattr(module, "register"):
            module.register(subparsers)
    return root


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command line, and return its exit status. A user's error becomes one message."""
    parsed = parser().parse_args(arguments)
    logging.basicConfig(level=logging.WARNING, format="atlas: %(message)s")
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # our matrices are too small to gain
    try:
        status = parsed.run(parsed) or 0
        sys.stdout.flush()
        return status
    except AtlasError as error:
        print(f"atlas: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:  # as after `| head`. Python would flush once more as it exits
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return READER_GONE
