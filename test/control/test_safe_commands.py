"""Commands that are legal, and would hurt or drop the robot if it simply obeyed them."""

import numpy as np
import pytest

from atlas_control.collision_barrier import CollisionBarrier
from atlas_core.msgs import topics
from atlas_core.msgs.plant_port import damping
from atlas_core.msgs.types import KP, POSITION, JointState
from atlas_eval.random_operator import parse_commands
from atlas_eval.scenarios.random_commands import OperatedRun
from atlas_stack.options import Options
from atlas_stack.stack import Stack


def play(run, text):
    assert run.play(parse_commands(text, run.stack)) is None
    return run


def angle(run, joint):
    return run.plant.position[run.robot.joints.index(joint)]


def heat(run, joint, margin):
    index = run.robot.joints.index(joint)
    rise = run.robot.max_temperature[index] - margin - run.plant.temperatures[index]
    run.plant.data.act[run.plant.model.actuator_actadr[index]] += rise


@pytest.mark.parametrize(("target", "seconds", "least"), [(-1.57, 0.8, 0.0), (90, 3.0, 2.5)])
def test_an_arm_stops_short_of_the_body_and_says_so(target, seconds, least, biped_stack):
    text = f"0 start walk; 0 joints left_shoulder_roll {target}; {seconds} end"
    run = play(OperatedRun(biped_stack), text)
    assert run.truth.self_collision() is None
    assert angle(run, "left_shoulder_roll") > least
    assert "self-collision: left_shoulder_roll" in run.controller.status().values["joint_targets"]
    play(run, f"{seconds} joints left_shoulder_roll 0.5; {seconds + 0.1} end")
    assert "joint_targets" not in run.controller.status().values


def test_a_hand_keeps_out_of_the_way_of_the_legs_only_while_they_may_step(biped_stack):
    names = "left_shoulder_pitch left_elbow left_shoulder_roll"
    ahead = f"0 joints {names} -0.5 0 0.15; 0.6 joints left_shoulder_roll -0.05; 1.1 end"
    run = play(OperatedRun(biped_stack), ahead)
    before_the_thigh = run.truth.pose("left_hand").position - run.truth.base.position
    assert "joint_targets" not in run.controller.status().values
    play(run, "1.1 start walk; 2.2 end")
    moved = run.truth.pose("left_hand").position - run.truth.base.position - before_the_thigh
    assert np.linalg.norm(moved) > 0.04


def test_a_reversal_in_the_deepest_crouch_does_no_harm(biped_stack):
    text = (
        "0 start walk; 0 height 0.6; 1.5 velocity -1 0 -0.77 1.5; 3 velocity 1.4 0.5 -1.2 3; 7 end"
    )
    run = play(OperatedRun(biped_stack), text)
    assert run.truth.base.position[2] < 0.75


def test_a_high_step_in_a_reversal_keeps_the_thigh_off_the_pelvis(biped_stack):
    text = "0 start walk; 0 velocity 0.54 0.5 0 3; 1.44 velocity -1 0 1.2 3; 2.4 end"
    assert play(OperatedRun(biped_stack, seed=1), text).truth.base_velocity[0] < -0.3


def test_a_hand_gives_way_to_a_leg_that_is_about_to_strike_it(biped):
    barrier, (roll, hip) = (
        CollisionBarrier(biped),
        biped.indices(["left_shoulder_roll", "left_hip_roll"]),
    )
    position, velocity = biped.home.copy(), np.zeros(len(biped.joints))
    velocity[hip], shifts = 3.0, []
    for tick in range(40):
        setpoint = damping(biped, position)
        setpoint[KP] = biped.kp
        barrier.apply(
            setpoint, JointState(0.01 * tick, biped.joints, position, velocity, 0 * velocity)
        )
        shifts.append(setpoint[POSITION, roll] - position[roll])
        position = position + 0.01 * velocity
    assert shifts[0] == 0
    assert next(filter(None, shifts)) > 0  # outwards


