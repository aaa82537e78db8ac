"""One command collects demonstrations with their replays, and trains stage after stage."""

import numpy as np
import pytest

pytest.importorskip("torch", reason="the extra 'train' is not installed")
pytest.importorskip("tokenizers", reason="the extra 'lbm' is not installed")

import shutil
from pathlib import Path

from lbm_rig import text_encoder

from atlas_bringup.cli import main
from atlas_core.errors import AtlasError
from atlas_core.robot import Robot
from atlas_data.dataset.reader import Dataset
from atlas_data.dataset.reviews import review
from atlas_learn.lbm.demonstration import Trajectory
from atlas_learn.lbm.recipe import LbmRecipe
from atlas_learn.lbm.replays import Counterfactuals
from atlas_learn.lbm.sizes import SIZES, Size
from atlas_learn.lbm.stages import _data
from atlas_learn.lbm.verdicts import THING_IN_IMAGE, imitated, verdicts_of
from atlas_policy.lbm.contract import TaskVerdict
from atlas_policy.lbm.model import LbmGraph
from atlas_policy.lbm.prompts import PromptMatcher
from atlas_policy.lbm.text import TextEncoder
from atlas_sim.gl import working_backend
from atlas_sim.plant import Plant
from atlas_sim.tasks import TASKS

pytestmark = pytest.mark.xdist_group("lbm_recipe")
RECIPE = """version: 1
defaults: {cameras: [left], appearance: random, outcomes: 1, disturbed: 0}
datasets:
  table: {tasks: [sponge_tray], episodes: 1, held_out: [magnet_mat]}
stages:
  first: {data: {table: 1}, steps: 2, batch: 4}
"""


def follow(folder, recipe):
    (folder / "recipe.yaml").write_text(recipe)
    if not (encoder := folder / "encoder").exists():
        text_encoder(encoder)
    flags = f"--recipe={folder}/recipe.yaml", f"--text-encoder={encoder}", "--threads=1"
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(SIZES, "tiny", Size(32, 1, 48, 16, 8, 1, 2, 5e-3))
        patch.setattr("atlas_learn.lbm.network.FLOW_STEPS", 1)
        return main(["train", "lbm", *flags, "-o", str(folder / "run")])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    if working_backend() is None:
        pytest.skip("neither EGL nor OSMesa")
    folder = tmp_path_factory.mktemp("recipe")
    assert follow(folder, RECIPE) == 0
    return folder


def test_replays_differ_from_their_demonstration_only_in_what_is_seen(folder):
    dataset = Dataset(folder / "run/data/table/000")
    ends = [(each.outcome, verdicts_of(each)[-1]) for each in dataset.episodes]
    failures = [("failure", TaskVerdict.FAILED), ("failure", TaskVerdict.ABSENT)]
    assert ends == [("success", TaskVerdict.DONE), *failures]
    assert [imitated(each)[-1] for each in dataset.episodes] == [True, False, True]
    shown, failed, absent = map(dataset.columns, range(3))
    for key in ("action", "observation.state"):
        assert np.array_equal(failed[key], shown[key][-len(failed[key]) :])
        assert np.array_equal(absent[key], shown[key][: len(absent[key])])
    assert (absent[THING_IN_IMAGE] == -1).all()
    frames = zip(dataset.frames(0, "left"), (128 * shown[THING_IN_IMAGE]).astype(int), strict=True)
    colours = [image[down, right] for image, (down, right) in frames if down >= 0]
    assert np.mean(np.argmax(colours, axis=1) == 1) > 0.9  # the sponge is green


def test_a_shard_without_a_success_is_passed_over(folder, tmp_path, monkeypatch):
    monkeypatch.setattr("atlas_learn.lbm.recipe.SHARD", 1)
    (tmp_path / "recipe.yaml").write_text(RECIPE.replace("episodes: 1", "episodes: 2"))
    recipe, shards = LbmRecipe.read(tmp_path / "recipe.yaml"), tmp_path / "data/table"
    for name in ("000", "001"):
        shutil.copytree(folder / "run/data/table/000", shards / name)
    review(shards / "000", 0, rejected=True)
    ((kept, _),) = _data(recipe, recipe.stages["first"], tmp_path)
    assert kept.folder == shards / "001"
    review(shards / "001", 0, rejected=True)
    with pytest.raises(AtlasError, match="every demonstration failed"):
        _data(recipe, recipe.stages["first"], tmp_path)


def test_a_retry_is_not_replayed_without_its_thing():
    plant = Plant(Robot("test_stand"), "sorting")
    plant.data.joint("neck_pitch").qpos = 0.68
    replays, rows = Counterfactuals(plant, ["left"], None), [plant.data.qpos.copy()] * 20

    def absent(first):
        return replays.absent(Trajectory(rows, rows, rows, [first] * 20, 19), "sponge", None)

    assert absent(TaskVerdict.UNDER_WAY).verdicts[0] == TaskVerdict.ABSENT
    assert absent(TaskVerdict.FAILED) is None


def test_a_stage_that_is_added_starts_from_the_last_export_and_nothing_is_done_twice(folder):
    files = [path for path in (folder / "run").rglob("*") if path.is_file()]
    before = [path.stat().st_mtime_ns for path in files]
    assert follow(folder, RECIPE + "  second: {data: {table: 1}, steps: 1, batch: 4}") == 0
    assert [path.stat().st_mtime_ns for path in files] == before
    contract = LbmGraph(folder / "run/second/lbm.onnx").contract
    assert (contract.provenance["steps"], contract.provenance["before_steps"]) == ("1", "2")
    assert {*TASKS["magnet_mat"].prompts} < {*contract.taught[0]} == contract.judged.keys()


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("outcomes: 1", "outcomes: 0.5", "was collected with other keys"),
        ("[magnet_mat]", "[sponge_tray]", "sponge_tray is held out, but"),
        ("{table: 1}", "{tabel: 1}", "unknown dataset 'tabel'"),
        ("table: {", "../table: {", "datasets"),
        ("first:", "data:", "cannot be called 'data'"),
        (
            "stages:",
            "  more: {tasks: [sponge], episodes: 1}\nstages:",
            "datasets.more: unknown task",
        ),
    ],
)
def test_a_bad_recipe_is_refused_before_anything_is_collected(folder, capsys, old, new, cause):
    assert follow(folder, RECIPE.replace(old, new)) == 1
    assert cause in capsys.readouterr().err
    assert [path.name for path in (folder / "run/data").iterdir()] == ["table"]


def test_the_shipped_recipe_holds_out_two_pairs_and_no_wording_is_taken_for_another_task(
    monkeypatch,
):
    monkeypatch.setattr(TextEncoder, "__init__", lambda *_, **__: None)
    monkeypatch.setattr(TextEncoder, "__call__", lambda *_: np.zeros(1))
    datasets = LbmRecipe.read(Path("shipped")).datasets.values()
    shown = {(d.robot, task) for d in datasets for row in d.tasks for task in row.split("+")}
    held_out = {(d.robot, task) for d in datasets for task in d.held_out}
    assert len(held_out - shown) == 2
    for robot in ("test_stand", "biped"):
        tasks = [TASKS[task] for owner, task in sorted(shown | held_out) if owner == robot]
        matcher = PromptMatcher(prompt for task in tasks for prompt in task.prompts)
        for task in tasks:
            assert {matcher.match(text) for text in task.rewordings} <= set(task.prompts)
