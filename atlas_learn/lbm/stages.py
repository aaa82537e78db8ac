"""Follows an LBM's recipe: collects its datasets, and trains its stages one after another."""

import math
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from atlas_core.errors import AtlasError
from atlas_core.robot import Robot
from atlas_data.dataset.reader import Dataset
from atlas_learn.lbm.episodes import UsableEpisodes
from atlas_learn.lbm.recipe import (
    LbmRecipe,
    LbmStage,
    collect_all,
    held_out_prompts,
    shards_of,
)
from atlas_learn.lbm.train import LbmRun, train
from atlas_learn.rl.run_context import locked
from atlas_policy.lbm.model import LbmGraph
from atlas_policy.lbm.text import TextEncoder


def follow(recipe: LbmRecipe, run: LbmRun, processes: int, report: Callable[[str], None]) -> Path:
    """Do what is left of a recipe in `run`'s folder, and return the newest export.

    `run` has what all stages share. Its minutes count from the end of the collection.
    """
    if "data" in recipe.stages:
        raise AtlasError("a stage cannot be called 'data', which is the datasets' folder")
    if not run.warm_start:
        TextEncoder(run.text_encoder, download=True)  # or its absence would show an hour from now
    with locked(run.folder):
        collect_all(recipe, run.folder, processes, report)
        deadline, export = time.monotonic() + 60 * run.minutes, run.warm_start
        for name, stage in recipe.stages.items():
            before, export = export, run.folder / name / "lbm.onnx"
            if _steps_of(export) >= stage.steps:
                continue
            report(f"stage {name}")
            minutes = max(deadline - time.monotonic(), 1e-3) / 60
            own = replace(run, folder=export.parent, size=recipe.size, warm_start=before)
            own = replace(own, steps=stage.steps, batch=stage.batch, minutes=minutes)
            train(replace(own, data=_data(recipe, stage, run.folder)), report)
            if _steps_of(export) < stage.steps:
                report(f"stage {name} is not complete; the same command continues it")
                break
    assert export
    return export


def _steps_of(export: Path) -> float:
    return int(LbmGraph(export).contract.provenance["steps"]) if export.exists() else -math.inf


def _data(recipe: LbmRecipe, stage: LbmStage, folder: Path) -> list[tuple[UsableEpisodes, float]]:
    """Each shard that has a success, with its part of its dataset's weight."""
    data = list[tuple[UsableEpisodes, float]]()
    for name, weight in stage.data.items():
        dataset = recipe.datasets[name]
        robot, unshown = Robot(dataset.robot), held_out_prompts(dataset)
        before = len(data)
        for shard in shards_of(name, dataset, folder):
            if any(episode.is_usable for episode in Dataset(shard.folder).episodes):
                episodes = UsableEpisodes(shard.folder, robot, held_out=unshown)
                data.append((episodes, weight * shard.size / dataset.episodes))
        if len(data) == before:
            raise AtlasError(f"datasets.{name}: every demonstration failed or was rejected")
    return data
