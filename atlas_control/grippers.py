"""Limits the force of the fingers, and tells whether they hold something."""

from itertools import combinations, product

import coal
import numpy as np
import pinocchio

from atlas_control.whole_body.clearance import CollisionShape, shapes_of
from atlas_core.arrays import Floats, Indices
from atlas_core.errors import AtlasError
from atlas_core.msgs.types import POSITION, JointState, JointValues
from atlas_core.robot import Robot
from atlas_core.robot.rigid_body import RigidBody

STALL_SPEED = 0.3  # rad/s
STALL_LEAD = 0.6  # of the lead that gives the force limit, or
STALL_ANGLE = 0.08  # rad behind its target, from which a finger that stands still is pressing
TOUCH = 0.002  # m


class Grippers:
    """Limits the fingers' grip force, and estimates the force with which each hand holds.

    It acts on the posture's targets, from the first target for a finger until the robot is damped.
    A joint's torque is limited to the force times its distance from the straight finger's tip.
    """

    def __init__(self, robot: Robot) -> None:
        self._robot, self.active = robot, False
        hands = {hand: robot.indices(robot.joints_below(hand)) for hand in robot.file.hands}
        self._joints: Indices = np.concatenate([np.empty(0, np.intp), *hands.values()])
        self._names = {robot.joints[joint] for joint in self._joints}
        self._levers = np.ones(len(robot.joints))  # m
        self._fingers: dict[str, list[tuple[list[int], list[CollisionShape]]]] = {}
        self._palms: dict[str, list[CollisionShape]] = {}
        if self._names:
            self._body = RigidBody(robot, floating=False)
            self._measure(hands)
        self._lead: Floats = np.zeros(len(robot.joints))  # rad, of the targets before the limit
        self.set_force(robot.file.grip_force)

    def set_force(self, force: float) -> None:
        """Set the force at each fingertip (N). No joint exceeds its continuous torque."""
        if not 0 < force < np.inf:
            raise AtlasError(f"a force is a positive number of newtons, not {force}")
        robot, joints = self._robot, self._joints
        torque = np.minimum(force * self._levers, robot.continuous_torque)
        self._max_lead = np.full(len(robot.joints), np.inf)
        self._max_lead[joints] = (torque / np.maximum(robot.kp, 1e-6))[joints]

    def notice(self, targets: JointValues) -> None:
        """Become active if any of these joint targets is for a finger."""
        self.active |= not self._names.isdisjoint(targets.names)

    def limit(self, setpoint: Floats, position: Floats) -> Floats:
        """Return the setpoint with each finger's target no further ahead than the force allows."""
        if not self.active:
            return setpoint
        limited, self._lead = setpoint.copy(), setpoint[POSITION] - position
        np.minimum(limited[POSITION], position + self._max_lead, out=limited[POSITION])
        np.maximum(limited[POSITION], position - self._max_lead, out=limited[POSITION])
        return limited

    def grasp(self, state: JointState) -> JointValues:
        """For each hand, the hardest that a finger presses on anything but the hand itself (N)."""
        lead = np.minimum(np.abs(self._lead), self._max_lead) * self.active
        pressing = lead > np.minimum(STALL_LEAD * self._max_lead, STALL_ANGLE)
        pressing &= np.abs(state.velocity) < STALL_SPEED
        pressing &= state.position != self._robot.home  # as a finger reads that no driver reaches
        forces = pressing * lead * self._robot.kp / self._levers
        held = [self._held(hand, forces, state) for hand in self._fingers]
        return JointValues(state.stamp, tuple(self._fingers), np.array(held))

    def _held(self, hand: str, forces: Floats, state: JointState) -> float:
        fingers = self._fingers[hand]
        pressing = [float(forces[joints].max()) for joints, _ in fingers]
        if not any(pressing):
            return 0.0
        body = self._body
        pinocchio.forwardKinematics(body.model, body.data, body.configuration(state.position))
        for (a, (_, these)), (b, (_, those)) in combinations(enumerate(fingers), 2):
            if (pressing[a] or pressing[b]) and self._touch(these, those):
                pressing[a] = pressing[b] = 0.0
        for a, (_, shapes) in enumerate(fingers):
            if pressing[a] and self._touch(shapes[1:], self._palms[hand]):
                pressing[a] = 0.0
        return max(pressing)

    def _touch(self, these: list[CollisionShape], those: list[CollisionShape]) -> bool:
        frames, request = self._body.data.oMi, coal.DistanceRequest()
        for a, b in product(these, those):
            first = a.geometry, frames[a.joint] * a.placement
            second = b.geometry, frames[b.joint] * b.placement
            if coal.distance(*first, *second, request, coal.DistanceResult()) < TOUCH:
                return True
        return False

    def _measure(self, hands: dict[str, Indices]) -> None:
        robot, model, data = self._robot, self._body.model, self._body.data
        shapes = shapes_of(robot, self._body)
        pinocchio.forwardKinematics(model, data, pinocchio.neutral(model))
        for hand, joints in hands.items():
            self._palms[hand] = [shape for shape in shapes if shape.name == hand]
            self._fingers[hand], ids = [], {model.getJointId(robot.joints[j]): j for j in joints}
            for joint, column in ids.items():
                below = list(model.subtrees[joint])
                carried = [shape for shape in shapes if shape.joint in below]
                self._levers[column] = max(
                    (
                        np.linalg.norm(data.oMi[joint].actInv(data.oMi[shape.joint].act(corner)))
                        for shape in carried
                        for corner in shape.corners
                    ),
                    default=1.0,
                )
                if model.parents[joint] not in ids:
                    self._fingers[hand].append(([ids[j] for j in below], carried))
