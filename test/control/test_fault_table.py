"""Every row of the fault table, provoked in lockstep while the robot walks."""

from dataclasses import replace

import numpy as np
import pytest
from hardware_rig import robot_file
from task_runs import make_unsolvable

from atlas_control.faults import FAULTS, Reaction
from atlas_core.msgs import topics
from atlas_core.msgs.plant_port import is_passive
from atlas_core.msgs.types import KP, POSITION, JointValues, Level, Status
from atlas_stack.lockstep import Lockstep
from atlas_stack.options import Options
from atlas_stack.stack import Stack

MODES = {
    Reaction.REFUSE: {"walk"},
    Reaction.BALANCE: {"balance"},
    Reaction.SETTLE: {"park", "settle"},
    Reaction.DAMP: {"passive"},
    Reaction.ESTOP: {"estop"},
}
CONTROLLERS_OWN = ("controller_lost", "controller_stalled", "command_late")


def drive(run, seconds, velocity=(0.8, 0, 0)):
    send = run.bus.publisher(topics.VELOCITY_COMMAND)
    for _ in range(round(seconds / 0.02)):
        send(np.array(velocity, dtype=float))
        run.run(0.02)


def walking(stack, seconds=0.4, seed=0):
    run = Lockstep(stack, seed)
    run.start("walk")
    drive(run, seconds)
    return run


def latched(run):
    return run.controller.controller.supervisor.faults


def spoil(topic, change, once=False):
    def provoke(run):
        def spoiled(message):
            if once:
                del run.bus.filters[topic.name]
            return change(message)

        run.bus.filters[topic.name] = spoiled

    return provoke


def repeat(topic):
    def provoke(run):
        stuck = run.bus.latest[topic.name]
        run.bus.filters[topic.name] = lambda message: replace(stuck, stamp=message.stamp)

    return provoke


def freeze_a_knee(run):
    stuck, knee = run.bus.latest[STATES.name], np.arange(45) == 3
    run.bus.filters[STATES.name] = lambda state: replace(
        state,
        position=np.where(knee, stuck.position, state.position),
        velocity=np.where(knee, stuck.velocity, state.velocity),
    )


def delay(topic, seconds):
    def provoke(run):
        for ticks in range(2, round(seconds / 0.002) + 1):  # gently, so that no offer expires
            run.bus.delays[topic.name] = ticks
            run.run(0.02 * (ticks < 9))

    return provoke


def shifted_target(radians):
    def change(offer):
        setpoint = offer.setpoint.copy()
        setpoint[POSITION, 0] += radians
        return replace(offer, setpoint=setpoint)

    return change


def without_a_knee(state):
    keep = [i for i, name in enumerate(state.names) if name != "left_knee"]
    columns = {key: getattr(state, key)[keep] for key in ("position", "velocity", "torque")}
    return replace(state, names=tuple(state.names[i] for i in keep), **columns)


def reported(node, **faults):
    return lambda run: run.bus.publisher(topics.FAULTS)(Status(node, Level.ERROR, values=faults))


def freeze(*nodes):
    return lambda run: run.frozen.update(nodes)


def stall_the_controller(run):
    run.frozen.add("controller")
    run.run(0.15)
    run.frozen.clear()


def intrude(run):
    command = run.bus.latest[topics.JOINT_COMMAND.name]
    run.bus.publisher(topics.JOINT_COMMAND)(replace(command, sender="intruder"))


def restart_during_an_estop(run):
    run.bus.call(topics.ESTOP)
    run.run(0.01)
    run.restart("controller")


def overheat(run):
    run.plant.data.act[3] = 100.0


def charge(share):
    return lambda run: setattr(run.plant, "charge", share)


def contradict_the_qp(run):
    run.start("walk_and_reach")
    drive(run, 0.1)
    make_unsolvable(run)


def lose_the_policy_then(provoke):
    """The standby's output is checked for jumps once it is in control."""

    def both(run):
        run.frozen.add("policy")
        run.run(0.12)
        provoke(run)

    return both


