"""The carrying task, and its four recipes."""

import pytest

pytest.importorskip("rsl_rl", reason="the extra 'train' is not installed")

from functools import cache

import numpy as np
import torch

from atlas_core.errors import AtlasError
from atlas_core.files import read_yaml, write_yaml
from atlas_eval.evaluation import trial_for
from atlas_eval.trial import EvalRequest
from atlas_learn.envs.batch import Batch
from atlas_learn.envs.physics.backend import Backend
from atlas_learn.rl.distributed import process_group
from atlas_learn.rl.export import load_weights, onnx_weights
from atlas_learn.rl.runner import PpoRunner
from atlas_learn.rl.train import RlRun, train
from atlas_learn.tasks.carrying.contract import carrying_contract
from atlas_learn.tasks.carrying.recipe import CARRYING_RECIPES
from atlas_learn.tasks.carrying.restart_buffer import INTERVAL, RestartBuffer
from atlas_learn.tasks.registry import find_task
from atlas_policy.graph import Graph
from atlas_policy.library import SHIPPED, load_behavior
from atlas_stack.options import Options

spec_of = cache(find_task)


def started(name, weights="walk", count=4):
    torch.manual_seed(0)
    task = spec_of(str(name)).task(count, Backend.choose("cpu", 1), 0)
    features = task.observe()["actor"]
    network = task.network(features.shape[1], task.actions).requires_grad_(False)
    assert load_weights(network, onnx_weights(SHIPPED / f"{weights}.onnx"))
    return task, network, features


@pytest.mark.parametrize("name", CARRYING_RECIPES)
def test_each_recipe_starts_as_the_walker_on_the_legs_and_its_keyframes_above(name):
    (task, network, features), walker = started(name), Graph(SHIPPED / "walk.onnx")
    output = network(features)
    theirs = np.vstack([walker(row[None, -walker.input_width :]) for row in features.numpy()])
    assert output[:, -12:].numpy() == pytest.approx(theirs, abs=1e-4)
    assert not output[:, :-12].any()
    assert not task.step(output).failed.any()


def test_runs_and_weights_of_the_shipped_fridge_still_fit(biped):
    task, shipped = started("fridge", "fridge")[0], load_behavior("fridge", biped).policy
    recorded = {"provenance": {}, "plant": {}, "imu": None}
    assert shipped.contract.model_copy(update=recorded) == task.contract


def test_the_file_acts_as_the_training_does_and_is_judged_on_its_own_load(tmp_path):
    task, network, _ = started("box_hug")
    task.commands.frame, task.commands.direction = torch.tensor(
        [[100, 180, 340, 180], [1, 1, 0, -1]]
    )
    targets = task.act(network(task.observe()["actor"]))
    task.export(network, task.contract, path := tmp_path / "box_hug.onnx")
    trial = trial_for(EvalRequest(str(task.write_record(path)), Options()))
    graph, robot = Graph(path), task.lift.robot
    actions = np.vstack([graph(row[None]) for row in task.exportable(network)[1].numpy()])
    theirs = (robot.home + 0.25 * actions)[:, robot.indices(task.plant.joints)]
    assert theirs == pytest.approx(targets.numpy(), abs=1e-4)
    assert (trial.file, trial.behavior.way_out.rewind) == (task.lift.load, 6.8)


def test_the_keyframes_lift_a_box_untrained_and_closing_on_nothing_turns_back():
    task, network, _ = started("box_hug")
    task.level, task.commands.frame = 0, torch.full((4,), 40)
    task.grasp.missing = task.grasp.declined = torch.tensor([False, False, False, True])
    qpos = task._placer.start(task.commands.frame, task.grasp.missing)
    task.plant.physics.place(torch.ones(4, dtype=bool), qpos, 0 * task.plant.qvel)
    for step in range(220):
        task.step(network(task.observe()["actor"]))
        if step == 140:
            assert task.commands.direction[3] == -1
    assert (task.plant.qpos[:3, -5] > 1.15).sum() >= 2


def test_it_walks_on_without_a_load_but_turns_back_from_one_that_it_gave_up():
    task, network, features = started("shoulder_carry", count=2)
    task.commands.frame = torch.full((2,), task.commands.top)
    task.commands.direction = torch.tensor([0, 0])
    task.grasp.missing, task.grasp.declined = torch.tensor([[True, False], [True, True]])
    task.act(network(features))
    assert task.commands.direction.tolist() == [0, -1]


