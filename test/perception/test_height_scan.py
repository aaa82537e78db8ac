"""The height scan of a running policy: its grid, its source in the map, and that map's failures."""

import numpy as np
import pytest
from flight_logs import tapped, write_log
from graphs import linear_policy, neck_contract
from transforms3d.euler import euler2quat

from atlas_core.errors import AtlasError
from atlas_core.msgs import topics
from atlas_core.msgs.types import ImuSample, JointState, Occupancy, OccupancyGrid
from atlas_data.flight_log.reader import FlightLog
from atlas_eval.logs.replay import replay
from atlas_eval.scenarios.stairs import StairsTrial
from atlas_eval.trial import EvalRequest
from atlas_perception.ground import HeightMap
from atlas_policy.policy import Policy
from atlas_sim.body_plan import BodyPlan
from atlas_stack.options import Options
from atlas_stack.stack import Stack

X, Y = np.meshgrid(*[np.arange(-2.95, 3, 0.1)] * 2)


def ground_of(heights):
    cells = np.full(heights.shape, Occupancy.OCCUPIED, np.int8)
    return HeightMap(OccupancyGrid(0.0, -3 - 3j, 0.1, cells), heights)


def scanning(folder, robot, width=187, **grid):
    contract = neck_contract(observations=[{"term": "height_scan"}], height_scan=grid)
    return Policy(linear_policy(folder / "look.onnx", np.full((width, 2), 1e-3), contract), robot)


def scan_of(policy, robot, ground, position=(0.05, 0.05, 1.0), angles=(0, 0, 0), pose=None):
    still, zero = 0 * robot.home, np.zeros(3)
    state = JointState(0.0, robot.joints, robot.posed(pose or {}, robot.home), still, still)
    imu = ImuSample(0.0, "", euler2quat(*angles), zero, zero)
    policy.step(state, imu, zero, (zero, 0.0), np.array(position), ground=ground, reset=True)
    return policy.observation


def test_the_grid_is_level_turns_with_its_link_and_runs_along_x_first(biped, tmp_path):
    ground, policy = ground_of(0.1 * X + 0.01 * Y), scanning(tmp_path, biped)
    ahead, left = (each.ravel() for each in np.meshgrid(np.arange(-8, 9), np.arange(-5, 6)))
    facing_y = 1 - 0.1 * (0.05 - left / 10) - 0.01 * (0.05 + ahead / 10)
    assert scan_of(policy, biped, ground, angles=(0.3, 0.4, np.pi / 2)) == pytest.approx(facing_y)
    on_torso = scanning(tmp_path, biped, link="torso")
    twisted = scan_of(on_torso, biped, ground, pose={"waist_yaw": np.pi / 2})
    assert twisted == pytest.approx(facing_y + biped.urdf.placement("torso")[0][2])


def test_a_hole_is_as_low_as_its_rim_and_unseen_ground_is_level_with_the_feet(biped, tmp_path):
    policy = scanning(tmp_path, biped, 17, size=[1.6, 0])
    standing = scan_of(policy, biped, None)
    assert standing == pytest.approx(BodyPlan(biped).standing_height, abs=1e-3)
    heights = np.where((X < -0.3) | (abs(X - 0.35) < 0.1), np.nan, -0.2 * (X > 0.3))
    assert scan_of(policy, biped, ground_of(heights)) == pytest.approx(
        [*standing[:3], *[1] * 8, *[1.2] * 6]
    )
    assert scan_of(policy, biped, ground_of(heights), (50, 0, 1)) == pytest.approx(standing)


@pytest.mark.parametrize(
    ("grid", "message"),
    [
        ({"size": [1.65, 1]}, "whole multiple"),
        ({"resolution": 1e-9}, "over 10,000 points"),
        ({"link": "trso"}, "height_scan: link.*torso"),
        ({"size": [1, 1]}, "add up to 121"),
    ],
)
def test_a_wrong_grid_is_refused(biped, tmp_path, grid, message):
    with pytest.raises(AtlasError, match=message):
        scanning(tmp_path, biped, **grid)


@pytest.mark.parametrize(
    ("heights", "crossable"),
    [
        (0.18 * np.floor(X / 0.28), True),
        (-0.18 * np.floor((X + Y) / 2**0.5 / 0.28), True),
        (0.3 * (X < 0), False),
        (-0.18 * np.floor(X / 0.15), False),  # a ladder
        (np.where(X < 0, 0, np.nan), False),  # a drop whose foot is hidden
    ],
)
def test_stairs_are_no_obstacle_to_a_gait_that_sees(heights, crossable):
    cells = ground_of(heights).crossable(0.19).cells
    assert (cells[25:35, 25:30] == Occupancy.FREE).all() == crossable


def test_a_policy_that_sees_is_replayed_from_the_flight_log(biped, tmp_path):
    stack = Stack(Options(policy=(str(scanning(tmp_path, biped).path),), scene="stairs"))
    run, entries = tapped(stack)
    run.run(0.3)
    run.start("look")
    run.run(0.5)

    def agrees(name, kept):
        log = FlightLog(write_log(tmp_path / name, kept))
        return replay(log, topics.POLICY, stack.loaded[topics.POLICY], biped, 1e-6).agrees

    assert agrees("whole", entries)
    assert not agrees("blind", [each for each in entries if each.topic != topics.ELEVATION.name])


def test_the_trial_says_if_no_gait_for_it_ships():
    with pytest.raises(AtlasError, match="none ships for this robot: train one"):
        StairsTrial(EvalRequest("stairs", Options(robot="wheeled")))
