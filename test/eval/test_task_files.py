"""Tasks as YAML files: their predicates, scatter, errors, demonstrators and verdicts."""

import shutil
from pathlib import Path

import mujoco
import numpy as np
import pytest
from console_rig import ConsoleRig, FakePage

from atlas_bringup.cli import main
from atlas_core.errors import AtlasError
from atlas_core.robot import Robot
from atlas_sim.gl import working_backend
from atlas_sim.ground_truth import GroundTruth
from atlas_sim.tasks import load_task
from atlas_sim.tasks.conditions import Predicates
from atlas_sim.tasks.judge import is_done, milestones
from atlas_stack.options import Options
from atlas_stack.stack import Stack
from atlas_stack.world import plant_for

EXAMPLE = Path(__file__).parents[2] / "examples" / "own_task"
ON_TRAY = (0.42, -0.1, 1.145)


@pytest.fixture(scope="module")
def stand():
    return Robot("test_stand")


@pytest.fixture
def datasets():
    if working_backend() is None:
        pytest.skip("neither EGL nor OSMesa")
    pytest.importorskip("pyarrow")
    from atlas_data.dataset.reader import Dataset

    return Dataset


def edited(folder, old="", new=""):
    """The example's task in another folder, with a change."""
    shutil.copytree(EXAMPLE, folder, dirs_exist_ok=True)
    text = (folder / "mug.yaml").read_text()
    assert old in text
    (folder / "mug.yaml").write_text(text.replace(old, new, 1))
    return str(folder / "mug.yaml")


@pytest.mark.parametrize(
    ("pose", "conditions", "unmet"),
    [
        (ON_TRAY, {"on": "tray", "upright": True, "at_rest": True, "let_go": True}, []),
        (ON_TRAY, {"near": "tray", "upside_down": False}, []),
        (ON_TRAY, {"on": "table", "in": "tray"}, ["not in the tray", "not on the table"]),
        (ON_TRAY, {"upright": False, "let_go": False}, ["upright", "let go"]),
        ((*ON_TRAY, 0, 1, 0, 0), {"on": "tray", "upright": True}, ["not upright"]),
        ((0.42, -0.217, 1.135), {"on": "tray"}, ["not on the tray"]),  # it touches the tray's edge
        ((0.42, -0.4, 1.135), {"near": "tray"}, ["0.30 m from the tray"]),
        ((0.42, -0.4, 1.135), {"near": "tray", "within": 0.4}, []),
        ((0.4, -0.2, 0.6), {"in": "table", "at_rest": True}, ["not at rest"]),
    ],
)
def test_each_predicate_reads_the_simulator(stand, pose, conditions, unmet):
    plant = plant_for(stand, Options(task=str(EXAMPLE / "mug.yaml")))
    plant.data.qpos[-7:] = (*pose, 1, 0, 0, 0)[:7]
    mujoco.mj_forward(plant.model, plant.data)
    for _ in range(40):
        plant.step(plant.holding_home())
    assert list(Predicates(**conditions).unmet("mug", GroundTruth(plant))) == unmet


def test_things_are_scattered_by_the_seed_and_never_into_each_other(tmp_path, stand):
    options = Options(task=edited(tmp_path, "y: 0.05", "y: 0.3"))
    plant, starts = plant_for(stand, options), []
    assert np.array_equal(plant.data.qpos, plant_for(stand, options).data.qpos)
    for _ in range(100):
        plant.reset()
        starts.append(plant.data.body("mug").xpos[:2] - (0.42, -0.38))
    assert np.min(starts, axis=0) == pytest.approx([-0.05, -0.3], abs=0.02)
    assert 0.13 < np.max(starts, axis=0)[1] < 0.17  # where the tray begins