def test_another_robot_has_its_walkers_gains_and_needs_its_weights(tmp_path):
    joints = {"*_knee": {"actuator": "large", "kp": 50, "kd": 1}}
    write_yaml(
        robot := tmp_path / "soft.yaml", {"extends": "biped", "name": "soft", "joints": joints}
    )
    spec = find_task(str(brief_recipe(tmp_path, {})), str(robot))
    [lift] = spec.task.args
    assert all(joint in carrying_contract(lift).joints for joint in lift.gait.contract.joints)
    with pytest.raises(AtlasError, match="run `atlas train walk`"):
        train(spec, RlRun(tmp_path, Backend.choose("cpu", 1), simulations=1, steps=0), print)


def test_the_critic_has_a_head_start_and_then_the_actor_learns():
    def changes():
        before = [weights.clone() for weights in runner.network.parameters()]
        runner.iterate(0.0)
        return not all(map(torch.equal, before, runner.network.parameters()))

    task = started("fridge")[0]
    with process_group(torch.device("cpu")) as group:
        runner = PpoRunner(task, group)
        assert not changes()
        runner.restore(runner.state() | {"updates": task.ppo_config.critic_warmup})
        assert changes()


def test_a_failure_is_retried_from_one_to_two_seconds_before_it():
    torch.manual_seed(0)
    batch = Batch(200, torch.device("cpu"))
    restarts, none = RestartBuffer(batch), ~batch.all_rows()
    for step in range(1, 3 * INTERVAL + 20):
        restarts.choose(batch.zeros(1) + step, none, none)
    failed = torch.arange(200) < 100
    retrying, states = restarts.choose(batch.zeros(1), ~none, failed)
    assert (40 < retrying.sum() < 80, (retrying & ~failed).any()) == (True, False)
    assert (states[retrying] == 2 * INTERVAL).all()
    assert not (restarts.choose(batch.zeros(1), ~none, ~none)[0] & ~retrying).any()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"rewards": {"tuoch": 1}}, "unknown reward 'tuoch'"),
        ({"stages": {"late": {"after": 9, "rewards": {"tuoch": 1}}}}, "unknown reward 'tuoch'"),
        ({"phases": {"reach": 2, "grasp": 1, "lift": 3, "stand": 4}}, "in the order reach"),
        ({"holds": [{"points": {"torso": [0, 0, 0]}, "squeeze": [[0, 9]]}]}, "needs two points"),
        ({"holds": [{"points": {"torso": [0, 0, 0]}, "pull": [[0, 1]]}]}, "would topple backwards"),
    ],
)
def test_a_recipe_that_cannot_work_is_refused(tmp_path, changes, message):
    with pytest.raises(AtlasError, match=message):
        find_task(str(brief_recipe(tmp_path, changes)))


def test_a_stage_changes_some_rewards_and_keeps_the_others(tmp_path):
    stages = {
        "last": {"after": 20, "rewards": {"touch": -3}, "touches": {"chest": 4}},
        "next": {"after": 10, "rewards": {"touch": -2, "jolt": -5}},
    }
    spec = find_task(str(brief_recipe(tmp_path, {"rewards": {"reach": 9}, "stages": stages})))
    recipes = [spec.task_after(steps).args[0].recipe for steps in (9, 10, 20)]
    assert [recipe.touches["chest"].weight for recipe in recipes] == [1, 1, 4]
    assert [recipe.rewards for recipe in recipes] == [
        {"reach": 9},
        {"reach": 9, "touch": -2, "jolt": -5},
        {"reach": 9, "touch": -3, "jolt": -5},
    ]


def brief_recipe(tmp_path, changes):
    keys = [{"time": 0, "pose": "home", "object": {"x": 0.37, "z": 1.06}}, {"time": 0.1}]
    write_yaml(tmp_path / "keys.yaml", {"version": 1, "keys": keys})
    phases = {"reach": 0.02, "grasp": 0.04, "lift": 0.06, "stand": 0.1}
    brief = {"keyframes": "keys.yaml", "phases": phases}
    write_yaml(
        path := tmp_path / "own.yaml", read_yaml(CARRYING_RECIPES["box_hug"]) | brief | changes
    )
    return path
