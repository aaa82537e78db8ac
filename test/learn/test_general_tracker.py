"""Training one tracker on a library of motions, and a single motion from it."""

from dataclasses import replace

import numpy as np
import pytest

pytest.importorskip("rsl_rl", reason="the extra 'train' is not installed")

import torch
from recipes import swaying
from trackers import chunk

from atlas_bringup.cli import main
from atlas_core.errors import AtlasError
from atlas_core.files import write_yaml
from atlas_core.msgs.types import POSITION, VELOCITY, ImuSample, JointState
from atlas_core.robot import Robot
from atlas_core.rotations import rotate_about_z
from atlas_data.motion import write_motion
from atlas_learn.envs.batch import Batch
from atlas_learn.envs.batch_plant import BatchPlant
from atlas_learn.envs.physics.backend import Backend
from atlas_learn.motion.kinematic_model import KinematicModel
from atlas_learn.rl.export import onnx_weights
from atlas_learn.rl.symmetry import joint_mirror
from atlas_learn.tasks.registry import find_task
from atlas_learn.tasks.tracking.general_task import ASSISTED_UPDATES
from atlas_learn.tasks.tracking.initial_states import ReferenceStateInitializer
from atlas_policy.library import load_behavior
from atlas_policy.policy import Policy


def lopsided(robot):
    """It sways, turns and leans, and moves each leg in its own way."""
    motion, share = swaying(robot), np.linspace(0, 1, 51)
    wave = np.sin(np.pi * share)[:, None] ** 2
    return replace(
        motion,
        base_position=motion.base_position + wave * [0.02, 0.05, 0],
        base_orientation=rotate_about_z(motion.base_orientation, 0.2 * wave[:, 0]),
        joint_position=motion.joint_position
        + wave * robot.posed({"left_hip_yaw": 0.2, "waist_roll": 0.1}),
    )


def write_library(folder, motions, **keys):
    for index, motion in enumerate(motions):
        write_motion(motion, folder / f"clip_{index}.npz")
    write_yaml(
        path := folder / "recipe.yaml", {"version": 1, "name": "all", "library": ["clip_*"]} | keys
    )
    return path


def library_task(folder, motions, **keys):
    torch.manual_seed(0)
    return find_task(str(write_library(folder, motions, **keys))).task(
        2, Backend.choose("cpu", 1), 0
    )


def start_at(task, monkeypatch, frames):
    monkeypatch.setattr(BatchPlant, "noisy", lambda _, senses: senses)
    monkeypatch.setattr(ReferenceStateInitializer, "draw", lambda _: torch.tensor(frames))
    task.start()


@pytest.mark.parametrize("configuration", ["biped", "wheeled"])
def test_on_a_stream_the_policy_does_what_it_did_in_training(tmp_path, monkeypatch, configuration):
    robot = Robot(configuration)
    task = library_task(tmp_path, [lopsided(robot)], robot=configuration, speeds=[1], push=0)
    first, plant, reference = task.reference.starts[1], task.plant, task.reference
    start_at(task, monkeypatch, [first] * 2)
    network = torch.nn.Linear(task.observe()["actor"].shape[1], task.actions).requires_grad_(False)
    network.weight *= 0.2
    task.export(network, task.contract, tmp_path / "p.onnx")
    policy, columns = Policy(tmp_path / "p.onnx", robot), robot.indices(plant.joints)
    assert policy.metadata.keys() == {"atlas_contract"}

    def run(time, reset=False):
        position, velocity = robot.home.copy(), np.zeros(len(robot.joints))
        position[columns], velocity[columns] = plant.position[0], plant.velocity[0]
        turn = (
            np.array([1.0, 0, 0, 0]) if reset else plant.base_orientation[0].numpy().astype(float)
        )
        imu = ImuSample(
            0, "", rotate_about_z(turn, np.array(3.0)), plant.base_spin[0].numpy(), np.zeros(3)
        )
        state = JointState(time, robot.joints, position, velocity, velocity)
        return policy.step(state, imu, np.zeros(3), (np.zeros(3), 0), reset=reset)

    run(0, reset=True)
    poses = reference.pose[first:]
    policy.stream.take(chunk(np.arange(len(poses)) / 50, poses, robot.joints))
    began = -float(policy.stream.status().values["time"])
    for frame in range(70):
        setpoint = run(began + frame / 50)
        assert not task.step(network(task.observe()["actor"])).ended[0]
        if frame > 40:  # the two began with other last actions
            ran = np.where(robot.kp > 0, setpoint[POSITION], setpoint[VELOCITY])
            np.testing.assert_allclose(ran, task._actions.targets(task._action)[0], atol=2e-3)


