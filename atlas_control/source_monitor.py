"""Checks that a policy node's offers are punctual and plausible."""

import math
from functools import lru_cache, partial

import numpy as np

from atlas_control.faults import RaiseFault
from atlas_core.arrays import Floats, Indices, any_of
from atlas_core.behavior import Envelope
from atlas_core.errors import AtlasError
from atlas_core.msgs.types import POSITION, VELOCITY, JointState, Offer
from atlas_core.robot import Robot
from atlas_core.timing import ROUNDING

MAX_LIFETIME = 1.0  # s, whatever an offer says
OVERRUNS = 5  # late offers in a row that make a fault
MAX_KP, MAX_KD = 200.0, 10.0  # peak torques for each rad, and for each rad/s


class SourceMonitor:
    """Checks one policy node's offers, and raises a fault for a late or implausible one."""

    def __init__(self, source: str, robot: Robot, raise_fault: RaiseFault) -> None:
        self._source, self._raise = source, raise_fault
        self._ranges = lru_cache(maxsize=16)(partial(_plausible_ranges, robot))
        self._offer: Offer | None = None
        self._overruns = 0
        self._gap = -math.inf, -math.inf  # the last time without joint states

    def excuse(self, start: float, end: float) -> None:
        """No joint states came in this time. An offer that stood then lives anew from its end."""
        self._gap = start, end

    def offer(self, time: float, grace: float = 0.0) -> Offer | None:
        """The source's standing offer, unless it expired more than `grace` seconds ago."""
        if (offer := self._offer) is None:
            return None
        lifetime = min(offer.lifetime, MAX_LIFETIME) - ROUNDING
        start, end = self._gap
        born = end if start - lifetime < offer.stamp < end else offer.stamp
        return offer if -MAX_LIFETIME < time - born < lifetime + grace else None

    def is_punctual(self, time: float) -> bool:
        offer = self.offer(time)
        return offer is not None and time - offer.stamp <= offer.lifetime / 2

    def take(
        self, offer: Offer, state: JointState, envelope: Envelope, *, needed: bool, in_control: bool
    ) -> None:
        """Keep an offer, or drop a bad one. That is a fault only if this source is `needed`."""
        if offer.stamp - state.stamp >= MAX_LIFETIME:
            return  # after a freeze, old states may come first, and the standing offer is for those
        previous = self.offer(state.stamp) if in_control else None
        late = state.stamp - offer.stamp > offer.lifetime / 3
        self._overruns = self._overruns + 1 if late else 0
        problem = self._problem(offer, previous, state, envelope)
        self._offer = None if problem else offer
        if problem and needed:
            self._raise(f"{self._source}_{problem[0]}", problem[1])

    def _problem(
        self, offer: Offer, previous: Offer | None, state: JointState, envelope: Envelope
    ) -> tuple[str, str] | None:
        if not offer.names:
            return None
        if self._overruns >= OVERRUNS:
            return "overrun", f"its offers arrive {1000 * (state.stamp - offer.stamp):.0f} ms late"
        try:
            joints, lowest, highest = self._ranges(offer.names)
        except AtlasError as error:
            return "out_of_range", str(error)
        setpoint, target, position = (
            offer.setpoint,
            offer.setpoint[POSITION],
            state.position[joints],
        )
        # A joint without end stops has the half turn either side of where it is for a range.
        beyond = np.maximum(lowest - setpoint, setpoint - highest)
        overshoot = np.maximum(beyond[POSITION], np.abs(target - position) - math.pi)
        checks = [
            ("not_finite", "is not finite", ~np.isfinite(setpoint)),
            ("out_of_range", "has its target out of range", overshoot > envelope.max_overshoot),
            ("out_of_range", "has an absurd gain, speed or torque", beyond[VELOCITY:] > 0),
        ]
        if previous and (previous.behavior, previous.names) == (offer.behavior, offer.names):
            jumped = np.abs(target - previous.setpoint[POSITION]) > envelope.max_jump
            checks.append(("jump", f"jumped by over {envelope.max_jump:g} rad", jumped))
        for kind, what, wrong in checks:
            if any_of(wrong):
                return kind, f"the output for {offer.names[wrong.nonzero()[-1].min()]} {what}"
        return None


def _plausible_ranges(robot: Robot, names: tuple[str, ...]) -> tuple[Indices, Floats, Floats]:
    """These joints' indices, and the lowest and the highest setpoint that is not absurd."""
    speed, peak, joints = 10 * robot.no_load_speed, robot.peak_torque, robot.indices(names)
    lowest = np.array([robot.lower, -speed, -10 * peak, 0 * peak, 0 * peak])
    highest = np.array([robot.upper, speed, 10 * peak, MAX_KP * peak, MAX_KD * peak])
    return joints, lowest[:, joints], highest[:, joints]
