import pytest

from atlas_control.catalogue import HOLD, PARK, SET_DOWN, catalogue
from atlas_control.supervisor import AFTERMATH, BRAKE_TIME, CROUCH_TIME, RISE_TIME, Supervisor
from atlas_core.behavior import Behavior
from atlas_core.errors import AtlasError

WALK = Behavior(version=1, name="walk", balances=True)
FLIP = Behavior(
    version=1, name="flip", duration=2, successor="walk", on_stop="damp", on_fault="settle"
)


def running(behavior, balancing=True):
    supervisor = Supervisor({"walk": WALK, behavior.name: behavior})
    supervisor.start(behavior)
    supervisor.balancing = balancing
    return supervisor


@pytest.mark.parametrize(
    ("behavior", "balancing", "mode", "state"),
    [
        (WALK, True, "balance", "succeeded"),
        (WALK, False, "hold", "succeeded"),
        (HOLD, False, "hold", "failed"),
        (FLIP, True, "passive", "failed"),
        (WALK.model_copy(update={"on_stop": "damp"}), True, "passive", "failed"),
    ],
)
def test_stop_does_what_the_record_says(behavior, balancing, mode, state):
    supervisor = running(behavior, balancing)
    supervisor.stop()
    assert (supervisor.mode, supervisor.news[-1].values["state"]) == (mode, state)


@pytest.mark.parametrize(
    ("end", "ended_by"),
    [
        (lambda supervisor: supervisor.advance(2.0), "itself"),
        (Supervisor.stop, "stop"),
        (lambda supervisor: supervisor.stop(link_lost=True), "link"),
        (lambda supervisor: supervisor.start(WALK), "start"),
        (Supervisor.estop, "estop"),
        (lambda supervisor: supervisor.fault("remote_estop", "pressed"), "estop"),
        (Supervisor.reset_scene, "scene_reset"),
        (lambda supervisor: supervisor.fault("fall", "stopped short"), "fault"),
        (lambda supervisor: supervisor.give_up("dropped", "load", is_safe=True), "load"),
    ],
)
def test_a_status_says_what_ended_the_behavior(end, ended_by):
    supervisor = running(FLIP)
    end(supervisor)
    assert [s.values["ended_by"] for s in supervisor.news if s.name == "flip"] == ["", ended_by]


def test_a_record_can_harden_the_reaction_to_a_fault():
    supervisor = running(FLIP)
    supervisor.fault("heartbeat_lost", "silence")
    assert supervisor.mode == "park"
    assert supervisor.news[-1].message == "failed: heartbeat_lost: silence"


def test_a_timed_behavior_succeeds_and_names_its_successor():
    supervisor = running(FLIP)
    assert supervisor.advance(1.9) is None
    assert supervisor.advance(2.0) is WALK
    assert (supervisor.mode, supervisor.news[-1].message) == ("balance", "succeeded")


def test_parking_goes_on_through_stop_and_milder_faults():
    supervisor = running(WALK)
    supervisor.start(PARK)
    supervisor.stop()
    supervisor.fault("policy_lost", "gone")
    modes = []
    for time in (1.0, 2.0, 5.9, 6.0):
        supervisor.advance(time)
        modes.append(supervisor.mode)
    assert modes == ["park", "settle", "settle", "passive"]
    assert supervisor.news[-1].message == "succeeded: parked"


def test_parking_waits_a_while_for_the_robot_to_rest():
    supervisor = running(WALK)
    supervisor.start(PARK)
    supervisor.advance(CROUCH_TIME + BRAKE_TIME - 0.1, at_rest=False)
    assert supervisor.mode == "park"
    supervisor.advance(CROUCH_TIME + BRAKE_TIME, at_rest=False)
    assert supervisor.mode == "settle"


def test_a_robot_that_is_taken_back_balances_on_the_source_that_kept_it_up():
    supervisor = running(WALK)
    for fault in ("standby_lost", "policy_lost", "controller_stalled"):
        supervisor.fault(fault, "")
    supervisor.take_back("standby")
    assert (supervisor.mode, supervisor.balancing) == ("balance", True)
    assert supervisor.distrusted == {"policy"}


def test_no_policy_crouches_the_robot_without_an_imu():
    supervisor = running(WALK)
    supervisor.fault("imu_late", "gone")
    assert supervisor.mode == "settle"


@pytest.mark.parametrize("fault", ["policy_lost", "overtemperature", "fall"])
def test_no_fault_wakes_a_passive_robot_or_ends_an_estop(fault):
    supervisor = Supervisor({})
    supervisor.fault(fault, "")
    assert supervisor.mode == "passive"
    supervisor.estop()
    supervisor.fault(fault, "")
    supervisor.reset_scene()
    assert supervisor.mode == "estop"
    supervisor.reset()
    assert (supervisor.mode, supervisor.faults) == ("passive", {})


def reaching():
    return running(Behavior(version=1, name="whole_body"))


