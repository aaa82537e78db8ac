"""The tracking task and its graph."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

pytest.importorskip("rsl_rl", reason="the extra 'train' is not installed")

import torch
from recipes import BOX, swaying, write_recipe

from atlas_bringup.cli import main
from atlas_core.errors import AtlasError
from atlas_core.msgs import topics
from atlas_core.msgs.types import POSITION, VELOCITY, ImuSample, JointState, JointValues
from atlas_core.robot import Robot
from atlas_core.rotations import rotate_about_z
from atlas_eval.scenarios.tracking import TrackingSettings
from atlas_learn import RATE
from atlas_learn.envs.batch import Batch
from atlas_learn.envs.batch_plant import BatchPlant
from atlas_learn.envs.domain_randomization import DomainRandomization
from atlas_learn.motion.kinematic_model import KinematicModel
from atlas_learn.tasks.tracking.assistive_force import GONE_BY
from atlas_learn.tasks.tracking.initial_states import RUN_UP, ReferenceStateInitializer
from atlas_learn.tasks.tracking.recipe import Recipe, Reflex
from atlas_learn.tasks.tracking.reference import lowest_foot, prepare
from atlas_policy.policy import Policy
from atlas_sim.criteria import MEASURES, Criterion
from atlas_sim.props import Box
from atlas_stack.lockstep import Lockstep
from atlas_stack.options import Options
from atlas_stack.stack import Stack

ANKLES, SPIN_Y, GRAVITY_X = [4, 10], 7, 15  # outputs, and the newest samples among the features


def exported(task, folder, network=None):
    """Without a network, the file plays the reference, and its ankles push against a tilt."""
    width = task.observe()["actor"].shape[1]
    if network is None:
        network = torch.nn.Linear(width, task.actions, bias=False)
        network.weight.data *= 0
        network.weight.data[ANKLES, GRAVITY_X] = 1.0
        network.weight.data[ANKLES, SPIN_Y] = 0.5
    task.export(network, task.contract, folder / "sway.onnx")
    return folder / "sway.onnx"


def test_a_reference_is_led_in_from_home_and_out_to_it(biped):
    motion = swaying(biped, 2, rate=120).part(slice(120, 200))
    joints = motion.joint_position + biped.posed({"waist_yaw": 4 * np.pi})
    joints[:, biped.indices(["waist_yaw"])[0]] += np.linspace(0, 6, 80)
    orientation = rotate_about_z(motion.base_orientation, np.full(80, 2.0)) * np.resize(
        [1, -1], (80, 1)
    )
    position = motion.base_position + np.array([3, 4, 0])
    motion = replace(motion, joint_position=joints, base_orientation=orientation)
    reference = prepare(
        replace(motion, base_position=position), kinematics := KinematicModel(biped), 0.8, 0.8
    )

    assert reference.duration == pytest.approx(79 / 120 + 2.4, abs=0.03)
    first, last = reference.pose[[0, -1]]
    assert np.r_[first[:2], np.abs(first[3:7])] == pytest.approx([0, 0, 1, 0, 0, 0], abs=1e-6)
    assert first[7:] == pytest.approx(biped.home, abs=1e-6)
    assert last[7:] == pytest.approx(biped.posed({"waist_yaw": 2 * np.pi}, biped.home), abs=1e-6)
    assert np.abs(reference.velocity[:, :6]).max() < 0.2
    assert max(abs(lowest_foot(kinematics, pose)) for pose in reference.pose) < 0.002


def test_the_feed_forward_bears_the_robots_weight(make_task, biped):
    """Left to the reference's angles alone, the knees of this squat sag by over 0.1 rad."""
    still = {"mass_scale": [1, 1], "mass_shift": [0, 0], "gain_scale": [1, 1]}
    bent = biped.posed({"*_hip_pitch": -0.8, "*_knee": 1.4, "*_ankle_pitch": -0.6}, biped.home)
    motion = replace(swaying(biped), joint_position=np.tile(bent, (51, 1)))
    motion.base_position[:, 2] = -lowest_foot(
        KinematicModel(biped), np.r_[0, 0, 0, 1, 0, 0, 0, bent]
    )
    task = make_task("track", 16, motion=motion, randomisation=still, lead_in=0, lead_out=0, push=0)
    task.level, sags = 1.0, []
    for _ in range(25):
        task.step(torch.zeros(16, task.actions))
        sags.append(task.plant.position[:, task.plant.joints.index("left_knee")] - 1.4)
    assert torch.stack(sags[10:]).median().abs() < 0.04


