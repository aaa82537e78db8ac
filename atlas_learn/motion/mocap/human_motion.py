"""A person's motion, in a form that is the same for every skeleton and exporter."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from atlas_core.arrays import Floats
from atlas_learn.motion.geometry import (
    Z,
    cross,
    frame,
    inverse,
    length,
    nearest_axis,
    rotated,
    unit,
)
from atlas_learn.motion.mocap.skeleton import SIDES

# Shares of a body's mass (Winter, Biomechanics and Motor Control of Human Movement), each split
# between the joints at its segment's ends. For one side.
MASSES = {
    "hip": 0.19,
    "knee": 0.07,
    "ankle": 0.034,
    "shoulder": 0.17,
    "elbow": 0.022,
    "wrist": 0.014,
}
# How far above the floor a joint is when that part of the body rests on it, in leg lengths.
PADDING = {"hip": 0.12, "knee": 0.07, "shoulder": 0.09, "elbow": 0.05, "wrist": 0.05}
ANKLE_HEIGHT, HEEL, BALL = 0.09, -0.06, 0.16  # leg lengths from the ankle


@dataclass(frozen=True, eq=False)
class HumanMotion:
    """A person's joint positions and segment orientations over time, in metres with z up.

    In each segment's frame x is ahead, y is left and z is up when the person stands.
    """

    points: dict[str, Floats]  # (T, 3) by the skeleton's roles
    frames: dict[str, Floats]  # (T, 3, 3): pelvis, chest, head, left_thigh, left_foot, ...

    @property
    def leg_length(self) -> float:
        return leg_length(self.points)

    def middle(self, part: str) -> Floats:
        return middle(self.points, part)

    def com(self) -> Floats:
        """The centre of mass, from the usual masses of a body's segments."""
        return np.sum([2 * share * self.middle(part) for part, share in MASSES.items()], axis=0)

    def on_sole(self, side: str, ahead: float) -> Floats:
        """The point of a sole that is this many leg lengths ahead of the ankle."""
        offset = self.leg_length * np.array([ahead, 0, -ANKLE_HEIGHT])
        return self.points[f"{side}_ankle"] + self.frames[f"{side}_foot"] @ offset

    def contact_points(self) -> Floats:
        """(T, N, 3): what can touch the floor. The first four are each side's heel and ball."""
        soles = [self.on_sole(side, ahead) for side in SIDES for ahead in (HEEL, BALL)]
        leg = self.leg_length
        rest = [
            self.points[f"{s}_{p}"] - pad * leg * Z for s in SIDES for p, pad in PADDING.items()
        ]
        return np.stack(soles + rest, axis=1)

    def moved(self, change: Callable[[Floats], Floats]) -> "HumanMotion":
        return HumanMotion({name: change(at) for name, at in self.points.items()}, self.frames)

    def filtered(self, change: Callable[[Floats], Floats]) -> "HumanMotion":
        """Apply a linear filter to the points and the frames alike."""
        blended = {name: change(rotations) for name, rotations in self.frames.items()}
        frames = {name: frame(rough[..., 2], rough[..., 1]) for name, rough in blended.items()}
        return HumanMotion(self.moved(change).points, frames)


def middle(points: dict[str, Floats], part: str) -> Floats:
    """The midpoint of the left and the right joint of this name."""
    return (points[f"left_{part}"] + points[f"right_{part}"]) / 2


def leg_length(points: dict[str, Floats]) -> float:
    """The mean length of thigh plus shin, in the unit of the points."""
    bones = [
        points[f"{side}_knee"] - points[f"{side}_{end}"]
        for side in SIDES
        for end in ("hip", "ankle")
    ]
    return float(length(np.array(bones)).mean() * 2)


