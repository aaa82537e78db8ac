"""`targets/speed_limit`, through the whole stack in lockstep."""

import math

import numpy as np
import pinocchio
import pytest
from task_runs import following, place

from atlas_control.reference_filter import TargetStream
from atlas_core.msgs import topics
from atlas_core.msgs.types import JointValues
from atlas_stack.options import Options
from atlas_stack.stack import Stack

PALMS_INWARDS = (0.5, 0.5, -0.5, -0.5), (0.5, -0.5, -0.5, 0.5)
LOW, HIGH = np.array([0.45, 0.35, 1.0]), np.array([0.45, 0.35, 1.9])
PERIOD = 0.032  # s between targets


@pytest.fixture(scope="module")
def stand():
    return Stack(Options("test_stand", lbm="none"))


def status(run):
    return run.controller.status().values


def ready(stack, limit, position=LOW):
    run, truth = following(stack)
    run.send(topics.SPEED_LIMIT, 3.0)
    place(run, "left_hand", position, PALMS_INWARDS[0])
    run.run(0.8)
    run.send(topics.SPEED_LIMIT, limit)
    run.run(0.5)
    return run, truth


def heights(run, seconds):
    return [
        run.run(0.02) or run.truth.pose("left_hand").position[2] for _ in range(int(seconds * 50))
    ]


@pytest.mark.parametrize("limit", [0.3, 2.5])
def test_a_hand_goes_to_a_far_target_at_the_limit_and_does_not_overshoot(stand, limit):
    run, _ = ready(stand, limit)
    place(run, "left_hand", HIGH, PALMS_INWARDS[0])
    way = heights(run, 1.0)
    assert np.diff(way).max() / 0.02 == pytest.approx(limit, rel=0.2)
    assert max(way) < HIGH[2] + 0.01


def test_a_hand_keeps_up_with_a_quick_stream_and_ends_where_that_does(stand):
    run, truth = ready(stand, 3.0)
    for height in LOW[2] + 2.0 * PERIOD * np.arange(1, 12):
        place(run, "left_hand", (*LOW[:2], height), PALMS_INWARDS[0])
        behind = height - truth.pose("left_hand").position[2]
        run.run(PERIOD)
    assert behind < 2.0 * 0.04
    way = heights(run, 0.6)
    assert max(way) < height + 0.08
    assert way[-1] == pytest.approx(height, abs=0.01)


def test_a_hand_can_still_brake_when_the_limit_drops_under_it(stand):
    run, _ = ready(stand, 3.0)
    place(run, "left_hand", (*LOW[:2], 1.7), PALMS_INWARDS[0])
    run.run(0.2)
    run.send(topics.SPEED_LIMIT, 1.0)
    assert max(heights(run, 0.6)) < 1.73


def test_only_a_stream_has_a_velocity_and_repeats_do_not_hide_it():
    def at(x):
        return pinocchio.SE3(np.eye(3), np.array([x, 0, 0]))

    stream = TargetStream(0.0, "odom", at(0))
    stream.hear(1.0, at(0.5))
    assert stream.extrapolated(1.0, 1.0) == (at(0.5), None)
    for tick in range(1, 20):
        stream.hear(1.0 + 0.008 * tick, at(0.5 + 2 * 0.032 * (tick // 4)))
    pose, twist = stream.extrapolated(1.152, 1.0)
    assert (pose.translation[0], twist[0]) == pytest.approx((0.5 + 2 * 0.152, 2))
    assert stream.extrapolated(1.2, 1.0) == (stream.pose, None)


@pytest.mark.parametrize("behavior", ["whole_body", "walk_and_reach"])
def test_hands_that_are_flung_at_each_other_neither_meet_nor_fell_the_biped(biped_stack, behavior):
    run, truth = following(biped_stack, behavior)
    run.send(topics.SPEED_LIMIT, 3.0)
    fastest = 0.0
    for y in (0.8, -0.3, 0.8):
        for hand, side, palm in zip(topics.HANDS, (1, -1), PALMS_INWARDS, strict=True):
            place(run, hand, (0.45, side * y, 1.4), palm, "heading")
        for _ in range(60):
            before = truth.pose("left_hand").position
            run.run(0.01)
            fastest = max(fastest, math.dist(before, truth.pose("left_hand").position) / 0.01)
            assert truth.fall_or_collision() is None
    assert (fastest > 2.5, run.mode, dict(run.faults)) == (True, behavior, {})


@pytest.mark.parametrize(("limit", "share"), [(1.0, 0.25), (3.0, 1.0)])
def test_fingers_close_sooner_with_the_limit(stand, limit, share):
    run, truth = following(stand)
    run.send(topics.SPEED_LIMIT, limit)
    run.run(0.03)
    run.send(topics.JOINT_TARGETS, JointValues(0.0, ("left_finger_a_base",), np.array([-1.3])))
    run.run(0.2)
    closed = (truth.joint_position("left_finger_a_base") + 0.4) / -0.9
    assert closed == pytest.approx(share, abs=0.08)


def test_a_bad_limit_is_reported_and_only_a_lowered_one_outlasts_the_behavior(stand):
    run, _ = following(stand)
    for limit in (2.0, 3.01, 0.0, -1.0, math.nan, math.inf):
        run.send(topics.SPEED_LIMIT, limit)
        run.run(0.03)
        assert status(run)["speed_limit"] == "2 m/s"
        assert ("from 0.1 to 3 m/s" in status(run).get("targets/speed_limit", "")) == (limit != 2)
    for limit, afterwards in [(3.0, None), (0.5, "0.5 m/s")]:
        run.send(topics.SPEED_LIMIT, limit)
        run.run(0.03)
        run.call(topics.STOP)
        run.run(0.03)
        run.start("whole_body")
        run.run(0.03)
        assert status(run).get("speed_limit") == afterwards


def test_a_recovery_step_ends_a_raised_limit(biped_stack):
    run, _ = following(biped_stack)
    run.send(topics.SPEED_LIMIT, 3.0)
    run.run(0.03)
    assert "speed_limit" in status(run)
    run.perturbations.push(np.array([800.0, 0, 0]))
    run.run(0.15)
    assert "speed_limit" not in status(run)


def test_on_the_biped_a_raised_limit_ends_with_its_behavior_but_may_precede_it(biped_stack):
    run, _ = following(biped_stack, "walk")
    run.send(topics.SPEED_LIMIT, 2.0)
    for behavior, limit in [("walk_and_reach", "2 m/s"), ("whole_body", None)]:
        run.start(behavior)
        run.run(0.3)
        assert status(run).get("speed_limit") == limit