def test_a_task_about_a_joint_needs_no_lift(tmp_path, stand):
    (path := tmp_path / "shut.yaml").write_text(
        "version: 1\nscene: workshop\nprompts: [shut the lid]\n"
        "scatter: {lid: {joint: [1.0, 1.2]}}\nsuccess: {lid: {joint_below: 0.1}}"
    )
    plant, task = plant_for(stand, Options(task=str(path))), load_task(str(path))
    assert 1.0 < plant.data.joint("lid").qpos[0] < 1.2
    assert not is_done(task, GroundTruth(plant))
    plant.data.joint("lid").qpos = 0.05
    assert is_done(task, GroundTruth(plant))
    assert list(milestones(task)) == ["touched", "placed"]


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ("success: {door: {joint_above: 60}}", "from 0 to 1.57 rad, so it cannot be at 60"),
        ("scatter: {door: {joint: [0, 30]}}", "scatter: .* cannot be at 30"),
        ("scatter: {door: {joint: [0, 1], x: 0.1}}", "cannot also be shifted"),
        ("disturbances: {slam: {body: door, force: -1, until: 20}}", "cannot be at 20"),
        ("success: {door: {in: zone}}", "'zone' has no geom that collides"),
        ("success: {door: {on: mark}}", "'mark' has no geom that collides"),
        ("before: &a {open: {door: {joint_above: 1}}}\nafter: *a", "both have a milestone"),
    ],
)
def test_a_task_that_could_never_go_as_written_is_refused(tmp_path, stand, lines, cause):
    (tmp_path / "room.xml").write_text(
        """<mujoco><worldbody>
        <body name="door" pos="2 0 1"><joint range="0 90"/><geom size="0.1"/></body>
        <body name="zone"><geom name="mark" size="1" contype="0" conaffinity="0"/></body>
        </worldbody></mujoco>"""
    )
    lines += "" if "success" in lines else "\nsuccess: {door: {joint_below: 1.571}}"
    (path := tmp_path / "door.yaml").write_text(
        f"version: 1\nscene: room.xml\nprompts: [open]\n{lines}"
    )
    with pytest.raises(AtlasError, match=cause):
        plant_for(stand, Options(task=str(path)))


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("  mug: {on", "  cup: {on", "success: unknown body 'cup'; choose from: table, tray, mug"),
        ("on: tray", "on: trey", "success: unknown body or geom 'trey'; did you mean 'tray'?"),
        ("on: tray", "inn: tray", "unknown key 'inn'; did you mean 'in'?"),
        ("on: tray", "joint_above: 1", "'mug' needs exactly one hinge or slide"),
        ("mug: {x", "tray: {x", "scatter: the body 'tray' is not loose"),
        ("kitchen.xml", "pantry.xml", "pantry.xml: no such file"),
        ("version: 1", "version: 2", "format version 2 is unknown"),
        ("version: 1", "version: 1\nothers: [cup.yaml]", "others: "),
        ("version: 1", "version: 1\njoints: [right_elbo]", "did you mean 'right_elbow'?"),
        ("mug_to_tray", "mug_to_try", "did you mean 'mug_to_tray'?"),
        ("demonstrator: ", "# ", "names no 'demonstrator'"),
    ],
)
def test_a_bad_task_gets_one_line_and_records_nothing(tmp_path, capsys, old, new, cause):
    pytest.importorskip("pyarrow")
    assert main(["collect", edited(tmp_path, old, new), "-o", str(tmp_path / "demos")]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    assert not (tmp_path / "demos").exists()


def test_the_guides_demonstrator_is_recorded_in_joint_space(tmp_path, datasets):
    from atlas_learn.lbm.episodes import UsableEpisodes
    from atlas_learn.lbm.runnable import check_taught

    task, folder = edited(tmp_path), tmp_path / "demos"
    flags = ["--episodes=1", "--cameras=left", "--joints", "right_*", "neck_*"]
    assert main(["collect", task, "-o", str(folder), *flags]) == 0
    (episode,) = (dataset := datasets(folder)).episodes
    assert (episode.outcome, episode.labels["chore"]) == ("success", "mug")
    names, rows = dataset.vectors["action"], dataset.columns(0)
    assert list(names) == Robot("test_stand").matching(["right_*", "neck_*"])
    elbow = names.index("right_elbow")
    action, state = rows["action"][:, elbow], rows["observation.state"][:, elbow]
    assert np.ptp(action) > 0.5
    assert np.abs(action[:-2] - state[2:]).mean() < 0.04
    with pytest.raises(AtlasError, match="no usable episode has the prompt of stool"):
        check_taught("stool", [UsableEpisodes(folder)])


def test_a_teleoperated_episode_gets_the_tasks_verdict(tmp_path, datasets):
    options = Options("test_stand", task=str(EXAMPLE / "mug.yaml"), demonstrations=str(tmp_path))
    rig = ConsoleRig(Stack(options))
    (page := FakePage(rig, "Ada")).send("start", behavior="whole_body")
    rig.run(0.1)
    for _ in range(2):
        page.send("episode", action="begin")
        rig.run(0.6)
        page.send("episode", action="keep")
        rig.plant.data.qpos[-7:-4] = ON_TRAY
    rig.run(0.1)
    episodes = datasets(next(tmp_path.iterdir())).episodes
    assert [each.outcome for each in episodes] == ["failure", "success"]
    assert episodes[1].prompt == "put the mug on the tray"
