"""The routes of the flight logs' page: the runs, their faults, their reports and their files."""

import asyncio
import io
import json
import sys
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from aiohttp import web

from atlas_core.errors import AtlasError
from atlas_data.flight_log import store

READER = "atlas_captain.console.log_reader"
PAGE = 20  # runs in one answer
PIECE = 256 * 1024  # bytes of a download that are held at a time
REPORT_POLICY = (
    "default-src 'none'; img-src data:; style-src 'unsafe-inline'; frame-ancestors 'none'"
)


def flight_log_routes(root: Path) -> list[web.RouteDef]:
    """Return the routes for the runs in `root`. They only read."""
    turns = {"overviews": asyncio.Lock(), "report": asyncio.Lock()}

    def folder_of(request: web.Request) -> Path:
        if (name := request.match_info["run"]) not in [run.name for run in store.runs(root)]:
            raise AtlasError(f"{root} has no run '{name}'")
        return root / name

    async def runs(request: web.Request) -> web.Response:
        before = request.query.get("before", "~")
        older = [run for run in reversed(store.runs(root)) if run.name < before]
        async with turns["overviews"]:
            found = json.loads(await _read(request, "overviews", *older[:PAGE])) if older else []
        rows = [
            {"name": run.name, "bytes": sum(size for _, size in _files(run)), **overview}
            for run, overview in zip(older, found, strict=False)
        ]
        return web.json_response({"folder": str(root), "runs": rows, "more": len(older) > PAGE})

    async def report(request: web.Request) -> web.Response:
        folder = folder_of(request)
        async with turns["report"]:
            page = await _read(request, "report", folder)
        headers = {"Content-Security-Policy": REPORT_POLICY}
        return web.Response(body=page, content_type="text/html", charset="utf-8", headers=headers)

    async def archive(request: web.Request) -> web.StreamResponse:
        folder = folder_of(request)
        disposition = f'attachment; filename="{folder.name}.zip"'
        response = web.StreamResponse(headers={"Content-Disposition": disposition})
        response.content_type = "application/zip"
        await response.prepare(request)
        pieces = _zipped(folder)
        with suppress(ConnectionError):
            while (piece := await asyncio.to_thread(next, pieces, None)) is not None:
                await response.write(piece)
        return response

    return [
        web.get("/runs", runs),
        web.get("/runs/{run}/report", report),
        web.get("/runs/{run}/log", archive),
    ]


async def _read(request: web.Request, task: str, *folders: Path) -> bytes:
    """Run the reader's process, for as long as the browser waits."""
    pipe = asyncio.subprocess.PIPE
    command = sys.executable, "-m", READER, task, *map(str, folders)
    process = await asyncio.create_subprocess_exec(*command, stdout=pipe, stderr=pipe)
    reading = asyncio.create_task(process.communicate())
    try:
        while request.transport and not reading.done():
            await asyncio.wait([reading], timeout=0.2)
    finally:
        if process.returncode is None:
            process.kill()
    output, complaints = await reading
    if process.returncode:
        last = complaints.decode(errors="replace").strip().rpartition("\n")[2]
        raise AtlasError(last or "the log's reader was ended")
    return output


def _files(folder: Path) -> Iterator[tuple[Path, int]]:
    """A run's own files with their sizes. The recorder may delete any at any time."""
    for path in sorted(folder.glob("[!.]*")):
        with suppress(OSError):
            if path.is_file() and not path.is_symlink():
                yield path, path.stat().st_size


class _Pipe(io.RawIOBase):
    """A stream that cannot seek, from which what was written is taken in pieces."""

    def __init__(self) -> None:
        self._pieces: list[bytes] = []

    def write(self, data: bytes) -> int:  # type: ignore[override]
        self._pieces.append(bytes(data))
        return len(data)

    def take(self) -> bytes:
        pieces, self._pieces = self._pieces, []
        return b"".join(pieces)


def _zipped(folder: Path) -> Iterator[bytes]:
    """A run's folder as a ZIP file. Its segments are compressed already."""
    with zipfile.ZipFile(pipe := _Pipe(), "w") as archive:
        for path, size in _files(folder):
            with suppress(FileNotFoundError), path.open("rb") as source:
                name = f"{folder.name}/{path.name}"
                # A computer without a clock dates its files 1970, which is before ZIP's epoch.
                entry = zipfile.ZipInfo.from_file(path, name, strict_timestamps=False)
                with archive.open(entry, "w") as target:
                    for start in range(0, size, PIECE):  # an open segment goes on growing
                        target.write(source.read(min(PIECE, size - start)))
                        yield pipe.take()
    yield pipe.take()
