"""Finds a robot's thighs, forearms and other body parts, from its tree and its home pose."""

from dataclasses import dataclass

import numpy as np

from atlas_core.arrays import Floats
from atlas_core.errors import AtlasError
from atlas_learn.motion.geometry import Y, Z, cross, frame, length, nearest_axis, unit
from atlas_learn.motion.kinematic_model import KinematicModel
from atlas_learn.motion.mocap.skeleton import SIDES

OFF_CENTRE = 0.03  # m to the side, from where a joint belongs to a limb


@dataclass(frozen=True)
class Segment:
    """A body part of the robot, with axes that match those of the same part of a person."""

    body: int
    axes: Floats  # ahead, left and up as columns, in the body's frame


@dataclass(frozen=True)
class Limb:
    """An arm or a leg, seen as two bones with a hinge between them."""

    joints: list[int]  # indices of the robot's joints, from the trunk outwards
    hinge: int  # the knee or the elbow
    straight: float  # the hinge's angle at which the limb is straight
    folds: float  # 1 if it bends as that angle rises, else -1
    upper: Segment
    lower: Segment
    root: Floats  # where it begins at home
    length: float  # m


@dataclass(frozen=True)
class Foot:
    """A foot or a wheel, with its leg and the shape that it stands on."""

    link: str
    segment: Segment
    leg: Limb
    spheres: Floats  # rows of (x, y, z, radius) along the segment's axes, of which one is lowest
    wheel: int | None  # the joint that spins it
    out: float  # m to the left at home

    @property
    def height(self) -> float:
        """The height of the link's origin when the foot stands on the floor."""
        return float((self.spheres[:, 3] - self.spheres[:, 2]).max())

    @property
    def sole(self) -> Floats:
        """The least and the greatest (x, y) that it stands on."""
        bottom = self.spheres[self.spheres[:, 3] - self.spheres[:, 2] > self.height - 1e-3, :2]
        return np.array([bottom.min(0), bottom.max(0)])