STATES, IMU, OFFERS = topics.JOINT_STATES, topics.IMU, topics.OFFERS
CAUSES = {
    **{
        f"{source}_{kind}": provoke
        for source, topic in OFFERS.items()
        for kind, provoke in {
            "lost": freeze(source),
            "not_finite": spoil(topic, shifted_target(np.nan)),
            "out_of_range": spoil(topic, shifted_target(9.0)),
            "overrun": delay(topic, 0.026),
        }.items()
    },
    "policy_jump": spoil(OFFERS["policy"], shifted_target(3.0)),
    "standby_jump": lose_the_policy_then(spoil(OFFERS["standby"], shifted_target(3.0))),
    "no_balance": freeze("policy", "standby"),
    "qp_unsolvable": contradict_the_qp,
    "state_late": freeze("sim"),
    "state_frozen": repeat(STATES),
    "joint_frozen": freeze_a_knee,
    "state_out_of_order": spoil(STATES, lambda s: replace(s, stamp=s.stamp - 0.01), once=True),
    "state_not_finite": spoil(STATES, lambda s: replace(s, velocity=s.velocity * np.inf)),
    "joint_missing": spoil(STATES, without_a_knee),
    "imu_late": spoil(IMU, lambda _: None),
    "imu_frozen": repeat(IMU),
    "imu_out_of_order": spoil(IMU, lambda s: replace(s, stamp=s.stamp - 0.01), once=True),
    "imu_not_finite": spoil(IMU, lambda s: replace(s, orientation=s.orientation * np.nan)),
    "clock_jump": spoil(STATES, lambda s: replace(s, stamp=s.stamp + 5)),
    "plant_restarted": lambda run: run.restart("sim"),
    "controller_stalled": stall_the_controller,
    "controller_lost": lambda run: run.restart("controller"),
    "command_late": spoil(topics.JOINT_COMMAND, lambda _: None),
    "second_sender": intrude,
    "overspeed": spoil(STATES, lambda s: replace(s, velocity=s.velocity + 30 * np.eye(45)[3])),
    "overtemperature": overheat,
    "casing_overtemperature": reported("hardware", casing_overtemperature="86 °C"),
    "motor_error": reported("hardware", motor_error="an encoder"),
    "fall": spoil(IMU, lambda s: replace(s, orientation=np.array([0.8, 0.6, 0, 0]))),
    "battery_low": charge(0.14),
    "battery_empty": charge(0.04),
    "heartbeat_lost": lambda run: run.bus.publisher(topics.HEARTBEAT)(True),
    "remote_estop": reported("hardware", remote_estop="the button"),
    "remote_lost": reported("hardware", remote_lost="it is off"),
    "inherited_estop": restart_during_an_estop,
    "hardware": reported("hardware", hardware="a motor's error"),
    "disk_full": reported("recorder", disk_full="no space"),
    "recorder_lost": reported("recorder"),
}


@pytest.mark.parametrize("name", FAULTS)
def test_each_fault_gets_its_reaction_within_its_deadline_and_latches(name, biped_stack):
    run, fault = walking(biped_stack), FAULTS[name]
    assert not latched(run)
    CAUSES[name](run)
    run.run(fault.deadline)
    assert name in latched(run)
    modes = MODES[Reaction.SETTLE if name == "standby_jump" else fault.reaction]
    assert run.mode in ({"fallback"} if name in CONTROLLERS_OWN else modes)

    run.run(0.05)
    status = run.controller.status()
    assert status.level == Level.ERROR
    assert status.values[f"fault {name}"]
    assert not run.bus.call(topics.start_service("balance")).success
    if fault.reaction >= Reaction.DAMP and "sim" not in run.frozen:
        assert name == "plant_restarted" or is_passive(run.plant.applied) != (
            name in CONTROLLERS_OWN
        )
    if fault.reaction > Reaction.REFUSE and name != "inherited_estop":
        ending = run.bus.latest[topics.BEHAVIOR_STATUS.name].values
        assert ending["state"] == "failed"
        assert (ending["ended_by"] == "estop") is (fault.reaction == Reaction.ESTOP)


def test_a_clock_that_jumps_back_is_a_fault_too(biped_stack):
    run = walking(biped_stack)
    spoil(STATES, lambda s: replace(s, stamp=s.stamp - 0.3))(run)
    run.run(0.004)
    assert ("clock_jump" in latched(run), run.mode) == (True, "passive")


