"""Gait recipes: extending them, fitting them to other bodies, and refusing the untrainable."""

import shlex
from importlib.metadata import EntryPoint, EntryPoints

import mujoco
import numpy as np
import pytest

pytest.importorskip("rsl_rl", reason="the extra 'train' is not installed")

import torch

from atlas_bringup.cli import main
from atlas_core.errors import AtlasError
from atlas_core.robot import Robot
from atlas_learn.envs.physics.backend import Backend
from atlas_learn.rl.distributed import ProcessGroup
from atlas_learn.rl.runner import PpoRunner
from atlas_learn.rl.train import RlRun, train
from atlas_learn.tasks.registry import find_task
from atlas_learn.tasks.velocity import rewards
from atlas_learn.tasks.velocity.gait import Gait
from atlas_learn.tasks.velocity.recipe import BUILT_IN, read_gait_recipe
from atlas_learn.tasks.velocity.stepping import SteppingNetwork
from atlas_sim.body_plan import BodyPlan

CPU = Backend.choose("cpu", 1)
JOINTS = {"a": "0 0 1", "b": "1 0 0", "c": "0 1 0", "d": "0 1 0", "e": "0 1 0", "f": "1 0 0"}


def write_robot(folder, joints="abcdef", torque=60, right_hip=-0.08, knee_stop=2.4):
    """A small biped without arms, whose names say nothing and whose right axes are reversed."""

    def leg(side, y, sign):
        inner = '<geom type="box" size=".08 .035 .01" pos="0 0 -.03" mass=".4"/>'
        for name in reversed(joints):
            axis = " ".join(str(sign * int(value)) for value in JOINTS[name].split())
            pos = f"0 {y} -.05" if name == joints[0] else "0 0 -.22" if name in "de" else "0 0 0"
            low, high = sorted(sign * x for x in ((0, knee_stop) if name == "d" else (-1.3, 1.3)))
            inner = f"""<body name="{side}{name}" pos="{pos}">
                <joint name="{side}{name}" axis="{axis}" range="{low} {high}" armature=".01"/>
                <inertial pos="0 0 -.03" mass=".6" diaginertia=".003 .003 .002"/>{inner}</body>"""
        return inner

    (folder / "small.xml").write_text(f"""<mujoco><compiler angle="radian"/><worldbody>
        <body name="trunk"><freejoint/><geom size=".09" pos="0 0 .1" mass="10"/>
        {leg("p", right_hip, -1)}{leg("q", 0.08, 1)}</body></worldbody></mujoco>""")
    (path := folder / "small.yaml").write_text(f"""
version: 1
name: small
model: small.xml
actuators: {{motor: {{peak_torque: {torque}, no_load_speed: 25}}}}
joints: {{"*": {{actuator: motor, kp: 300, kd: 9}}}}
groups: {{lower: ["*"]}}
poses: {{home: {{qc: -0.3, qd: 0.6, qe: -0.3, pc: 0.3, pd: -0.6, pe: 0.3}}}}
imu: {{frame: trunk}}
feet: [p{joints[-1]}, q{joints[-1]}]
""")
    return str(path)


def recipe(folder, text):
    (path := folder / "mine.yaml").write_text(text)
    return str(path)


def mirrored(rows, mirror):
    return rows[..., list(mirror.source)] * torch.tensor(mirror.sign)


@pytest.mark.parametrize("joints", ["abcdef", "abcde"])
def test_the_pattern_lifts_and_advances_the_left_foot_of_any_body(tmp_path, joints):
    robot = Robot(write_robot(tmp_path, joints))
    gait = Gait(read_gait_recipe(BUILT_IN["walk"]), robot)
    network, body = SteppingNetwork(8, gait, [2]), BodyPlan(robot)
    torch.nn.init.zeros_(network.mlp[-1].weight)

    def feet(phase):
        clock = np.cos(phase), -np.cos(phase), np.sin(phase), -np.sin(phase)
        action = network(torch.tensor([[1.0, 0, 0, 0, *clock]]).float()).detach().numpy()[0]
        data = body.posed(robot.home + 0.25 * action)
        return [data.body(foot).xpos - body.data.body(foot).xpos for foot in body.feet]

    (raised, planted), (ahead, behind) = feet(np.pi / 2 - 0.3), feet(np.pi - 0.3)
    assert raised == pytest.approx([0, 0, 0.13 * body.size], abs=0.012)
    assert planted == pytest.approx([0, 0, 0], abs=0.002)
    assert ahead[0] > 0.03
    assert behind[0] < -0.03
    assert gait.contract.commands.forward[1] == pytest.approx(1.4 * body.size**0.5, abs=1e-3)
    assert gait.ranges.payload[1] == pytest.approx(11 * body.mass / 90, rel=0.03)


