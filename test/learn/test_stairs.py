"""The recipe `stairs`: its terrain, its height scan, its pattern, and its start from `walk`."""

import mujoco
import numpy as np
import pytest

pytest.importorskip("rsl_rl", reason="the extra 'train' is not installed")

import torch

from atlas_eval.scenarios.stairs import StairsTrial
from atlas_eval.trial import EvalRequest
from atlas_learn.envs.physics.backend import Backend
from atlas_learn.rl.export import load_weights, onnx_weights
from atlas_learn.tasks.registry import find_task
from atlas_learn.tasks.velocity.gait import Gait
from atlas_learn.tasks.velocity.recipe import BUILT_IN, read_gait_recipe
from atlas_learn.tasks.velocity.stepping import GroundFollower, SteppingNetwork
from atlas_policy.library import SHIPPED
from atlas_stack.options import Options

POINTS = 65


@pytest.fixture(scope="module")
def spec():
    return find_task("stairs")


@pytest.fixture(scope="module")
def task(spec):
    """Most of its robots are among stairs."""
    torch.manual_seed(0)
    task = spec.task(32, Backend.choose("cpu", 1), 0)
    task.level = 1.0
    task.reset(task.plant.batch.all_rows())
    return task


@pytest.fixture(scope="module")
def network(spec, task):
    network = task.network(task.observe()["actor"].shape[1], task.actions)
    assert load_weights(network, onnx_weights(spec.warm_start))
    return network.requires_grad_(False)


def test_on_a_floor_it_starts_as_the_shipped_walker(biped, task, network):
    rows, gait = task.observe()["actor"].clone(), Gait(read_gait_recipe(BUILT_IN["walk"]), biped)
    walker = SteppingNetwork(rows.shape[1] - POINTS, gait, gait.recipe.ppo.hidden)
    assert load_weights(walker.requires_grad_(False), onnx_weights(SHIPPED / "walk.onnx"))
    rows[:, :POINTS], rows[:, -8:-5] = 0.1, torch.rand(32, 3)
    torch.testing.assert_close(network(rows), walker(rows[:, POINTS:]), atol=1e-4, rtol=0)


def test_it_is_symmetric_on_any_ground(task, network):
    def mirrored(rows, name):
        mirror = task.mirrors()[name]
        return rows[:, list(mirror.source)] * torch.tensor(mirror.sign)

    def pattern(rows):
        flat = torch.cat([0 * rows[:, :POINTS], rows[:, POINTS:]], 1)
        return network(rows) - network(flat)

    rows = task.observe()["actor"].clone()
    rows[:, :POINTS], rows[:, -8:-5] = torch.rand(32, POINTS), torch.rand(32, 3)
    assert pattern(rows).abs().mean() > 0.1
    image = pattern(mirrored(rows, "actor"))
    torch.testing.assert_close(image, mirrored(pattern(rows), "action"), atol=0.01, rtol=0)


def test_the_pattern_lands_on_the_higher_step_and_clears_an_edge(task):
    follower, x = GroundFollower(task._gait, 0.06), torch.tensor(task.contract.scan.points[:, 0])

    def folds(heights, ahead, lifts):
        arguments = (
            torch.tensor([[1.5 * 0.8, 0, 0]]),
            torch.tensor([[ahead]]),
            torch.tensor([lifts]),
        )
        return (0.13 * follower(-3 * heights.float()[None], *arguments))[0].tolist()

    assert folds(0.5 * x, 1.0, [0, 0]) == pytest.approx([0.144, 0], abs=1e-3)
    assert folds(-0.5 * x, 1.0, [0, 0]) == pytest.approx([0, 0.144], abs=1e-3)
    swinging, standing = folds(0.18 * (x > 0.15), 0.0, [1, 0])
    assert 0.19 < swinging - standing < 0.25


def test_the_critic_sees_the_simulated_ground_and_the_actor_a_map_of_it(task):
    plant, exact = task.plant, task.scanner.exact()
    mujoco.mj_kinematics(plant.model, data := mujoco.MjData(plant.model))
    rays = []
    for x, y, z, w, _, _, turn in plant.qpos[:, :7].tolist():
        for place in complex(x, y) + complex(w, turn) ** 2 * task.contract.scan.points @ [1, 1j]:
            start, down = np.array([place.real, place.imag, z]), np.array([0, 0, -1.0])
            rays.append(mujoco.mj_ray(plant.model, data, start, down, None, True, -1, None))
    assert np.mean(abs(exact.flatten().numpy() - rays) < 0.01) > 0.95  # the rest are at an edge
    errors = task.scanner.mapped() - exact
    assert 0.003 < errors.abs().median() < 0.03
    assert (errors < -0.05).sum() > 2 * (errors > 0.05).sum() > 0  # high ground looks wider


def test_most_episodes_among_stairs_go_straight_up_and_down(task):
    among = task.terrain.is_among_stairs(task.plant.base_position)
    w, _, _, z = task.plant.base_orientation[among].T
    assert among.sum() > 12
    assert ((2 * w * z).abs() < 0.35).float().mean() > 0.7


@pytest.mark.parametrize(
    ("max_step", "settings", "failure"),
    [
        (0.19, {"rise": "0.1"}, None),
        (0.19, {"rise": "0.02", "blinded": "true"}, None),
        (None, {"rise": "0.1", "speed": "2"}, "held up, since something is 0."),
    ],
)
def test_the_trial_through_the_whole_stack(task, network, tmp_path, max_step, settings, failure):
    """One low step needs no training. Without a `max_step`, the speed limit keeps it off."""
    scan = task.contract.scan.model_copy(update={"max_step": max_step})
    path = tmp_path / "stairs.onnx"
    task.export(network, task.contract.model_copy(update={"height_scan": scan}), path)
    changes = ("policy", str(path)), ("steps", "1"), *settings.items()
    result = StairsTrial(EvalRequest("stairs", Options(), changes)).run(0, 0)
    assert failure in result.failure if failure else result.failure is None
