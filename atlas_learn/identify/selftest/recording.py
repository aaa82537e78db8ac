"""What a self-test measured."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from atlas_core.arrays import Floats, Mask

WINDOW = 0.2  # s, over which each row is a mean
SLIDING_SPEED = 0.04  # rad/s, under which friction may have any value
UNFIT = "only a revolute joint with a kp is moved, and only if the driver reaches it"


@dataclass(frozen=True)
class Stall:
    """A joint fell so far behind its target that the test stopped driving it."""

    pose: Floats  # of the whole robot, as read
    demand: float  # N·m


@dataclass(frozen=True)
class Recording:
    """Arrays have a row for each WINDOW, and a column for each of the robot's joints."""

    time: Floats
    position: Floats
    target: Floats
    demand: Floats  # N·m that the command asked for
    reported: Floats  # N·m that the drive says it gave
    specific_force: Floats  # m/s², from the IMU, in the base frame
    paths: dict[int, tuple[float, float]]  # by joint: when (s) its test began and ended
    stalls: dict[int, Stall]  # by joint
    lost: dict[int, str] = field(default_factory=dict)  # by joint: the fault that ended the test

    @cached_property
    def velocity(self) -> Floats:
        return np.gradient(self.position, self.time, axis=0)

    @cached_property
    def acceleration(self) -> Floats:
        slopes = np.diff(self.position, axis=0) / np.diff(self.time)[:, None]
        spans = (self.time[2:] - self.time[:-2])[:, None] / 2
        return np.pad(np.diff(slopes, axis=0) / spans, ((1, 1), (0, 0)))

    @cached_property
    def reports_torque(self) -> Mask:
        """For each joint. A robot that measures none sends zeros, or not-a-number."""
        return np.all(np.isfinite(self.reported), axis=0) & np.nan_to_num(self.reported).any()

    @property
    def torque(self) -> Floats:
        """The best that is known of each drive's torque."""
        return np.where(self.reports_torque, self.reported, self.demand)

    @cached_property
    def sliding(self) -> Mask:
        """Where a joint was under test, and moved one way throughout the window."""
        slopes = np.diff(self.position, axis=0) / np.diff(self.time)[:, None]
        way = np.sign(slopes) * (np.abs(slopes) > SLIDING_SPEED)
        unbroken = (self.time[2:] - self.time[:-2] < 3 * WINDOW)[:, None]
        sliding = np.pad((way[1:] * way[:-1] > 0) & unbroken, ((1, 1), (0, 0)))
        on_path = np.zeros_like(sliding)
        for joint, (start, end) in self.paths.items():
            on_path[(start < self.time) & (self.time < end), joint] = True
        return sliding & on_path
