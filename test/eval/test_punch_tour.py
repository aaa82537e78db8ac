"""The punch tour's protocol, with the built-in walker in place of a G1's."""

from itertools import islice

import numpy as np
import pytest

from atlas_core.errors import AtlasError
from atlas_eval.evaluation import trial_for
from atlas_eval.scenarios.punch_tour import WanderingArms, punch_force
from atlas_eval.trial import EvalRequest
from atlas_sim.body_plan import BodyPlan
from atlas_stack.options import Options


def tour(**settings):
    return trial_for(EvalRequest("punch_tour", Options(), tuple(settings.items()))).run(0, 0)


def test_the_shipped_walker_reaches_a_waypoint_and_a_hard_punch_fells_it():
    gentle, hard = tour(waypoints="1"), tour(waypoints="1", force="30000")
    assert (gentle.failure, gentle.metrics["survival"]) == (None, pytest.approx(5))
    assert gentle.metrics["waypoint_error"] < 0.25
    assert hard.failure.startswith("fell")
    assert 0.1 < hard.metrics["survival"] < 5


def test_it_refuses_a_policy_that_does_not_walk():
    with pytest.raises(AtlasError, match="a policy that walks"):
        tour(policy="backflip")


@pytest.mark.parametrize(("time", "ceiling"), [(0, 500 / 3), (30, 1000 / 3), (85, 500)])
def test_punches_grow_for_a_minute(time, ceiling):
    rng = np.random.default_rng(0)
    forces = np.linalg.norm([punch_force(time, 500, rng) for _ in range(300)], axis=1)
    assert (forces.min(), forces.max()) == pytest.approx((ceiling / 2, ceiling), rel=0.03)


def test_the_arms_wander_in_mirror_image_with_the_hands_in_front(biped):
    plan, pose = BodyPlan(biped), biped.home.copy()
    arms, reaches = WanderingArms(plan), []
    for goal in islice(arms.targets(np.random.default_rng(0)), 24, 1000, 25):
        pose[arms.joints] = goal
        data = plan.posed(pose)
        left, right = (data.body(hand).xpos for hand in biped.file.hands)
        assert left == pytest.approx(right * [1, -1, 1], abs=1e-6)
        reaches.append(left[0] - plan.data.body(biped.file.hands[0]).xpos[0])
    assert min(reaches) >= 0
    assert max(reaches) > 0.15
