"""Steers a scripted biped to a goal, and keeps the frame that its hands are commanded in."""

import math

import numpy as np

from atlas_core.arrays import Floats
from atlas_core.msgs.topics import FRAME_RATE
from atlas_core.rotations import in_heading_frame, wrap

GAIN, SLOWEST, FASTEST = 2.5, 0.2, 0.5  # 1/s, m/s and m/s
TURN_GAIN, ACCELERATION = 2.0, 2.0  # 1/s, and m/s² or rad/s²
ARRIVED, COASTING = 0.05, 0.6  # m, and s for which it still moves after that
LAG = 0.25  # s by which a gait follows its command
FOLLOWING = 0.25  # of the anchor's distance from the robot, a frame: it leaves out some of the sway


class BaseNavigator:
    """A proportional controller of the base's planar pose, which keeps the robot facing along x.

    It steers the place where the robot would come to rest.
    Poses are x, y and yaw in the world. The anchor is a smoothed pose of the robot.
    """

    def __init__(self, here: Floats, estimated: Floats) -> None:
        """`estimated` is the same place in `odom`."""
        self.anchor, self.anchor_in_odom = here.copy(), estimated.copy()
        self.velocity, self._lagging = np.zeros(3), np.zeros(2)
        self.goal: Floats | None = None
        self._coasting = 0  # frames

    @property
    def is_under_way(self) -> bool:
        return self.goal is not None or self._coasting > 0

    def step(self, here: Floats, estimated: Floats) -> None:
        """The anchor follows a robot that walks, and stays put while it stands."""
        wanted = np.zeros(3)
        self._lagging += (self.velocity[:2] - self._lagging) / (LAG * FRAME_RATE)
        at_rest = here[:2] + LAG * self._lagging
        if self.is_under_way:
            for anchor, place in ((self.anchor, here), (self.anchor_in_odom, estimated)):
                anchor += FOLLOWING * np.array([*(place - anchor)[:2], wrap(place[2] - anchor[2])])
        if self.goal is None:
            self._coasting -= 1
        elif (distance := math.dist(self.goal, at_rest)) < ARRIVED:
            self.goal, self._coasting = None, round(COASTING * FRAME_RATE)
        else:
            way = in_heading_frame(np.array([*(self.goal - at_rest), 0]), np.array(here[2]))
            wanted = way / distance * min(max(GAIN * distance, SLOWEST), FASTEST)
            wanted[2] = -TURN_GAIN * wrap(self.anchor[2])
        change = ACCELERATION / FRAME_RATE
        self.velocity += np.clip(wanted - self.velocity, -change, change)
