"""Lets through only offers that can be trusted."""

import math

import numpy as np

from atlas_control.faults import RaiseFault
from atlas_core.behavior import Envelope
from atlas_core.errors import AtlasError
from atlas_core.msgs.types import KD, KP, POSITION, TORQUE, VELOCITY, JointState, Offer
from atlas_core.robot import Robot
from atlas_core.timing import ROUNDING

MAX_LIFETIME = 1.0  # s, whatever an offer says
OVERRUNS = 5  # late offers in a row that make a fault
MAX_KP, MAX_KD = 200.0, 10.0  # peak torques for each rad, and for each rad/s


class SourceMonitor:
    def __init__(self, source: str, robot: Robot, raise_fault: RaiseFault) -> None:
        self._source, self._robot, self._raise = source, robot, raise_fault
        self._offer: Offer | None = None
        self._overruns = 0

    def offer(self, time: float) -> Offer | None:
        """The source's standing offer, if it has not expired."""
        offer = self._offer
        if (
            offer
            and -MAX_LIFETIME < time - offer.stamp < min(offer.lifetime, MAX_LIFETIME) - ROUNDING
        ):
            return offer
        return None

    def take(
        self, offer: Offer, state: JointState, envelope: Envelope, *, needed: bool, in_control: bool
    ) -> None:
        """A bad offer is dropped. It is a fault only if the robot may depend on this source."""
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
            joints = self._robot.indices(offer.names)
        except AtlasError as error:
            return "out_of_range", str(error)
        robot, setpoint, target = self._robot, offer.setpoint, offer.setpoint[POSITION]
        peak, position = robot.peak_torque[joints], state.position[joints]
        # A joint without end stops has the half turn either side of where it is for a range.
        lowest = np.maximum(robot.lower[joints], position - math.pi) - envelope.max_overshoot
        highest = np.minimum(robot.upper[joints], position + math.pi) + envelope.max_overshoot
        checks = [
            ("not_finite", "is not finite", ~np.isfinite(setpoint).all(axis=0)),
            ("out_of_range", "has its target out of range", (target < lowest) | (target > highest)),
            (
                "out_of_range",
                "has an absurd gain, speed or torque",
                (setpoint[KP:] < 0).any(axis=0)
                | (setpoint[KP] > MAX_KP * peak)
                | (setpoint[KD] > MAX_KD * peak)
                | (np.abs(setpoint[TORQUE]) > 10 * peak)
                | (np.abs(setpoint[VELOCITY]) > 10 * robot.no_load_speed[joints]),
            ),
        ]
        if previous and (previous.behavior, previous.names) == (offer.behavior, offer.names):
            jumped = np.abs(target - previous.setpoint[POSITION]) > envelope.max_jump
            checks.append(("jump", f"jumped by over {envelope.max_jump:g} rad", jumped))
        for kind, what, wrong in checks:
            if wrong.any():
                return kind, f"the output for {offer.names[wrong.argmax()]} {what}"
        return None
