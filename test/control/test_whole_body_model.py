"""The QP's model of the robot, against finite differences and MuJoCo's inverse dynamics."""

import mujoco
import numpy as np
import pinocchio
import pytest

from atlas_control.state_estimator import StateEstimator
from atlas_control.whole_body import control
from atlas_control.whole_body.constraints import FRICTION, EquationsOfMotion
from atlas_control.whole_body.dynamics import BASE, Dynamics
from atlas_control.whole_body.problem import empty_qp, solve
from atlas_control.whole_body.tasks import Goals
from atlas_core.errors import AtlasError
from atlas_core.msgs.topics import FEET
from atlas_core.msgs.types import TORQUE
from atlas_core.robot import Robot
from atlas_sim.model import joint_addresses, robot_spec
from atlas_sim.plant import Plant

STEP = 1e-5  # s


def random_state(robot, dynamics, rng):
    """The arguments of `Dynamics.update`."""
    position, moving = np.zeros(len(robot.joints)), dynamics.body.columns
    position[moving] = rng.uniform(np.maximum(robot.lower, -9), np.minimum(robot.upper, 9))[moving]
    place, turn = rng.normal(size=(2, 3)) * robot.file.floating
    return position, rng.normal(size=len(dynamics.velocity)), place, pinocchio.exp3(turn)


def coasted(dynamics, state, time):
    position, velocity, place, rotation = state
    body, position = dynamics.body, position.copy()
    position[body.columns] += time * velocity[body.velocity_rows]
    base = pinocchio.SE3(rotation, place) * pinocchio.exp6(time * velocity[:6] * dynamics.stands)
    return position, velocity, base.translation, base.rotation


def inverse_dynamics(robot, dynamics, acceleration, wrenches):
    """MuJoCo's forces on the base and the driven joints, for the state that `dynamics` is in."""
    model = robot_spec(robot).compile()
    model.opt.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_CONSTRAINT)
    model.dof_damping[:] = 0
    data, (positions, dofs) = mujoco.MjData(model), joint_addresses(model, dynamics.joints)
    data.qpos[positions], data.qvel[dofs] = dynamics.joint_position, dynamics.joint_velocity
    data.qacc[dofs] = acceleration[dynamics.driven]
    if dynamics.stands:  # MuJoCo has the base's linear motion in the world's axes
        base, linear, spin = dynamics.frames[BASE], dynamics.velocity[:3], dynamics.velocity[3:6]
        data.qpos[:7] = *base.position, *np.roll(pinocchio.Quaternion(base.rotation).coeffs(), 1)
        data.qvel[:6] = *base.rotation @ linear, *spin
        data.qacc[:3] = base.rotation @ (acceleration[:3] + np.cross(spin, linear))
        data.qacc[3:6] = acceleration[3:6]
    mujoco.mj_inverse(model, data)
    forces = data.qfrc_inverse.copy()
    for foot, wrench in zip(FEET, -dynamics.mass * wrenches.reshape(-1, 6), strict=False):
        sole = data.body(robot.target_frames[foot])
        mujoco.mj_applyFT(model, data, wrench[:3], wrench[3:], sole.xpos, sole.id, forces)
    on_base = [*forces[:3] @ base.rotation, *forces[3:6]] if dynamics.stands else []
    return np.array([*on_base, *forces[dofs]])


@pytest.mark.parametrize("configuration", ["biped", "test_stand"])
def test_jacobians_and_drifts_agree_with_finite_differences(configuration):
    robot, rng = Robot(configuration), np.random.default_rng(0)
    dynamics = Dynamics(robot, legs=True)

    def look(state):
        dynamics.update(*state)
        frames = dynamics.frames.values()
        seen = [
            (f.pose, f.jacobian @ dynamics.velocity[dynamics.free], f.drift.copy()) for f in frames
        ]
        if dynamics.stands:
            motion = np.zeros((2, 6))
            motion[:, :3] = dynamics.com_velocity, dynamics.com_drift
            seen.append((pinocchio.SE3(np.eye(3), dynamics.com.copy()), *motion))
        return seen

    for _ in range(10):
        state = random_state(robot, dynamics, rng)
        looks = [look(coasted(dynamics, state, time)) for time in (-STEP, 0.0, STEP)]
        for (start, slow, _), (_, twist, drift), (end, fast, _) in zip(*looks, strict=True):
            turn = pinocchio.log3(end.rotation @ start.rotation.T)
            moved = np.concatenate((end.translation - start.translation, turn))
            np.testing.assert_allclose(twist, moved / (2 * STEP), atol=1e-5)
            np.testing.assert_allclose(drift, (fast - slow) / (2 * STEP), atol=1e-5)


@pytest.mark.parametrize("configuration", ["biped", "test_stand"])
def test_torques_agree_with_mujocos_inverse_dynamics(configuration):
    robot, rng = Robot(configuration), np.random.default_rng(0)
    dynamics = Dynamics(robot, legs=True)
    for _ in range(3):
        dynamics.update(*random_state(robot, dynamics, rng))
        x = rng.normal(0, 3, dynamics.size + 6 * len(dynamics.feet))
        theirs = inverse_dynamics(robot, dynamics, *np.split(x, [dynamics.size]))
        motion = EquationsOfMotion(dynamics)
        motion.add(empty_qp(len(x)), np.zeros(6), 1.0)
        ours = motion.matrix @ x + motion.bias
        np.testing.assert_allclose(ours, theirs, atol=1e-3)


def test_the_solution_obeys_physics_however_hard_a_hand_pulls(biped, monkeypatch):
    solutions = []
    monkeypatch.setattr(control, "solve", lambda qp: solutions.append(solve(qp)) or solutions[-1])
    (state, imu), estimator = Plant(biped).sense(), StateEstimator(biped)
    estimator.update(state, imu)
    solver = control.WholeBodyController(biped, legs=True)
    solver.start(state, estimator, None)
    pulled = Goals({"left_hand": solver.poses()["left_hand"]}, {"left_hand": np.full(6, 100.0)})
    setpoint, dynamics = solver.step(state, pulled), solver._dynamics

    acceleration, wrenches = np.split(solutions[0], [dynamics.size])
    on_base, torques = np.split(inverse_dynamics(biped, dynamics, acceleration, wrenches), [6])
    assert on_base == pytest.approx(np.zeros(6), abs=1e-3)
    assert (np.abs(setpoint[TORQUE] - torques) < biped.friction[solver.columns] + 0.1).all()
    assert 0.89 < (np.abs(torques) / biped.peak_torque[solver.columns]).max() < 0.901
    for fx, fy, fz, tx, ty, _ in wrenches.reshape(2, 6):
        assert max(abs(fx), abs(fy)) < 1.01 * FRICTION * fz
        assert abs(tx) < 0.06 * fz
        assert abs(ty) < 0.14 * fz


def test_a_foot_target_that_is_on_no_foot_is_refused(tmp_path):
    (tmp_path / "robot.yaml").write_text("extends: biped\ntargets: {left_foot: left_palm}\n")
    with pytest.raises(AtlasError, match="'left_palm' is on none of 'feet'"):
        Dynamics(Robot(tmp_path / "robot.yaml"), legs=True)
