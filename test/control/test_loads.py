"""What the supervisor does while a behavior bears a load."""

import pytest

from atlas_control.aborts import abort_met
from atlas_control.catalogue import catalogue
from atlas_control.faults import BLIND, FAULTS, Reaction
from atlas_control.supervisor import Supervisor
from atlas_core.behavior import Abort, Behavior, WayOut
from atlas_core.errors import AtlasError
from atlas_core.files import parse
from atlas_core.msgs.types import JointState
from atlas_stack.lockstep import Lockstep

WALK = Behavior(version=1, name="walk", balances=True)
HAUL = Behavior(version=1, name="haul", way_out=WayOut(rewind=5), successor="walk")
HUG = Behavior(version=1, name="hug", way_out=WayOut(rewind=5, needs_support=True))
BEHAVIORS = catalogue([WALK, HAUL, HUG], WALK)


def carrying(seconds=8.0, behavior=HAUL):
    supervisor = Supervisor(BEHAVIORS)
    supervisor.start(behavior)
    supervisor.balancing = True
    supervisor.advance(seconds)
    return supervisor


def test_set_down_plays_the_lift_backwards_and_starts_the_successor():
    supervisor = carrying()
    assert (supervisor.clock.elapsed(8.0), supervisor.clock.direction(8.0)) == (5, 0)
    supervisor.start(BEHAVIORS["set_down"])
    assert supervisor.advance(12.0) is None
    assert (supervisor.mode, supervisor.clock.elapsed(12.0)) == ("set_down", 1)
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
    assert (supervisor.committed is HAUL) == (fault.reaction == Reaction.REFUSE)


@pytest.mark.parametrize("name", FAULTS)
def test_a_load_that_needs_a_support_is_kept_at_each_fault_that_lets_the_robot_stand(name):
    supervisor, usual = carrying(behavior=HUG), carrying()
    for each in (supervisor, usual):
        each.fault(name, "a cause")
    pauses = FAULTS[name].reaction == Reaction.BALANCE
    assert supervisor.clock.is_paused == pauses
    assert supervisor.mode == ("hug" if pauses or usual.mode == "haul" else usual.mode)
    assert not (pauses and supervisor.refusal(BEHAVIORS["set_down"]))


@pytest.mark.parametrize(
    ("seconds", "then", "mode"),
    [
        (2, lambda _: None, "set_down"),  # the support is still there
        (8, lambda _: None, "hug"),
        (8, lambda supervisor: supervisor.start(BEHAVIORS["set_down"]), "set_down"),
        (8, lambda supervisor: supervisor.start(BEHAVIORS["park"]), "set_down"),
        (8, lambda supervisor: supervisor.give_up("too hot", "load"), "set_down"),
    ],
)
def test_a_stop_keeps_such_a_load_until_something_else_ends_the_carry(seconds, then, mode):
    supervisor = carrying(seconds, HUG)
    supervisor.stop()
    then(supervisor)
    assert (supervisor.mode, supervisor.clock.takes_commands) == (mode, False)


def paused(fault):
    supervisor = carrying(behavior=HUG)
    supervisor.fault(fault, "a cause")
    supervisor.stop()
    return supervisor


@pytest.mark.parametrize(
    ("fault", "advice"),
    [
        ("battery_low", None),
        ("heartbeat_lost", "reset, and then start hug to go on"),
        ("policy_lost", "bring the load's support to it"),
    ],
)
def test_a_paused_robot_goes_on_or_says_what_it_needs(fault, advice):
    refusal = paused(fault).refusal(HUG)
    assert advice in refusal if advice else refusal is None


def test_starting_it_again_ends_the_pause_and_not_the_carry():
    (supervisor := paused("battery_low")).start(HUG)
    assert (supervisor.clock.takes_commands, supervisor.clock.elapsed(8.0)) == (True, 5)


@pytest.mark.parametrize(
    ("then", "news"),
    [
        (lambda supervisor: supervisor.give_up("too hot", "load"), "failed: too hot"),
        (lambda supervisor: supervisor.fault("fall", "tilted"), "failed: fall: tilted"),
    ],
)
def test_what_ends_a_pause_is_reported(then, news):
    then(supervisor := paused("battery_low"))
    assert (supervisor.news[-1].name, supervisor.news[-1].message) == ("hug", news)


def test_a_fault_that_lasts_does_not_fail_the_set_down_that_follows_it():
    supervisor = paused("heartbeat_lost")
    clock = supervisor.clock
    supervisor.fault("heartbeat_lost", "a cause")
    assert supervisor.clock is clock  # or it would be published at every tick
    supervisor.start(BEHAVIORS["set_down"])
    supervisor.fault("heartbeat_lost", "a cause")
    supervisor.advance(13.0)
    assert (supervisor.news[-1].name, supervisor.news[-1].message) == ("set_down", "succeeded")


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
    supervisor.give_up("a reason", "load", is_safe=is_lost)
    assert (supervisor.mode, supervisor.news[-1].message) == (mode, "failed: a reason")


@pytest.mark.parametrize(
    ("elapsed", "knee", "elbow", "is_met"),
    [(2, 1.1, -1.1, True), (2, 0.9, -1.1, False), (2, 1.1, -0.9, False), (4, 1.1, -1.1, False)],
)
def test_an_abort_needs_its_time_and_all_its_joints(biped, elapsed, knee, elbow, is_met):
    abort = Abort(reason="sunk", above={"left_knee": 1}, below={"left_elbow": -1}, during=(1, 3))
    position = biped.posed({"left_knee": knee, "left_elbow": elbow}, biped.home)
    state = JointState(0.0, biped.joints, position, 0 * position, 0 * position)
    assert (abort_met([abort], biped, state, elapsed) is abort) == is_met


def test_a_policy_node_that_comes_late_has_the_controllers_time(biped_stack):
    run = Lockstep(biped_stack)
    run.start("balance")
    run.run(0.3)
    run.start("fridge")
    run.run(0.8)
    run.restart("standby")
    run.run(0.03)
    own, late = (biped_stack.loaded[source] for source in ("policy", "standby"))
    times = [
        next(each for each in loaded if each.behavior.way_out).policy.observation[0]
        for loaded in (own, late)
    ]
    assert times == pytest.approx([0.81, 0.81], abs=0.03)


def test_a_carrying_behavior_cannot_be_a_standby():
    with pytest.raises(AtlasError, match="takes no balances"):
        parse(Behavior, HAUL.model_dump() | {"balances": True}, "haul.yaml")
