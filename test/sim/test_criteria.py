"""The measures are shown made-up trials, whose figures can be worked out by hand."""

import numpy as np
import pytest
from pydantic import TypeAdapter, ValidationError

from atlas_core.rotations import rotate_about_z
from atlas_sim.criteria import Criteria, TrialSample, measured, unmet

FEET, HANDS = ["left_foot", "right_foot"], ["left_palm", "right_palm"]
criteria = TypeAdapter(Criteria).validate_python


def trial(yaw=0.0, pitch=0.0, floor=lambda time: FEET, travel=(0, 0), facing=0.0):
    """In 2 s it turns and pitches evenly by these degrees, and travels these metres."""
    samples = []
    for time in np.arange(101) / 50:
        half = np.radians(pitch) * time / 4
        heading = np.array(np.radians(facing + yaw * time / 2))
        orientation = rotate_about_z(np.array([np.cos(half), 0, np.sin(half), 0]), heading)
        place, speed = np.r_[np.array(travel) * time / 2, 1], np.hypot(*travel) / 2
        links, down = {"torso": orientation}, frozenset(floor(time))
        samples.append(TrialSample(time, place, speed, 1.0, orientation, links, down, 0.1))
    return samples


def hop(time):
    return [] if 0.5 <= time <= 1.5 else FEET


@pytest.mark.parametrize(
    ("name", "links", "samples", "figure"),
    [
        ("leftward", [], trial(travel=(-1.2, 0.3), facing=90), 1.2),
        ("forward", [], trial(travel=(-1.2, 0.3), facing=90), 0.3),
        ("speed", [], trial(travel=(3, 4)), 2.5),
        ("slip", [], trial(), 0.2),
        ("swivel", ["torso"], trial(yaw=-30, facing=-170), 30),
        ("turn_to_landing", ["torso"], trial(yaw=480, floor=hop), 360),
        ("turn_in_flight", ["torso"], trial(yaw=-480, floor=hop), -240),
        ("turn_in_flight", ["torso"], trial(yaw=480), 0),
        ("turn_to_landing", ["torso"], trial(yaw=360), np.nan),
        ("flip", [], trial(pitch=-360, facing=120), 360),
        ("flip_in_flight", [], trial(pitch=360, floor=hop), -180),
        ("time_off", FEET, trial(floor=hop), 1.0),
        ("time_on_others", FEET, trial(floor=lambda t: FEET + HANDS * int(t > 1.5)), 0.5),
        ("time_inverted_on", HANDS, trial(pitch=360, floor=lambda _: HANDS), 0.48),
        ("time_inverted_on", HANDS, trial(pitch=360, floor=lambda _: [*HANDS, "head"]), 0),
        ("time_inverted_on", HANDS, trial(pitch=360, floor=lambda _: []), 0),
        ("time_to_stand", FEET, trial(floor=lambda t: FEET if t > 1.19 else HANDS), 1.2),
        ("time_to_stand", FEET, trial(pitch=40), np.inf),
        ("time_to_stand", FEET, trial(travel=(1, 0)), np.inf),
    ],
)
def test_a_measure(name, links, samples, figure):
    found = measured(criteria({name: {"min": 0, "links": links}}), samples)
    assert found[name] == pytest.approx([figure], abs=0.025, nan_ok=True)


@pytest.mark.parametrize(
    ("criterion", "failure"),
    [
        ({"min": 1.9, "max": 2.1}, None),
        ({"min": 1.9, "until": 1.5}, "forward is 1.5 m, and must be at least 1.9"),
        ({"max": 0.4, "since": 1.5}, "forward is 0.5 m, and must be at most 0.4"),
        ({"max": 9, "since": 3}, "was not measured"),
    ],
)
def test_the_verdict(criterion, failure):
    found = unmet(criteria({"forward": criterion}), trial(travel=(2, 0)))
    assert failure in found if failure else found is None


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"flips": {"min": 1}}, "did you mean 'flip'"),
        ({"flip": {}}, "a min, a max or both"),
        ({"flip": {"min": 2, "max": 1}}, "min is above max"),
        ({"flip": {"min": 2, "since": 2, "until": 1}}, "after since"),
        ({"flip": {"min": 2, "links": FEET}}, "takes no links"),
        ({"swivel": {"max": 2}}, "needs links"),
    ],
)
def test_a_criterion_that_decides_nothing_is_refused(given, message):
    with pytest.raises(ValidationError, match=message):
        criteria(given)
