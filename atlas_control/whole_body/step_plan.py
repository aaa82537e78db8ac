"""The kinds of step, and the plan that each stage of one makes for the centre of pressure."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from atlas_control.whole_body.footsteps import RIGHT, Foothold
from atlas_control.whole_body.pendulum_mpc import SupportPhase
from atlas_core.arrays import Floats
from atlas_core.rotations import wrap

SETTLE_TIME = 0.4  # s for the weight to return to the middle
REST_TIME = 0.6  # s of keeping still that are planned in detail

APEX_AT, ARRIVE_AT = 0.5, 0.92  # shares of a swing: at its highest, and above the foothold
SINK = 0.006  # m below the floor that a foot aims for
SHORTEST = 0.07  # s; a nearer deadline would ask for more than a tick can follow
HOVER_TIME, HOVER_SPEED = 0.35, 0.5  # s and m/s, with which a raised foot follows its goal


class StepType(NamedTuple):
    shift_time: float  # s to unload the foot
    swing_time: float  # s
    apex: float  # of the base's height
    cost: float  # of landing elsewhere than planned
    reach: float  # how much further than a placed step it may go


PLANNED = StepType(0.5, 0.5, 0.06, 10.0, 1.0)
RECOVERY = StepType(0.0, 0.29, 0.05, 2.0, 1.5)  # stops a fall
CLOSING = StepType(0.15, 0.45, 0.06, 3.0, 1.5)  # brings the other foot beside one that did


def share_while_lifting(side: int) -> float:
    return float(side == RIGHT)


def standing_phases(
    feet: Sequence[Foothold], settling: float, shares: tuple[float, float], offset: complex
) -> list[SupportPhase]:
    """The weight goes from one share to the other in `settling` seconds, and stays."""
    phases = [SupportPhase(settling, feet, shares, True, offset)] if settling else []
    return phases + [
        SupportPhase(time, feet, (shares[1],) * 2, True, offset) for time in (REST_TIME, 0.0)
    ]


def single_support_phases(feet: Sequence[Foothold], lifted: int) -> list[SupportPhase]:
    shares = (share_while_lifting(lifted),) * 2
    return [SupportPhase(time, feet, shares, False) for time in (REST_TIME, 0.0)]


def step_phases(
    feet: Sequence[Foothold],
    landed: Sequence[Foothold],
    lifted: int,
    time: float,
    step_type: StepType,
) -> list[SupportPhase]:
    """A swing of `time` seconds, then rest. A catching foot first takes all the weight."""
    share = share_while_lifting(lifted)
    if step_type is RECOVERY:
        settling = SupportPhase(REST_TIME, landed, (1 - share, 1 - share), True)
    else:
        settling = SupportPhase(SETTLE_TIME, landed, (share, 0.5), True)
    return [
        SupportPhase(time, feet, (share, share), False),
        settling,
        SupportPhase(0.0, landed, (0.5, 0.5), True),
    ]


class SwingTrajectory:
    """Its arrays hold x, y, z (m) and yaw (rad)."""

    def __init__(self, start: Foothold) -> None:
        self.position = np.array([start.place.real, start.place.imag, 0.0, start.yaw])
        self.velocity, self.acceleration = np.zeros((2, 4))

    @property
    def yaw(self) -> float:
        return float(self.position[3])

    def land(
        self, goal: Foothold, apex: float, age: float, duration: float, elapsed: float
    ) -> None:
        """Advance a swing that began `age` seconds ago."""
        rising = age < APEX_AT * duration
        across, upright = ARRIVE_AT * duration - age, (APEX_AT if rising else 1.0) * duration - age
        left = np.maximum([across, across, upright, across], SHORTEST)
        self._advance(self._error(goal, apex if rising else -SINK), left, elapsed)

    def hover(self, goal: Foothold, height: float, elapsed: float) -> None:
        error = self._error(goal, height)
        across = max(HOVER_TIME, float(np.abs(error[:2]).max()) / HOVER_SPEED)
        upright = max(HOVER_TIME, abs(error[2]) / HOVER_SPEED)
        self._advance(error, np.array([across, across, upright, 2 * across]), elapsed)

    def _error(self, goal: Foothold, height: float) -> Floats:
        error = np.array([goal.place.real, goal.place.imag, height, goal.yaw]) - self.position
        error[3] = wrap(error[3])
        return error

    def _advance(self, error: Floats, left: Floats, elapsed: float) -> None:
        """Along the quintic that comes to rest at the goal in the time that is left."""
        jerk = ((60 * error / left - 36 * self.velocity) / left - 9 * self.acceleration) / left
        self.acceleration += jerk * elapsed
        self.velocity += self.acceleration * elapsed
        self.position += self.velocity * elapsed
