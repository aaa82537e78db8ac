"""Training meets the motors that a robot file describes."""

from pathlib import Path

import numpy as np
import pytest
import torch

from atlas_core.robot import Robot
from atlas_learn.envs.batch_plant import BatchPlant
from atlas_learn.envs.domain_randomization import DomainRandomization
from atlas_learn.envs.physics.backend import Backend
from atlas_learn.envs.training_model import ModelConfig
from atlas_sim.plant import Plant

WORN = Path(__file__).resolve().parents[2] / "examples/worn_motors/robot.yaml"
SCALES = [name for name in DomainRandomization.model_fields if name.endswith("scale")]
EXACT = DomainRandomization(
    **dict.fromkeys(SCALES, (1, 1)), mass_shift=(0, 0), latency=(0.012, 0.012)
)
WHEELS = ["left_wheel", "right_wheel"]


def spun_in_training(robot, speed, steps):
    """A wheel's speed after each step, while the robot falls from high up."""
    cut = ModelConfig(WHEELS, robot.home, robot.file.feet)
    plant = BatchPlant(robot, cut, EXACT, 1, Backend.choose("cpu", 1), 0)
    start = torch.tensor([[0, 0, 50.0, 1, 0, 0, 0, 0, 0]])
    plant.reset(plant.batch.all_rows(), start, torch.zeros(1, 8), torch.zeros(1, 2))
    speeds = []
    for _ in range(steps):
        plant.step(torch.tensor([[speed, speed]]))
        speeds.append(float(plant.velocity[0, 0]))
    return speeds


@pytest.mark.parametrize("speed", [3.0, 12.0, 26.0])
def test_a_wheel_settles_at_the_speed_that_it_has_in_the_full_plant(speed, monkeypatch):
    monkeypatch.setattr("atlas_learn.envs.domain_randomization.FRICTION_SCALE", (1, 1))
    robot = Robot(WORN)
    full = Plant(robot, edit_spec=lambda spec: spec.delete(spec.geom("floor")))
    setpoint, wheels = full.holding_home(), robot.indices(WHEELS)
    setpoint[1, wheels] = speed
    for _ in range(200):
        full.step(setpoint)
    assert spun_in_training(robot, speed, 20)[-1] == pytest.approx(
        full.velocity[wheels[0]], abs=0.01
    )


@pytest.mark.parametrize(("latency", "idle_steps"), [(0.002, 0), (0.012, 1), (0.035, 2)])
def test_slow_drives_add_their_delay_even_beyond_a_period(tmp_path, latency, idle_steps):
    (tmp_path / "slow.yaml").write_text(f"extends: wheeled\nlatency: {latency}")
    speeds = spun_in_training(Robot(tmp_path / "slow.yaml"), 5.0, 4)
    assert (np.abs(speeds) < 0.01).sum() == idle_steps
