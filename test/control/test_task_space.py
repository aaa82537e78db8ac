"""Task-space targets, and the modes that follow them, through the whole stack in lockstep."""

import io
import math
from dataclasses import replace

import numpy as np
import pinocchio
import pytest
from task_runs import following, make_unsolvable, place

from atlas_control.reference_filter import ANGULAR, LINEAR, ReferenceFilter
from atlas_control.whole_body.clearance import Clearance
from atlas_control.whole_body.problem import NoSolution, Problem, solve
from atlas_core.errors import AtlasError
from atlas_core.msgs import topics
from atlas_core.msgs.plant_port import is_passive
from atlas_policy.library import SHIPPED
from atlas_stack.lockstep import Lockstep
from atlas_stack.options import Options
from atlas_stack.stack import Stack

TICK = 0.004  # s
AHEAD, FINGERS_AHEAD = (0.4, 0.3, 1.25), (0.5, 0.5, -0.5, -0.5)


@pytest.fixture(scope="module")
def stand():
    return Stack(Options("test_stand"))


def warnings(run):
    return run.controller.status().values


def owners(run):
    return set(run.controller.controller.arbiter.owners.values())


def faults(run):
    return list(run.controller.controller.supervisor.faults)


def run_until(run, mode, seconds, truth):
    for _ in range(round(seconds / 0.02)):
        if run.mode == mode:
            return
        run.run(0.02)
        assert truth.fall_or_collision() is None
    pytest.fail(f"the mode is still {run.mode}")


def pose(x, yaw=0.0):
    return pinocchio.SE3(pinocchio.exp3(np.array([0, 0, yaw])), np.array([x, 0.0, 0]))


def test_a_jump_is_approached_within_the_limits_and_without_overshoot():
    reference, now, twists = ReferenceFilter(pose(0)), pose(0), []
    for _ in range(750):
        now = reference.step(TICK, pose(1.5, 3.0), now)
        twists.append(reference.twist[[0, 5]])
        assert now.translation[0] < 1.501
    assert now.isApprox(pose(1.5, 3.0), 1e-4)
    assert np.max(twists, axis=0) == pytest.approx([LINEAR.speed, ANGULAR.speed], rel=1e-3)
    accelerations = np.abs(np.diff(twists, axis=0)).max(axis=0) / TICK
    assert (accelerations < np.array([LINEAR.acceleration, ANGULAR.acceleration]) + 1e-6).all()


def test_a_stream_at_30_hz_is_followed_at_a_steady_speed():
    reference, now, speeds = ReferenceFilter(pose(0)), pose(0), []
    for tick in range(400):
        now = reference.step(TICK, pose(0.5 * math.floor(tick * TICK * 30) / 30), now)
        speeds.append(reference.twist[0])
    assert speeds[200:] == pytest.approx([0.5] * 200, rel=0.05)


def test_the_reference_waits_for_a_part_that_is_stuck():
    reference = ReferenceFilter(pose(0))
    references = [reference.step(TICK, pose(50.0), pose(0)) for _ in range(500)]
    assert LINEAR.lead / 2 < references[-1].translation[0] < 1.5 * LINEAR.lead


def test_one_target_is_reached_and_held_and_stop_holds_the_arm_where_it_is(stand):
    run, truth = following(stand)
    place(run, "left_hand", AHEAD, 3 * np.array(FINGERS_AHEAD), "heading")
    run.run(2.5)
    assert math.dist(truth.pose("left_hand").position, AHEAD) < 0.01
    assert "out_of_reach" not in warnings(run)
    run.bus.call(topics.STOP)
    place(run, "left_hand", (0.4, 0.3, 1.6))
    run.run(0.5)
    assert (run.mode, owners(run)) == ("hold", set())
    assert math.dist(truth.pose("left_hand").position, AHEAD) < 0.015
    assert "no behavior" in warnings(run)["targets/left_hand"]


def test_a_stream_that_stops_leaves_the_hand_where_it_was_last_sent(stand):
    run, truth = following(stand)
    position, orientation = truth.pose("left_hand")
    for _ in range(15):
        position = position + np.array([0.012, 0, 0.012])
        place(run, "left_hand", position, orientation)
        run.run(0.034)
    for _ in range(3):
        run.run(0.5)
        assert math.dist(truth.pose("left_hand").position, position) < 0.01


