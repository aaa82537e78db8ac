"""Tells from the fingers' angles whether a hand holds something, or has lost it."""

import numpy as np

from atlas_core.arrays import Floats
from atlas_core.robot import Robot
from atlas_policy.lbm.contract import Embodiment

BLOCKED, FREE = 0.07, 0.03  # rad from their targets, of fingers that hold something and that do not
STILL, HOLD_TIME = 0.03, 0.15  # rad within which a blocked joint stays, and for how many s
EMPTY_TIME = 0.5  # s for which they must then stay shut; a hand that has put a thing down opens


class SlipDetector:
    """Watches one hand. It has lost its thing if blocked fingers go on to their targets."""

    def __init__(self, closing: Floats) -> None:
        """`closing` is the way from the open hand's angles to the closed one's."""
        self._closing = closing
        self.holds = self.has_slipped = False
        self._stops, self._blocked = np.zeros((2, len(closing)))  # where each joint is, and for s
        self._grip: Floats | None = None  # their targets while they last held something
        self._empty = 0.0  # s

    def update(self, targets: Floats, angles: Floats, seconds: float) -> None:
        squeezes = (targets - angles) * np.sign(self._closing) > BLOCKED
        is_blocked = squeezes & (np.abs(angles - self._stops) < STILL)
        self._stops = np.where(is_blocked, self._stops, angles)
        self._blocked = (self._blocked + seconds) * is_blocked
        self.holds = bool(self._blocked.max() >= HOLD_TIME)
        if self.holds:
            self._grip = targets
        is_shut = self._grip is not None and _apart(angles, self._grip) < BLOCKED
        self._empty = (self._empty + seconds) * (is_shut and _apart(targets, angles) < FREE)
        self.has_slipped = self._empty >= EMPTY_TIME


class GraspMonitor:
    """Follows one task's grasps, in the hands whose fingers a model commands and observes."""

    def __init__(self, embodiment: Embodiment, robot: Robot) -> None:
        action, state = embodiment.action, embodiment.state
        closing = robot.poses.get("closed", robot.home) - robot.poses.get("open", robot.home)
        self._hands = []
        for hand in robot.file.hands:
            if fingers := [n for n in robot.joints_below(hand) if n in action and n in state]:
                columns = [*map(action.index, fingers)], [*map(state.index, fingers)]
                self._hands.append((SlipDetector(closing[robot.indices(fingers)]), *columns))
        self.has_dropped = False  # and has not taken anything since

    def update(self, command: Floats, state: Floats, seconds: float) -> None:
        for hand, commanded, measured in self._hands:
            hand.update(command[commanded], state[measured], seconds)
        if any(hand.holds for hand, *_ in self._hands):
            self.has_dropped = False
        elif any(hand.has_slipped for hand, *_ in self._hands):
            self.has_dropped = True


def _apart(first: Floats, second: Floats) -> float:
    return float(np.abs(first - second).max())
