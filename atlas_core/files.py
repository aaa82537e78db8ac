"""Reading users' YAML into checked, frozen records, and writing files whole or not at all."""

import io
import json
import math
import os
import typing
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, TextIO, TypeVar

import charset_normalizer
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, model_validator
from ruamel.yaml import YAML, events, nodes
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.error import YAMLError

from atlas_core.errors import AtlasError, unknown

MAX_YAML_BYTES = 256 * 1024
MAX_YAML_DEPTH = 32
MAX_YAML_VALUES = 100_000  # counted with aliases expanded
MAX_EXTENDS = 8  # files in a chain of `extends`


class UnknownKey(ValueError):
    """A record has a key that its type does not know."""

    def __init__(self, key: str, known: Iterable[str]) -> None:
        super().__init__(unknown("key", key, known))
        self.key = key


class Record(BaseModel):
    """The base of every schema for users' files. A key that is not a field is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        if "version" in cls.model_fields and "version" in data:
            readable = typing.get_args(cls.model_fields["version"].annotation)
            if isinstance(data["version"], str) and data["version"].isdecimal():
                raise ValueError("the version is a number, and takes no quotes")
            if data["version"] not in readable:  # before the keys, which a newer version may add to
                raise ValueError(
                    f"format version {data['version']!r} is unknown; "
                    f"this release reads up to version {max(readable)}"
                )
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for key in data:
            if key not in known:
                raise UnknownKey(str(key), known)
        return data


def _ordered(bounds: tuple[float, float]) -> tuple[float, float]:
    if bounds[0] > bounds[1]:
        raise ValueError("a range is [lowest, highest]")
    return bounds


Range = Annotated[tuple[float, float], AfterValidator(_ordered)]
Share = Annotated[float, Field(ge=0, le=1)]
R = TypeVar("R", bound=Record)


def parse(kind: type[R], data: object, source: object) -> R:
    """Check `data` against a record type. Errors name `source` and the first wrong key."""
    try:
        return kind.model_validate(data)
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(str(part) for part in first["loc"])
        what = first["msg"].removeprefix("Value error, ")
        if first["type"] == "missing":
            what = "this key is required"
        elif isinstance(first["input"], str | int | float):
            what += f" (found {first['input']!r:.60})"
        raise AtlasError(": ".join(filter(None, [str(source), where, what]))) from None


def decode_json(text: str | bytes, complaint: str) -> Any:
    """Decode JSON, or raise an `AtlasError` with this complaint."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        raise AtlasError(complaint) from None


def locate(name: str | Path, named_in: Path) -> Path:
    """The path that the file `named_in` means by `name`."""
    return named_in.absolute().parent / os.path.expanduser(name)


def check_file(path: Path, limit: int) -> None:
    """Refuse anything but a readable, regular file of at most `limit` bytes."""
    if not os.path.isfile(path):
        raise AtlasError(f"{path}: {'not a file' if os.path.exists(path) else 'no such file'}")
    if not os.access(path, os.R_OK):
        raise AtlasError(f"{path}: no permission to read it")
    if path.stat().st_size > limit:
        raise AtlasError(f"{path}: larger than the limit of {limit // 1024} KiB")


def read_bytes(path: Path, limit: int) -> bytes:
    """The content of a user's file, which must be at most `limit` bytes."""
    check_file(path, limit)
    return path.read_bytes()


def text_stream(content: bytes) -> TextIO:
    """Open a file's bytes as text: UTF-16 with its byte order mark, UTF-8, or else Windows-1252."""
    content = content.removeprefix(BOM_UTF8)
    # Judged by how its text looks, a short file's "N·m" is often misread. A sample of one byte
    # leaves nothing to judge, so the first encoding wins in which the whole file is valid.
    encodings = ["utf_16", "utf_8", "cp1252", "latin_1"]
    matches = charset_normalizer.from_bytes(
        content,
        steps=1,
        chunk_size=1,
        threshold=math.inf,
        cp_isolation=encodings,
        preemptive_behaviour=False,
    )
    return io.TextIOWrapper(io.BytesIO(content), matches[0].encoding, errors="replace")


