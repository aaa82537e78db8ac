import mujoco
import numpy as np
import pytest

pytest.importorskip("rsl_rl", reason="the extra 'train' is not installed")

import torch

from atlas_learn.envs.batch_plant import BatchPlant
from atlas_learn.rl.symmetry import joint_mirror
from atlas_policy.graph import Graph
from atlas_policy.library import SHIPPED
from atlas_policy.policy import Policy
from atlas_sim.model import joint_addresses, robot_spec


def test_the_training_model_is_the_plant_with_some_joints_locked(biped, make_task):
    def centre_of_mass(model, joints):
        data = mujoco.MjData(model)
        data.qpos[joint_addresses(model, joints)[0]] = pose[biped.indices(joints)]
        mujoco.mj_forward(model, data)
        return [*data.subtree_com[1], model.body_subtreemass[1]]

    plant, pose = make_task("walk").plant, biped.posed({"left_elbow": -2}, biped.home)
    full = centre_of_mass(robot_spec(biped).compile(), biped.joints)
    assert centre_of_mass(plant.model, plant.joints) == pytest.approx(full, abs=1e-6)


def test_a_mirrored_world_gives_the_mirrored_observation(make_task, monkeypatch):
    def mirrored(rows, mirror):
        return rows[..., list(mirror.source)] * torch.tensor(mirror.sign)

    monkeypatch.setattr(BatchPlant, "noisy", lambda _, senses: senses)
    task = make_task("walk", 2)
    plant, mirrors = task.plant, task.mirrors()
    pose = 0.6 * torch.rand(len(plant.joints)) - 0.3
    plant.position[:] = torch.stack([pose, mirrored(pose, joint_mirror(plant.model, plant.joints))])
    plant.base_orientation[:] = torch.tensor([[0.9, 0.3, 0.1, 0.3], [0.9, -0.3, 0.1, -0.3]])
    plant.base_spin[:] = torch.tensor([[1, 2, 3], [-1, 2, -3]])
    task.commands.velocity[:] = torch.tensor([[0.5, 0.2, 0.3], [0.5, -0.2, -0.3]])
    task._clock[:] = torch.tensor([0.1, 0.1 + 0.36])
    left, right = task.observe()["actor"]
    torch.testing.assert_close(mirrored(left, mirrors["actor"]), right)
    assert task.observe()["critic"].shape[1] == len(mirrors["critic"].sign)


def test_the_shipped_policy_has_the_contract_of_the_task_and_walks_in_it(biped, make_task):
    task, graph = make_task("walk", 8), Graph(SHIPPED / "walk.onnx")
    shipped = Policy(SHIPPED / "walk.onnx", biped).contract
    recorded = {"provenance", "plant", "imu"}
    assert shipped.model_dump(exclude=recorded) == task.contract.model_dump(exclude=recorded)

    def falls(act):
        outputs = (torch.tensor(act(task.observe()["actor"].numpy())) for _ in range(200))
        return sum(task.step(output).failed.sum() for output in outputs)

    assert falls(lambda rows: np.vstack([graph(row[None]) for row in rows])) == 0
    assert falls(lambda _: np.zeros((8, 12), np.float32)) >= 6