def test_another_robot_is_trained_and_the_printed_command_judges_it(tmp_path, capsys):
    (folder := tmp_path / "a lab").mkdir()
    small = ["--simulations=4", "--threads=1", "--backend=cpu", "--steps=1"]
    assert (
        main(["train", "walk", "--robot", write_robot(folder, "abcde"), *small, "-o", str(folder)])
        == 0
    )
    printed = capsys.readouterr().out.splitlines()[0].removeprefix("Judge it: atlas")
    main([*shlex.split(printed), "--trials=1", "--set", "duration=2", "--json"])
    assert '"trials": 1' in capsys.readouterr().out


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"joints": "bcde"}, "five or six joints"),
        ({"torque": 5}, "standing on one leg takes"),
        ({"knee_stop": 0.8}, "cannot lift a level foot"),
        ({"right_hip": -0.2}, "no mirror image"),
    ],
)
def test_what_cannot_be_trained_is_refused_and_leaves_nothing(tmp_path, capsys, changes, reason):
    arguments = ["--robot", write_robot(tmp_path, **changes), "-o", str(tmp_path / "run")]
    assert main(["train", "walk", "--simulations=2", "--steps=1", *arguments]) == 1
    assert reason in capsys.readouterr().err
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("task", "robot", "reason"),
    [
        ("walk", "wheeled", "is a wheel"),
        ("drive", "biped", "needs a wheel"),
        ("walk", "test_stand", "floating"),
    ],
)
def test_a_recipe_for_another_kind_of_robot_is_refused(task, robot, reason):
    with pytest.raises(AtlasError, match=reason):
        find_task(task, robot)


def crouching(state, depth=0.0):
    return state.height_error + depth


def test_a_recipe_changes_adds_and_removes_rows(tmp_path, monkeypatch):
    installed = EntryPoint("crouching", f"{__name__}:crouching", rewards.GROUP)
    monkeypatch.setattr(rewards, "entry_points", lambda group: EntryPoints([installed]))
    text = """
extends: walk
name: creep
terrain: {share: 0}
observations: {arms: null, tilt: {term: gravity}}
events: {punch: null}
rewards: {alive: 4, heat: null, action_change: -1, crouching: {weight: 2, parameters: {depth: 7}}}
"""
    task = find_task(recipe(tmp_path, text)).task(2, CPU, 0)
    log = task.step(torch.zeros(2, 12)).log
    assert log["reward/alive"].tolist() == [4, 4]
    assert log["reward/crouching"].tolist() == pytest.approx([14, 14], abs=0.05)
    assert "reward/heat" not in log
    assert "punch" not in task.tables.events
    assert task.tables.rewards["action_change"].ramped
    assert task.observe()["actor"].shape[1] == 187 - 8 + 3


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("extends: wlak", "unknown recipe 'wlak'"),
        ("extends: mine.yaml", "loops"),
        ("extends: walk\nrewards: {aliev: 1}", "unknown term 'aliev'"),
        ("extends: walk\nrewards: {alive: {parameters: {x: 1}}}", "alive: parameters"),
        ("extends: walk\nevents: {kick: {every: 1, size: 1}}", "unknown event 'kick'"),
        ("extends: walk\ntimestep: 0.003", "must divide"),
        ("extends: walk\nactions: {joints: [trunk]}", "must drive the leg joint"),
        ("extends: walk\nobservations: {arms: {joints: [neck]}}", "is locked in training"),
        ("extends: walk\nobservations: {acceleration: {}}", "cannot be trained on"),
        ("extends: walk\nrewards: 3", "rewards"),
        ("extends: walk\nstages: {late: {after: 9, rewards: {aliev: 1}}}", "unknown term 'aliev'"),
        ("extends: walk\nstages: {late: {after: 9, terrain: {share: 2}}}", "stages: late.*share"),
        ("extends: walk\nstages: {late: {after: 9, actions: {clip: 1}}}", "unknown key 'actions'"),
    ],
)
def test_a_wrong_recipe_is_named(tmp_path, text, reason):
    with pytest.raises(AtlasError, match=reason):
        find_task(recipe(tmp_path, text)).task(2, CPU, 0)


@pytest.mark.parametrize("name", ["walk", "drive"])
def test_a_new_actor_is_its_own_mirror_image_and_stays_so(make_task, name):
    task = make_task(name)
    runner, mirrors = PpoRunner(task, ProcessGroup()), task.mirrors()
    runner.begin()
    before = runner.network.mlp[0].weight.clone()
    runner.iterate(0)
    assert not torch.equal(runner.network.mlp[0].weight, before)
    seen = task.observe()["actor"]
    expected = mirrored(runner.network(seen), mirrors["action"])
    torch.testing.assert_close(
        runner.network(mirrored(seen, mirrors["actor"])), expected, atol=2e-3, rtol=0
    )


def test_the_height_map_and_the_starts_agree_with_the_simulated_ground(make_task):
    task = make_task("walk", 64)
    model, data = task.plant.model, mujoco.MjData(task.plant.model)
    data.qpos[2] = 50
    mujoco.mj_kinematics(model, data)
    points = np.random.default_rng(0).uniform([0, -5], [150, 5], (400, 2))
    down, hit = np.array([0.0, 0, -1]), np.zeros(1, np.int32)
    true = [2 - mujoco.mj_ray(model, data, [*p, 2], down, None, True, -1, hit) for p in points]
    errors = np.abs(task.terrain.height(torch.tensor(points).float()).numpy() - true)
    assert max(true) > 0.4
    assert np.quantile(errors, 0.95) < 0.008, "all but the points within a cell of an edge"
    assert (task.terrain.starts(1.0)[:, 0] > 0).sum() in range(25, 46)
    assert (task.terrain.starts(0.2)[:, 0] < 35).all()