def test_a_target_from_before_the_start_never_acts(stand):
    run = Lockstep(stand)
    place(run, "left_hand", AHEAD)
    run.start("whole_body")
    run.run(0.5)
    assert np.abs(run.plant.position - stand.robot.home).max() < 0.05


def test_a_bad_target_moves_nothing_and_is_reported(stand):
    run, _ = following(stand)
    for part, target, complaint in [
        ("left_hand", ((np.nan, 0, 1),), "position is not finite"),
        ("left_hand", (AHEAD, (0, 0, 0, 0)), "quaternion is zero"),
        ("left_hand", ((1e200, 1e200, 1),), "m away"),
        ("left_hand", (AHEAD, (np.inf, 0, 0, 0)), "zero, or not finite"),
        ("left_hand", (AHEAD, FINGERS_AHEAD, "map"), "choose from: odom, heading"),
        ("left_foot", (AHEAD,), "only these take targets: left_hand, right_hand"),
    ]:
        place(run, part, *target)
        run.run(0.2)
        assert np.abs(run.plant.position - stand.robot.home).max() < 0.05
        assert complaint in warnings(run)[f"targets/{part}"]
        assert (run.mode, faults(run)) == ("whole_body", [])


def test_a_target_out_of_reach_gives_a_stretched_arm_and_a_diagnostic(stand):
    run, truth = following(stand)
    place(run, "left_hand", (5.0, 0.27, 1.54), FINGERS_AHEAD)
    run.run(3.0)
    assert truth.pose("left_hand").position[0] > 0.65
    assert warnings(run)["out_of_reach"] == "left_hand"


def test_an_unsolvable_problem_is_published_and_the_stand_holds(stand):
    run, _ = following(stand)
    make_unsolvable(run)
    run.run(0.3)
    assert (run.mode, faults(run)) == ("hold", ["qp_unsolvable"])
    assert np.abs(run.plant.position - stand.robot.home).max() < 0.05
    with pytest.raises(NoSolution):
        solve(Problem(**np.load(io.BytesIO(run.bus.latest[topics.QP_PROBLEM.name]))))


def test_the_standby_catches_a_biped_whose_qp_has_no_solution(biped_stack):
    run, truth = following(biped_stack)
    make_unsolvable(run)
    run.run(0.006)
    assert (run.mode, owners(run)) == ("balance", {"standby"})
    run.run(1.5)
    assert (faults(run), truth.fall_or_collision()) == (["qp_unsolvable"], None)
    assert run.truth.tilt < 0.15


def test_the_legs_go_back_and_forth_without_a_jolt(biped_stack):
    run, truth = following(biped_stack, "walk")
    run.run(1.0)

    for behavior, sources in [
        ("whole_body", {"whole_body"}),
        ("walk_and_reach", {"policy", "whole_body"}),
        ("whole_body", {"whole_body"}),
        ("walk", {"policy"}),
    ]:
        torques = [run.plant.data.actuator_force.copy()]
        run.start(behavior)
        for _ in range(500):
            run.step()
            torques.append(run.plant.data.actuator_force.copy())
            assert truth.speed() < 0.2
        assert (np.abs(np.diff(torques, axis=0)) < 0.1 * biped_stack.robot.peak_torque).all()
        assert (run.mode, owners(run), faults(run)) == (behavior, sources, [])


def test_stop_on_one_foot_in_a_crouch_stands_up_before_the_policy_takes_over(biped_stack):
    run, truth = following(biped_stack)
    place(run, "torso", (0, 0, 0.9))
    place(run, "left_foot", (0.15, 0.25, 0.1))
    run.run(2.5)
    assert "upright" in run.bus.call(topics.start_service("walk_and_reach")).message
    assert "once the robot stands upright" in run.bus.call(topics.STOP).message
    run.run(0.2)
    assert (run.mode, owners(run)) == ("whole_body", {"whole_body"})
    run_until(run, "balance", 4.5, truth)
    apart = truth.pose("left_foot").position - truth.pose("right_foot").position
    assert apart == pytest.approx([0, 0.26, 0], abs=0.04)
    run.run(1.0)
    assert (owners(run), faults(run), truth.fall_or_collision()) == ({"policy"}, [], None)