class Anatomy:
    """A robot's feet, arms, hands, pelvis, chest and head, found without joint names."""

    def __init__(self, kinematics: KinematicModel) -> None:
        self._kinematics, robot, model = kinematics, kinematics.robot, kinematics.model
        kinematics.set_qpos(kinematics.home)
        ids = model.dof_jntid[kinematics.dof_of]
        self._bodies = model.jnt_bodyid[ids]
        self._anchors, self._axes = kinematics.data.xanchor[ids], kinematics.data.xaxis[ids]
        self.feet = [self._foot(link) for link in robot.file.feet if kinematics.floating]
        self.feet.sort(key=lambda foot: -foot.out)  # left first
        rest = [j for j, name in enumerate(robot.joints) if name not in robot.leg_joints]
        chains = {side: self._arm(rest, out) for side, out in (("left", 1), ("right", -1))}
        self.arms = {
            side: self._limb(chain, -1) for side, chain in chains.items() if len(chain) > 1
        }
        self.hands = {
            side: self._segment(self._bodies[arm.joints[-1]], self._world(arm.lower))
            for side, arm in self.arms.items()
        }
        self.pelvis = self.chest = self._segment(kinematics.base)
        for arm in self.arms.values():
            self.chest = self._segment(model.body_parentid[self._bodies[arm.joints[0]]])
        in_arms = {j for j in rest for arm in self.arms.values() if arm.joints[0] in self._above(j)}
        self.trunk = [j for j in rest if j not in in_arms]
        neck = [
            j for j in self.trunk if not kinematics.moved_by[self.chest.body, kinematics.dof_of[j]]
        ]
        self.head = self._segment(self._bodies[neck[-1]]) if neck else None

    def segments(self) -> dict[str, Segment]:
        """The body parts other than the feet, by their names in `HumanMotion.frames`."""
        segments = {"chest": self.chest, "pelvis": self.pelvis}
        if self.head:
            segments["head"] = self.head
        for side, foot in zip(SIDES, self.feet, strict=False):
            segments[f"{side}_thigh"] = foot.leg.upper
        for side, arm in self.arms.items():
            segments |= {f"{side}_upper_arm": arm.upper, f"{side}_forearm": arm.lower}
            if arm.joints[-1] != arm.hinge:
                segments[f"{side}_hand"] = self.hands[side]
        return segments

    def _above(self, joint: int) -> list[int]:
        """The joints from the base down to this one."""
        moved_by = self._kinematics.moved_by[self._bodies[joint], self._kinematics.dof_of]
        return np.flatnonzero(moved_by).tolist()

    def _arm(self, among: list[int], out: int) -> list[int]:
        """From the first joint on that side, up to where fingers branch off."""
        chain = [j for j in among if out * self._anchors[j, 1] > OFF_CENTRE][:1]
        while chain:
            below = [j for j in among if self._above(j)[-2:-1] == chain[-1:]]
            if len(below) != 1 or len(chain) == 7:
                break
            chain += below
        return chain

    def _foot(self, link: str) -> Foot:
        kinematics, robot = self._kinematics, self._kinematics.robot
        body = kinematics.body(link)
        if not len(kinematics.geoms(body)):
            raise AtlasError(f"{robot.path}: the foot '{link}' has no collision shape")
        chain = robot.indices(robot.urdf.joints_above(link)[::-1]).tolist()
        if len(chain) < 3:
            raise AtlasError(f"{robot.path}: the leg above '{link}' has fewer than 3 joints")
        wheel = chain[-1] if robot.continuous[chain[-1]] else None
        _, left, up = map(nearest_axis, kinematics.rotation(body))  # home may be a little off level
        axes = frame(up, left)
        spheres = robot.urdf.contact_spheres(link)
        spheres[:, :3] = spheres[:, :3] @ axes
        out = float(kinematics.data.xpos[body, 1])
        return Foot(link, Segment(body, axes), self._limb(chain, 1), spheres, wheel, out)

    def _limb(self, chain: list[int], bends: int) -> Limb:
        """`bends` is 1 for a knee, which folds about +y, and -1 for an elbow."""
        root, end = self._anchors[chain[0]], self._anchors[chain[-1]]
        mass = self._kinematics.data.xipos[self._bodies[chain[-1]]]
        if len(chain) < 5 and length(mass - root) > length(end - root):  # it has no wrist
            end = mass
        hinge = min(
            chain[1:],
            key=lambda j: length(self._anchors[j] - (root + end) / 2) - abs(self._axes[j, 1]),
        )
        if chain.index(hinge) > 1:  # the second joint is nearer the middle of a hip or a shoulder
            root = self._anchors[chain[1]]
        sign = np.sign(self._axes[hinge, 1]) or 1.0
        left = sign * self._axes[hinge]
        bones = np.array([root - self._anchors[hinge], self._anchors[hinge] - end])
        bones -= np.outer(bones @ left, left)
        first, second = unit(bones)
        bent = np.arctan2(cross(first, second) @ left, first @ second)
        body = self._bodies[hinge]
        return Limb(
            joints=chain,
            hinge=hinge,
            straight=float(self._kinematics.robot.home[hinge] - sign * bent),
            folds=float(sign * bends),
            upper=self._segment(self._kinematics.model.body_parentid[body], frame(first, left)),
            lower=self._segment(body, frame(second, left)),
            root=root,
            length=float(length(bones).sum()),
        )

    def _segment(self, body: int, world: Floats | None = None) -> Segment:
        """From its axes in the world at home. Without them it counts as upright there."""
        axes = frame(Z, Y) if world is None else world
        return Segment(int(body), self._kinematics.rotation(body).T @ axes)

    def _world(self, segment: Segment) -> Floats:
        return self._kinematics.rotation(segment.body) @ segment.axes
