"""The one error that users are meant to read."""

from collections.abc import Iterable
from difflib import get_close_matches


class AtlasError(Exception):
    """A problem with the user's input or set-up. The message stands alone, without a traceback."""


def unknown(kind: str, name: str, known: Iterable[str]) -> str:
    """Say that `name` is no known `kind`, and what would have worked."""
    names = list(known)
    if close := get_close_matches(name, names, n=1, cutoff=0.75):
        return f"unknown {kind} '{name}'; did you mean '{close[0]}'?"
    return f"unknown {kind} '{name}'; choose from: {', '.join(names) or '(none)'}"


def missing_extra(purpose: str, extra: str) -> AtlasError:
    return AtlasError(
        f"{purpose} needs more packages: in the Atlas checkout, `pip install '.[{extra}]'`"
    )