def test_no_policy_starts_before_the_simulator_hears_the_controller(biped_stack):
    run = Lockstep(biped_stack)
    run.bus.call(topics.SIM_RESET)
    run.bus.filters[topics.JOINT_COMMAND.name] = lambda _: None
    run.run(0.1)
    assert "not heard" in run.bus.call(topics.start_service("walk")).message


@pytest.mark.parametrize("seed", range(6))
def test_the_standby_catches_the_robot_at_any_point_of_a_stride(seed, biped_stack):
    run = walking(biped_stack, 2.0 + 0.12 * seed, seed)
    run.frozen.add("policy")
    drive(run, 1.0)
    run.restart("policy")
    drive(run, 2.5)
    truth = run.truth
    assert truth.tilt < 0.2
    assert np.abs(truth.base_velocity[:2]).max() < 0.15
    assert (run.mode, run.bus.latest[topics.IN_CONTROL.name]) == ("balance", "standby")


@pytest.mark.parametrize(("first", "second"), [("policy", "standby"), ("standby", "policy")])
def test_a_node_that_is_back_balances_when_the_other_is_lost_too(first, second, biped_stack):
    run = walking(biped_stack, 0.1)
    run.frozen.add(first)
    run.run(0.1)
    run.restart(first)
    run.run(0.1)
    assert run.bus.latest[topics.IN_CONTROL.name] == second
    run.frozen.add(second)
    run.run(0.8)
    assert (run.mode, run.bus.latest[topics.IN_CONTROL.name]) == ("balance", first)
    assert (list(run.faults), run.truth.tilt < 0.2) == ([f"{first}_lost", f"{second}_lost"], True)


def test_without_a_standby_the_robot_settles_and_then_damps():
    run = walking(Stack(Options(standby="none")))
    run.frozen.add("policy")
    run.run(FAULTS["no_balance"].deadline)
    assert run.mode == "settle"
    assert run.plant.applied[KP].all()
    run.run(4.1)
    assert run.mode == "passive"
    assert is_passive(run.plant.applied)


def test_reset_clears_only_a_fault_whose_cause_is_gone(biped_stack):
    run = walking(biped_stack)
    for share, still_latched in ((0.1, True), (0.9, False)):
        run.plant.charge = share
        run.run(0.2)
        assert "battery_low" in run.bus.call(topics.RESET).message
        assert ("battery_low" in latched(run)) is still_latched


def test_a_hot_joint_is_derated_before_it_is_a_fault(biped_stack):
    run = walking(biped_stack)
    run.plant.data.act[3] = 85.0
    run.run(0.2)
    assert run.controller.status().values["derated"] == "left_knee"
    assert run.controller.controller.limiter.torque_limit[3] == pytest.approx(224, abs=5)
    assert (run.mode, latched(run)) == ("walk", {})


def test_a_reset_ends_an_inherited_estop(biped_stack):
    run = Lockstep(biped_stack)
    restart_during_an_estop(run)
    run.run(0.4)
    run.bus.call(topics.RESET)
    run.run(0.2)
    run.start("hold")
    run.run(0.2)
    assert run.plant.applied[KP].all()


def test_a_standby_is_missed_until_it_is_back_and_then_relied_on_again(biped_stack):
    run = walking(biped_stack)
    run.frozen.add("standby")
    run.run(0.1)
    run.bus.call(topics.RESET)
    run.step()
    assert "standby_lost" in latched(run)
    run.restart("standby")
    run.run(0.1)
    run.bus.call(topics.RESET)
    run.frozen.add("policy")
    run.run(0.2)
    assert (run.mode, list(latched(run))) == ("balance", ["policy_lost"])


def test_a_fault_stops_a_held_pose_from_moving():
    run = Lockstep(Stack(Options("test_stand")))
    run.bus.publisher(topics.JOINT_TARGETS)(JointValues(0.0, ("neck_yaw",), np.array([9.0])))
    run.run(0.2)
    intrude(run)
    run.run(0.3)
    before = run.plant.position
    run.run(0.3)
    assert np.abs(run.plant.position - before).max() < 0.01


