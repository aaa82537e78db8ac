"""Samples hand targets that the robot is known to be able to reach."""

import math

import mujoco
import numpy as np

from atlas_core.arrays import Floats
from atlas_core.errors import AtlasError
from atlas_core.msgs.topics import FEET, HANDS
from atlas_sim.ground_truth import GroundTruth, Pose, frame_pose, geoms_below
from atlas_sim.model import joint_addresses
from atlas_sim.scenes import FLOOR

ARM_RANGES = {  # rad, of the left arm
    "shoulder_pitch": (-3.1, 1.0),
    "shoulder_roll": (-0.5, 1.5),
    "shoulder_yaw": (-1.5, 1.5),
    "elbow": (-2.3, 0.0),
    "forearm_roll": (-3.1, 3.1),
    "wrist_pitch": (-1.4, 1.4),
    "wrist_yaw": (-0.8, 0.8),
}
MIRRORED = ("roll", "yaw")
WAIST_RANGES = {"waist_pitch": (-0.2, 0.9), "waist_roll": (-0.3, 0.3), "waist_yaw": (-0.8, 0.8)}
KNEE_RANGE, PELVIS_PITCH_RANGE = (0.3, 2.4), (-0.1, 1.2)  # rad
HEIGHTS = {"anywhere": (0.05, 1.9), "floor": (0.05, 0.12), "high": (1.8, 1.9), "legs": (0.15, 0.45)}
ARM_LENGTH = 0.75  # m; no search is made beyond it
BALANCE_MARGIN = 0.04  # m by which the centre of mass may be off the middle of the feet
CLEARANCE = 0.025  # m between parts that do not nest, and from the floor
END_STOP_MARGIN = 0.1  # rad
ATTEMPTS = 100_000


