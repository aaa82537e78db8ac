"""The shipped gait `stairs` in the whole stack: who takes it, and what holds on the steps."""

import shutil
from functools import partial

import mujoco
import numpy as np
import pytest

from atlas_captain.client import Interrupted
from atlas_captain.navigation import gaits
from atlas_core.errors import AtlasError
from atlas_core.msgs import topics
from atlas_core.msgs.types import Occupancy, OccupancyGrid
from atlas_data.flight_log.format import RunInfo
from atlas_eval.logs.logged_behaviors import load_logged_behaviors
from atlas_eval.scenarios.stairs import StairsTrial
from atlas_eval.trial import EvalRequest
from atlas_perception.ground import HeightMap
from atlas_perception.stairs import find_stairs
from atlas_policy.library import SHIPPED
from atlas_sim.scenes.terrain import Staircase, add_stairs
from atlas_stack.lockstep import Lockstep
from atlas_stack.lockstep_link import LockstepLink
from atlas_stack.options import Options
from atlas_stack.stack import Stack

X, Y = np.meshgrid(*[np.arange(-2.95, 3, 0.1)] * 2)
FLIGHT = 0.15 * np.floor(X / 0.3).clip(0)
PLATFORM = """<mujoco><worldbody>
<geom name="floor" type="box" size="1.5 1.5 {half}" pos="0 0 -{half}"/>
<geom type="plane" size="0 0 1" pos="0 0 -{depth}"/>
</worldbody></mujoco>"""


@pytest.mark.parametrize(
    ("heights", "is_stairs"),
    [
        (FLIGHT, True),
        (np.where(X < 1.2, FLIGHT, np.nan), True),  # its top is hidden
        (0.2 * ((abs(X - 0.5) < 0.4) & (abs(Y) < 0.4)), False),  # a low box
        (0.15 * (abs(X - 0.5) < 0.1), False),  # a long bar
        (np.select([X > 0.5, X > 0.4], [2.0, 0.15]), False),  # a wall, and returns from its foot
    ],
)
def test_the_planner_crosses_stairs_and_nothing_else(heights, is_stairs):
    edges = np.diff(heights, axis=1, prepend=0) > 0.1
    cells = np.where(edges, Occupancy.OCCUPIED, Occupancy.FREE).astype(np.int8)
    found = find_stairs(HeightMap(OccupancyGrid(0.0, -3 - 3j, 0.1, cells), heights), 0.19)
    assert np.array_equal(found.steps.cells, cells * is_stairs)
    assert np.array_equal(found.obstacles.cells, cells * (not is_stairs))


def test_walk_stays_the_first_gait_and_a_blind_robot_has_no_other(tmp_path):
    stack = Stack(Options())
    assert gaits(stack.behaviors)[:2] == ["walk", "stairs"]
    assert (stack.loaded[topics.STANDBY][0].behavior.name, stack.mixed) == (
        "walk",
        "walk_and_reach",
    )
    sensors = "range_sensors: {head: null, left_shin: null, right_shin: null}"
    (path := tmp_path / "blind.yaml").write_text(f"extends: biped\n{sensors}\n")
    assert "stairs" not in Stack(Options(robot=str(path))).behaviors


def test_the_mixed_mode_keeps_to_the_blind_gait():
    assert Stack(Options(policy=(str(SHIPPED / "stairs.onnx"),))).mixed == "walk_and_reach"


def test_a_replay_gives_the_standby_the_users_gait(tmp_path):
    shutil.copy(SHIPPED / "stairs.onnx", tmp_path)
    run = RunInfo(directory=str(tmp_path), options={"policy": ["stairs.onnx"]})
    behaviors, _ = load_logged_behaviors(run, topics.STANDBY)
    assert [each.policy.path.parent for each in behaviors if each.behavior.climbs] == [tmp_path]


def judged(edit_spec, **options):
    run = Lockstep(Stack(Options(**options)), 3, edit_spec, mapping=True)
    run.add("judge", lambda: (fall := run.truth.fall()) and pytest.fail(fall))
    return run


def before_stairs(steps):
    stairs = Staircase(start=1.5, steps=steps)
    return judged(partial(add_stairs, stairs=stairs)), stairs


def add_cabinet(spec):
    body = spec.worldbody.add_body(name="cabinet", pos=[-0.53, 0, 0.4])
    body.add_geom(type=mujoco.mjtGeom.mjGEOM_BOX, size=[0.3, 0.3, 0.4])


def lose_and_reset(run, lost):
    run.frozen.add(lost)
    run.run(2)
    run.restart(lost)
    run.run(0.5)
    assert run.call(topics.RESET).success
    run.run(1)


def drive(run, speed, seconds):
    for _ in range(round(seconds / 0.02)):
        run.send_velocity(np.array([speed, 0, 0]))
        run.run(0.02)


