"""What the supervisor does while a behavior bears a load."""

import pytest

from atlas_control.catalogue import catalogue
from atlas_control.faults import BLIND, FAULTS, Reaction
from atlas_control.supervisor import Supervisor
from atlas_core.behavior import Behavior, Load
from atlas_core.errors import AtlasError
from atlas_core.files import parse

WALK = Behavior(version=1, name="walk", balances=True)
LOAD = Load(lift_time=5, empty_at={"elbow": 1})
HAUL = Behavior(version=1, name="haul", load=LOAD, successor="walk")
BEHAVIORS = catalogue([WALK, HAUL], WALK)


def carrying(seconds=8.0):
    supervisor = Supervisor(BEHAVIORS)
    supervisor.start(HAUL)
    supervisor.balancing = True
    supervisor.advance(seconds)
    return supervisor


def test_set_down_plays_the_lift_backwards_and_starts_the_successor():
    supervisor = carrying()
    assert supervisor.lift.phase(8.0) == (5, 0)
    supervisor.start(BEHAVIORS["set_down"])
    assert supervisor.advance(12.0) is None
    assert (supervisor.mode, supervisor.lift.phase(12.0)) == ("set_down", (1, -1))
    assert supervisor.advance(13.0) is WALK
    assert (supervisor.news[-1].name, supervisor.news[-1].message) == ("set_down", "succeeded")


def test_a_stop_turns_a_lift_back_from_where_it_is_and_starts_nothing():
    supervisor = carrying(2.0)
    supervisor.stop()
    supervisor.advance(3.9)
    assert supervisor.mode == "set_down"
    assert supervisor.advance(4.0) is None
    assert supervisor.mode == "balance"


@pytest.mark.parametrize("name", FAULTS)
def test_each_fault_sets_the_load_down_first_if_a_policy_can(name):
    supervisor, fault = carrying(), FAULTS[name]
    supervisor.fault(name, "a cause")
    at_once = supervisor.mode
    supervisor.advance(13.0)
    expected = {
        Reaction.REFUSE: ("haul", "haul"),
        Reaction.BALANCE: ("set_down", "balance"),
        Reaction.SETTLE: ("set_down", "park"),
        Reaction.DAMP: ("passive", "passive"),
        Reaction.ESTOP: ("estop", "estop"),
    }[fault.reaction]
    is_blind = fault.distrusts == BLIND
    assert (at_once, supervisor.mode) == (("settle", "passive") if is_blind else expected)
    assert (supervisor.carrying is HAUL) == (fault.reaction == Reaction.REFUSE)


def test_only_set_down_and_park_can_start_under_load_even_after_a_fault():
    supervisor = carrying()
    assert "start set_down first" in supervisor.refusal(WALK)
    supervisor.fault("battery_low", "14%")
    allowed = [name for name, each in BEHAVIORS.items() if not supervisor.refusal(each)]
    assert allowed == ["set_down", "park"]
    assert "lifted nothing" in Supervisor(BEHAVIORS).refusal(BEHAVIORS["set_down"])


def test_nothing_starts_while_the_load_is_being_set_down():
    supervisor = carrying()
    supervisor.stop()
    assert "setting its load down" in supervisor.refusal(HAUL)


@pytest.mark.parametrize(("is_lost", "mode"), [(True, "balance"), (False, "set_down")])
def test_a_load_that_is_given_up_is_set_down_unless_it_is_lost(is_lost, mode):
    supervisor = carrying()
    supervisor.give_up_load("a reason", is_lost=is_lost)
    assert (supervisor.mode, supervisor.news[-1].message) == (mode, "failed: a reason")


def test_a_carrying_behavior_cannot_be_a_standby():
    with pytest.raises(AtlasError, match="takes no balances"):
        parse(Behavior, HAUL.model_dump() | {"balances": True}, "haul.yaml")
