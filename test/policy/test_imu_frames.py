"""A policy senses as the IMU that it names would, wherever the robot's own sits."""

import mujoco
import numpy as np
import pytest
from graphs import linear_policy, neck_contract

from atlas_control.state_estimator import StateEstimator
from atlas_core.errors import AtlasError
from atlas_core.robot import Robot
from atlas_policy.policy import Policy
from atlas_sim.plant import Plant

ROBOT = """extends: biped
frames: {{chest: {{link: torso, position: [0.05, 0.02, 0.3], rpy: [0.3, 0, 1.5]}}}}
imu: {{frame: {}}}
noise: {{position: 0, velocity: 0, orientation: 0, gyro: 0}}"""
TERMS = [{"term": name} for name in ("linear_velocity", "angular_velocity", "gravity")]


@pytest.fixture(scope="module", params=["pelvis", "chest"])
def tumbling(request, tmp_path_factory):
    """A robot with its IMU in this frame, whose base and joints are all turned and moving."""
    path = tmp_path_factory.mktemp("imu") / "robot.yaml"
    path.write_text(ROBOT.format(request.param))
    plant, rng = Plant(Robot(path)), np.random.default_rng(0)
    mujoco.mj_integratePos(plant.model, plant.data.qpos, rng.normal(size=plant.model.nv), 0.4)
    plant.data.qvel = rng.normal(size=plant.model.nv)
    mujoco.mj_forward(plant.model, plant.data)
    return plant


@pytest.mark.parametrize("trained", ["pelvis", "chest"])
def test_a_policy_reads_the_imu_that_it_names(trained, tumbling, tmp_path):
    contract = neck_contract(observations=TERMS, imu=trained)
    robot, base = tumbling.robot, tumbling.true_odometry()
    policy = Policy(linear_policy(tmp_path / "p.onnx", np.zeros((9, 2)), contract), robot)
    velocity = base.linear_velocity + np.cross(base.angular_velocity, robot.imu_position)
    policy.step(*tumbling.sense(), velocity @ robot.imu_rotation, (np.zeros(3), 0), reset=True)

    body, twist = tumbling.data.body(trained), np.zeros(6)
    mujoco.mj_objectVelocity(
        tumbling.model, tumbling.data, mujoco.mjtObj.mjOBJ_XBODY, body.id, twist, 1
    )
    assert policy.observation == pytest.approx(
        np.r_[twist[3:], twist[:3], -body.xmat[6:]], abs=1e-4
    )


def test_odometry_is_the_bases_wherever_the_imu_sits(tumbling):
    estimator, truth = StateEstimator(tumbling.robot), tumbling.true_odometry()
    estimator.update(*tumbling.sense())
    odometry = estimator.odometry()
    assert abs(odometry.orientation @ truth.orientation) == pytest.approx(1)
    assert odometry.angular_velocity == pytest.approx(truth.angular_velocity)


def test_an_imu_that_the_robot_has_no_frame_for_is_refused(biped, tmp_path):
    path = linear_policy(tmp_path / "p.onnx", np.zeros((2, 2)), neck_contract(imu="chest"))
    with pytest.raises(AtlasError, match="imu: unknown link 'chest'"):
        Policy(path, biped)