def test_a_low_hand_does_not_bend_the_one_leg_that_it_stands_on(biped_stack):
    targets = "0.1 pose left_hand 0.9 -0.2 0 0 0 0; 0.1 pose left_foot 0.37 0 0.13 0 0 1.5"
    run = play(OperatedRun(biped_stack), f"0 start whole_body; {targets}; 3 end")
    joint = run.robot.joints.index("right_hip_yaw")
    torque = run.bus.latest[topics.JOINT_STATES.name].torque[joint]
    assert run.truth.pose("left_foot").position[2] > 0.08
    assert abs(torque) < 0.65 * run.robot.peak_torque[joint]


def test_a_robot_in_a_long_stance_sinks_no_lower_than_its_hips_can_bear(biped_stack):
    step, torso = "pose right_foot -0.57 0 0 0 0 1.5", "pose torso 0.29 -0.19 0.38 -0.48 0 0"
    right, left = "-0.95 0 0 -1.05 -3.14 3.14", "-0.95 -0.93 0 -3.14 -2.55 2.05"
    low = f"2 {torso}; 2 pose right_hand {right}; 2 pose left_hand {left}"
    run = play(OperatedRun(biped_stack), f"0 start whole_body; 0 {step}; {low}; 6 end")
    assert run.truth.base.position[2] > 0.7


def test_a_step_that_a_stop_cannot_prevent_is_undone_before_the_gait_takes_over(biped_stack):
    text = "0 start whole_body; 0.1 pose left_foot -0.51 0 0.19 0 0 0.84; 1 stop; 4.5 end"
    assert play(OperatedRun(biped_stack), text).mode == "balance"


def test_a_hot_robot_rises_out_of_a_squat(biped_stack):
    run = play(OperatedRun(biped_stack), "0 start whole_body; 0.1 pose torso 0 0 0.55 0 0 0; 2 end")
    assert run.truth.base.position[2] < 0.6
    heat(run, "left_knee", margin=17)
    play(run, "5.5 end")
    assert (run.mode, run.truth.base.position[2] > 0.85) == ("balance", True)
    assert run.failed_behavior.values["ended_by"] == "heat"


def test_a_robot_that_was_stopped_in_a_crouch_rises_before_it_is_too_hot_to_start(biped_stack):
    run = play(OperatedRun(biped_stack), "0 start walk; 0.1 height 0.6; 1.2 stop; 1.6 end")
    assert run.truth.base.position[2] < 0.7
    heat(run, "left_knee", margin=22)
    play(run, "3 end")
    assert run.truth.base.position[2] > 0.88


def test_a_hot_finger_neither_stops_a_start_nor_slows_the_gait(biped_stack):
    run = play(OperatedRun(biped_stack), "0 start balance; 0.3 end")
    heat(run, "right_thumb_swing", margin=5)
    play(run, "0.6 end")
    assert "right_thumb_swing is too hot" in run.try_start("fridge").message  # it drives the thumb
    play(run, "0.6 start walk; 0.7 velocity 1 0 0 3; 3 end")
    assert (run.mode, run.truth.base_velocity[0] > 0.7) == ("walk", True)


def test_an_arm_that_was_left_raised_comes_down_once_it_is_too_hot_for_a_start(biped_stack):
    text = "0 start walk; 0 joints left_shoulder_roll 1; 0.8 stop; 0.9 end"
    run = play(OperatedRun(biped_stack), text)
    heat(run, "left_shoulder_roll", margin=19)
    play(run, "1.8 end")
    assert angle(run, "left_shoulder_roll") < 0.25


def test_a_hot_arm_comes_down_whatever_its_target(biped_stack):
    run = play(OperatedRun(biped_stack), "0 start walk; 0 joints left_shoulder_roll 1; 0.6 end")
    heat(run, "left_shoulder_roll", margin=12)
    play(run, "0.8 joints left_shoulder_roll 1.5; 1.5 end")
    assert angle(run, "left_shoulder_roll") < 0.25
    assert "left_shoulder_roll is too hot" in run.controller.status().values["joint_targets"]


