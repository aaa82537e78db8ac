"""What the athletic recipes need of the pipeline. The policies here are untrained."""

import json
from pathlib import Path

import numpy as np
import pytest

pytest.importorskip("rsl_rl", reason="the extra 'train' is not installed")

import torch

from atlas_bringup.cli import main
from atlas_core.errors import AtlasError
from atlas_core.files import write_yaml
from atlas_core.rotations import gravity_in_body
from atlas_data.motion.animation import read_animation
from atlas_eval.scenarios.tracking import knock_over
from atlas_learn.envs.batch_plant import BatchPlant
from atlas_learn.motion import load_reference
from atlas_learn.motion.keyframes.refine import AnimationDocument
from atlas_learn.rl.export import load_weights, onnx_weights
from atlas_learn.rl.symmetry import joint_mirror
from atlas_stack.lockstep import Lockstep
from atlas_stack.options import Options
from atlas_stack.stack import Stack

RECIPES = Path(__file__).parents[2] / "examples" / "recipes"


@pytest.fixture
def untrained(make_task, tmp_path):
    """Writes an example's record and policy, which plays its reference without corrections."""

    def write(name):
        task, path = make_task(str(RECIPES / f"{name}.yaml"), 2), tmp_path / f"{name}.onnx"
        network = torch.nn.Linear(task.observe()["actor"].shape[1], task.actions, bias=False)
        network.weight.data *= 0
        task.export(network, task.contract, path)
        return task.write_record(path)

    return write


def test_a_flip_is_no_fall_until_it_fails(untrained):
    run = Lockstep(Stack(Options(policy=(str(untrained("backflip")),))))
    controller, steepest = run.controller.controller, 0
    run.start("walk")
    run.run(1.5)
    run.start("backflip")
    while not controller.supervisor.faults and run.time < 8:
        steepest = max(steepest, run.truth.tilt)
        run.run(0.02)
    assert steepest > 2.8
    assert (list(controller.supervisor.faults), run.mode) == (["fall"], "passive")


def test_get_up_starts_only_after_a_fall_and_rolls_the_robot_onto_its_front(untrained):
    run = Lockstep(Stack(Options(policy=(str(untrained("get_up")),))))
    run.start("walk")
    run.run(1)
    with pytest.raises(AtlasError, match="on the floor, and the robot is balancing"):
        run.start("get_up")
    assert knock_over(run, np.random.default_rng(0), backwards=True)["face_up"]
    run.start("get_up")
    run.run(3.6)
    assert run.mode == "get_up"
    assert gravity_in_body(run.plant.true_odometry().orientation)[0] > 0.7


def test_the_reflex_balances_a_dash_and_its_mirrored_policy_goes_the_other_way(untrained, capsys):
    record, travels = untrained("side_dash"), []
    for path in (record, record.with_stem("side_dash_right")):
        calm = [f"--set={name}=0" for name in ("shove", "stroll", "mass_error")]
        assert main(["eval", str(path), "--trials", "1", *calm, "--json"]) == 0
        metrics = json.loads(capsys.readouterr().out)["metrics"]
        assert metrics["time_on_others"] == 0
        travels.append(metrics["leftward"])
    assert travels[0] > 0.5
    assert travels[1] == pytest.approx(-travels[0], abs=0.1)


def test_in_a_symmetric_task_a_mirrored_world_looks_like_the_mirror_image(make_task, monkeypatch):
    def mirrored(row, mirror):
        return row[list(mirror.source)] * torch.tensor(mirror.sign)

    monkeypatch.setattr(BatchPlant, "noisy", lambda _, senses: senses)
    task = make_task(str(RECIPES / "backflip.yaml"), 2)
    plant, mirrors = task.plant, task.mirrors()
    pose = 0.6 * torch.rand(len(plant.joints)) - 0.3
    plant.position[:] = torch.stack([pose, mirrored(pose, joint_mirror(plant.model, plant.joints))])
    plant.base_orientation[:] = torch.tensor([[0.9, 0.3, 0.1, 0.3], [0.9, -0.3, 0.1, -0.3]])
    plant.velocity[:], plant.base_spin[:] = 0, torch.tensor([[1, 2, 3], [-1, 2, -3]])
    task._frame[:], task._action[:] = 20, 0
    seen = task.observe()
    left, right = seen["actor"]
    assert (left - right).abs().max() > 1
    torch.testing.assert_close(mirrored(left, mirrors["actor"]), right, atol=0.02, rtol=0)
    assert seen["critic"].shape[1] == len(mirrors["critic"].sign)


