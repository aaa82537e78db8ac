"""An LBM's recipe: the datasets to collect, and the stages of training on them."""

import multiprocessing
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import as_completed
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from atlas_core import CONFIGURATIONS
from atlas_core.errors import AtlasError, naming, unknown
from atlas_core.files import Record, Share, locate, merged, parse, read_yaml, write_yaml
from atlas_core.workers import worker_pool
from atlas_learn.lbm.collect import Episodes, demonstrations_in, record, recorders
from atlas_learn.lbm.rendering import CollectionSettings
from atlas_learn.lbm.sizes import SIZES
from atlas_policy.lbm.model import SHIPPED
from atlas_sim.scenes import SCENES
from atlas_sim.tasks import TASKS, load_task
from atlas_stack.options import Options

SHIPPED_RECIPE = Path(__file__).with_name("workshop.yaml")
SHARD = 12  # demonstrations in a folder, which one process fills
STAMP = "collected.yaml"  # in a dataset's folder: what its shards are collected with

Name = Annotated[str, Field(pattern=r"^[\w-]{1,60}$")]


class DatasetRecipe(Record):
    """One dataset, in the terms of `atlas collect`. Paths are relative to the recipe."""

    tasks: tuple[str, ...] = Field(min_length=1)
    episodes: int = Field(ge=1, le=100_000)
    robot: str = "test_stand"
    cameras: tuple[str, ...] = ()
    disturbed: Share = 0.2
    appearance: Literal["usual", "random"] = "usual"
    outcomes: Share = 0.0
    elsewhere: tuple[str, ...] = ()
    seed: NonNegativeInt = 0
    held_out: tuple[str, ...] = ()  # tasks whose prompts the model is to take, and is never shown


class LbmStage(Record):
    """One run of the trainer. It starts from the export of the stage before it, if there is one."""

    data: dict[str, PositiveFloat] = Field(min_length=1)  # weights, by dataset
    steps: PositiveInt
    batch: PositiveInt = 192


class LbmRecipe(Record):
    """All that makes an LBM from nothing."""

    version: Literal[1]
    size: str = "tiny"
    datasets: dict[Name, DatasetRecipe] = Field(min_length=1)
    stages: dict[Name, LbmStage] = Field(min_length=1)

    @model_validator(mode="after")
    def _names_what_exists(self) -> Self:
        if self.size not in SIZES:
            raise ValueError(unknown("size", self.size, SIZES))
        for name in {name for s in self.stages.values() for name in s.data} - self.datasets.keys():
            raise ValueError(unknown("dataset", name, self.datasets))
        return self

    @classmethod
    def read(cls, source: Path) -> Self:
        """Reads a file, or `shipped`. Its key `defaults` holds what all its datasets share."""
        path = SHIPPED_RECIPE if str(source) == SHIPPED else source
        content = read_yaml(path)
        defaults, datasets = content.pop("defaults", {}), content.get("datasets")
        if not isinstance(defaults, dict):
            raise AtlasError(f"{path}: 'defaults' must be a table of a dataset's keys")
        for name, each in datasets.items() if isinstance(datasets, dict) else ():
            content["datasets"][name] = merged(defaults, each) if isinstance(each, dict) else each
        recipe = parse(cls, content, path)
        located = {name: _located(each, path) for name, each in recipe.datasets.items()}
        return recipe.model_copy(update={"datasets": located})


@dataclass(frozen=True)
class Shard:
    """A part of a dataset. Its episodes depend on its place, and not on the number of cores."""

    folder: Path
    recipe: DatasetRecipe
    first: int  # of the dataset's demonstrations

    @property
    def size(self) -> int:
        return min(SHARD, self.recipe.episodes - self.first)

    def recorders(self) -> list[Callable[[int], Episodes]]:
        keys = {"cameras", "disturbed", "appearance", "outcomes", "elsewhere"}
        into = CollectionSettings(self.folder, **self.recipe.model_dump(include=keys))
        options = Options(robot=self.recipe.robot, seed=self.recipe.seed)
        return recorders(self.recipe.tasks, options, into)