class BalancedPoses:
    """Draws whole-body poses that are balanced and free of collisions, by rejection sampling.

    The feet stay where the robot has them when this is made.
    """

    def __init__(self, truth: GroundTruth) -> None:
        self._model, self._data = truth.copy_of_simulation()
        self._robot = truth.robot
        robot, model = self._robot, self._model
        self._positions, self._dofs = joint_addresses(model, robot.joints)
        legs = ("*_hip_pitch", "*_knee", "*_ankle_pitch") * robot.file.floating
        self._sagittal = np.array([robot.indices(robot.matching([joint])) for joint in legs])
        ranges = dict(WAIST_RANGES) if robot.file.floating else {}
        for joint, (low, high) in ARM_RANGES.items():
            ranges[f"left_{joint}"] = low, high
            ranges[f"right_{joint}"] = (-high, -low) if joint.endswith(MIRRORED) else (low, high)
        self._drawn, self._ranges = robot.indices(ranges), np.transpose(list(ranges.values()))
        self._feet_middle = self._middle_of_feet() if robot.file.floating else np.zeros(3)
        self._nested = np.any([np.outer(hand, hand) for hand in truth.hands], axis=0)
        model.geom_margin[:] = CLEARANCE  # two margins add up
        self._place(robot.home)
        mujoco.mj_collision(model, self._data)
        self._nested[*self._data.contact.geom.T] = True
        trunk = model.geom_bodyid == model.body(robot.urdf.base).id
        for hip in robot.matching(["*_hip_pitch"] * robot.file.floating):  # thighs graze the pelvis
            leg = geoms_below(model, robot, model.body(model.joint(hip).bodyid[0]).name)
            self._nested |= np.outer(trunk, leg)
        self._nested |= self._nested.T
        self._floor = model.geom(FLOOR).id

    def sample(self, kind: str, rng: np.random.Generator) -> dict[str, Pose]:
        """Returns both hands' poses, with one hand in the range `HEIGHTS[kind]`.

        For the kind `legs`, that hand is between the shins.
        """
        hand = HANDS[rng.integers(2)]
        for _ in range(ATTEMPTS):
            angles = self._random_angles(rng)
            self._place(angles)
            self._lean_to_balance(angles)
            if kind != "anywhere":
                shoulder = self._data.joint(hand.replace("hand", "shoulder_pitch")).xanchor
                goal = shoulder + rng.uniform(-0.4, 0.4, 3)
                goal[2] = rng.uniform(*HEIGHTS[kind])
                goal = self._between_the_legs(goal[2]) if kind == "legs" else goal
                if math.dist(shoulder, goal) > ARM_LENGTH or not self._bring(hand, goal, angles):
                    continue
            poses = {name: self._pose(name) for name in HANDS}
            low, high = HEIGHTS["anywhere"]
            in_range = all(low <= pose.position[2] <= high for pose in poses.values())
            if in_range and self._is_balanced() and self._is_clear(angles):
                return poses
        raise AtlasError(f"found no balanced pose of the kind '{kind}' for this robot")

    def _random_angles(self, rng: np.random.Generator) -> Floats:
        angles = self._robot.home.copy()
        angles[self._drawn] = rng.uniform(*self._ranges)
        if self._robot.file.floating:
            knee, pitch = rng.uniform(*KNEE_RANGE), rng.uniform(*PELVIS_PITCH_RANGE)
            ankle = -knee / 2 + rng.uniform(-0.1, 0.4)
            angles[self._sagittal] = [[-pitch - knee - ankle], [knee], [ankle]]
        return angles

    def _place(self, angles: Floats) -> None:
        data = self._data
        data.qpos[self._positions] = angles
        if self._robot.file.floating:
            pitch = -angles[self._sagittal[:, 0]].sum()  # which keeps the soles level
            data.qpos[3:7] = math.cos(pitch / 2), 0, math.sin(pitch / 2), 0
            data.qpos[:3] += self._feet_middle - self._middle_of_feet()
        self._update()

    def _update(self) -> None:
        mujoco.mj_kinematics(self._model, self._data)
        mujoco.mj_comPos(self._model, self._data)

    def _pose(self, part: str) -> Pose:
        return frame_pose(self._model, self._data, self._robot.target_frames[part])

    def _middle_of_feet(self) -> Floats:
        self._update()
        return (self._pose(FEET[0]).position + self._pose(FEET[1]).position) / 2

    def _lean_to_balance(self, angles: Floats) -> None:
        """Tip the robot about its ankles until its centre of mass is over them."""
        centre = self._data.body(self._robot.urdf.base).subtree_com
        for _ in range(2 * self._robot.file.floating):
            angles[self._sagittal[-1]] += math.atan2(centre[0] - self._feet_middle[0], centre[2])
            self._place(angles)

    def _between_the_legs(self, height: float) -> Floats:
        ankle, knee = (self._data.joint(f"left_{j}").xanchor for j in ("ankle_pitch", "knee"))
        ahead = np.interp(height, [ankle[2], knee[2]], [ankle[0], knee[0]])
        return np.array([ahead, self._feet_middle[1], height])

    def _bring(self, hand: str, goal: Floats, angles: Floats) -> bool:
        """Bend one arm until its hand is at the goal, by damped least squares."""
        model, data, robot = self._model, self._data, self._robot
        arm = robot.indices(f"{hand.removesuffix('hand')}{joint}" for joint in ARM_RANGES)
        body, jacobian = model.body(robot.target_frames[hand]).id, np.empty((3, model.nv))
        for _ in range(25):
            if np.linalg.norm(error := goal - data.xpos[body]) < 0.002:
                return True
            mujoco.mj_jacBody(model, data, jacobian, None, body)
            rows = jacobian[:, self._dofs[arm]]
            angles[arm] += rows.T @ np.linalg.solve(rows @ rows.T + 0.01 * np.eye(3), error)
            data.qpos[self._positions] = angles
            self._update()
        return False

    def _is_balanced(self) -> bool:
        centre = self._data.body(self._robot.urdf.base).subtree_com
        return (
            not self._robot.file.floating
            or math.dist(centre[:2], self._feet_middle[:2]) < BALANCE_MARGIN
        )

    def _is_clear(self, angles: Floats) -> bool:
        robot, data = self._robot, self._data
        if np.minimum(angles - robot.lower, robot.upper - angles).min() < END_STOP_MARGIN - 1e-9:
            return False
        mujoco.mj_collision(self._model, data)
        pairs = data.contact.geom
        nested, on_floor = self._nested[*pairs.T], (pairs == self._floor).any(axis=1)
        allowed = np.where(nested, np.where(on_floor, -np.inf, 0.0), CLEARANCE)
        return bool((data.contact.dist >= allowed).all())
