"""The review page's routes. Pictures go as strips of JPEG, so that any codec plays anywhere."""

import asyncio
import itertools
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from aiohttp import web

from atlas_captain.console.cameras import jpeg
from atlas_captain.console.server import Handler
from atlas_core.errors import AtlasError, unknown
from atlas_core.files import Record, decode_json, parse

if TYPE_CHECKING:
    from atlas_data.dataset.reader import Dataset

STRIP = 30  # frames, one below the other
PLOTTED = 600  # points at most of a column
INFO = "meta/info.json"


class ReviewDecision(Record):
    """What a reviewer changes of an episode. A field that is None stays as it is."""

    rejected: bool | None = None
    prompt: str | None = None
    note: str | None = None
    undecided: bool = False  # takes the verdict back


def review_routes(root: Path) -> list[web.RouteDef]:
    """Return the review page's routes for `root`, which is a dataset or a folder of datasets."""
    browser, worker = DatasetBrowser(root), ThreadPoolExecutor(1)

    def route(answer: Callable[..., Any]) -> Handler:
        async def handle(request: web.Request) -> web.Response:
            named = {
                k: int(v) if k in ("index", "strip") else v for k, v in request.match_info.items()
            }
            body = [await request.read()] if request.method == "POST" else []
            loop = asyncio.get_running_loop()
            result = await loop.run_in_executor(worker, lambda: answer(*body, **named))
            if isinstance(result, bytes):
                return web.Response(body=result, content_type="image/jpeg")
            return web.json_response(result)

        return handle

    episode = r"/datasets/{name}/{index:\d{1,9}}"
    return [
        web.get("/datasets", route(lambda: list(browser.folders()))),
        web.get("/datasets/{name}", route(browser.summary)),
        web.get(episode + "/findings", route(browser.findings)),
        web.get(episode + "/columns", route(browser.columns)),
        web.get(episode + r"/pictures/{camera}/{strip:\d{1,6}}", route(browser.pictures)),
        web.post(episode, route(browser.decide)),
    ]


class DatasetBrowser:
    """Answers the review page's requests about the datasets under one folder."""

    def __init__(self, root: Path) -> None:
        self._root = root.absolute()

    def folders(self) -> dict[str, Path]:
        found = [self._root / INFO, *sorted(self._root.glob(f"*/{INFO}"))]
        return {path.parents[1].resolve().name: path.parents[1] for path in found if path.is_file()}

    def summary(self, name: str) -> dict[str, Any]:
        dataset = self._dataset(name)
        dataset.refresh_reviews()
        return {
            "folder": str(dataset.folder),
            "fps": dataset.fps,
            "strip": STRIP,
            "cameras": dataset.cameras,
            "episodes": [asdict(episode) for episode in dataset.episodes],
        }

    def findings(self, name: str, index: int) -> list[dict[str, Any]]:
        from atlas_data.dataset.check import check_episode

        return [asdict(finding) for finding in check_episode(self._dataset(name), index)]

    def columns(self, name: str, index: int) -> dict[str, dict[str, list[float]]]:
        dataset = self._dataset(name)
        return {
            key: dict(zip(dataset.vectors[key], _thinned(values).T.tolist(), strict=True))
            for key, values in dataset.columns(index).items()
        }

    def pictures(self, name: str, index: int, camera: str, strip: int) -> bytes:
        frames = self._dataset(name).frames(index, camera, strip * STRIP)
        if not (images := list(itertools.islice(frames, STRIP))):
            raise AtlasError(f"episode {index} has no frame {strip * STRIP}")
        return jpeg(np.vstack(images))

    def decide(self, body: bytes, name: str, index: int) -> dict[str, Any]:
        from atlas_data.dataset.reviews import review

        verdict = parse(ReviewDecision, decode_json(body, "the verdict is not JSON"), "the verdict")
        review(self._dataset(name).folder, index, **verdict.model_dump())
        dataset = self._dataset(name)  # only now, since the episode may be a moment old
        dataset.refresh_reviews()
        return asdict(dataset.episodes[index])

    def _dataset(self, name: str) -> "Dataset":
        if name not in (folders := self.folders()):
            raise AtlasError(unknown("dataset", name, folders))
        info = (folders[name] / INFO).stat()  # it is replaced with every new episode
        return _read(folders[name], (info.st_ino, info.st_mtime_ns))


@lru_cache(maxsize=2)
def _read(folder: Path, _version: object) -> "Dataset":
    from atlas_data.dataset.reader import Dataset

    return Dataset(folder)


def _thinned(values: Any) -> Any:
    rows = np.linspace(0, len(values) - 1, min(len(values), PLOTTED)).round().astype(int)
    return np.nan_to_num(values[rows].astype(float), posinf=0, neginf=0).round(4)