def test_a_mirrored_clip_gives_the_mirror_image_of_what_the_policy_sees(
    biped, tmp_path, monkeypatch
):
    motion, model = lopsided(biped), KinematicModel(biped).model
    joints = joint_mirror(model, biped.joints)
    image = replace(
        motion,
        base_position=motion.base_position * [1, -1, 1],
        base_orientation=motion.base_orientation * [1, -1, 1, -1],
        joint_position=motion.joint_position[:, joints.source] * joints.sign,
    )
    task = library_task(tmp_path, [motion, image], speeds=[1])
    start_at(task, monkeypatch, [first + 60 for first in task.reference.starts[1:]])
    plant, mirror = task.plant, task.mirrors()["actor"]
    moving = joint_mirror(model, plant.joints)
    plant.qvel[0] += torch.randn(plant.qvel.shape[1])
    plant.base_orientation[1] = plant.base_orientation[0] * torch.tensor([1, -1, 1, -1])
    plant.base_spin[1] = plant.base_spin[0] * torch.tensor([-1, 1, -1])
    for rows in (plant.position, plant.velocity):
        rows[1] = rows[0, list(moving.source)] * torch.tensor(moving.sign)
    seen, other = task.observe()["actor"].numpy()
    assert np.abs(seen - other).max() > 0.5
    np.testing.assert_allclose(seen[list(mirror.source)] * mirror.sign, other, atol=1e-3)


def test_clips_come_at_each_speed_unless_they_leap_and_the_assistance_ends(biped, tmp_path):
    grounded, in_the_air = (
        swaying(biped),
        dict.fromkeys(biped.file.feet, np.abs(np.arange(51) - 25) > 10),
    )
    task = library_task(
        tmp_path, [grounded, replace(grounded, contacts=in_the_air)], speeds=[0.5, 2]
    )
    _, slow, fast, leap = np.diff([*task.reference.starts, task.reference.frames])
    assert (slow - leap, leap - fast) == (50, 25)
    task.level = 1 - 2.5 / ASSISTED_UPDATES
    for is_gone in (False, False, True):  # however long the run is, and however badly it goes
        task.update_curriculum({"task/failures_per_minute": 99}, 0.0)
        assert (task.level == 1) == is_gone


def test_a_damaged_clip_is_not_trained_on(biped, tmp_path):
    motion = swaying(biped)
    motion.base_position[:2, 0] -= 0.5
    with pytest.raises(AtlasError, match=r"clip_0\.npz: the base jumps by 0\.50 m"):
        library_task(tmp_path, [motion])


def test_a_library_is_sampled_where_it_fails_but_one_hopeless_moment_does_not_take_all():
    torch.manual_seed(0)
    starts = ReferenceStateInitializer(
        3000, Batch(100_000, torch.device("cpu")), range(0, 3000, 300)
    )
    starts.record(torch.tensor([500] * 1000 + [1400] * 100), torch.ones(1100, dtype=torch.bool))
    starts.update()
    counts = starts.draw().bincount(minlength=3000).view(10, 300)
    assert not counts[:, -1].any()
    assert counts[:, 0].min() > 1000
    hopeless, hard, easy = counts.sum(dim=1)[[1, 4, 7]]
    assert 2 * easy < hard
    assert hopeless < 2 * hard


def test_a_motion_is_trained_from_a_tracker_into_a_behavior_of_its_own(biped, tmp_path):
    recipe, quick = (
        write_library(tmp_path, [lopsided(biped)], speeds=[1]),
        ["--simulations=2", "--threads=1", "--trials=0"],
    )
    assert main(["train", str(recipe), "-o", str(tmp_path), "--steps=48", *quick]) == 0
    tracker = load_behavior(str(tmp_path / "all.yaml"), biped)
    assert (tracker.behavior.tracks, tracker.behavior.duration) == (True, None)

    clip, warm = str(tmp_path / "clip_0.npz"), f"--warm-start={tmp_path}/all.onnx"
    assert main(["train", clip, "-o", str(tmp_path / "one"), "--steps=0", warm, *quick]) == 0
    one = load_behavior(str(tmp_path / "one/clip_0.yaml"), biped)
    assert (one.behavior.tracks, one.behavior.duration) == (False, pytest.approx(4.6))
    before, after = (onnx_weights(each.policy.path)["network.0.weight"] for each in (tracker, one))
    assert torch.equal(before, after)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"library": ["nothing/*"]}, "no file matches"),
        ({"reference": "clip_0.npz"}, "either a reference or a library"),
        ({"trim": [0, 1]}, "trim: it goes with a reference"),
        ({"lead_in": 2}, "takes no such key"),
        ({"speeds": [0]}, "speeds"),
        ({"learned": ["legs", "left_arm"]}, "mirrored: the same joints"),
    ],
)
def test_a_wrong_library_is_refused_with_its_cause(biped, tmp_path, keys, message):
    with pytest.raises(AtlasError, match=message):
        library_task(tmp_path, [swaying(biped)], **keys)
