"""The shipped fridge carry through the whole stack, and the ways in which it ends."""

from dataclasses import replace

import numpy as np
import pytest

from atlas_bringup.demos.fridge import deliver
from atlas_core.errors import AtlasError
from atlas_core.msgs import topics
from atlas_core.rotations import wrap
from atlas_eval.evaluation import trial_for
from atlas_eval.trial import EvalRequest
from atlas_policy.library import SHIPPED, load_behavior
from atlas_sim.loads import read_load
from atlas_sim.loads.placed import PlacedLoad
from atlas_sim.props import PROP
from atlas_stack.lockstep import Lockstep
from atlas_stack.lockstep_link import LockstepLink
from atlas_stack.options import Options
from atlas_stack.stack import Stack

LIFT_TIME = 10.0  # s


def lifting(stack, seconds, behind=0.49, **changes):
    load = replace(PlacedLoad.average(read_load("fridge"), (-behind, 0, 0)), **changes)
    run = Lockstep(stack, edit_spec=load.build)
    run.start("balance")
    run.run(0.5)
    run.start("fridge")
    run.run(seconds)
    return run


def fridge_height(run):
    return run.plant.data.body(PROP).xpos[2]


def assert_both_stand(run):
    truth, robot = run.truth, run.plant.robot
    assert (run.mode, truth.base.position[2] > 0.9, truth.tilt < 0.15) == ("balance", True, True)
    assert np.abs(wrap(run.plant.position - robot.home)).max() < 0.3
    assert fridge_height(run) == pytest.approx(0.325, abs=0.005)


def test_the_demos_mission_delivers_the_fridge():
    run = Lockstep(Stack(Options(scene="fridge")))
    moved = deliver(run.stack, LockstepLink(run).client(), lambda _: None)
    assert moved == pytest.approx(3.1, abs=0.4)  # go_to's slack under load, and odometry's drift
    assert run.mode == "walk"


def test_a_stop_in_mid_lift_puts_the_fridge_back(biped_stack):
    run = lifting(biped_stack, 7.5)
    assert fridge_height(run) > 0.5
    assert "once the load is down" in run.bus.call(topics.STOP).message
    run.run(8.0)
    assert_both_stand(run)


def test_the_standby_sets_the_fridge_down_when_the_policy_node_dies_in_mid_stride(biped_stack):
    run = lifting(biped_stack, LIFT_TIME)
    for _ in range(5):
        run.bus.publisher(topics.VELOCITY_COMMAND)(np.array([0.5, 0, 0]))
        run.run(0.3)
    run.frozen.add("policy")
    run.run(1.0)
    assert (run.mode, fridge_height(run) > 0.8) == ("set_down", True)
    assert not run.bus.call(topics.RESET).success
    run.run(LIFT_TIME)
    assert_both_stand(run)


def test_a_hot_winding_ends_the_carry_before_it_is_derated(biped_stack):
    run = lifting(biped_stack, LIFT_TIME)
    run.plant.data.act[3] = 70.0  # K above the air
    run.run(0.3)
    assert (run.mode, run.controller.controller.limiter.derated()) == ("set_down", [])
    assert "too hot to carry on" in run.bus.latest[topics.BEHAVIOR_STATUS.name].message


def test_a_missed_grasp_fails_and_leaves_the_robot_standing_at_home(biped_stack):
    run = lifting(biped_stack, 3.5, behind=1.5)
    for _ in range(500):
        run.step()
        assert run.truth.hardest_self_contact()[1] < 50
    run.run(4.5)
    assert "failed: its arms are empty" in run.bus.latest[topics.BEHAVIOR_STATUS.name].message
    assert_both_stand(run)


def test_a_fridge_that_is_too_heavy_to_move_is_left_and_the_robot_stands_up(biped_stack):
    run = lifting(biped_stack, 11.5, mass=80.0)
    assert "failed: the load is too heavy" in run.bus.latest[topics.BEHAVIOR_STATUS.name].message
    assert_both_stand(run)


def test_it_does_not_start_on_the_hoist(biped_stack):
    run = Lockstep(biped_stack)
    run.run(0.5)
    assert "must be balancing first" in run.bus.call(topics.start_service("fridge")).message


def test_bad_input_is_named(biped):
    with pytest.raises(AtlasError, match="give its record"):
        load_behavior(str(SHIPPED / "fridge.onnx"), biped)
    with pytest.raises(AtlasError, match="more than the 5 kg that are loose"):
        trial_for(EvalRequest("fridge", Options(), (("mass", "4"),)))