def test_a_lopsided_reference_is_not_taken_for_symmetric(make_task, tmp_path):
    keys = [{"time": 0, "pose": "home"}, {"time": 1, "joints": {"left_elbow": -1.5}}]
    write_yaml(tmp_path / "wave.yaml", {"version": 1, "keys": keys})
    recipe = {"version": 1, "name": "wave", "reference": "wave.yaml", "symmetric": True}
    write_yaml(path := tmp_path / "recipe.yaml", recipe)
    with pytest.raises(AtlasError, match=r"_elbow 1\.\d+ rad from its mirror image"):
        make_task(str(path))


def write_squat(folder, **changes):
    """Its knees bend too little for the height that it states."""
    bend = {"*_hip_pitch": -0.5, "*_knee": 0.9, "*_ankle_pitch": -0.4}
    keys = [{"time": 0, "pose": "home"}, {"time": 0.5, "joints": bend, "base": {"z": 0.7}}]
    write_yaml(
        path := folder / "squat.yaml", {"version": 1, "rehearsed": True, "keys": keys} | changes
    )
    path.write_text("# A squat\n" + path.read_text())
    return path


def test_refining_brings_a_rehearsal_nearer_its_aims(biped, tmp_path, capsys):
    source, output = write_squat(tmp_path), tmp_path / "better.yaml"
    assert main(["refine", str(source), "-o", str(output), "--rounds", "4", "--json"]) == 0
    before, after = (load_reference(path, biped).base_position[-1, 2] for path in (source, output))
    assert abs(after - 0.7) < 0.4 * abs(before - 0.7)
    claimed = json.loads(capsys.readouterr().out)["misses"]["z at 0.5 s"]
    assert 0.04 * claimed == pytest.approx(after - 0.7, abs=0.002)
    assert output.read_text().startswith("# A squat\n")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_keys_that_share_their_figures_are_written_apart(tmp_path, encoding):
    lines = "version: 1  # one", "poses: {low: &low {a: 9}}", "keys:", "- {time: 0}"
    lines += (
        "- {time: 1, joints: *low}",
        "- &key {time: 2, joints: {a: 9}}",
        "- {<<: *key, time: 3}",
    )
    (path := tmp_path / "shared.yaml").write_text("\r\n".join(lines), encoding)
    document = AnimationDocument(path)
    for key in (1, 2, 3):
        document.joints[key]["a"] = key
    document.write(path)
    animation = read_animation(path)
    assert [key.joints.get("a") for key in animation.keys] == [None, 1, 2, 3]
    assert (animation.poses, b"\r" in path.read_bytes()) == ({"low": {"a": 9}}, False)


@pytest.mark.parametrize(
    ("changes", "output", "message"),
    [
        ({}, "squat.yaml", "exists already"),
        ({"rehearsed": False}, "new.yaml", "only an animation with 'rehearsed: true'"),
        ({"keys": [{"time": 0}, {"time": 1}]}, "new.yaml", "2 to 200 figures"),
        ({"keys": [{"time": 0}, {"time": 31}]}, "new.yaml", "30 s at most"),
    ],
)
def test_what_cannot_be_refined_is_refused(tmp_path, capsys, changes, output, message):
    source = write_squat(tmp_path, **changes)
    text = source.read_text()
    assert main(["refine", str(source), "-o", str(tmp_path / output)]) == 1
    assert message in capsys.readouterr().err
    assert (list(tmp_path.iterdir()), source.read_text()) == ([source], text)


@pytest.mark.parametrize("name", ["jump_360", "handstand"])
def test_the_other_recipes_make_a_task(make_task, name):
    task = make_task(str(RECIPES / f"{name}.yaml"), 2)
    assert task.step(torch.zeros(2, task.actions)).reward.isfinite().all()


def test_a_policy_that_starts_from_a_fall_can_warm_start_its_recipe(make_task, tmp_path):
    task, path = make_task(str(RECIPES / "get_up.yaml"), 2), tmp_path / "get_up.onnx"
    features = task.observe()["actor"]
    trained, new = (task.network(features.shape[1], task.actions) for _ in range(2))
    task.export(trained, task.contract, path)
    assert load_weights(new, onnx_weights(path))
    assert torch.equal(new(features), trained(features))
