import signal
import subprocess
import sys

import mujoco
import numpy as np
import pytest

pytest.importorskip("rsl_rl", reason="the extra 'train' is not installed")

import torch

from atlas_bringup.cli import main
from atlas_core.errors import AtlasError
from atlas_learn.export import export
from atlas_learn.symmetry import joint_mirror
from atlas_learn.walk.task import WalkTask
from atlas_policy.graph import Graph
from atlas_policy.library import SHIPPED
from atlas_policy.policy import Policy
from atlas_sim.model import joint_addresses, robot_spec

SMALL = ["train", "walk", "--simulations", "8", "--threads", "1"]


def test_the_training_model_is_the_plant_with_some_joints_locked(biped):
    def centre_of_mass(model, joints):
        data = mujoco.MjData(model)
        data.qpos[joint_addresses(model, joints)[0]] = pose[biped.indices(joints)]
        mujoco.mj_forward(model, data)
        return [*data.subtree_com[1], model.body_subtreemass[1]]

    plant, pose = WalkTask(biped, 2, 1, 0).plant, biped.posed({"left_elbow": -2}, biped.home)
    full = centre_of_mass(robot_spec(biped).compile(), biped.joints)
    assert centre_of_mass(plant.model, plant.joints) == pytest.approx(full, abs=1e-6)


def test_a_mirrored_world_gives_the_mirrored_observation(biped, monkeypatch):
    def mirrored(rows, mirror):
        return rows[..., mirror.source] * mirror.sign

    monkeypatch.setattr(WalkTask, "_noisy", lambda _, values, __: values)
    task, rng = WalkTask(biped, 2, 1, 0), np.random.default_rng(0)
    plant, mirrors = task.plant, task.mirrors()
    joints = joint_mirror(plant.model, plant.joints)
    pose = rng.uniform(-0.3, 0.3, len(plant.joints))
    plant.reset(np.arange(2), 1.5, np.array([pose, mirrored(pose, joints)]))
    plant.base_orientation[:] = np.array([0.9, 0.3, 0.1, 0.3]) * [[1, 1, 1, 1], [1, -1, 1, -1]]
    plant.base_spin[:] = [[1, 2, 3], [-1, 2, -3]]
    task.demands.velocity[:] = [[0.5, 0.2, 0.3], [0.5, -0.2, -0.3]]
    task._clock[:], task._tilt_bias[:] = [0.1, 0.1 + 0.36], 0
    left, right = task.observe()["actor"]
    np.testing.assert_allclose(mirrored(left, mirrors["actor"]), right, atol=1e-5)
    assert task.observe()["critic"].shape[1] == len(mirrors["critic"].sign)


def test_the_shipped_policy_has_the_contract_of_the_task_and_walks_in_it(biped):
    task, graph = WalkTask(biped, 8, 1, 0), Graph(SHIPPED / "walk.onnx")
    shipped = Policy(SHIPPED / "walk.onnx", biped).contract
    assert shipped.model_copy(update={"provenance": {}}) == task.contract

    def falls(act):
        return sum(task.step(act(task.observe()["actor"]))[1].sum() for _ in range(200))

    assert falls(lambda rows: np.vstack([graph(row[None]) for row in rows])) == 0
    assert falls(lambda _: np.zeros((8, 12))) >= 6


def test_a_killed_run_resumes_and_exports_a_policy_that_loads(biped, tmp_path, capsys):
    command = [sys.executable, "-m", "atlas_bringup.cli", *SMALL, "-o", str(tmp_path)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as first:
        next(line for line in first.stderr if "M steps" in line)
        first.send_signal(signal.SIGKILL)
    before = torch.load(tmp_path / "checkpoint.pt")
    assert main([*SMALL, "-o", str(tmp_path), "--steps", str(before["steps"] + 1)]) == 0
    assert f"resuming at {before['steps']:,} steps" in capsys.readouterr().err

    after = torch.load(tmp_path / "checkpoint.pt")
    old, new = (
        c["learner"]["ppo"]["actor_state_dict"]["mlp.mlp.0.weight"] for c in (before, after)
    )
    assert 0 < (new - old).norm() < 0.3 * old.norm()
    provenance = Policy(tmp_path / "walk.onnx", biped).contract.provenance
    assert int(provenance["steps"]) == after["steps"] > before["steps"] > 0
    assert list(tmp_path.glob("events.out.tfevents.*"))


def test_a_broken_checkpoint_is_named_and_kept(tmp_path, capsys):
    (tmp_path / "checkpoint.pt").write_bytes(b"PK\x03\x04 cut short")
    assert main([*SMALL, "-o", str(tmp_path)]) == 1
    assert "not a readable checkpoint" in capsys.readouterr().err
    assert (tmp_path / "checkpoint.pt").read_bytes().endswith(b"cut short")


@pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning")
def test_an_export_that_differs_from_torch_is_not_kept(biped, tmp_path):
    class Untraceable(torch.nn.Module):
        def forward(self, rows):
            return rows * float(rows.sum())

    contract = Policy(SHIPPED / "walk.onnx", biped).contract
    with pytest.raises(AtlasError, match="differs from torch"):
        export(Untraceable(), contract, torch.ones(3, 2), tmp_path / "p.onnx")
    assert not list(tmp_path.iterdir())