def test_a_robot_on_wheels_does_not_run_away_with_its_weight_off_centre():
    arms = "0 joints left_elbow right_elbow 2.5 2.5"
    text = f"0 start drive; {arms}; 1 velocity 2.55 0 1.8 5; 4.5 end"
    run = play(OperatedRun(Stack(Options("wheeled"))), text)
    assert 2.2 < run.truth.base_velocity[0] < 2.6


def test_parking_brakes_first_and_tips_forward_even_after_a_nudge():
    run = OperatedRun(Stack(Options("wheeled")))
    run.start("drive")
    for _ in range(11):
        run.send_velocity(np.array([2.55, 0, 0]))
        run.run(0.25)
    assert run.truth.speed() > 2
    run.start("park")
    while run.mode != "settle":
        run.step()
    assert run.truth.speed() < 0.3
    run.plant.data.qvel[0] -= 0.1
    play(run, f"{run.elapsed + 4.1} end")
    assert run.bus.latest[topics.BEHAVIOR_STATUS.name].message == "succeeded: parked"


def test_a_robot_that_parks_out_of_a_turn_does_not_vault_over_its_hands(biped_stack):
    text = "0 start walk; 0 velocity -1 -0.5 -1.2 1.7; 1.7 start park; 1.8 end"
    run = play(OperatedRun(biped_stack), text)
    while run.mode != "settle":
        run.step()
    for _ in range(25):
        run.run(0.1)
        assert run.truth.base_velocity[0] > -0.65


@pytest.fixture
def g1_run(outside_data, tmp_path):
    model = outside_data / "robots" / "g1" / "g1_29dof_rev_1_0.urdf"
    targets = {f"{side}_hand": f"{side}_wrist_yaw_link" for side in ("left", "right")}
    targets |= {f"{side}_foot": f"{side}_ankle_roll_link" for side in ("left", "right")}
    targets["torso"] = "torso_link"
    (tmp_path / "g1.yaml").write_text(f"extends: unitree_g1\nmodel: {model}\ntargets: {targets}")
    return OperatedRun(Stack(Options(robot=str(tmp_path / "g1.yaml"))))


def test_a_raised_foot_gives_way_before_a_robot_on_narrow_soles_tips(g1_run):
    play(g1_run, "0 start walk; 0.5 start whole_body; 0.6 pose left_foot 0 0.45 0.28 0 0 0; 1 end")
    planted = g1_run.truth.pose("right_foot").position
    play(g1_run, "3.2 end")
    assert g1_run.truth.pose("left_foot").position[2] > 0.2
    assert g1_run.truth.pose("right_foot").position == pytest.approx(planted, abs=0.01)


def test_a_robot_with_soft_ankles_balances_all_the_way_down_into_its_squat(g1_run):
    run = g1_run
    play(run, "0 start walk; 0 velocity 0.8 0.2 0.5 1; 1 start park; 1.1 end")
    while run.mode != "settle":
        run.step()
    run.plant.data.qvel[0] -= 0.1
    run.run(2.5)
    assert run.truth.base.position[2] < 0.3
    assert run.truth.tilt < 0.5
    assert run.truth.hardest_landing()[1] == 0


def test_a_crouch_cannot_put_a_low_hand_on_the_floor(biped_stack):
    pose = (
        "waist_pitch waist_yaw left_shoulder_pitch left_shoulder_roll left_elbow 0.85 -1.4 0 0.9 0"
    )
    run = play(OperatedRun(biped_stack), f"0 start walk; 0 joints {pose}; 1.5 height 0; 3 end")
    assert run.truth.base.position[2] < 0.65
    assert angle(run, "waist_pitch") > 0.3
    assert run.plant.data.body("left_finger_a_tip_link").xpos[2] > 0.08