def test_another_robot_learns_to_start_from_any_walkers_stance(make_task, tmp_path, monkeypatch):
    (tmp_path / "mine.yaml").write_text("extends: biped")
    monkeypatch.setattr(ReferenceStateInitializer, "draw", lambda _: torch.zeros(32).long())
    spreads = []
    for robot in ("biped", str(tmp_path / "mine.yaml")):
        plant = make_task("track", 32, robot_flag=robot).plant
        spreads.append(np.ptp(plant.position[:, plant.joints.index("left_knee")].numpy()))
    assert spreads[0] < 0.17 < 0.35 < spreads[1]


@pytest.mark.parametrize("configuration", ["biped", "wheeled"])
def test_the_running_policy_does_what_it_did_in_training(
    make_task, tmp_path, monkeypatch, configuration
):
    """Whichever way the robot faces as it starts, and however many turns its waist has made."""
    monkeypatch.setattr(BatchPlant, "noisy", lambda _, senses: senses)
    monkeypatch.setattr(
        ReferenceStateInitializer, "draw", lambda _: torch.zeros(2, dtype=torch.long)
    )
    robot = Robot(configuration)
    task = make_task("track", 2, motion=swaying(robot), robot=configuration)
    network = torch.nn.Linear(task.observe()["actor"].shape[1], task.actions).requires_grad_(False)
    policy, plant = Policy(exported(task, tmp_path, network), robot), task.plant
    columns, turns = robot.indices(plant.joints), robot.posed({"waist_yaw": -4 * np.pi})
    for frame in range(8):
        position, velocity = robot.home + turns, np.zeros(len(robot.joints))
        position[columns] = plant.position[0].numpy() + turns[columns]
        velocity[columns] = plant.velocity[0].numpy()
        state = JointState(7 + frame / RATE, robot.joints, position, velocity, velocity)
        orientation = rotate_about_z(plant.base_orientation[0].numpy().astype(float), np.array(3.0))
        imu = ImuSample(0, "", orientation, plant.base_spin[0].numpy(), np.zeros(3))
        setpoint = policy.step(state, imu, np.zeros(3), (np.zeros(3), 0), reset=frame == 0)
        task.step(network(task.observe()["actor"]))
        ran = np.where(robot.kp > 0, setpoint[POSITION] - turns, setpoint[VELOCITY])
        np.testing.assert_allclose(ran, task._actions.targets(task._action)[0], atol=1e-3)


def test_assistance_holds_up_a_helpless_robot_and_is_gone_early(make_task, biped):
    def failures():
        torch.manual_seed(1)
        return sum(task.step(torch.randn(16, task.actions)).failed.sum() for _ in range(100))

    task = make_task("track", 16, motion=swaying(biped, 4), push=0)
    assisted = failures()
    task.update_curriculum({"task/failures_per_minute": 1000.0}, GONE_BY)
    assert failures() > 2 * assisted + 3
    assert not task.plant.force.any()


def test_episodes_start_anywhere_and_most_often_before_a_failure():
    torch.manual_seed(0)
    starts = ReferenceStateInitializer(300, Batch(20_000, torch.device("cpu")))
    starts.record(torch.tensor([200, 50]), torch.tensor([True, False]))
    starts.update()
    counts = starts.draw().bincount(minlength=300)
    assert counts[:-1].all()
    assert counts[-1] == 0
    assert counts[200 - RUN_UP : 200].min() > 2 * counts[200:].max()