def test_whole_body_control_keeps_the_robot_until_it_has_risen():
    supervisor = reaching()
    supervisor.start(FLIP)
    assert supervisor.advance(3.0, upright=False) is None
    assert (supervisor.mode, supervisor.running) == ("whole_body", FLIP)
    supervisor.advance(3.1)
    assert (supervisor.mode, supervisor.since, supervisor.next_mode) == ("flip", 3.1, None)


@pytest.mark.parametrize(
    ("then", "state"),
    [
        (lambda s: s.advance(1.0), "succeeded"),
        (lambda s: s.fault("fall", "on the way up"), "failed"),
    ],
)
def test_a_stop_has_no_outcome_until_the_robot_is_handed_over(then, state):
    supervisor = reaching()
    supervisor.stop()
    supervisor.advance(0.5, upright=False)
    then(supervisor)
    supervisor.advance(1.1)
    assert [status.values["state"] for status in supervisor.news[2:]] == ["stopping", state]


@pytest.mark.parametrize(("after", "state"), [(0.5, "failed"), (AFTERMATH, "succeeded")])
def test_a_fall_right_after_a_success_takes_it_back(after, state):
    supervisor = running(WALK)
    supervisor.stop()
    supervisor.advance(after)
    supervisor.fault("fall", "while braking")
    assert (supervisor.news[-1].name, supervisor.news[-1].values["state"]) == ("walk", state)


def test_a_park_that_goes_down_unbalanced_has_failed():
    supervisor = running(WALK)
    supervisor.start(PARK)
    supervisor.fault("no_balance", "both are gone")
    supervisor.advance(10.0)
    assert (supervisor.mode, supervisor.news[-1].values["state"]) == ("passive", "failed")


def test_a_park_that_waits_for_the_robot_to_rise_is_not_undone_nor_put_off_for_ever():
    supervisor = reaching()
    supervisor.stop()
    supervisor.advance(4.0, upright=False)
    supervisor.start(PARK)
    supervisor.stop()
    supervisor.fault("heartbeat_lost", "silence")
    supervisor.reset()
    assert "parking" in supervisor.refusal(WALK)
    supervisor.advance(RISE_TIME, upright=False)
    assert supervisor.mode == "park"


@pytest.mark.parametrize(
    ("fault", "mode"), [("qp_unsolvable", "park"), ("imu_late", "settle"), ("fall", "passive")]
)
def test_nothing_waits_for_a_qp_that_cannot_go_on(fault, mode):
    supervisor = reaching()
    supervisor.start(PARK)
    supervisor.fault(fault, "")
    assert (supervisor.mode, supervisor.next_mode) == (mode, None)


def test_refusals_name_what_is_in_the_way():
    supervisor = Supervisor({})
    assert "passive already" in supervisor.refusal(PARK)
    assert supervisor.refusal(HOLD) is None
    supervisor = running(WALK)
    assert "topple" in supervisor.refusal(HOLD)
    supervisor.fault("battery_low", "14%")
    assert "battery_low is latched (14%)" in supervisor.refusal(WALK)
    assert supervisor.refusal(PARK) is None
    supervisor.reset()
    assert supervisor.mode == "walk"
    supervisor.start(PARK)
    assert "parking" in supervisor.refusal(WALK)
    supervisor.estop()
    assert "e-stop" in supervisor.refusal(PARK)


@pytest.mark.parametrize(
    ("loaded", "message"),
    [
        ([WALK, WALK], "two behaviors are named 'walk'"),
        ([WALK.model_copy(update={"name": "estop"})], "which is a mode"),
        ([FLIP], "unknown successor 'walk'"),
    ],
)
def test_a_catalogue_that_cannot_work_is_refused(loaded, message):
    with pytest.raises(AtlasError, match=message):
        catalogue(loaded, None)


SOMERSAULT = Behavior(
    version=1,
    name="somersault",
    duration=3,
    envelope={
        "phases": [{"during": [1, 1.5], "tilt": [0, 2]}, {"during": [1.5, 2], "tilt": [2, 4]}]
    },
)


def in_the_air(**changes):
    supervisor = running(SOMERSAULT.model_copy(update=changes))
    supervisor.advance(1.2)
    return supervisor


@pytest.mark.parametrize(
    ("act", "modes"),
    [
        (Supervisor.stop, ["somersault", "balance"]),
        (lambda s: s.start(PARK), ["somersault", "park"]),
        (lambda s: s.fault("heartbeat_lost", ""), ["somersault", "balance"]),
        (lambda s: s.fault("policy_lost", ""), ["somersault", "balance"]),
        (lambda s: s.fault("no_balance", ""), ["settle", "settle"]),
        (lambda s: s.fault("fall", ""), ["passive", "passive"]),
        (Supervisor.estop, ["estop", "estop"]),
    ],
)
def test_only_damping_or_the_loss_of_both_policy_nodes_cuts_a_phase_short(act, modes):
    supervisor, seen = in_the_air(), []
    act(supervisor)
    for time in (1.9, 2.0):
        supervisor.advance(time)
        seen.append(supervisor.mode)
    assert seen == modes