def read_text(path: Path, limit: int) -> str:
    """Read a user's text file of at most `limit` bytes, however it was saved."""
    return text_stream(read_bytes(path, limit)).read()


class _PlainData(SafeConstructor):
    """Reads what stands under a Python tag, and ignores the tag."""

    def untagged(self, _tag: str, node: nodes.Node) -> Any:
        if isinstance(node, nodes.SequenceNode):
            return self.construct_sequence(node, deep=True)
        if isinstance(node, nodes.MappingNode):
            return self.construct_mapping(node, deep=True)
        return self.construct_scalar(node)


_PlainData.add_multi_constructor("tag:yaml.org,2002:python/", _PlainData.untagged)


def read_yaml(path: Path) -> dict[str, Any]:
    """The mapping in a YAML 1.2 file. Tags never run code."""
    return deepcopy(_parse_yaml(read_text(path, MAX_YAML_BYTES), path))


@lru_cache(maxsize=64)  # a stack reads each of its records several times, and the parser is slow
def _parse_yaml(content: str, path: Path) -> dict[str, Any]:
    yaml = YAML(typ="safe", pure=True)
    yaml.Constructor = _PlainData
    try:
        _check_extent(content, path)
        data = yaml.load(content)
    except (YAMLError, ValueError, TypeError) as error:
        mark = getattr(error, "problem_mark", None)
        line = f", line {mark.line + 1}" if mark else ""
        problem = getattr(error, "problem", None) or str(error).splitlines()[0]
        raise AtlasError(f"{path}{line}: not valid YAML: {problem}") from None
    if not isinstance(data, dict):
        raise AtlasError(f"{path}: expected lines of 'key: value'")
    return data


def write_yaml(path: Path, data: dict[str, Any]) -> None:
    """Write a mapping as YAML, atomically."""
    yaml = YAML()
    yaml.default_flow_style = None
    with replacing(path) as scratch:
        yaml.dump(data, scratch)


def merged(base: dict[str, Any], overlay: dict[str, Any]) -> dict[str, Any]:
    """Mappings are merged key by key; anything else in `overlay` replaces what is in `base`."""
    result = dict(base)
    for key, value in overlay.items():
        both_maps = isinstance(value, dict) and isinstance(base.get(key), dict)
        result[key] = merged(base[key], value) if both_maps else value
    return result


def _check_extent(content: str, path: Path) -> None:
    """Refuse deep nesting and alias bombs before anything is built from them."""
    count = 0
    opened: list[tuple[str | None, int]] = []
    anchored: dict[str | None, int] = {}
    for event in YAML(typ="safe", pure=True).parse(content):
        if isinstance(event, events.CollectionStartEvent):
            opened.append((event.anchor, count))
        if isinstance(event, events.CollectionEndEvent):
            anchor, start = opened.pop()
            anchored[anchor] = count - start
        if isinstance(event, events.AliasEvent):
            if any(event.anchor == anchor for anchor, _ in opened):
                raise AtlasError(f"{path}: the alias '*{event.anchor}' contains itself")
            count += anchored.get(event.anchor, 0)
        count += 1
        if len(opened) > MAX_YAML_DEPTH:
            raise AtlasError(f"{path}: nested deeper than the limit of {MAX_YAML_DEPTH} levels")
        if count > MAX_YAML_VALUES:
            raise AtlasError(f"{path}: more than the limit of {MAX_YAML_VALUES} values")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` once it is completely written."""
    if os.path.isdir(path):
        raise AtlasError(f"cannot write {path}: it is a folder")
    scratch = path.with_name(f".{path.stem}.partial{path.suffix}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield scratch
        with scratch.open("rb") as written:
            os.fsync(written.fileno())
        scratch.replace(path)
    except OSError as error:
        raise AtlasError(f"cannot write {path}: {error.strerror}") from None
    finally:
        if os.path.lexists(scratch):
            scratch.unlink()
