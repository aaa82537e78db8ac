"""The one error that users are meant to read."""

import shlex
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from pathlib import Path

DISTRIBUTION = "atlas_humanoid"


class AtlasError(Exception):
    """A problem with the user's input or set-up. The message stands alone, without a traceback."""


@contextmanager
def naming(place: object) -> Iterator[None]:
    """Puts `place`, such as a file, before the message of an `AtlasError`."""
    try:
        yield
    except AtlasError as error:
        raise AtlasError(f"{place}: {error}") from None


def unknown(kind: str, name: str, known: Iterable[str]) -> str:
    """Say that `name` is no known `kind`, and what would have worked."""
    names = list(known)
    if close := get_close_matches(name, names, n=1, cutoff=0.75):
        return f"unknown {kind} '{name}'; did you mean '{close[0]}'?"
    return f"unknown {kind} '{name}'; choose from: {', '.join(names) or '(none)'}"


def missing_extra(purpose: str, extra: str) -> AtlasError:
    """The error for an optional dependency that is not installed, with the command to get it."""
    return AtlasError(f"{purpose} needs the extra '{extra}': `{install_command(extra)}`")


def install_command(extra: str) -> str:
    """The pip command for an extra. It names the packages, since Atlas is on no index."""
    from importlib import metadata

    pip, marker = [sys.executable, "-m", "pip", "install"], f'extra == "{extra}"'
    try:
        listed = [line.partition(";") for line in metadata.requires(DISTRIBUTION) or ()]
    except metadata.PackageNotFoundError:  # it runs from a checkout that was never installed
        return shlex.join([*pip, f"{Path(__file__).parents[1]}[{extra}]"])
    return shlex.join(pip + [name.strip() for name, _, when in listed if when.strip() == marker])