def from_joint_poses(points: dict[str, Floats], rotations: dict[str, Floats]) -> HumanMotion:
    """Build a human motion from the world poses of a clip's joints.

    A joint's own axes mean nothing, and there may be no rest pose, so each segment's axes are found
    from where the clip puts its neighbours.
    """

    def in_joint_frame(role: str, directions: Floats) -> Floats:
        """The average of these world directions in a joint's own frame."""
        return rotated(inverse(rotations[role]), directions).mean(0)

    def trunk(role: str, up: Floats, left: Floats, within: float = 0.0) -> Floats:
        """A joint that has an axis `within` this angle of left is taken to have one for up too."""
        up, left = in_joint_frame(role, up), unit(in_joint_frame(role, left))
        if np.abs(left).max() > np.cos(within):
            up, left = nearest_axis(up, 0.6), nearest_axis(left)
        return rotations[role] @ frame(up, left)

    def across(part: str) -> Floats:
        return points[f"left_{part}"] - points[f"right_{part}"]

    spine = middle(points, "shoulder") - middle(points, "hip")
    waist = points["waist"] - middle(points, "hip")
    if length(waist).mean() < 1e-6:  # the skeleton has no spine joints
        waist = spine
    frames = {"pelvis": trunk("pelvis", waist, across("hip"), 0.1)}
    upper = trunk("chest", spine, across("shoulder"))
    # A robot bends at one place, so its chest has to lean towards the chord of the spine.
    frames["chest"] = frame(unit(spine) + upper[..., 2], upper[..., 1])
    frames["head"] = trunk("head", upper[..., 2], upper[..., 1], 0.3)

    def limb(root: str, hinge: str, end: str, folds: float, usual: Floats) -> tuple[Floats, Floats]:
        """The hinge's axis shows while it is bent, and otherwise rides on the upper bone."""
        first, second = unit(points[root] - points[hinge]), unit(points[hinge] - points[end])
        shown = folds * cross(first, second)
        axis = shown + 0.3 * rotations[root] @ unit(in_joint_frame(root, shown + 0.02 * usual))
        return frame(first, axis), frame(second, axis)

    for side in SIDES:
        hip, knee, ankle, toe, shoulder, elbow, wrist = (
            f"{side}_{part}"
            for part in ("hip", "knee", "ankle", "toe", "shoulder", "elbow", "wrist")
        )
        frames[f"{side}_thigh"], shin = limb(hip, knee, ankle, 1, frames["pelvis"][..., 1])
        frames[f"{side}_upper_arm"], forearm = limb(shoulder, elbow, wrist, -1, upper[..., 1])
        frames[f"{side}_forearm"] = forearm
        up = nearest_axis(in_joint_frame(wrist, forearm[..., 2]), 0.35)
        frames[f"{side}_hand"] = rotations[wrist] @ frame(
            up, in_joint_frame(wrist, forearm[..., 1])
        )
        up = _sole_normal(points, side, rotations[ankle], unit(in_joint_frame(ankle, shin[..., 2])))
        ahead = in_joint_frame(ankle, points[toe] - points[ankle]) / leg_length(points)
        # The shin's small share decides for a foot without toes.
        left = cross(up, ahead) + 0.005 * in_joint_frame(ankle, shin[..., 1])
        frames[f"{side}_foot"] = rotations[ankle] @ frame(up, left)
    return HumanMotion(points, frames)


def _sole_normal(points: dict[str, Floats], side: str, rotations: Floats, shin: Floats) -> Floats:
    """Up, in the ankle's frame, while the foot is flat: that is when the ankle is low and slow."""
    ankle, leg = points[f"{side}_ankle"], leg_length(points)
    normals = rotations[:, 2]
    lowest = np.min([at[:, 2] for at in points.values()], axis=0)
    standing = np.flatnonzero((ankle[:, 2] < lowest + 0.15 * leg) & (normals @ shin > 0.7))
    if len(standing) < 3:
        return shin
    travel = length(np.gradient(ankle, axis=0))[standing]
    slow = standing[travel <= np.quantile(travel, 0.5)]
    flat = slow[ankle[slow, 2] <= np.quantile(ankle[slow, 2], 0.4)]
    return unit(np.median(normals[flat], axis=0))
