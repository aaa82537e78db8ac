"""The routes by which a page opens a mission, from the folder or from its own computer.

A motion opens as the mission that plays it.
"""

import asyncio
import os
import re
import secrets
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from aiohttp import web

from atlas_captain.console.missions import mission_of
from atlas_captain.mission.file import Mission, MissionStep, read_mission
from atlas_captain.playback import MotionSource
from atlas_core.errors import AtlasError, unknown
from atlas_core.files import MAX_YAML_BYTES, read_yaml

MOTIONS = (".bvh", ".npz", ".pkl")
SUFFIXES = (".yaml", ".yml", *MOTIONS)
MAX_UPLOADED_MOTION = 16 * 2**20  # bytes
MAX_OPEN = 32  # missions; the oldest is then forgotten
MAX_FILE_NAME = 255  # characters


class MissionFiles:
    """Keeps the missions that pages have opened, so that what runs is what they were shown."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._opened = folder, dict[str, Mission]()
        self._uploads: dict[str, ExitStack] = {}  # by key: each deletes a motion's file

    def __getitem__(self, key: str) -> Mission:
        if (mission := self._opened.get(key)) is None:
            raise AtlasError("that mission is no longer open; choose it again")
        return mission

    def listing(self) -> dict[str, Any]:
        limits = {"limit": MAX_YAML_BYTES, "motion_limit": MAX_UPLOADED_MOTION}
        return {"folder": str(self._folder), "names": self._names(), **limits}

    def open(self, name: str) -> dict[str, Any]:
        if name not in (names := self._names()):
            raise AtlasError(unknown("mission", name, names))
        return self._read(self._folder / name, name)

    def upload(self, name: str, content: bytes) -> dict[str, Any]:
        """Open a file that a page has sent. It is kept only while it is open."""
        plain = re.sub(r"[^\w.-]|^\.", "_", name[-60:], flags=re.ASCII) or "upload"
        with ExitStack() as kept:
            path = Path(kept.enter_context(tempfile.TemporaryDirectory()), plain)
            path.write_bytes(content)
            opened = self._read(path, name)
            if self[opened["key"]].steps[0].step.play == MotionSource(file=path):
                self._uploads[opened["key"]] = kept.pop_all()
        return opened

    def describe(self, key: str) -> dict[str, Any]:
        mission = self[key]
        return {
            "key": key,
            "name": mission.path.name,
            "steps": [line.step.in_words for line in mission.steps],
            "on_failure": [line.step.in_words for line in mission.on_failure],
        }

    def _names(self) -> list[str]:
        files = (path for path in self._folder.glob("[!.]*") if path.suffix.lower() in SUFFIXES)
        return sorted(path.name for path in files if os.path.isfile(path))

    def _read(self, path: Path, name: str) -> dict[str, Any]:
        name = Path(name).name or "mission"
        try:
            mission = replace(self._mission_in(path), path=Path(name))
        except AtlasError as error:
            raise AtlasError(str(error).replace(str(path), name, 1)) from None
        self._opened[key := secrets.token_hex(8)] = mission
        if len(self._opened) > MAX_OPEN:
            del self._opened[oldest := next(iter(self._opened))]
            self._uploads.pop(oldest, ExitStack()).close()
        return self.describe(key)

    def _mission_in(self, path: Path) -> Mission:
        """A page may not have the console read files from outside the folder."""
        if path.suffix.lower() in MOTIONS or "keys" in read_yaml(path):
            return mission_of(MissionStep(play=MotionSource(file=path)))
        mission = read_mission(path, self._folder)
        for line in (*mission.steps, *mission.on_failure):
            named = (line.step.play.file, line.step.play.source_robot) if line.step.play else ()
            for file in (Path(each) for each in named if each and os.path.isabs(each)):
                if not file.is_relative_to(os.path.abspath(self._folder)):
                    raise AtlasError(
                        f"{path}, line {line.number}: it plays only what is in {self._folder}"
                    )
        return mission


def mission_routes(files: MissionFiles) -> list[web.RouteDef]:
    """Return the routes that list and open missions. Only the page in control can run one."""
    worker = ThreadPoolExecutor(1)

    async def answer(job: Callable[..., Any], *arguments: Any) -> web.Response:
        loop = asyncio.get_running_loop()
        return web.json_response(await loop.run_in_executor(worker, job, *arguments))

    async def get(request: web.Request) -> web.Response:
        if "key" in request.query:
            return await answer(files.describe, request.query["key"])
        if "name" in request.query:
            return await answer(files.open, request.query["name"])
        return await answer(files.listing)

    async def upload(request: web.Request) -> web.Response:
        name = request.query.get("name", "")[-MAX_FILE_NAME:]
        limit = MAX_UPLOADED_MOTION if name.lower().endswith(MOTIONS) else MAX_YAML_BYTES
        try:
            content = await request.clone(client_max_size=limit + 1).read()
        except web.HTTPRequestEntityTooLarge:
            raise AtlasError(f"{name}: larger than the limit of {limit // 1024} KiB") from None
        return await answer(files.upload, name, content)

    return [web.get("/missions", get), web.post("/missions", upload)]
