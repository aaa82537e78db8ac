"""What users have stored opens whole: the files in `samples/` never change."""

import json
import math
import shutil
from pathlib import Path

import numpy as np
import pytest

from atlas_bringup.cli import main
from atlas_captain.mission.file import read_mission
from atlas_core.files import parse
from atlas_core.robot import Robot
from atlas_data.flight_log.reader import FlightLog
from atlas_data.motion.animation import read_animation
from atlas_data.motion.file import read_motion
from atlas_policy.lbm.contract import LbmContract
from atlas_policy.lbm.mapping import ColumnMap, MappingFile
from atlas_policy.library import load_behavior, read_record
from atlas_sim.course import Course
from atlas_sim.loads import read_load
from atlas_sim.tasks import load_task

SAMPLES = Path(__file__).with_name("samples")


@pytest.fixture(scope="module")
def robot():
    return Robot(str(SAMPLES / "robot.yaml"))


def test_a_robot_file(robot):
    assert (robot.joints, robot.period, robot.peak_torque[0]) == (("nod",), 0.004, 15)
    assert robot.file.actuators["small"].load_friction == 0.03
    assert robot.file.cameras["eye"].size == (48, 64)


@pytest.mark.parametrize("name", ["policy.onnx", "contract.yaml"])
def test_a_policy(robot, name):
    policy = load_behavior(str(SAMPLES / name), robot).policy
    (joint,) = policy.contract.joints
    assert (policy.period, joint.default, joint.scale, joint.kp) == (0.02, 0.1, 0.5, 25)
    assert [each.term for each in policy.contract.observations] == ["joint_position", "last_action"]


def test_a_behavior(robot):
    behavior = load_behavior(str(SAMPLES / "behavior.yaml"), robot).behavior
    assert (behavior.duration, behavior.on_stop, behavior.on_fault) == (2, "settle", "damp")
    assert (behavior.entry.max_tilt, behavior.envelope.max_jump) == (0.2, 0.8)


def test_a_behavior_that_gives_its_way_out_under_load():
    stored = read_record(str(SAMPLES / "behavior_with_load.yaml"))
    (empty,) = stored.way_out.aborts
    assert (stored.way_out.rewind, stored.way_out.heat_margin, bool(stored.load)) == (10, 28, True)
    assert (empty.below, empty.above) == (
        {"left_shoulder_roll": -0.17},
        {"right_shoulder_roll": 0.17},
    )
    assert empty.skips_rewind


def test_a_load_and_its_recipe():
    load = read_load(SAMPLES / "load.yaml")
    assert (load.box.mass, load.height, len(load.supports)) == ((10, 25), 0.85, 4)
    assert (load.delivery.distance, load.delivery.parts["chest"].touching) == (5, 0.5)
    pytest.importorskip("torch")
    from atlas_learn.tasks.carrying.recipe import read_carrying_recipe

    recipe = read_carrying_recipe(SAMPLES / "carrying_recipe.yaml")
    assert (recipe.load, recipe.phases.stand) == (str(SAMPLES / "load.yaml"), 5.6)
    assert recipe.holds[0].squeeze[-1] == (3.7, 260)


def test_a_gait_recipe():
    pytest.importorskip("torch")
    from atlas_learn.tasks.velocity.recipe import later_stages, read_gait_recipe

    recipe = read_gait_recipe(path := SAMPLES / "gait_recipe.yaml")
    assert (recipe.name, recipe.commands.forward, recipe.terrain.share) == ("creep", (-0.4, 0.6), 0)
    assert (recipe.rewards["hard_landing"].weight, "punch" in recipe.events) == (-2, False)
    assert dict(later_stages(recipe, path))[90_000_000].terrain.share == 0.3


def test_a_mission():
    mission = read_mission(SAMPLES / "mission.yaml")
    assert [line.timeout for line in mission.steps[1:3]] == [30, 45]
    assert mission.steps[1].step.go_to.radians == math.pi / 2
    assert [str(line.step) for line in mission.on_failure] == ["do park"]


def test_a_motion():
    motion = read_motion(SAMPLES / "motion.npz")
    assert (motion.rate, motion.joint_position[:, 0].tolist()) == (50, [0, 0.25, 0.5])
    assert motion.contacts["post"].tolist() == [True, False, True]
    assert motion.object_pose[2, :3].tolist() == [1, 2, 3]


