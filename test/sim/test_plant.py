import numpy as np
import pytest

from atlas_core.msgs.types import KP, TORQUE
from atlas_core.robot import Robot
from atlas_core.robot.file import BUILT_IN
from atlas_sim.plant import Plant


def test_a_whole_command_arrives_after_the_latency(tmp_path):
    (path := tmp_path / "slow.yaml").write_text(
        f"extends: {BUILT_IN / 'test_stand.yaml'}\nlatency: 0.01"
    )
    plant = Plant(Robot(path))
    neck = plant.robot.joints.index("neck_yaw")
    setpoint = plant.holding_home()
    setpoint[[TORQUE, KP], neck] = 20, 0
    torques = []
    for _ in range(6):
        plant.step(setpoint)
        torques.append(plant.data.actuator_force[neck])
    assert torques == pytest.approx([0] * 5 + [20], abs=0.1)


def test_sensors_have_the_noise_of_the_robot_file(biped):
    plant = Plant(biped)
    states, imus = zip(*(plant.sense() for _ in range(500)), strict=True)
    noise = biped.file.noise
    assert np.std([s.position - biped.home for s in states]) == pytest.approx(
        noise.position, rel=0.1
    )
    assert np.std([s.velocity for s in states]) == pytest.approx(noise.velocity, rel=0.1)
    assert np.std([s.angular_velocity for s in imus]) == pytest.approx(noise.gyro, rel=0.1)


def test_the_support_holds_until_released_and_a_reset_restores_it(biped):
    plant, heights = Plant(biped), []
    limp = plant.holding_home()
    limp[KP] = 0
    for act in (lambda: None, plant.release, plant.reset):
        act()
        for _ in range(750):
            plant.step(limp)
        heights.append(plant.true_odometry().position[2])
    assert heights[1] < 0.5
    assert heights[::2] == pytest.approx([0.954] * 2, abs=0.005)
    assert plant.time == pytest.approx(4.5)
