"""An observation's mirror image comes from its terms."""

import pytest
from graphs import neck_contract

from atlas_core.errors import AtlasError
from atlas_learn.rl.symmetry import observation_mirror
from atlas_policy.contract import Contract
from atlas_policy.observations import ObservationBuilder
from atlas_policy.terms import TERMS, Mirror, mirrored
from atlas_sim.model import robot_spec

HIPS = ["left_hip_roll", "right_hip_roll", "left_hip_pitch", "right_hip_pitch"]
SWAPPED = Mirror((1, 0, 3, 2), (-1, -1, 1, 1))


@pytest.fixture(scope="module")
def mirror_of(biped):
    model = robot_spec(biped).compile()

    def mirror(**observation):
        contract = neck_contract(observations=[observation], watched=dict.fromkeys(HIPS, 0))
        return observation_mirror(model, Contract(**contract), history=True)

    return mirror


@pytest.mark.parametrize("term", ["joint_position", "joint_angle", "joint_torque"])
def test_joints_trade_places_and_all_but_pitches_change_sign(mirror_of, term):
    assert mirror_of(term=term, joints=HIPS) == SWAPPED


def test_an_acceleration_changes_sign_sideways(mirror_of):
    assert mirror_of(term="acceleration") == Mirror((0, 1, 2), (1, -1, 1))


@pytest.mark.parametrize("term", [name for name in TERMS if hasattr(TERMS[name], "mirror")])
def test_a_mirror_is_as_wide_as_its_term(biped, mirror_of, term):
    observation = {"term": term, "history": 2, "period": 0.7, "radius": 0.1}
    observer = ObservationBuilder(
        Contract(**neck_contract(observations=[observation])), biped, biped.joints
    )
    assert sorted(mirror_of(**observation).source) == list(range(observer.width))


def test_a_new_term_brings_its_own_mirror(mirror_of, monkeypatch):
    monkeypatch.setitem(TERMS, "new", mirrored(lambda joints: joints)(lambda _: None))
    assert mirror_of(term="new", joints=HIPS) == SWAPPED


def test_a_term_that_does_not_say_how_it_mirrors_is_named(mirror_of, monkeypatch):
    monkeypatch.setitem(TERMS, "new", lambda _: None)
    with pytest.raises(AtlasError, match="'new' does not say how it mirrors"):
        mirror_of(term="new")