def test_a_tracking_policys_course():
    path = SAMPLES / "course.json"
    course = parse(Course, json.loads(path.read_text()), path)
    assert (course.duration, course.position[2]) == (2.04, (0.2, 0, 1))
    assert (course.links, course.contacts["post"]) == (["head", "post"], [True, False, True])
    assert (course.box.mass, course.box_pose[0][:3]) == ((1, 2), (1, 2, 3))
    assert (course.criteria["forward"].min, course.criteria["forward"].max) == (0.1, 0.3)


def test_an_animation_and_its_recipe():
    pytest.importorskip("torch")
    from atlas_learn.tasks.tracking.recipe import read_recipe

    recipe = read_recipe(SAMPLES / "recipe.yaml")
    assert (recipe.steps, recipe.behavior) == (2e6, {"successor": "walk"})
    assert [key.time for key in read_animation(SAMPLES / "animation.yaml").keys] == [0, 1, 2]


def test_a_flight_log_replays_through_the_policy_that_flew(capsys):
    assert len(list(FlightLog(SAMPLES / "flight_log").entries())) == 221
    files = "--robot", str(SAMPLES / "robot.yaml"), "--policy", str(SAMPLES / "behavior.yaml")
    assert main(["log", "replay", str(SAMPLES / "flight_log"), *files, "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert found["agrees"]
    assert found["compared"] >= 9


def test_a_dataset_with_its_reviews():
    pytest.importorskip("pyarrow")
    from atlas_data.dataset.reader import Dataset

    dataset = Dataset(SAMPLES / "dataset")
    described = [(each.length, each.prompt, each.rejected) for each in dataset.episodes]
    assert described == [(12, "wave", True), (9, "greet", False)]
    assert dataset.columns(1)["action"][0, 0] == pytest.approx(0.3 * math.sin(2.2))
    assert np.shape(list(dataset.frames(1, "left"))) == (9, 32, 48, 3)


def test_a_checkpoint():
    pytest.importorskip("torch")
    from atlas_learn.rl.checkpoint import read_checkpoint

    checkpoint = read_checkpoint(SAMPLES)
    assert (checkpoint.steps, checkpoint.learner["weights"].tolist()) == (1000, [1, 2])


def train(task, folder, steps, *arguments):
    torch = pytest.importorskip("torch")
    pytest.importorskip("rsl_rl")
    small = ["--simulations", "4", "--threads", "1", "--backend", "cpu", "--trials", "0"]
    assert (
        main(["train", str(task), *small, "-o", str(folder), f"--steps={steps}", *arguments]) == 0
    )
    saved = torch.load(folder / "checkpoint.pt")
    assert saved["steps"] == steps
    return saved["learner"]["ppo"]


def test_a_walkers_run_resumes_and_warm_starts_with_its_weights_and_its_steps_in_place(tmp_path):
    torch = pytest.importorskip("torch")
    folder = shutil.copytree(SAMPLES / "walk_run", tmp_path / "run")
    stored = torch.load(folder / "checkpoint.pt")["learner"]["ppo"]["actor_state_dict"]
    warm = train("walk", tmp_path / "warm", 0, f"--warm-start={folder}")["actor_state_dict"]
    resumed = train("walk", folder, 288)["actor_state_dict"]
    for actor in warm, resumed:
        assert not actor.pop("mlp.strides").any()
        assert all(torch.equal(actor[name], stored[name]) for name in stored if "mlp" in name)
    assert not torch.equal(
        train("walk", folder, 384)["actor_state_dict"]["mlp.mlp.0.bias"], stored["mlp.mlp.0.bias"]
    )


def test_a_recipes_run_resumes_with_its_weights_and_optimizer(tmp_path):
    torch = pytest.importorskip("torch")
    task, folder = (
        SAMPLES / "recipe.yaml",
        shutil.copytree(SAMPLES / "recipe_run", tmp_path / "run"),
    )
    stored = torch.load(folder / "checkpoint.pt")["learner"]["ppo"]
    rewritten = train(task, folder, 288)  # as many as it has taken, so it is only loaded and saved
    for network in ("actor_state_dict", "critic_state_dict"):
        torch.testing.assert_close(rewritten[network], stored[network], rtol=0, atol=0)
    later = train(task, folder, 384)
    updates = [ppo["optimizer_state_dict"]["state"][0]["step"] for ppo in (stored, later)]
    assert updates[1] == pytest.approx(updates[0] * 384 / 288)


def test_an_lbms_run_resumes_with_its_weights_and_optimizer(tmp_path, monkeypatch):
    torch = pytest.importorskip("torch")
    pytest.importorskip("tokenizers")
    from lbm_rig import text_encoder

    from atlas_learn.lbm.episodes import UsableEpisodes
    from atlas_learn.lbm.sizes import SIZES, Size
    from atlas_learn.lbm.train import LbmRun, LbmTrainer, train

    monkeypatch.chdir(text_encoder(tmp_path / "encoder").parent)
    monkeypatch.setitem(SIZES, "tiny", Size(4, 1, 4, 16, 4, 1, 2, 5e-3))
    monkeypatch.setattr("atlas_learn.lbm.network.HEAD_WIDTH", 4)  # which keeps the sample small
    monkeypatch.setattr(LbmTrainer, "export", lambda _: None)
    folder = shutil.copytree(SAMPLES / "lbm_run", tmp_path / "run")
    data, cpu = [(UsableEpisodes(SAMPLES / "dataset"), 1)], torch.device("cpu")

    def trained(steps):
        train(LbmRun(folder, data, cpu, steps=steps, batch=2, text_encoder="encoder"), print)
        return torch.load(folder / "checkpoint.pt")["learner"]

    stored, rewritten = torch.load(folder / "checkpoint.pt")["learner"], trained(3)
    for part in ("network", "average"):
        torch.testing.assert_close(rewritten[part], stored[part], rtol=0, atol=0)
    assert trained(4)["optimiser"]["AdamW"]["state"][0]["step"] == 4


def test_an_lbms_contract():
    path = SAMPLES / "lbm_contract.json"
    contract = parse(LbmContract, json.loads(path.read_text()), path)
    assert (contract.cameras, contract.prompts) == (["eye"], {"nod": [0.6, 0.8]})
    assert (contract.embodiments[0].rate, contract.embodiments[0].relative) == (30, ())
    path = SAMPLES / "lbm_contract_2.json"
    (embodiment,) = parse(LbmContract, json.loads(path.read_text()), path).embodiments
    assert (embodiment.rate, embodiment.relative) == (50, ("nod",))
    assert contract.prompts_of(contract.embodiments[0]) == ("nod",)
    path = SAMPLES / "lbm_contract_3.json"
    contract = parse(LbmContract, json.loads(path.read_text()), path)
    assert [contract.prompts_of(each) for each in contract.embodiments] == [("nod",), ("shake",)]
    path = SAMPLES / "lbm_contract_4.json"
    assert parse(LbmContract, json.loads(path.read_text()), path).judged == {"nod": 2.5}


def test_an_lbms_recipe():
    pytest.importorskip("pyarrow")
    from atlas_learn.lbm.recipe import LbmRecipe

    recipe = LbmRecipe.read(SAMPLES / "lbm_recipe.yaml")
    own, aisle = recipe.datasets.values()
    assert (own.tasks, own.outcomes) == ((str((SAMPLES / "task.yaml").resolve()),), 0.5)
    assert (aisle.robot, aisle.tasks, aisle.held_out) == ("biped", ("legs+parts",), ("plates",))
    assert [(stage.steps, stage.batch) for stage in recipe.stages.values()] == [
        (1000, 64),
        (100, 192),
    ]


def test_an_lbms_mapping():
    action = ColumnMap(MappingFile.read(SAMPLES / "lbm_mapping.yaml").action)
    angles = action.to_ours({"action": np.array([[0, 90, 0, 0, 0, 100]])})[0]
    assert angles == pytest.approx([0, -np.pi / 2, 0, 0, -1.57, -1.05, -1.05])


def test_a_task():
    task = load_task(str(SAMPLES / "task.yaml"))
    assert (task.thing, task.success["plate"].inside) == ("plate", "truck_inside")
    assert (task.scatter["lid"].joint, task.disturbances["slam"].until) == ((1.5, 1.7), 0.6)
    assert (task.before["shut"]["lid"].joint_below, task.joints) == (0.1, ("left_*",))
