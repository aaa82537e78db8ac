"""Pinocchio's model and MuJoCo's come from the same files, and must be the same robot."""

import mujoco
import numpy as np
import pinocchio
import pytest

from atlas_core import CONFIGURATIONS
from atlas_core.robot import Robot
from atlas_core.robot.rigid_body import RigidBody
from atlas_sim.model import joint_addresses, robot_spec


def assert_models_agree(robot):
    model, body = robot_spec(robot).compile(), RigidBody(robot, floating=robot.file.floating)
    data, rng = mujoco.MjData(model), np.random.default_rng(0)
    positions, velocities = joint_addresses(model, robot.joints)
    base = list(range(6 * robot.file.floating))  # with the base upright, their frames coincide
    theirs, ours = [*base, *velocities], [*base, *body.velocity_rows]
    for _ in range(5):
        data.qpos[positions] = pose = rng.uniform(
            np.maximum(robot.lower, -9), np.minimum(robot.upper, 9)
        )
        mujoco.mj_forward(model, data)
        mass = np.empty((model.nv, model.nv))
        for row, unit in zip(mass, np.eye(model.nv), strict=True):
            mujoco.mj_mulM(model, data, row, unit)
        configuration = body.configuration(pose)
        crba = pinocchio.crba(body.model, body.data, configuration)
        gravity = pinocchio.computeGeneralizedGravity(body.model, body.data, configuration)
        np.testing.assert_allclose(
            crba[np.ix_(ours, ours)], mass[np.ix_(theirs, theirs)], atol=1e-6
        )
        np.testing.assert_allclose(gravity[ours], data.qfrc_bias[theirs], atol=1e-6)


@pytest.mark.parametrize("configuration", CONFIGURATIONS)
def test_mass_matrices_and_gravity_torques_agree(configuration):
    assert_models_agree(Robot(configuration))


def test_they_agree_for_an_mjcf_model_too(g1_playground):
    assert_models_agree(Robot(g1_playground / "robot.yaml"))
