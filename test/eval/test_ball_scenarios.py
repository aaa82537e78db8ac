"""Scripted trackers throw and catch, and the judges fail a robot that cannot."""

import pytest

from atlas_eval.evaluation import trial_for
from atlas_eval.trial import EvalRequest
from atlas_stack.options import Options


def failure(name, **changes):
    """In this trial of `catch`, the forearm starts beside the torso and is flung along it."""
    return trial_for(EvalRequest(name, Options(), tuple(changes.items()))).run(0, 1).failure


@pytest.mark.parametrize("name", ["throw", "catch"])
def test_the_biped_passes_a_trial(name):
    assert failure(name) is None


def test_at_the_default_speed_limit_a_throw_falls_short():
    assert "the ball came down" in failure("throw", speed_limit="1")


def test_an_operator_who_sees_the_ball_too_late_drops_it():
    assert "touched something other than a hand" in failure("catch", delay="0.7")
