"""The shipped athletic behaviors, through the whole stack."""

import numpy as np
import pytest

from atlas_bringup.scripting import simulate
from atlas_core.errors import AtlasError
from atlas_core.msgs import topics
from atlas_core.rotations import wrap
from atlas_eval.evaluation import trial_for
from atlas_eval.scenarios.tracking import knock_over
from atlas_eval.trial import EvalRequest
from atlas_stack.lockstep import Lockstep
from atlas_stack.options import Options
from atlas_stack.stack import Stack

FACE_DOWN, FACE_UP = 0, 1  # trials of `get_up`


def judged(name, index=0):
    return trial_for(EvalRequest(name, Options(), (("shove", "0"),))).run(0, index)


@pytest.mark.parametrize(
    "name", ["side_dash", "side_dash_right", "jump_360", "backflip", "handstand"]
)
def test_it_meets_its_criteria_and_hands_over(name):
    assert judged(name).failure is None


@pytest.mark.parametrize("side", [FACE_DOWN, FACE_UP])
def test_the_robot_gets_up_after_a_fall_and_a_reset(side):
    outcome = judged("get_up", side)
    assert (outcome.failure, outcome.metrics["face_up"]) == (None, side)


def standing(configuration):
    run = Lockstep(Stack(Options(configuration=configuration)))
    run.start("balance")
    run.run(2)
    return run


def assert_stands(run):
    assert (run.mode, run.controller.controller.supervisor.faults) == ("balance", {})
    assert run.truth.tilt < 0.2
    free = run.robot.indices(run.robot.matching(["*_elbow", "*_wrist_*", "*_shoulder_*"]))
    assert np.abs(wrap(run.plant.position - run.robot.home))[free].max() < 0.5


@pytest.mark.parametrize(
    ("configuration", "name", "stop_at", "then"),
    [
        ("wheeled", "side_dash", 1.0, 4),
        ("wheeled", "jump_360", 1.5, 4),
        ("biped", "backflip", 1.0, 4.5),
        ("biped", "handstand", 6.0, 8),
    ],
)
def test_a_stop_waits_until_a_balancer_can_take_over(configuration, name, stop_at, then):
    run = standing(configuration)
    run.start(name)
    run.run(stop_at)
    run.bus.call(topics.STOP)
    run.run(0.02)
    assert run.mode == name
    run.run(then)
    assert_stands(run)


@pytest.mark.parametrize(
    ("configuration", "name", "lost_at", "then"),
    [
        ("wheeled", "jump_360", 1.2, 3),
        ("biped", "backflip", 1.3, 3),
        ("biped", "handstand", 6, 7.5),
    ],
)
def test_the_standby_finishes_what_the_policy_node_began(configuration, name, lost_at, then):
    run = standing(configuration)
    run.start(name)
    run.run(lost_at)
    run.frozen.add("policy")
    run.run(0.1)
    run.restart("policy")  # it would begin the motion again, so it must not be trusted yet
    assert (run.mode, run.call(topics.RESET).success) == (name, False)
    run.run(then)
    assert (run.mode, list(run.faults)) == ("balance", ["policy_lost"])
    assert run.truth.tilt < 0.2


def test_a_stop_does_not_drop_a_robot_that_is_getting_up():
    run = standing("biped")
    knock_over(run, np.random.default_rng(0), backwards=False)
    run.start("get_up")
    run.run(7.5)
    run.bus.call(topics.STOP)
    run.run(3)
    assert_stands(run)


def test_getting_up_against_furniture_is_no_success():
    with simulate("biped", scene="workshop_fridge") as robot:
        for service, seconds in (
            ("behaviors/walk/start", 1),
            ("stop", 1),
            ("estop", 3),
            ("reset", 0.5),
        ):
            robot.call(service)
            robot.sleep(seconds)
        with pytest.raises(AtlasError, match=r"has not risen|fall"):
            robot.do("get_up")


def test_a_leap_is_refused_on_the_hoist_and_in_a_turn():
    run = Lockstep(Stack(Options(configuration="wheeled")))
    run.start("hold")
    run.run(0.5)
    with pytest.raises(AtlasError, match="must be balancing first"):
        run.start("jump_360")
    run.start("drive")
    for _ in range(5):
        run.bus.publisher(topics.VELOCITY_COMMAND)(np.array([0, 0, 1.5]))
        run.run(0.3)
    with pytest.raises(AtlasError, match=r"turns at 1\.\d+ rad/s"):
        run.start("jump_360")
