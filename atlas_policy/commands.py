"""The captain's velocity and height, as a policy is given them."""

import logging
import math

import numpy as np

from atlas_core.arrays import Floats, clip
from atlas_core.behavior import Entry
from atlas_core.msgs import topics
from atlas_core.msgs.bus import Bus
from atlas_core.msgs.joint_order import arranged
from atlas_core.robot import Robot
from atlas_policy.contract import Commands

HEIGHT_SPEED = 0.4  # m/s at which a new height is approached
# Derating alone would let a crouch collapse. So a hot robot also rises, and slows down.
EASING_FROM, EASED_AT = 18.0, 6.0  # K below a winding's limit
EASED_SPEED = 0.4  # of the commanded velocity
# A robot left in a crouch would stay too hot for any start, and only a behavior hears a new height.
RISING_FROM = Entry().heat_margin + 5.0  # K below a winding's limit
# Of a policy's top speed: from the first to the second, its command falls to zero. A steeper fall
# would make the speed oscillate.
GOVERNED_FROM, GOVERNED_TO = 0.9, 1.5

logger = logging.getLogger(__name__)


def governed(command: Floats, speed: float, ranges: Commands) -> Floats:
    """Lower the command of a robot on wheels that rolls at nearly its top `speed` (m/s), or more.

    To brake, the wheels must first outrun the body. So one that is let run too fast cannot stop.
    """
    top = max(map(abs, ranges.forward))
    if not abs(speed) > GOVERNED_FROM * top > 0:
        return command
    return command * max(GOVERNED_TO - abs(speed) / top, 0.0) / (GOVERNED_TO - GOVERNED_FROM)


class CommandInput:
    """Reads `cmd_vel` and `cmd_height`, and limits them to what a policy was trained on.

    It repeats what it takes for the flight log, since the recorder may find a new sender later.
    """

    def __init__(self, source: str, robot: Robot, bus: Bus) -> None:
        self._robot, self._temperatures = robot, bus.reader(topics.TEMPERATURES)
        self._coolness = 1.0  # from 1 while no winding is near its limit, to 0
        self._velocities = [bus.reader(topic) for topic in topics.VELOCITY_COMMANDS.values()]
        self._heights = bus.reader(topics.HEIGHT_COMMAND)
        self._repeat_velocity = bus.publisher(topics.TAKEN_VELOCITY[source])
        self._repeat_height = bus.publisher(topics.TAKEN_HEIGHT[source])
        self._warned = False
        self.forget()
        self._repeat_velocity(self._velocity)  # so that a log shows that none has been taken

    def forget(self) -> None:
        self._velocity: Floats = np.zeros(3)
        self._approached: Floats = np.zeros(3)
        self._heard = -math.inf
        self._height = self._height_goal = math.inf  # as tall as the policy stands

    def listen(self, time: float, *, obey: bool) -> None:
        """Take what has arrived. Unless `obey`, it is dropped, so that it cannot act later."""
        for reader in self._velocities:
            if (velocity := reader()) is not None:
                self._repeat_velocity(velocity)
                self._velocity = velocity
                self._heard = time if self._finite(velocity) else -math.inf
        if (reading := self._temperatures()) is not None:
            degrees = arranged(reading.values, reading.names, self._robot.joints)
            margins = self._robot.max_temperature - degrees  # no gait can ease a finger
            margin = np.fmin.reduce(margins[self._robot.limbs], initial=np.inf)
            self._coolness = float(np.interp(margin, (EASED_AT, EASING_FROM), (0, 1)))
            if margin < RISING_FROM and not obey:
                self.rise()
        if (height := self._heights()) is not None:
            self._repeat_height(height)
        if not obey:
            self._heard = -math.inf
        elif height is not None and self._finite(height):
            self._height_goal = height

    def start_from(self, height: float) -> None:
        """The base is this high (m) under another's control. A step from there would be a jump."""
        self._height = height

    def rise(self) -> None:
        self._height_goal = math.inf

    def crouch(self) -> None:
        self._height_goal = -math.inf

    def describe(self, ranges: Commands) -> dict[str, str]:
        """The policy's limits and the height that it is asked for, for the node's diagnostics."""
        lowest, highest = ranges.height
        figures = {"max_speed": ranges.forward[1], "min_height": lowest, "max_height": highest}
        figures["height"] = min(max(self._height_goal, lowest), highest)
        return {name: f"{figure:g}" for name, figure in figures.items()}

    def velocity(self, time: float, ranges: Commands) -> Floats:
        """Return the velocity command as the contract shapes it, or zero if it has timed out."""
        if not 0 <= time - self._heard < topics.VELOCITY_TIMEOUT:
            return np.zeros(3)
        share = 1 - (1 - self._coolness) * (1 - EASED_SPEED)
        lowest, highest = ranges.height
        shaped: Floats = ranges.shaped(self._velocity, min(max(self._height, lowest), highest))
        return share * shaped

    def next_velocity(self, goal: Floats, period: float, ranges: Commands) -> Floats:
        """Advance the velocity towards `goal`, within the policy's trained acceleration."""
        if ranges.acceleration:
            step = period * np.array(ranges.acceleration)
            goal = self._approached + clip(goal - self._approached, -step, step)
        self._approached = goal
        return goal

    def next_height(self, period: float, ranges: Commands, *, tall: bool = False) -> float:
        """Advance the height command at `HEIGHT_SPEED`, within the policy's range."""
        lowest, highest = ranges.height
        if lowest == highest:  # such a policy leaves the robot standing tall for the next one
            self._height = math.inf
            return highest
        now, goal = (min(max(h, lowest), highest) for h in (self._height, self._height_goal))
        if self._height_goal > -math.inf:  # the crouch of parking is brief
            goal += (1 if tall else 1 - self._coolness) * (highest - goal)
        step = HEIGHT_SPEED * period
        self._height = now + min(max(goal - now, -step), step)
        return self._height

    def _finite(self, command: Floats | float) -> bool:
        finite = bool(np.isfinite(command).all())
        if not finite and not self._warned:
            logger.warning("ignoring a command that is not finite: %s", command)
        self._warned = not finite
        return finite