def test_the_balancer_alone_keeps_a_wheeled_robot_up(make_task):
    task = make_task("drive", 4)
    network = task.network(task.observe()["actor"].shape[1], task.actions)
    with torch.no_grad():
        steps = [task.step(network(task.observe()["actor"])) for _ in range(150)]
    assert not any(step.failed.any() for step in steps)
    assert task.commands.velocity.abs().max() > 0.5


def test_a_soft_trunk_is_driven_and_stiffened_and_a_stiff_one_is_left_free(biped, tmp_path):
    (path := tmp_path / "soft.yaml").write_text("extends: biped\njoints: {waist_*: {kp: 200}}")
    stiff, soft = (Gait(read_gait_recipe(BUILT_IN["walk"]), r) for r in (biped, Robot(path)))
    assert "waist_pitch" in stiff.contract.watched
    assert next(joint.kp for joint in soft.contract.joints if joint.name == "waist_pitch") > 600


def test_under_a_command_the_policy_cannot_shut_its_steps_off(make_task):
    network = make_task("walk").network(8, 12)
    torch.nn.init.zeros_(network.mlp[-1].weight)
    network.mlp[-1].bias.data[-1] = -50
    walking, standing = network(torch.tensor([[x, 0, 0, 0, 0, 0, 1, -1.0] for x in (0.3, 0)]))
    assert walking.abs().max() > 2
    assert standing.abs().max() < 1e-6


def test_the_curriculum_waits_for_rare_falls_but_not_past_its_deadline(make_task):
    task, levels = make_task("walk"), []
    for falls, progress in (30, 0), (1, 0), (30, 0.7):
        task.update_curriculum({"task/failures_per_minute": falls}, progress)
        levels.append(task.level)
    assert levels == pytest.approx([0.2, 0.203, 1])


STAGED = """
extends: walk
steps: 192
terrain: {share: 0}
stages:
  extremes: null
  refinement: null
  last: {after: 144, rewards: {alive: 7}}
  middle: {after: 48, rewards: {alive: 5, heat: null}}
"""


@pytest.mark.parametrize(
    ("options", "alive"),
    [
        ({}, [1.6, 5, 5, 7]),
        ({"steps": 96}, [1.6, 5]),
    ],
)
def test_stages_take_over_in_turn_and_keep_what_was_learned(tmp_path, monkeypatch, options, alive):
    seen, iterate = [], PpoRunner.iterate

    def watched(runner, progress):
        log = iterate(runner, progress)
        seen.append((log["reward/alive"], "reward/heat" in log, runner.state()["updates"]))
        return log

    monkeypatch.setattr(PpoRunner, "iterate", watched)
    run = RlRun(tmp_path / "run", CPU, **{"simulations": 2} | options)
    train(find_task(recipe(tmp_path, STAGED)), run, print)
    assert seen == [(pytest.approx(a), a < 5, i + 1) for i, a in enumerate(alive)]


def test_a_long_run_comes_to_dwell_on_deep_crouches():
    depths = []
    for steps in 0, 10**9:
        task, heights = find_task("walk").task_after(steps)(8, CPU, 0), []
        task.level, everything = 1.0, task.plant.batch.all_rows()
        for _ in range(100):
            task.reset(everything)
            heights.append(task.commands._height_goal.mean())
        depths.append(task.contract.commands.height[1] - float(np.mean(heights)))
    assert depths[0] < 0.08 < 0.12 < depths[1]


def test_a_mimic_joint_in_an_arm_is_left_to_its_leader(tmp_path):
    path, model = write_robot(tmp_path), tmp_path / "small.xml"
    arms = "".join(
        f"""<body pos="0 {y} .2" name="{s}u"><joint name="{s}u" axis="0 1 0" range="-2 2"/>
        <geom size=".02" mass=".3"/><body pos="0 0 -.1" name="{s}v">
        <joint name="{s}v" axis="0 1 0" range="-2 2"/><geom size=".02" pos="0 0 -.1" mass=".3"/>
        </body></body>"""
        for s, y in (("p", -0.16), ("q", 0.16))
    )
    ties = "".join(f'<joint joint1="{s}v" joint2="{s}u"/>' for s in "pq")
    end = f"{arms}</body></worldbody><equality>{ties}</equality>"
    model.write_text(model.read_text().replace("</body></worldbody>", end))
    text = (tmp_path / "small.yaml").read_text() + "hands: [qv, pv]"
    (tmp_path / "small.yaml").write_text(text.replace('["*"]}', '["?[a-f]"], arms: ["?[uv]"]}'))
    task = find_task("walk", path).task(2, CPU, 0)
    assert list(task.contract.watched) == ["pu", "qu"]
    assert task.step(torch.zeros(2, 12)).reward.isfinite().all()
