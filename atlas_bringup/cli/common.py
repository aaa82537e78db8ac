"""What the subcommands share."""

import argparse
import json
import math
import sys
from collections.abc import Callable, Collection, Iterable
from contextlib import AbstractContextManager
from dataclasses import fields
from typing import TYPE_CHECKING, Any, TypeAlias

from atlas_core.errors import AtlasError
from atlas_stack.options import Options

if TYPE_CHECKING:
    from atlas_captain.client import Client

Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"
Handler: TypeAlias = Callable[[argparse.Namespace], int | None]


def add_command(
    commands: Commands,
    name: str,
    run: Handler,
    options: Collection[str] = (),
    *,
    reports: bool = True,
) -> argparse.ArgumentParser:
    """Add a subcommand, with flags for these of the stack's `options`. `run` gives its help."""
    description = run.__doc__ or ""
    parser = commands.add_parser(name, help=description.partition("\n")[0], description=description)
    parser.set_defaults(run=run)
    if reports:
        parser.add_argument("--json", action="store_true", help="print one JSON object")
    for option in (option for option in fields(Options) if option.name in options):
        settings: dict[str, Any] = {"help": option.metadata["help"], "default": argparse.SUPPRESS}
        if isinstance(option.default, bool):
            settings["action"] = "store_true"
        else:
            settings["metavar"] = option.metadata["metavar"]
            settings["action"] = "append" if isinstance(option.default, tuple) else "store"
        parser.add_argument("--" + option.name.replace("_", "-"), **settings)
    return parser


def comma_separated(words: Iterable[str] | None) -> list[str]:
    """Return the names in a flag's values, each of which may list several with commas."""
    return [name for word in words or [] for name in word.split(",") if name]


def as_request(kind: Any, arguments: argparse.Namespace, **changes: Any) -> Any:
    """Fill a dataclass from the arguments that have its fields' names."""
    return kind(**{f.name: getattr(arguments, f.name) for f in fields(kind)} | changes)


def at_least(lowest: int) -> Callable[[str], int]:
    """An argparse type: a whole number of at least `lowest`."""

    def whole_number(text: str) -> int:
        value = float(text)  # so that 40e6 works
        if not (value.is_integer() and value >= lowest):
            raise argparse.ArgumentTypeError(f"'{text}' is not a whole number of at least {lowest}")
        return int(value)

    return whole_number


def finite(text: str) -> float:
    """An argparse type: a finite number."""
    if not math.isfinite(value := float(text)):
        raise argparse.ArgumentTypeError(f"'{text}' is not a finite number")
    return value


def positive(text: str) -> float:
    """An argparse type: a finite number above 0."""
    if not (value := finite(text)) > 0:
        raise argparse.ArgumentTypeError(f"'{text}' is not above 0")
    return value


def pair(form: str) -> Callable[[str], tuple[str, str]]:
    """An argparse type: two names, as in the `form` ROLE=NAME."""

    def two_names(text: str) -> tuple[str, str]:
        left, _, right = map(str.strip, text.partition("="))
        if not (left and right):
            raise argparse.ArgumentTypeError(f"'{text}' is not {form}")
        return left, right

    return two_names


def assignments(option: str, texts: Iterable[str]) -> tuple[tuple[str, str], ...]:
    """Split the NAME=VALUE arguments of an option such as `--set`."""
    parts = [text.partition("=") for text in texts]
    for name, equals, _ in parts:
        if not equals:
            raise AtlasError(f"{option} takes NAME=VALUE, not '{name}'")
    return tuple((name.strip(), value.strip()) for name, _, value in parts)


def report(arguments: argparse.Namespace, data: object, text: str) -> None:
    """Print a command's result: `data` under `--json`, and else `text`."""
    print(json.dumps(data, indent=2) if arguments.json else text)


def progress(text: str) -> None:
    """Print a line to standard error, which `--json` leaves for people."""
    print(text, file=sys.stderr, flush=True)


def connected(options: Options, **client_options: Any) -> AbstractContextManager["Client"]:
    """A client of the running stack that the options name."""
    from atlas_bringup.scripting import connect

    return connect(options.namespace, discovery=options.discovery, **client_options)