def test_parking_from_a_crouch_rises_first_and_an_estop_does_not_wait(biped_stack):
    run, truth = following(biped_stack)
    place(run, "torso", (0, 0, 0.9))
    run.run(1.0)
    run.start("park")
    run.run(0.1)
    assert run.mode == "whole_body"
    run_until(run, "park", 4.0, truth)

    run, _ = following(biped_stack)
    place(run, "torso", (0, 0, 0.9))
    run.run(0.6)
    run.bus.call(topics.STOP)
    run.bus.call(topics.ESTOP)
    run.step()
    assert is_passive(run.bus.latest[topics.JOINT_COMMAND.name].setpoint)


def test_without_any_policy_the_qp_keeps_the_legs(biped_stack):
    run, truth = following(biped_stack)
    run.frozen |= {"policy", "standby"}
    run.run(1.0)
    assert (run.mode, owners(run), truth.fall_or_collision()) == ("balance", {"whole_body"}, None)
    assert "no_balance" not in faults(run)


def test_without_the_imu_it_settles_once_the_gap_is_too_long(biped_stack):
    run, _ = following(biped_stack)
    run.bus.filters[topics.IMU.name] = lambda _: None
    run.run(0.1)
    assert run.mode == "whole_body"
    run.run(0.04)
    assert (run.mode, owners(run)) == ("settle", set())


def test_it_is_refused_in_mid_stride(biped_stack):
    run, _ = following(biped_stack, "walk")
    for _ in range(50):
        run.bus.publisher(topics.VELOCITY_COMMAND)(np.array([0.8, 0, 0]))
        run.run(0.02)
    assert "speed" in run.bus.call(topics.start_service("whole_body")).message

    run = Lockstep(biped_stack)
    bent = biped_stack.robot.posed({"left_knee": 0.3})
    run.bus.filters["joint_states"] = lambda s: replace(s, position=s.position + bent)
    run.run(0.05)
    assert "off the floor" in run.bus.call(topics.start_service("whole_body")).message


def test_a_repeated_foot_target_in_the_heading_frame_is_one_step(biped_stack):
    run, truth = following(biped_stack)
    for _ in range(65):
        place(run, "left_foot", (0.2, 0.13, 0), frame="heading")
        run.run(0.04)
    assert truth.pose("left_foot").position == pytest.approx([0.2, 0.13, 0], abs=0.02)


def test_in_the_mixed_mode_a_hand_in_the_heading_frame_comes_along_without_bobbing(biped_stack):
    run, truth = following(biped_stack, "walk_and_reach")
    place(run, "left_hand", AHEAD, FINGERS_AHEAD, "heading")
    heights = []
    for _ in range(150):
        run.bus.publisher(topics.VELOCITY_COMMAND)(np.array([0.6, 0, 0]))
        run.run(0.02)
        heights.append([truth.pose("left_hand").position[2], run.plant.data.qpos[2]])
    hand_bobs, base_bobs = np.ptp(heights[-60:], axis=0)
    assert hand_bobs < base_bobs / 2
    base = run.plant.true_odometry().position * [1, 1, 0]
    assert base[0] > 1.2
    assert truth.pose("left_hand").position - base == pytest.approx(AHEAD, abs=0.08)


def test_in_the_mixed_mode_a_hand_stays_out_of_the_way_of_the_stepping_legs(biped_stack):
    run, truth = following(biped_stack, "walk_and_reach")
    before_the_thigh = (0.2, 0.13, 0.65)
    place(run, "left_hand", before_the_thigh, truth.pose("left_hand").orientation, "heading")
    clearance, nearest = Clearance(biped_stack.robot, leg_sweep=True), []
    for period in range(120):
        run.send_velocity(np.array([period > 50, 0.0, 0.0]))
        run.run(0.02)
        gaps = clearance.near(run.plant.position)
        nearest.append(gaps.distances[clearance.is_sweep[gaps.pairs]].min())
        assert truth.fall_or_collision() is None
    assert min(nearest) == pytest.approx(0, abs=0.01)


def test_a_record_must_give_it_the_whole_upper_body(tmp_path):
    path = tmp_path / "mine.yaml"
    record = f"version: 1\nname: mine\npolicy: {SHIPPED / 'walk.onnx'}\n"
    path.write_text(record + "sources: {legs: policy, left_arm: whole_body}")
    with pytest.raises(AtlasError, match="takes exactly left_arm, right_arm, waist"):
        Stack(Options(policy=(str(path),)))
