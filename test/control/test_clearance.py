"""Self-collision distances, against finite differences and against MuJoCo."""

import mujoco
import numpy as np
import pytest

from atlas_control.whole_body.clearance import NEAR, Clearance
from atlas_core.robot import Robot
from atlas_sim.model import joint_addresses, robot_spec


def wandering(robot, steps, stride):
    """Poses along a random walk that covers each joint's range."""
    rng, pose = np.random.default_rng(0), robot.home
    for _ in range(steps):
        pose = np.clip(pose + rng.normal(0, stride, len(pose)), robot.lower, robot.upper)
        yield pose


def measured(clearance, pose):
    clearance.near(pose)  # the hull of one hand is made anew at each call
    return clearance.near(pose)


def test_jacobians_agree_with_finite_differences(biped):
    clearance, checked = Clearance(biped), 0
    fingers = biped.indices(biped.matching(["*_finger_*", "*_thumb_*"]))
    for pose in wandering(biped, 150, 0.3):
        direction = np.random.default_rng(checked).normal(size=len(pose))
        direction[fingers] = 0
        gaps = measured(clearance, pose)
        ahead, behind = (clearance.near(pose + step * direction) for step in (1e-4, -1e-4))
        if np.array_equal(ahead.pairs, gaps.pairs) and np.array_equal(behind.pairs, gaps.pairs):
            slopes, apart = (ahead.distances - behind.distances) / 2e-4, gaps.distances > 0
            np.testing.assert_allclose((gaps.jacobian @ direction)[apart], slopes[apart], atol=0.02)
            checked += apart.sum()
    assert checked > 300


def assert_agrees_with_mujoco(robot):
    model, clearance = robot_spec(robot).compile(), Clearance(robot)
    data, positions = mujoco.MjData(model), joint_addresses(model, robot.joints)[0]
    solid = {
        link: np.flatnonzero((model.geom_bodyid == model.body(link).id) & (model.geom_contype > 0))
        for link in {name for pair in clearance.names for name in pair if " " not in name}
    }
    fingers = {link: hand for hand in robot.file.hands for link in robot.urdf.links
               if hand in robot.urdf.links_above(link)}  # fmt: skip
    compared = touches = 0
    for step, pose in enumerate(wandering(robot, 600, 0.15)):
        data.qpos[positions] = pose
        mujoco.mj_fwdPosition(model, data)
        gaps = measured(clearance, pose)
        ours = {
            frozenset(clearance.names[p]): d
            for p, d in zip(gaps.pairs, gaps.distances, strict=True)
        }
        for first, second in clearance.names if step % 3 == 0 else ():
            if first in solid and second in solid:
                theirs = mujoco.mj_geomDistance(model, data, *solid[first], *solid[second], 1, None)
                if 0 < theirs < NEAR - 1e-3:
                    assert ours[frozenset((first, second))] == pytest.approx(theirs, abs=1e-3)
                    compared += 1
        for contact in data.contact:
            links = [model.body(body).name for body in model.geom_bodyid[contact.geom]]
            if len({fingers.get(link, link) for link in links}) == 2:  # not within one hand
                names = [f"fingers of {fingers[n]}" if n in fingers else n for n in links]
                assert ours[frozenset(names)] < 0.005
                touches += 1
    assert compared > 300
    assert touches > 100


@pytest.mark.parametrize("configuration", ["biped", "test_stand"])
def test_distances_are_mujocos_and_no_contact_is_missed(configuration):
    assert_agrees_with_mujoco(Robot(configuration))


def test_a_model_of_meshes_gets_shapes_too(outside_data, tmp_path):
    model = outside_data / "robots" / "g1" / "g1_29dof_rev_1_0.urdf"
    (tmp_path / "g1.yaml").write_text(f"extends: unitree_g1\nmodel: {model}\n")
    robot = Robot(tmp_path / "g1.yaml")
    clearance = Clearance(robot)
    assert (clearance.near(robot.home).distances >= 0).all()
    crossed = robot.posed({"left_hip_roll_joint": -0.3, "right_hip_roll_joint": 0.3}, robot.home)
    assert clearance.near(crossed).distances.min() < 0


@pytest.mark.parametrize("shape", ["capsule", "ellipsoid"])
def test_the_broad_phase_keeps_every_near_pair_whatever_the_shapes(tmp_path, shape):
    (tmp_path / "robot.yaml").write_text(f"extends: biped\nsurfaces: {{'*': {{shape: {shape}}}}}\n")
    robot = Robot(tmp_path / "robot.yaml")
    clearance = Clearance(robot)
    for pose in wandering(robot, 30, 0.4):
        near, every = measured(clearance, pose), clearance.near(pose, np.inf)
        np.testing.assert_array_equal(near.pairs, every.pairs[every.distances < NEAR])
