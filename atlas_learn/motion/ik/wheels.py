"""Steering and spinning wheels, so that they roll along with the rest of a motion."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from atlas_core.arrays import Floats, Mask
from atlas_learn.motion.anatomy import Foot
from atlas_learn.motion.geometry import Z, cross, unit
from atlas_learn.motion.ik.tasks import HARD, ContactTask, Linearised
from atlas_learn.motion.kinematic_model import KinematicModel
from atlas_learn.motion.signals import derivative, runs, smoothed

STEADY_COURSE = 0.75  # 1 for a slide along one line of the foot, 0 for one that goes every way
MAX_WEAVE = 0.6  # rad that a wheel steers off that line
LATE = 0.6  # how far into a frame the axle is taken: 0.5 is exact, but lets the steering shimmy
STEERING_TIME = 0.1  # s


@dataclass(frozen=True)
class RollingTask:
    """The rolling constraint: a wheel stays on the floor and does not slip along its axle."""

    contact: ContactTask
    axle: Floats  # in the wheel's frame
    axle_before: Floats  # in the world

    @classmethod
    def from_current(cls, kinematics: KinematicModel, wheel: Foot) -> "RollingTask":
        body, axle = wheel.segment.body, wheel.segment.axes[:, 1]
        return cls(
            ContactTask.from_current(kinematics, body), axle, kinematics.rotation(body) @ axle
        )

    def linearise(self, kinematics: KinematicModel) -> Linearised:
        jacobian, error = self.contact.linearise(kinematics)
        slip, across, rates = self.slip(kinematics)
        steering = LATE * kinematics.data.cdof[:, 2] * kinematics.moved_by[self.contact.body]
        jacobian[1] = HARD * (across @ rates + (slip @ cross(Z, across)) * steering)
        error[1] = -HARD * (slip @ across)
        return jacobian, error

    def slip(self, kinematics: KinematicModel) -> tuple[Floats, Floats, Floats]:
        """How far the tread has moved, the level axle, and the tread's Jacobian."""
        body, rotation = self.contact.body, kinematics.rotation(self.contact.body)
        tread = kinematics.position(body) + rotation @ self.contact.local
        rates = kinematics.jacobian_along(np.full(3, body), np.tile(tread, (3, 1)), np.eye(3))
        axle = LATE * rotation @ self.axle + (1 - LATE) * self.axle_before
        return tread - self.contact.before, unit(axle * (1 - Z)), rates


def steering(position: Floats, yaw: Floats, sliding: Mask) -> tuple[Floats, Mask]:
    """A wheel's heading, turned in time to roll forwards or backwards along each slide of a foot;
    and the slides that are steady enough for that."""
    way = derivative(position[:, :2]) @ [1, 1j] / np.exp(1j * yaw)
    line = way**2  # which is the same for both ways along it
    weights, turns, rolling = np.zeros(len(yaw)), np.zeros(len(yaw)), np.zeros(len(yaw), bool)
    for slide in runs(sliding):
        if abs(course := line[slide].sum()) > STEADY_COURSE * np.abs(line[slide]).sum():
            weave = np.clip(np.angle(line[slide] / course) / 2, -MAX_WEAVE, MAX_WEAVE)
            turns[slide], weights[slide] = np.angle(course) / 2 + weave, np.abs(line[slide])
            rolling[slide] = True
    total, weight = smoothed(np.c_[weights * turns, weights], STEERING_TIME, slope=False).T
    return smoothed(yaw + total / (weight + 0.005), STEERING_TIME / 2), rolling


def spin_wheels(
    kinematics: KinematicModel, qpos: Floats, feet: Iterable[Foot], contacts: Mapping[str, Mask]
) -> None:
    """Add to each wheel's angle, in place, what keeps its tread from slipping along the floor."""
    for foot in feet:
        if foot.wheel is None:
            continue
        down, turns = contacts[foot.link], np.zeros(len(qpos))
        for i in np.flatnonzero(down[:-1] & down[1:]):
            kinematics.set_qpos(qpos[i])
            roll = RollingTask.from_current(kinematics, foot)
            kinematics.set_qpos(qpos[i + 1])
            slip, across, rates = roll.slip(kinematics)
            ahead = cross(across, Z)
            turns[i + 1] = -(slip @ ahead) / (ahead @ rates[:, kinematics.dof_of[foot.wheel]])
        qpos[:, kinematics.qpos_of[foot.wheel]] += turns.cumsum()
