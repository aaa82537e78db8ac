"""Keeps a robot from toppling in `settle`, while its posture sinks and no policy balances it.

On feet, it squats under virtual model control (Pratt et al., 2001): the legs' torques bear the
weight, and shift the centre of pressure so that the centre of mass stays over the soles. On wheels,
a proportional controller of the lean makes it tip forward, and never onto its back.
"""

import math

import numpy as np
import pinocchio

from atlas_core.arrays import Floats
from atlas_core.msgs.types import TORQUE, VELOCITY, JointState
from atlas_core.robot import GRAVITY, Robot
from atlas_core.robot.rigid_body import RigidBody

PARKING_POSES = ("parking", "parked")  # of the robot file, in this order
LEAN = 0.05  # rad by which the centre of mass is kept ahead of the axles
LEAN_GAIN = 80.0  # rad/s of a wheel, for each rad of error in the lean
LEAN_TIME = 0.8  # s from the start of settling, by when the robot is low and its arms are out
PRESSURE_GAIN = 3.0  # m that the centre of pressure moves, for each m of the capture point
USABLE_SOLE = 0.8  # of its length; a foot rolls if it is pressed at its very edge
UP = np.array([0.0, 0.0, 1.0])


class Settling:
    """The way down to the parked pose, and the feedback that keeps the robot upright on it."""

    def __init__(self, robot: Robot) -> None:
        self.poses = [robot.poses[n] for n in PARKING_POSES if n in robot.poses] or [robot.home]
        self._until = -math.inf
        self._robot, self._body = robot, RigidBody(robot, floating=True)
        model, feet = self._body.model, robot.file.feet if robot.file.floating else []
        wheels = [name for name in robot.leg_joints if robot.kp[robot.joints.index(name)] == 0]
        self._wheels, self._axles = robot.indices(wheels), [*map(model.getJointId, wheels)]
        self._legs = robot.indices(robot.leg_joints)
        self._feet = [model.getFrameId(foot, pinocchio.BODY) for foot in feet]
        self._spheres = [robot.urdf.contact_spheres(foot) for foot in feet]
        self._weight = GRAVITY * pinocchio.computeTotalMass(model)
        self.squats = len(feet) == 2 and not wheels and all(map(self._can_stand_in, self.poses))

    def begin(self, time: float, *, stood: bool) -> None:
        """Start on the way down. Only a robot that `stood` under a policy is kept upright."""
        duration = math.inf if self.squats else LEAN_TIME * bool(self._axles)
        self._until = time + duration if stood else -math.inf

    def balanced(
        self, setpoint: Floats, state: JointState, rotation: Floats, spin: Floats, share: float
    ) -> Floats:
        """Add the feedback, given the base's `rotation` and `spin`. `share` fades the torque."""
        if state.stamp >= self._until:
            return setpoint
        setpoint, up = setpoint.copy(), rotation[2]
        centre = self._place(state.position)
        if self.squats:
            torque = self._squatting_torque(state, centre, up, spin)
            setpoint[TORQUE, self._legs] = share * torque[self._legs]
        else:
            setpoint[VELOCITY, self._wheels] = self._wheel_speeds(centre, rotation)
        return setpoint

    def _place(self, position: Floats) -> Floats:
        """Update the kinematics, and return the centre of mass in the base's frame."""
        model, data = self._body.model, self._body.data
        pinocchio.jacobianCenterOfMass(model, data, self._body.configuration(position))
        pinocchio.updateFramePlacements(model, data)
        return np.array(data.com[0])

    def _soles(self, up: Floats) -> list[Floats]:
        """The lowest point of each of a foot's contact spheres, for each foot."""
        placed = (self._body.data.oMf[foot] for foot in self._feet)
        return [
            spheres[:, :3] @ foot.rotation.T + foot.translation - spheres[:, 3:] * up
            for foot, spheres in zip(placed, self._spheres, strict=True)
        ]

    def _can_stand_in(self, pose: Floats) -> bool:
        """Whether the centre of mass is over the soles, when they are as level as at home."""
        foot = self._feet[0]
        self._place(self._robot.home)
        level = np.array(self._body.data.oMf[foot].rotation)
        centre = self._place(pose)
        ahead, _, up = level @ self._body.data.oMf[foot].rotation.T
        along = np.vstack(self._soles(up)) @ ahead
        return bool(along.min() < centre @ ahead < along.max())

    def _squatting_torque(
        self, state: JointState, centre: Floats, up: Floats, spin: Floats
    ) -> Floats:
        body, soles = self._body, self._soles(up)
        model, data, axes = body.model, body.data, pinocchio.LOCAL_WORLD_ALIGNED
        middles = np.array([(sole.min(axis=0) + sole.max(axis=0)) / 2 for sole in soles])
        jacobians = [pinocchio.getFrameJacobian(model, data, foot, axes) for foot in self._feet]
        motion = body.velocity(state.velocity)
        motion[3:6] = spin
        # The feet are at rest, so the centre of mass moves as it does relative to them.
        velocity = (data.Jcom - np.mean(jacobians, axis=0)[:3]) @ motion
        offset = centre - middles.mean(axis=0)
        height = max(float(offset @ up), 0.05)
        shift = PRESSURE_GAIN * (offset + math.sqrt(height / GRAVITY) * velocity)

        across = middles[0] - middles[1]
        first = np.clip(0.5 + shift @ across / (across @ across), 0.1, 0.9)  # of the weight
        ahead = np.cross(across, up)
        ahead /= np.linalg.norm(ahead)
        reach = USABLE_SOLE * np.ptp(soles[0] @ ahead) / 2
        points = middles + np.clip(shift @ ahead, -reach, reach) * ahead
        # The ground pushes along the line to the centre of mass, so that the body does not turn.
        force = self._weight * (centre - [first, 1 - first] @ points) / height
        torque = self._weight * up @ data.Jcom
        for foot, jacobian, point, share in zip(
            self._feet, jacobians, points, (first, 1 - first), strict=True
        ):
            moment = np.cross(point - data.oMf[foot].translation, force)
            torque -= share * np.concatenate([force, moment]) @ jacobian
        return np.asarray(torque[body.velocity_rows])

    def _wheel_speeds(self, centre: Floats, rotation: Floats) -> list[float]:
        body, speeds = self._body, []
        for axle, row in zip(self._axles, body.velocity_rows[self._wheels], strict=True):
            rolling = np.cross(rotation @ body.data.J[3:, row], UP)  # the way that it would go
            offset = rotation @ (centre - body.data.oMi[axle].translation)
            lean = np.arctan2(offset @ rolling, offset[2])
            speeds.append(LEAN_GAIN * (lean - LEAN * np.sign(rolling @ rotation[:, 0])))
        return speeds
