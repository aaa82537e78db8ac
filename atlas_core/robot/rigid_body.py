"""The robot's pinocchio model, addressed by joint name."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, Self

import numpy as np
import pinocchio

from atlas_core.arrays import Floats
from atlas_core.errors import AtlasError
from atlas_core.robot import Robot


class RigidBody:
    """Pinocchio stores a continuous joint as (cos, sin), and a free base first, as xyz and xyzw."""

    def __init__(
        self, robot: Robot, *, floating: bool, joints: Sequence[str] | None = None
    ) -> None:
        """If `joints` is given, all others are locked at zero."""
        names = list(robot.joints if joints is None else joints)
        try:
            model = _parsed(robot.urdf.locked_but(names), floating).copy()
        except ValueError as error:
            raise AtlasError(f"{robot.file.model}: pinocchio cannot read it: {error}") from None
        self.model, self.data = model, model.createData()

        entries = [model.joints[model.getJointId(name)] for name in names]
        self.columns = robot.indices(names)  # of its joints in the robot's arrays
        self.velocity_rows = np.array([joint.idx_v for joint in entries], dtype=np.intp)
        model.armature[self.velocity_rows] = robot.armature[self.columns]

        # Each entry of a configuration is picked from [angles, cosines, sines, 0, 1].
        count = len(robot.joints)
        self.picks = 3 * count + pinocchio.neutral(model).astype(np.intp)
        for joint, column in zip(entries, self.columns, strict=True):
            picks = [column] if joint.nq == 1 else [count + column, 2 * count + column]
            self.picks[joint.idx_q : joint.idx_q + joint.nq] = picks

    def configuration(self, position: Floats) -> Floats:
        """For the robot's joint positions, with the base at the origin."""
        return np.concatenate((position, np.cos(position), np.sin(position), (0, 1)))[self.picks]

    def velocity(self, joint_velocity: Floats) -> Floats:
        """For the robot's joint velocities, with the base at rest."""
        velocity = np.zeros(self.model.nv)
        velocity[self.velocity_rows] = joint_velocity[self.columns]
        return velocity

    def link_motion(self, link: str, position: Floats, velocity: Floats) -> list[Floats]:
        """A link's position, rotation matrix, velocity and angular velocity, in the base frame."""
        where = self.model, self.data, self.model.getFrameId(link, pinocchio.BODY)
        pinocchio.forwardKinematics(
            *where[:2], self.configuration(position), self.velocity(velocity)
        )
        pose = pinocchio.updateFramePlacement(*where)
        twist = pinocchio.getFrameVelocity(*where, pinocchio.LOCAL_WORLD_ALIGNED)
        return [np.array(x) for x in (pose.translation, pose.rotation, twist.linear, twist.angular)]


@lru_cache(maxsize=16)
def _parsed(urdf: str, floating: bool) -> Any:
    root = [pinocchio.JointModelFreeFlyer()] if floating else []
    return pinocchio.buildModelFromXML(urdf, *root)


class BaseHeight:
    """Measures the base's height above its lowest foot. Its z in `odom` includes terrain too."""

    def __init__(self, robot: Robot) -> None:
        self._legs = legs = RigidBody(robot, floating=False, joints=robot.leg_joints)
        self._feet = [
            (legs.model.getFrameId(foot, pinocchio.BODY), robot.urdf.contact_spheres(foot))
            for foot in robot.file.feet
        ]

    def __deepcopy__(self, _: object) -> Self:
        return self  # nothing carries over from one call to the next

    def __call__(self, position: Floats, up: Floats) -> float:
        """Return it (m) for the robot's joint positions. `up` is along the base's axes."""
        model, data, heights = self._legs.model, self._legs.data, []
        pinocchio.forwardKinematics(model, data, self._legs.configuration(position))
        for frame, spheres in self._feet:
            foot = pinocchio.updateFramePlacement(model, data, frame)
            centres = spheres[:, :3] @ foot.rotation.T + foot.translation
            heights.append(float((centres @ up - spheres[:, 3]).min()))
        return -min(heights, default=0.0)