def shards_of(name: str, recipe: DatasetRecipe, folder: Path) -> list[Shard]:
    """The shards of a dataset, in a run's folder."""
    firsts = enumerate(range(0, recipe.episodes, SHARD))
    return [Shard(folder / "data" / name / f"{i:03}", recipe, first) for i, first in firsts]


def held_out_prompts(recipe: DatasetRecipe) -> list[str]:
    """The prompts of the tasks that a dataset leaves for the model to compose."""
    return [prompt for task in recipe.held_out for prompt in load_task(task).prompts]


def collect_all(
    recipe: LbmRecipe, folder: Path, processes: int, report: Callable[[str], None]
) -> None:
    """Check every dataset, and then record what its shards still lack."""
    _check_held_out(recipe)
    lacking = list[Shard]()
    for name, each in recipe.datasets.items():
        shards = shards_of(name, each, folder)
        with naming(f"datasets.{name}"):
            _check_stamp(folder / "data" / name / STAMP, each)
            if own := [shard for shard in shards if demonstrations_in(shard.folder) < shard.size]:
                own[0].recorders()
        lacking += own
    for shard in lacking:
        shard.folder.parent.mkdir(parents=True, exist_ok=True)
        write_yaml(shard.folder.with_name(STAMP), _stamp(shard.recipe))
    # The stand is quicker to simulate, so with it last the cores finish together.
    lacking.sort(key=lambda shard: shard.recipe.robot == "test_stand")
    for count, line in enumerate(_filled(lacking, processes), 1):
        report(f"shard {count} of {len(lacking)}, {line}")


def _filled(shards: Sequence[Shard], processes: int) -> Iterator[str]:
    if min(processes, len(shards)) < 2:
        yield from map(_fill, shards)
        return
    os.environ.setdefault("LP_NUM_THREADS", "0")  # or Mesa starts a thread a core in each worker
    with worker_pool(min(processes, len(shards))) as pool:
        try:
            for done in as_completed(pool.submit(_fill, shard) for shard in shards):
                yield done.result()
        except BaseException:  # Ctrl-C too. A dataset loses only its open episode
            for worker in multiprocessing.active_children():
                worker.terminate()
            raise


def _fill(shard: Shard) -> str:
    first, end = shard.first + demonstrations_in(shard.folder), shard.first + shard.size
    failed = sum(bool(failure) for _, failure, _ in record(shard.recorders(), first, end))
    return f"{shard.folder}: {end - first} demonstrations, of which {failed} failed"


def _check_held_out(recipe: LbmRecipe) -> None:
    shown = {t for each in recipe.datasets.values() for row in each.tasks for t in row.split("+")}
    for name, each in recipe.datasets.items():
        with naming(f"datasets.{name}.held_out"):
            held_out_prompts(each)
            for task in shown.intersection(each.held_out):
                raise AtlasError(f"{task} is held out, but a dataset demonstrates it")


def _stamp(recipe: DatasetRecipe) -> dict[str, object]:
    """The keys of a dataset that must not change once it has episodes."""
    return recipe.model_dump(mode="json", exclude={"episodes", "held_out"}, exclude_defaults=True)


def _check_stamp(path: Path, recipe: DatasetRecipe) -> None:
    if path.exists() and read_yaml(path) != _stamp(recipe):
        raise AtlasError(f"{path.parent} was collected with other keys; rename the dataset")


def _located(recipe: DatasetRecipe, path: Path) -> DatasetRecipe:
    def found(name: str, built_in: Sequence[str]) -> str:
        is_file = name not in built_in and Path(name).suffix
        return str(locate(name, path).resolve()) if is_file else name

    rows = ["+".join(found(task, [*TASKS]) for task in row.split("+")) for row in recipe.tasks]
    return recipe.model_copy(
        update={
            "tasks": tuple(rows),
            "held_out": tuple(found(task, [*TASKS]) for task in recipe.held_out),
            "elsewhere": tuple(found(scene, SCENES) for scene in recipe.elsewhere),
            "robot": found(recipe.robot, [*CONFIGURATIONS]),
        }
    )
