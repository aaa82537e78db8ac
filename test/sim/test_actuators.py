"""The drives of the MuJoCo model: torque against speed, heat and dry friction."""

import mujoco
import numpy as np
import pytest
from statics import load_robot

from atlas_core.robot import RATED_AMBIENT
from atlas_sim.model import KD_COLUMN, KP_COLUMN, joint_addresses, robot_spec


class Bench:
    """Every drive of the biped under pure torque control, with no weight, contact or end stop."""

    def __init__(self, integrator):
        self.robot = load_robot("biped")
        self.model = robot_spec(self.robot).compile()
        self.model.opt.integrator = getattr(mujoco.mjtIntegrator, f"mjINT_{integrator.upper()}")
        self.model.actuator_gainprm[:, [KP_COLUMN, KD_COLUMN]] = 0
        off = mujoco.mjtDisableBit
        self.model.opt.disableflags = (
            int(off.mjDSBL_GRAVITY) | int(off.mjDSBL_CONTACT) | int(off.mjDSBL_LIMIT)
        )
        self.data = mujoco.MjData(self.model)
        self.dofs = joint_addresses(self.model, self.robot.joints)[1]
        self.torque = self.data.ctrl[2::3]

    def stall(self, share, seconds):
        """Temperatures (°C) after that long at a share of peak torque, with the rotors locked."""
        self.model.dof_armature[:] = 1e12
        self.model.opt.timestep = 0.25  # s; nothing moves, and heat is slow
        self.torque[:] = share * self.robot.peak_torque
        mujoco.mj_step(self.model, self.data, round(seconds / self.model.opt.timestep))
        return RATED_AMBIENT + self.data.act


@pytest.fixture(params=["implicitfast", "discrete"])  # the second is for scenes with elasticity
def bench(request):
    return Bench(request.param)


@pytest.mark.parametrize("direction", [1, -1])
def test_peak_torque_holds_to_the_corner_and_then_falls_linearly(bench, direction):
    peak = direction * bench.robot.peak_torque
    bench.torque[:] = 10 * peak
    # Shares of no-load speed and of peak torque. At a negative speed the drive is braking.
    for speed, torque in [(-1, 1), (0, 1), (0.3, 1), (0.6, 1), (0.7, 0.75), (0.9, 0.25), (1, 0)]:
        bench.data.qvel[bench.dofs] = direction * speed * bench.robot.no_load_speed
        mujoco.mj_forward(bench.model, bench.data)
        assert bench.data.actuator_force / peak == pytest.approx(torque, abs=1e-6), speed


def test_a_torque_within_the_limits_is_delivered_at_any_speed(bench):
    bench.torque[:] = 0.2 * bench.robot.peak_torque
    for speed in (-0.9, 0, 0.9):
        bench.data.qvel[bench.dofs] = speed * bench.robot.no_load_speed
        mujoco.mj_forward(bench.model, bench.data)
        assert bench.data.actuator_force == pytest.approx(bench.torque), speed


def test_continuous_torque_settles_at_the_greatest_temperature(bench):
    temperature = bench.stall(0.4, 7 * bench.robot.thermal_time.max())
    assert temperature == pytest.approx(bench.robot.max_temperature, abs=0.2)


def test_peak_torque_overheats_within_half_a_minute(bench):
    assert np.all(bench.stall(1.0, 5) < bench.robot.max_temperature)
    assert np.all(bench.stall(1.0, 25) > bench.robot.max_temperature)


def test_a_resting_drive_cools_at_its_thermal_time(bench):
    rise = bench.stall(1.0, 5) - RATED_AMBIENT
    left = bench.stall(0.0, 60) - RATED_AMBIENT
    assert left / rise == pytest.approx(np.exp(-60 / bench.robot.thermal_time), rel=0.01)


@pytest.mark.parametrize("joint", ["left_shoulder_yaw", "neck_yaw", "left_finger_a_tip"])
@pytest.mark.parametrize("speed", [-2.0, 1.0, 4.0])
def test_dry_friction_takes_the_same_torque_at_any_speed(bench, joint, speed):
    (i,) = bench.robot.indices([joint])
    assert bench.robot.friction[i] > 0
    bench.model.dof_armature[np.arange(bench.model.nv) != bench.dofs[i]] = 1e12  # lock the others
    bench.data.qvel[bench.dofs[i]] = speed
    bench.torque[i] = np.sign(speed) * bench.robot.friction[i] + speed * bench.robot.damping[i]
    mujoco.mj_step(bench.model, bench.data, 100)
    assert bench.data.qvel[bench.dofs[i]] == pytest.approx(speed, rel=0.01)