def test_an_unstamped_second_sender_is_noticed_after_a_scene_reset(biped_stack):
    run = Lockstep(biped_stack)
    run.bus.call(topics.SIM_RESET)
    run.run(0.1)
    command = run.bus.latest[topics.JOINT_COMMAND.name]
    run.bus.publisher(topics.JOINT_COMMAND)(replace(command, sender="", stamp=0.0))
    run.run(0.03)
    assert "second_sender" in latched(run)


def test_a_silent_plant_shows_in_the_status_of_a_passive_robot(biped_stack):
    run = walking(biped_stack)
    run.frozen.add("sim")
    run.run(0.15)
    run.bus.call(topics.RESET)
    assert "no joint states" in run.controller.status().values["waiting"]


def test_a_flicked_finger_is_no_overspeed(biped_stack):
    run = walking(biped_stack)
    flick = biped_stack.robot.posed({"left_finger_a_tip": 30.0})
    spoil(STATES, lambda s: replace(s, velocity=s.velocity + flick))(run)
    run.run(0.05)
    assert not latched(run)


def test_coarse_encoders_without_noise_are_no_frozen_joints(tmp_path):
    def coarse(state):
        position, velocity = np.round(state.position / 0.0015), np.round(state.velocity / 0.1)
        return replace(state, position=0.0015 * position, velocity=0.1 * velocity)

    quiet = robot_file(tmp_path, "biped", noise={"position": 0, "velocity": 0})
    run = Lockstep(Stack(Options(robot=str(quiet))))
    spoil(STATES, coarse)(run)
    run.run(0.5)
    run.start("walk")
    for velocity in ((0, 0, 0), (0.5, 0, 0), (0, 0, 0)):
        drive(run, 1.5, velocity)
    assert (run.mode, latched(run)) == ("walk", {})


@pytest.mark.parametrize(("turning", "mode"), [(0.0, "balance"), (0.3, "passive")])
def test_states_that_repeat_at_rest_are_a_fault_only_if_the_base_turns(biped_stack, turning, mode):
    run = Lockstep(biped_stack)
    run.start("balance")
    run.run(1.5)
    stuck = replace(run.bus.latest[STATES.name], velocity=np.zeros(45))
    spoil(STATES, lambda state: replace(stuck, stamp=state.stamp))(run)
    spoil(IMU, lambda s: replace(s, angular_velocity=s.angular_velocity + turning))(run)
    run.run(FAULTS["state_frozen"].deadline)
    assert (run.mode, "state_frozen" in latched(run)) == (mode, turning > 0)


def test_a_joint_that_froze_at_rest_is_found_once_it_is_driven():
    run = Lockstep(Stack(Options("test_stand")))
    run.run(0.3)
    stuck = run.bus.latest[STATES.name]
    elbow = np.array(stuck.names) == "left_elbow"
    run.bus.filters[STATES.name] = lambda state: replace(
        state,
        position=np.where(elbow, stuck.position, state.position),
        velocity=np.where(elbow, 0.0, state.velocity),
    )
    run.run(0.5)
    assert not latched(run)
    target = JointValues(0.0, ("left_elbow",), stuck.position[elbow] - 0.8)
    run.bus.publisher(topics.JOINT_TARGETS)(target)
    run.run(0.6)
    assert latched(run)["joint_frozen"].startswith("left_elbow stays")


def test_an_offer_that_overtakes_the_states_does_not_lose_its_node(biped_stack):
    run = Lockstep(biped_stack)
    run.start("walk")
    run.run(0.3)
    spoil(topics.OFFERS["standby"], lambda o: replace(o, stamp=o.stamp + 3), once=True)(run)
    run.run(0.2)
    assert (run.mode, latched(run)) == ("walk", {})


def test_a_stutter_is_no_fault_while_a_fresh_simulator_cradles_the_robot():
    run = Lockstep(Stack(Options("test_stand")))
    run.bus.filters[topics.JOINT_STATES.name] = lambda state: replace(state, cradled=True)
    run.run(0.01)
    run.frozen.add("controller")
    run.run(0.2)
    run.frozen.clear()
    run.run(0.01)
    assert not {"clock_jump", "controller_stalled"} & set(latched(run))