def test_a_behavior_that_damps_at_a_fault_does_so_whatever_waits_for_its_phase():
    supervisor = in_the_air(on_fault="damp")
    assert "stop it" in supervisor.refusal(PARK)
    supervisor.stop()
    supervisor.fault("heartbeat_lost", "")
    assert supervisor.mode == "passive"


def test_a_phase_ends_with_its_behavior():
    supervisor = in_the_air(duration=1.8, successor="walk")
    assert supervisor.advance(1.8) is WALK
    assert supervisor.refusal(WALK) is None


def test_nothing_else_starts_during_a_phase():
    supervisor = in_the_air()
    assert "back to its feet" in supervisor.refusal(WALK)
    supervisor.advance(2.1)
    assert supervisor.refusal(WALK) is None


@pytest.mark.parametrize(
    ("elapsed", "tilt", "height", "is_inside"),
    [(1.7, 3.0, 0.1, True), (1.7, 0.2, 1, False), (2.1, 3.0, 1, False), (0.5, 0.2, 0.1, False)],
)
def test_upside_down_is_a_fall_only_out_of_turn(elapsed, tilt, height, is_inside):
    assert SOMERSAULT.envelope.contains(elapsed, tilt, height) == is_inside


def test_phases_may_not_overlap():
    phases = [{"during": [1, 2], "tilt": [0, 2]}, {"during": [1.5, 3], "tilt": [0, 2]}]
    with pytest.raises(ValueError, match="before the one above it has ended"):
        Behavior(version=1, name="muddle", envelope={"phases": phases})


@pytest.mark.parametrize(
    ("on_fault", "is_lying", "time", "mode"),
    [
        ("damp", True, 1.0, "passive"),
        ("damp", False, 1.0, "rise"),
        ("damp", False, 3.0, "balance"),
        ("settle", False, 3.0, "park"),
    ],
)
def test_a_robot_that_has_left_the_floor_is_spared_damping_alone(on_fault, is_lying, time, mode):
    rise = Behavior(
        version=1,
        name="rise",
        duration=5,
        on_fault=on_fault,
        entry={"min_tilt": 1, "max_tilt": 2},
        envelope={"phases": [{"during": [0, 2], "tilt": [0, 2]}]},
    )
    supervisor = running(rise)
    supervisor.is_lying = is_lying
    supervisor.advance(time)
    supervisor.fault("heartbeat_lost", "silence")
    assert supervisor.mode == mode


CARRY = Behavior(
    version=1,
    name="carry",
    successor="walk",
    load={"lift_time": 4.0, "empty_at": {"elbow": 1.0}},
)


def carrying(seconds=10.0):
    supervisor = running(CARRY)
    supervisor.advance(seconds)
    return supervisor


def test_a_load_is_set_down_before_the_successor_starts():
    assert "lifted nothing" in running(WALK).refusal(SET_DOWN)
    supervisor = carrying()
    assert "start set_down first" in supervisor.refusal(WALK)
    assert supervisor.refusal(SET_DOWN) is None
    supervisor.start(SET_DOWN)
    assert "setting its load down" in supervisor.refusal(WALK)
    assert (supervisor.advance(13.9), supervisor.mode) == (None, "set_down")
    assert (supervisor.advance(14.0), supervisor.mode) == (WALK, "balance")
    assert (supervisor.committed, supervisor.news[-1].message) == (None, "succeeded")


@pytest.mark.parametrize(
    ("interrupt", "mode"),
    [
        (Supervisor.stop, "balance"),
        (lambda supervisor: supervisor.start(PARK), "park"),
        (lambda supervisor: supervisor.fault("policy_lost", "gone"), "balance"),
        (lambda supervisor: supervisor.give_up("too hot", "load"), "balance"),
    ],
)
def test_a_lift_that_is_cut_short_is_undone_first_and_has_no_successor(interrupt, mode):
    supervisor = carrying(1.5)
    interrupt(supervisor)
    assert (supervisor.advance(2.9), supervisor.mode) == (None, "set_down")
    assert (supervisor.advance(3.0), supervisor.mode) == (None, mode)


@pytest.mark.parametrize(
    ("interrupt", "mode"),
    [
        (Supervisor.estop, "estop"),
        (lambda supervisor: supervisor.fault("imu_late", "gone"), "settle"),
        (lambda supervisor: supervisor.give_up("dropped", "load", is_safe=True), "balance"),
    ],
)
def test_nothing_waits_for_a_load_that_cannot_be_set_down(interrupt, mode):
    supervisor = carrying()
    interrupt(supervisor)
    assert (supervisor.mode, supervisor.committed) == (mode, None)
    assert supervisor.news[-1].values["state"] == "failed"


def test_a_motion_that_does_not_end_upright_fails_and_has_no_successor():
    supervisor = running(FLIP)
    assert supervisor.advance(2.0, upright=False) is None
    assert (supervisor.mode, supervisor.news[-1].values["state"]) == ("balance", "failed")