def test_go_to_takes_stairs_for_the_stairs_alone():
    run, stairs = before_stairs(3)
    modes, client = run.subscribe(topics.MODE), LockstepLink(run).client()
    seen = []
    run.add("modes", lambda: (mode := modes()) and seen.append(mode))
    client.start("walk")
    client.set_height(0.6)
    client.go_to(stairs.end / 2 + 0.75, 0, 0, tolerance=0.2)  # on the landing
    client.go_to(stairs.end + 2, 0, 0, tolerance=0.1)
    assert seen == ["walk", "stairs", "walk"]
    assert run.truth.planar_pose[0] == pytest.approx(stairs.end + 2, abs=0.4)
    assert (
        run.statuses()["policy"].values["height"] != run.statuses()["policy"].values["max_height"]
    )


@pytest.mark.parametrize("depth", [0.3, 1.5])
def test_a_drop_is_not_taken_for_stairs(tmp_path, depth):
    (scene := tmp_path / "platform.xml").write_text(PLATFORM.format(depth=depth, half=depth / 2))
    run = judged(None, scene=str(scene))
    client = LockstepLink(run).client()
    client.start("stairs")
    drive(run, 0.6, 5)
    with pytest.raises(AtlasError, match="there is no way"):
        client.go_to(4, 0, 0)
    assert run.truth.planar_pose[0] < 1.3


@pytest.mark.parametrize("lost", ["policy", "controller"])
def test_furniture_is_not_taken_for_stairs(lost):
    run = judged(add_cabinet)
    run.start("walk")
    run.run(1)
    assert "first walk away from it" in run.try_start("stairs").message
    lose_and_reset(run, lost)
    assert run.statuses()["policy"].message == "running walk"
    run.start("walk")


def test_a_robot_that_cannot_leave_the_stairs_may_park_there():
    run, _ = before_stairs(8)
    run.start("stairs")
    drive(run, 0.9, 4)
    assert run.statuses()["policy"].values["slowed"] == "steps may be near"
    assert "stands on steps" in run.try_start("park").message
    run.frozen.add("mapper")
    run.run(2.5)
    assert "stands on steps" in run.try_start("walk").message
    assert run.try_start("park").success


def test_it_keeps_its_distance_from_a_load_behind_it():
    run = judged(add_cabinet)
    run.start("walk")
    drive(run, 0.5, 2)
    run.start("stairs")
    drive(run, -0.4, 4)
    assert run.truth.planar_pose[0] > 0.1


def test_a_change_of_gait_does_not_undo_a_stop():
    run, stairs = before_stairs(3)
    client = LockstepLink(run).client()
    client.start("walk")
    start = client.start
    client.start = lambda name: run.call(topics.STOP) and start(name)
    with pytest.raises(Interrupted):
        client.go_to(stairs.end + 1.5, 0, 0)
    run.run(0.1)
    assert run.mode == "balance"


@pytest.mark.parametrize("lost", ["policy", "controller"])
def test_no_blind_policy_gets_a_robot_that_is_on_the_stairs(lost):
    run, stairs = before_stairs(8)
    run.start("stairs")
    while run.truth.planar_pose[0] < stairs.start + 0.8 and run.time < 10:
        run.send_velocity(np.array([0.6, 0, 0]))
        run.run(0.02)
    for name in ("walk", "whole_body", "backflip", "park"):
        assert "first go to level ground with stairs" in run.try_start(name).message
    lose_and_reset(run, lost)
    assert run.mode == "balance"
    assert {run.statuses()[node].message for node in topics.OFFERS} == {"running stairs"}
    assert "stands on steps" in run.try_start("walk").message
    run.start("stairs")


@pytest.mark.parametrize("blinded", ["false", "true"])
def test_the_shipped_gait_passes_its_trial(blinded):
    changes = ("steps", "5"), ("blinded", blinded)
    assert StairsTrial(EvalRequest("stairs", Options(), changes)).run(0, 0).failure is None


@pytest.mark.parametrize("gaits", [("walk", "stairs"), ("stairs", "walk"), ("stairs", "stairs")])
def test_a_change_of_gait_keeps_the_stride_in_both_nodes(biped_stack, gaits):
    def clock(node, gait):
        loaded = next(it for it in biped_stack.loaded[node] if it.behavior.name == gait)
        cos, _, sin, _ = loaded.policy.observation[-4:]
        return complex(cos, sin)

    run = Lockstep(biped_stack)
    run.start(gaits[0])
    run.run(0.304)  # to a tick at which the policy node steps
    run.restart("standby")  # so it has not seen the gait begin
    run.run(0.2)
    run.call(topics.RESET)
    run.start(gaits[0])
    drive(run, 0.9, 1.5)
    before = clock("policy", gaits[0])
    drive(run, 0.9, 0.1)
    turn, before = clock("policy", gaits[0]) / before, clock("policy", gaits[0])
    run.call(topics.STOP)
    run.run(0.04)
    run.start(gaits[1])
    drive(run, 0.9, 0.06)
    for node in topics.OFFERS if gaits[1] == "stairs" else ["policy"]:
        assert clock(node, gaits[1]) == pytest.approx(before * turn, abs=1e-3)
