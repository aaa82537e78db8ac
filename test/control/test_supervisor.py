import pytest

from atlas_control.catalogue import HOLD, PARK, catalogue
from atlas_control.supervisor import RISE_TIME, Supervisor
from atlas_core.behavior import Behavior
from atlas_core.errors import AtlasError

WALK = Behavior(version=1, name="walk", balances=True)
FLIP = Behavior(
    version=1, name="flip", duration=2, successor="walk", on_stop="damp", on_fault="settle"
)


def running(behavior, balancing=True):
    supervisor = Supervisor({"walk": WALK})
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
    ],
)
def test_stop_does_what_the_record_says(behavior, balancing, mode, state):
    supervisor = running(behavior, balancing)
    supervisor.stop()
    assert (supervisor.mode, supervisor.news[-1].values["state"]) == (mode, state)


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


def test_parking_waits_a_while_for_a_step_to_end():
    supervisor = running(WALK)
    supervisor.start(PARK)
    supervisor.advance(2.9, planted=False)
    assert supervisor.mode == "park"
    supervisor.advance(3.0, planted=False)
    assert supervisor.mode == "settle"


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
    supervisor.lose_plant("")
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


def test_a_park_that_waits_for_the_robot_to_rise_is_not_undone_nor_put_off_for_ever():
    supervisor = reaching()
    supervisor.stop()
    supervisor.advance(4.0, upright=False)
    supervisor.start(PARK)
    supervisor.stop()
    supervisor.fault("heartbeat_lost", "silence")
    supervisor.reset()
    assert "parking" in supervisor.objection(WALK)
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


def test_objections_name_what_is_in_the_way():
    supervisor = Supervisor({})
    assert "passive already" in supervisor.objection(PARK)
    assert supervisor.objection(HOLD) is None
    supervisor = running(WALK)
    assert "topple" in supervisor.objection(HOLD)
    supervisor.fault("battery_low", "14%")
    assert "battery_low is latched (14%)" in supervisor.objection(WALK)
    assert supervisor.objection(PARK) is None
    supervisor.reset()
    assert supervisor.mode == "walk"
    supervisor.start(PARK)
    assert "parking" in supervisor.objection(WALK)
    supervisor.estop()
    assert "e-stop" in supervisor.objection(PARK)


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
