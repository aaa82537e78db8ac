"""Verdicts, new prompts and notes. They have a file of their own: raw data is never altered."""

import os
from pathlib import Path
from typing import Literal

from atlas_core.errors import AtlasError
from atlas_core.files import Record, parse, replacing
from atlas_data.dataset.layout import MAX_JSON_BYTES, checked_text, read_info, read_json
from atlas_data.locking import locked

REVIEWS = "meta/reviews.json"


class Review(Record):
    """A reviewer's verdict on one episode, with any new prompt or note."""

    rejected: bool | None = None  # None until somebody decides
    prompt: str = ""  # in place of the recorded one
    note: str = ""


class _File(Record):
    version: Literal[1]
    episodes: dict[int, Review]


def read_reviews(folder: str | Path) -> dict[int, Review]:
    """Read the reviews by episode index. A dataset without the file has none."""
    path = Path(folder) / REVIEWS
    return parse(_File, read_json(path), path).episodes if os.path.lexists(path) else {}


def write_reviews(folder: Path, episodes: dict[int, Review]) -> None:
    """Replace all of a dataset's reviews."""
    file = _File(version=1, episodes=dict(sorted(episodes.items())))
    content = file.model_dump_json(indent=2, exclude_defaults=True).encode() + b"\n"
    if len(content) > MAX_JSON_BYTES:
        raise AtlasError(f"{folder}: the reviews would pass {MAX_JSON_BYTES >> 20} MiB")
    with replacing(folder / REVIEWS) as scratch:
        scratch.write_bytes(content)


def review(
    folder: str | Path,
    episode: int,
    *,
    rejected: bool | None = None,
    prompt: str | None = None,
    note: str | None = None,
    undecided: bool = False,
) -> Review:
    """Change the given parts of an episode's review. An empty prompt restores the recorded one.

    `undecided` takes the verdict back.
    """
    folder = Path(folder)
    count = read_info(folder).total_episodes
    if not 0 <= episode < count:
        raise AtlasError(f"{folder}: has no episode {episode}; its {count} are numbered from 0")
    changes: dict[str, object] = {} if rejected is None else {"rejected": bool(rejected)}
    if undecided:
        changes["rejected"] = None
    for what, text in (("prompt", prompt), ("note", note)):
        if text is not None:
            changes[what] = checked_text(what, text, may_be_empty=True).strip()
    # This is not the writer's lock, so recording may go on.
    with locked((folder / REVIEWS).parent, wait=True):
        episodes = read_reviews(folder)
        episodes[episode] = episodes.get(episode, Review()).model_copy(update=changes)
        write_reviews(folder, episodes)
    return episodes[episode]
