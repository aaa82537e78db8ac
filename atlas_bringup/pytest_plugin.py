"""The pytest fixture `atlas_robot`. pytest loads this in every project, so it imports little."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from atlas_bringup.scripting import SimulatedClient

FILE_OPTIONS = ("robot", "policy", "standby", "lbm", "scene", "task")


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("atlas").addoption(
        "--atlas-record",
        type=Path,
        metavar="DIR",
        help="write a video and a flight log of each test that uses atlas_robot",
    )


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", "atlas(configuration, **options): what the fixture atlas_robot gives to simulate"
    )


@pytest.fixture
def atlas_robot(request: pytest.FixtureRequest) -> Iterator["SimulatedClient"]:
    """A simulated robot of the test's own, with the options of its `atlas` marks.

    The nearest mark wins. A file's name is relative to the test's file.
    """
    from atlas_bringup.scripting import simulate

    options: dict[str, Any] = {}
    for mark in reversed(list(request.node.iter_markers("atlas"))):
        if mark.args[1:]:
            pytest.fail(f"the mark atlas takes {mark.args[1]!r} only by name, as in scene=…", False)
        options |= dict(zip(["configuration"], mark.args, strict=False), **mark.kwargs)
    for name in options.keys() & FILE_OPTIONS:
        options[name] = _beside(request.path, options[name])
    if root := request.config.getoption("atlas_record"):
        folder = root / re.sub(r"[^\w.=-]+", "_", request.node.nodeid).strip("._")
        options |= {"video": folder / "video.mp4", "logs": folder}
        print(f"The video and the flight log are in {folder}")
    else:
        print("To watch this test, run it again with --atlas-record DIR")
    with simulate(**options) as robot:
        yield robot


def _beside(test_file: Path, value: Any) -> Any:
    """The file of this name beside the test. Anything else, such as a built-in name, stays."""
    if isinstance(value, list | tuple):
        return [_beside(test_file, each) for each in value]
    path = test_file.parent / str(value)
    return str(path) if path.is_file() else value
