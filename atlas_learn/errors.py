"""Saying where in the user's input an error is."""

from collections.abc import Iterator
from contextlib import contextmanager

from atlas_core.errors import AtlasError


@contextmanager
def naming(place: object) -> Iterator[None]:
    """Puts `place`, such as a file, before the message of an `AtlasError`."""
    try:
        yield
    except AtlasError as error:
        raise AtlasError(f"{place}: {error}") from None