@pytest.mark.parametrize(("leeway", "lost"), [(1, True), (2, False)])
def test_leeway_lets_an_episode_stray_further(make_task, leeway, lost):
    task = make_task("track", leeway=leeway)
    task.plant.kick[:, 2] = 15.0  # m/s, so 0.3 m in the step
    assert task.step(torch.zeros(4, task.actions)).failed.tolist() == [lost] * 4


def test_a_box_is_loose_and_losing_it_ends_the_episode(make_task):
    task = make_task("track", object=BOX)
    task.plant.kick[0, -6] = 40.0
    step = task.step(torch.zeros(4, task.actions))
    assert step.failed.tolist() == [True, False, False, False]
    assert step.log["reward/object_position"][1:].min() > 1
    assert 2 <= task.plant.payload.min() < task.plant.payload.max() <= 4


def test_a_good_policy_passes_through_the_full_stack_and_a_hard_shove_fails_it(
    make_task, biped, tmp_path, capsys
):
    path = exported(make_task("track", motion=swaying(biped, 0.6, arm=-0.2), object=BOX), tmp_path)
    for shove, successes in ((0, 1), (300, 0)):
        assert main(["eval", str(path), "--trials", "1", "--set", f"shove={shove}", "--json"]) == 0
        result = json.loads(capsys.readouterr().out)
        assert result["successes"] == successes, result


def test_a_bare_tracking_policy_starts_only_from_home_and_ends_by_itself(make_task, tmp_path):
    path = str(exported(make_task("track"), tmp_path))
    with pytest.raises(AtlasError, match="a standby must balance"):
        Stack(Options(standby=path))
    run = Lockstep(Stack(Options(policy=(path,))))
    run.start("walk")
    run.run(1.5)
    run.start("sway")
    run.run(run.controller.controller.supervisor.running.duration + 0.1)
    assert run.mode == "balance"
    run.start("walk")
    run.bus.publisher(topics.JOINT_TARGETS)(JointValues(0, ("left_elbow",), np.array([-1.6])))
    run.run(2)
    with pytest.raises(AtlasError, match=r"left_elbow is .* from the home pose"):
        run.start("sway")


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"reference": "gone.bvh"}, "gone.bvh: no such file"),
        ({"rewards": {"limb": 1}}, "did you mean 'limbs'"),
        ({"learned": ["left_arms"]}, "or a group: "),
        ({"name": "balance"}, "is a mode"),
        ({"robot": "test_stand"}, "keep its balance"),
        ({"behavior": {"sucessor": "walk"}}, "did you mean 'successor'"),
        ({"object": BOX | {"mass": [0, 1]}}, "above 0"),
        ({"randomisation": {"mass_scale": [-1, 1]}}, "mass_scale"),
        ({"randomisation": {"latency": [0, 0.1]}}, "latency"),
        ({"judge": {"swivel": {"max": 9, "links": ["torsos"]}}}, "did you mean 'torso'"),
        ({"mirror": "sway"}, "a name of its own"),
        ({"mirror": "other", "learned": ["legs", "left_arm"]}, "on the left and on the right"),
        ({"righting": "sway.npz"}, "it goes with a judge"),
        ({"warm_start": "nowhere"}, "has no checkpoint"),
    ],
)
def test_a_wrong_recipe_is_refused_with_its_cause(biped, tmp_path, capsys, keys, message):
    recipe = write_recipe(tmp_path, swaying(biped), **keys)
    assert main(["train", str(recipe), "-o", str(tmp_path / "run"), "--trials=0", "--steps=1"]) == 1
    assert message in capsys.readouterr().err
    assert not (tmp_path / "run").exists()


def test_every_key_of_a_recipe_is_documented():
    text = (Path(__file__).parents[2] / "docs/reference/tracking.md").read_text()
    keys = [
        key
        for kind in (Recipe, DomainRandomization, Box, TrackingSettings, Reflex, Criterion)
        for key in kind.model_fields
    ]
    assert [key for key in [*keys, *MEASURES] if f"`{key}`" not in text] == []
