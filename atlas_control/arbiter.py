"""Decides who drives each joint group, and fades from one source to the next."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from atlas_core.arrays import Floats, Indices
from atlas_core.msgs.types import Offer
from atlas_core.robot import Robot


@dataclass(frozen=True, slots=True)
class Claim:
    """A valid offer, and the groups that its source may have."""

    source: str
    offer: Offer
    groups: Collection[str]
    shadowed: bool = False  # both policy nodes run it in step, so either follows on without a fade


class Arbiter:
    """Gives each joint group to the claim of highest priority. The rest hold their posture."""

    def __init__(self, robot: Robot) -> None:
        self._robot = robot
        self.owners: Mapping[str, str] = {}  # group to source, for the claimed groups
        self.claimed: Indices = np.empty(0, np.intp)  # the joints that do not hold their posture
        self._contest: object = None
        self._routes: list[tuple[int, Indices, Indices]] = []  # claim, its columns, the robot's
        self._drivers = [""] * len(robot.joints)
        self.output: Floats | None = None  # the last setpoint
        self._fade_from: Floats = np.empty(0)
        self._fade_start = np.full(len(robot.joints), -math.inf)
        self._fade_time, self._fade_end = 1.0, -math.inf

    def forget(self) -> None:
        """Drop the owners and the last setpoint, as there is nothing to fade from damping."""
        self._route([])
        self._contest, self.output, self._fade_end = None, None, -math.inf
        self._fade_start[:] = -math.inf

    def decide(
        self, time: float, posture: Floats, claims: Sequence[Claim], hand_over: float
    ) -> Floats:
        """Return every joint's setpoint. A change of source fades over `hand_over` seconds."""
        contest = [
            (c.source, c.offer.behavior, c.offer.priority, c.offer.names, c.groups) for c in claims
        ]
        if contest != self._contest:
            self._contest = contest
            changed = self._route(claims)
            if changed and self.output is not None and hand_over > 0:
                self._fade_start[self._fade_start > time - self._fade_time] = time
                self._fade_start[changed] = time
                self._fade_from, self._fade_time = self.output, hand_over
                self._fade_end = time + hand_over

        output = posture.copy()
        for claim, theirs, ours in self._routes:
            output[:, ours] = claims[claim].offer.setpoint[:, theirs]
        if time < self._fade_end:
            remaining = np.clip(1 - (time - self._fade_start) / self._fade_time, 0, 1)
            output += remaining * (self._fade_from - output)
        self.output = output
        return output.copy()

    def _route(self, claims: Sequence[Claim]) -> list[int]:
        """Share out the groups. Returns the joints whose driver has changed."""
        robot, drivers, owners = self._robot, [""] * len(self._drivers), dict[str, str]()
        self._routes = []
        for index in sorted(range(len(claims)), key=lambda i: -claims[i].offer.priority):
            claim, won = claims[index], list[int]()
            offered = {int(j): column for column, j in enumerate(robot.indices(claim.offer.names))}
            for group in claim.groups:
                joints = [int(j) for j in robot.groups[group] if j in offered]
                if joints and group not in owners:
                    owners[group] = claim.source
                    won += joints
            for joint in won:
                drivers[joint] = f"{'' if claim.shadowed else claim.source} {claim.offer.behavior}"
            if won:
                self._routes.append((index, np.array([offered[j] for j in won]), np.array(won)))
        changed = [j for j, driver in enumerate(drivers) if driver != self._drivers[j]]
        self.owners, self._drivers = owners, drivers
        self.claimed = np.flatnonzero([bool(driver) for driver in drivers])
        return changed
