"""The endurance trial: a hard course to drive for long, and what it does to the drives."""

from collections.abc import Iterator
from itertools import count
from pathlib import Path

import numpy as np
from pydantic import Field, NonNegativeFloat

from atlas_core.arrays import Floats
from atlas_core.files import Record
from atlas_sim.ground_truth import GroundTruth
from atlas_sim.walk_trial import CommandRanges

LEG_TIME = 4.0  # s for which each command holds
CELLS = 10  # along the speed and the torque of a drive, each way, by which coverage is counted


class EnduranceSettings(Record):
    """What `atlas eval --set` can change."""

    minutes: float = Field(default=30.0, gt=0, le=240)
    payload: NonNegativeFloat = 5.0  # kg, shared between the hands
    crouch: NonNegativeFloat = 0.3  # m below standing height
    report: Path | None = None  # a .png of the first trial


def hard_course(ranges: CommandRanges, rng: np.random.Generator) -> Iterator[Floats]:
    """Back and forth at over 70% of full speed, turning as tightly as the ranges allows."""
    for leg in count():
        speed = rng.uniform(0.7, 1) * (ranges.slowest, ranges.fastest)[leg % 2][0]
        tightest = min(ranges.fastest[2], ranges.max_sideways / abs(speed))
        yield np.array([speed, 0, rng.choice([-1, 0, 1]) * tightest])


class Gauges:
    """A row for each look at the plant, and a column for each joint."""

    def __init__(self, truth: GroundTruth) -> None:
        self.robot, self._truth, self._rows = truth.robot, truth, list[Floats]()

    def look(self) -> None:
        self._rows.append(self._truth.drives().astype(np.float32))

    def read(self) -> Floats:
        """Speeds (rad/s), torques (N·m) and temperatures (°C)."""
        return np.array(self._rows).transpose(1, 0, 2)

    def coverage(self, joints: list[int]) -> float:
        """The share of the cells under these drives' torque-speed limit that any has been in."""
        robot, (speed, torque, _) = self.robot, self.read()[..., joints]
        edges = np.linspace(-1, 1, 2 * CELLS + 1)
        shares = speed / robot.no_load_speed[joints], torque / robot.peak_torque[joints]
        visits = np.histogram2d(shares[0].ravel(), shares[1].ravel(), [edges, edges])[0]
        speeds, torques = np.meshgrid(*[(edges[1:] + edges[:-1]) / 2] * 2, indexing="ij")
        fading = 1 - (robot.corner_speed / robot.no_load_speed)[joints[0]]
        possible = (speeds * torques < 0) | (np.abs(torques) < (1 - np.abs(speeds)) / fading)
        return float((visits > 0)[possible].mean())
