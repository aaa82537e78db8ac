"""The whole stack with its range sensors: what it stops at, refuses, and finds a way round."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from atlas_core.errors import AtlasError
from atlas_core.msgs import topics
from atlas_core.msgs.types import Level, Occupancy
from atlas_eval.scenarios.navigation import OBSTACLES, NavigationTrial, add_blocks, wall
from atlas_eval.scenarios.tracking import knock_over
from atlas_eval.trial import EvalRequest
from atlas_stack.lockstep import Lockstep
from atlas_stack.lockstep_link import LockstepLink
from atlas_stack.options import Options
from atlas_stack.stack import Stack

PLATFORM = """<mujoco><worldbody>
  <geom name="floor" type="plane" size="0 0 1" pos="0 0 -1"/>
  <body name="ground"><geom type="box" size="5 3 0.5" pos="0 0 -0.5"/></body>
</worldbody></mujoco>"""


def walking(stack, *blocks):
    run = Lockstep(stack, edit_spec=partial(add_blocks, list(blocks)), mapping=True)
    run.start(next(name for name in ("walk", "drive") if name in stack.behaviors))
    run.step()
    return run


def drive(run, forward, seconds):
    for _ in range(round(seconds / 0.02)):
        run.send_velocity(np.array([forward, 0.0, 0.0]))
        run.run(0.02)
        assert not run.truth.has_fallen()
        assert not run.truth.is_handled(OBSTACLES)
    return run.truth.planar_pose[0]


@pytest.mark.parametrize(("configuration", "x"), [("biped", -1.2), ("wheeled", 3.0)])
def test_cmd_vel_stops_short_of_a_wall_and_may_leave_it(configuration, x):
    run = walking(Stack(Options(configuration)), wall(x - 3j, x + 3j))
    stopped = drive(run, 3 * np.sign(x), 5)
    assert 0.3 < abs(x - stopped) < 0.8
    assert "something is 0." in run.statuses()["policy"].values["slowed"]
    assert abs(x - drive(run, -0.5 * np.sign(x), 1.5)) > abs(x - stopped) + 0.2


def test_cmd_vel_stops_short_of_a_drop_from_full_speed(tmp_path):
    (scene := tmp_path / "platform.xml").write_text(PLATFORM)
    assert 3.5 < drive(walking(Stack(Options("wheeled", scene=str(scene)))), 3.0, 6) < 4.7


def test_a_handstand_is_refused_at_the_workshops_start():
    run = Lockstep(Stack(Options(scene="workshop", lbm="none")))
    run.start("walk")
    run.run(0.1)
    with pytest.raises(AtlasError, match=r"in its way, 0\.\d m ahead; it needs 1\.\d m ahead"):
        run.start("handstand")
    assert run.mode == "walk"


def test_only_what_is_in_the_swept_space_counts_and_never_the_robot_itself(biped_stack):
    run = walking(biped_stack, wall(-1.2 - 1j, -1.2 + 1j))
    run.run(1)
    assert "1.1 m behind" in run.try_start("backflip").message
    run.start("handstand")
    run.run(4)  # until it is upside down
    assert not (run.bus.latest["map"].cells[:, 92:] == Occupancy.OCCUPIED).any()
    assert biped_stack.behaviors["get_up"].sweep is None


def test_a_frozen_sensor_slows_the_robot_until_it_sees_again(biped_stack):
    run = walking(biped_stack)
    client, first = LockstepLink(run).client(), {}
    run.bus.filters["points"] = lambda c: replace(first.setdefault(c.frame, c), stamp=c.stamp)
    run.run(2.5)
    status = run.statuses()["mapper"]
    assert status.level == Level.WARN
    assert "stale" in status.message
    assert "frozen" in status.message
    assert "check the range sensors" in run.try_start("handstand").message
    with pytest.raises(AtlasError, match=r"the map is \d s old"):
        client.go_to(2, 0, 0)
    assert drive(run, 1.5, 1.5) < 0.6
    run.bus.filters.clear()
    run.run(0.4)
    run.statuses()  # a report covers the time since the one before
    run.run(0.2)
    assert run.statuses()["mapper"].level == Level.OK


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda points: points[:0], "no valid point"),
        (lambda points: points * np.nan, "no valid point"),
        (lambda points: np.r_[points, [[np.nan, 0, 0], [0, np.inf, 0], [1e30] * 3]], "mapping"),
        (lambda points: np.resize(points, (10**6, 3)), "mapping"),
    ],
)
def test_a_bad_cloud_costs_only_its_bad_points(biped_stack, spoil, message):
    run = walking(biped_stack, wall(2 - 1j, 2 + 1j))
    run.bus.filters["points"] = lambda c: replace(c, points=lambda: spoil(c.points()))
    drive(run, 0.0, 0.3)
    assert message in run.statuses()["mapper"].message
    assert set(np.nonzero(run.bus.latest["map"].cells == Occupancy.OCCUPIED)[1]) <= {119, 120}


def test_a_reset_of_the_scene_clears_the_map(biped_stack):
    run = walking(biped_stack)
    run.run(0.3)
    seen = np.isfinite(run.bus.latest["map/elevation"].heights).sum()
    assert run.call(topics.SIM_RESET).success
    run.run(0.2)
    assert np.isfinite(run.bus.latest["map/elevation"].heights).sum() < seen


def test_the_map_begins_anew_after_getting_up(biped_stack):
    run = walking(biped_stack)
    knock_over(run, np.random.default_rng(0), backwards=False)
    run.start("get_up")
    run.run(biped_stack.behaviors["get_up"].duration - 0.1)
    seen = np.isfinite(run.bus.latest["map/elevation"].heights).sum()
    run.run(0.4)
    assert run.mode == "walk"
    assert np.isfinite(run.bus.latest["map/elevation"].heights).sum() < seen / 2


def test_a_robot_without_range_sensors_moves_the_same_in_the_open(biped_stack, tmp_path):
    nulls = ", ".join(f"{name}: null" for name in biped_stack.robot.file.range_sensors)
    (path := tmp_path / "blind.yaml").write_text(f"extends: biped\nrange_sensors: {{{nulls}}}")
    poses = []
    for stack in (Stack(Options(robot=str(path))), biped_stack):
        run = Lockstep(stack, edit_spec=partial(add_blocks, []), mapping=True)
        run.run(0.2 - run.time)
        run.start("walk")
        drive(run, 1.0, 1.0)
        poses.append((run.truth.configuration.tolist(), "map" in run.bus.latest))
    assert poses == [(poses[0][0], False), (poses[0][0], True)]


def test_go_to_finds_its_way_through_two_rooms():
    assert NavigationTrial(EvalRequest("navigation", Options())).run(0, 0).failure is None


def test_go_to_says_that_there_is_no_way(biped_stack):
    corners = [1.2 * 1j**quarter * (1 + 1j) for quarter in range(5)]
    client = LockstepLink(walking(biped_stack, *map(wall, corners, corners[1:]))).client()
    with pytest.raises(AtlasError, match="there is no way to the goal"):
        client.go_to(3, 0, 0, timeout=10)
