"""Points from a place in a URDF that was rewritten here to the same place in the user's file."""

import re
from pathlib import Path
from xml.parsers import expat

Place = tuple[str, str, str]  # a top-level element's tag and name, and the tag of one within it


def where(path: Path, place: Place, occurrence: int = 0) -> str:
    """Describe a place, with its line if the file spells it out, which a xacro macro does not."""
    lines = [line for found, line in _places(path.read_bytes()) if found == place]
    line = f"line {lines[occurrence]}, " if occurrence < len(lines) else ""
    return f"{line}in {place[0]} '{place[1]}'"


def relocated(message: str, text: str, path: Path) -> str:
    """Restate MuJoCo's message about `text`, which has one element on a line, for the file."""
    message = " ".join(message.split())
    if not (match := re.search(r"(at )?line (\d+)", message)):
        return message
    earlier = [place for place, line in _places(text.encode()) if line <= int(match[2])]
    return message.replace(match[0], where(path, earlier[-1], earlier.count(earlier[-1]) - 1))


def _places(content: bytes) -> list[tuple[Place, int]]:
    parser, opened, found = expat.ParserCreate(), list[tuple[str, str]](), list[tuple[Place, int]]()

    def start(tag: str, attributes: dict[str, str]) -> None:
        opened.append((tag, attributes.get("name", "")))
        found.append(((*opened[:2][-1], tag), parser.CurrentLineNumber))

    parser.StartElementHandler, parser.EndElementHandler = start, lambda _: opened.pop()
    parser.Parse(content, True)
    return found
