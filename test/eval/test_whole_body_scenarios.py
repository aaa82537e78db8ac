"""The judges of whole-body control: that they see what is wrong, and that their poses are fair."""

import mujoco
import numpy as np
import pytest

from atlas_core.errors import AtlasError
from atlas_eval.balanced_poses import HEIGHTS, BalancedPoses
from atlas_eval.evaluation import trial_for
from atlas_eval.trial import EvalRequest
from atlas_sim.ground_truth import GroundTruth
from atlas_sim.model import joint_addresses
from atlas_sim.perturbations import randomize_masses
from atlas_sim.plant import Plant
from atlas_stack.options import Options


def outcome(name, robot="", **changes):
    request = EvalRequest(name, Options(robot=robot), tuple(changes.items()))
    return trial_for(request).run(0, 0)


@pytest.mark.parametrize(
    ("angles", "drop", "failure"),
    [
        ({}, 0.0, None),
        ({"left_finger_*": -1.7}, 0.0, None),
        ({"left_shoulder_roll": -0.3}, 0.0, "self-collision"),
        ({}, 0.3, "fell on its"),
    ],
)
def test_the_truth_sees_collisions_and_falls_but_lets_fingers_meet(angles, drop, failure, biped):
    plant = Plant(biped)
    plant.data.qpos[joint_addresses(plant.model, biped.joints)[0]] = biped.posed(angles, biped.home)
    plant.data.qpos[2] -= drop
    mujoco.mj_fwdPosition(plant.model, plant.data)
    seen = GroundTruth(plant).fall_or_collision()
    assert seen.startswith(failure) if failure else seen is None


def test_each_mass_is_off_by_at_most_the_error_and_the_whole_by_much_of_it(biped):
    true, rng = Plant(biped).model.body_mass, np.random.default_rng(0)
    plants = [Plant(biped, edit_spec=randomize_masses(biped, 0.1, rng)) for _ in range(5)]
    masses = np.array([plant.model.body_mass for plant in plants])
    assert np.abs(masses[:, true > 0] / true[true > 0] - 1).max() == pytest.approx(0.1)
    assert np.abs(masses.sum(axis=1) / true.sum() - 1).max() > 0.05


@pytest.mark.parametrize("kind", HEIGHTS)
def test_a_pose_of_each_kind_has_a_hand_at_its_height(kind, biped):
    hands = BalancedPoses(GroundTruth(Plant(biped))).sample(kind, np.random.default_rng(0)).values()
    low, high = HEIGHTS[kind]
    there = [hand for hand in hands if low - 0.002 <= hand.position[2] <= high + 0.002]
    assert there
    assert kind != "legs" or min(abs(hand.position[1]) for hand in there) < 0.005


@pytest.mark.parametrize(
    ("name", "robot", "changes", "failure"),
    [
        ("reach", "test_stand", {"patience": "0.2"}, "missed 4 of 4"),
        ("reach", "test_stand", {"patience": "0.001"}, "missed 4 of 4"),
        ("step", "", {"step_time": "0.1"}, "did not leave the floor"),
        ("push", "", {"shove": "400"}, ", after "),
    ],
)
def test_a_robot_that_cannot_do_it_fails(name, robot, changes, failure):
    assert failure in outcome(name, robot, **changes).failure


@pytest.mark.parametrize(
    ("name", "robot", "changes"),
    [
        ("reach", "", {"patience": "12"}),
        ("random_targets", "test_stand", {"targets": "12", "patience": "12"}),
        ("push", "", {}),
    ],
)
def test_the_robot_passes_a_trial(name, robot, changes):
    assert outcome(name, robot, **changes).failure is None


def test_a_robot_without_feet_is_refused_a_trial_of_them():
    with pytest.raises(AtlasError, match="left_foot, right_foot under 'targets'"):
        outcome("step", "test_stand")


def test_a_robot_without_whole_body_control_is_refused_a_trial_of_it():
    with pytest.raises(AtlasError, match="reach needs the behavior whole_body"):
        outcome("reach", "wheeled")
