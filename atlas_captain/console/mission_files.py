"""The routes by which a page opens a mission, from the folder or from its own computer."""

import asyncio
import os
import secrets
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

from aiohttp import web

from atlas_captain.mission.file import Mission, read_mission
from atlas_core.errors import AtlasError, unknown
from atlas_core.files import MAX_YAML_BYTES

SUFFIXES = (".yaml", ".yml")
MAX_OPEN = 32  # missions; the oldest is then forgotten
MAX_FILE_NAME = 255  # characters


class MissionFiles:
    """Keeps the missions that pages have opened, so that what runs is what they were shown."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._opened = folder, dict[str, Mission]()

    def __getitem__(self, key: str) -> Mission:
        if (mission := self._opened.get(key)) is None:
            raise AtlasError("that mission is no longer open; choose it again")
        return mission

    def listing(self) -> dict[str, Any]:
        return {"folder": str(self._folder), "names": self._names(), "limit": MAX_YAML_BYTES}

    def open(self, name: str) -> dict[str, Any]:
        if name not in (names := self._names()):
            raise AtlasError(unknown("mission", name, names))
        return self._read(self._folder / name, name)

    def upload(self, name: str, content: bytes) -> dict[str, Any]:
        """Open a file that a page has sent. Its name is only a label, and it is not stored."""
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder, "upload")).write_bytes(content)
            return self._read(path, name)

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
            mission = replace(read_mission(path), path=Path(name))
        except AtlasError as error:
            raise AtlasError(str(error).replace(str(path), name, 1)) from None
        self._opened[key := secrets.token_hex(8)] = mission
        if len(self._opened) > MAX_OPEN:
            del self._opened[next(iter(self._opened))]
        return self.describe(key)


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
        try:
            content = await request.clone(client_max_size=MAX_YAML_BYTES + 1).read()
        except web.HTTPRequestEntityTooLarge:
            limit = MAX_YAML_BYTES // 1024
            raise AtlasError(f"{name}: larger than the limit of {limit} KiB") from None
        return await answer(files.upload, name, content)

    return [web.get("/missions", get), web.post("/missions", upload)]
