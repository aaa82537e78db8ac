"""The IK targets that make a robot move as a person did."""

import numpy as np

from atlas_core.arrays import Floats, Mask
from atlas_core.errors import AtlasError
from atlas_core.robot import GRAVITY
from atlas_learn import RATE
from atlas_learn.motion.anatomy import Anatomy
from atlas_learn.motion.geometry import Z, cross, inverse, length
from atlas_learn.motion.ik.tasks import ComTask, DirectionTask, IkTask, PositionTask
from atlas_learn.motion.kinematic_model import KinematicModel
from atlas_learn.motion.mocap.balance import balanced_com
from atlas_learn.motion.mocap.foot_contacts import on_level_floor, stances, without_gliding
from atlas_learn.motion.mocap.foot_path import FootPath
from atlas_learn.motion.mocap.human_motion import ANKLE_HEIGHT, BALL, HEEL, HumanMotion
from atlas_learn.motion.mocap.skeleton import SIDES
from atlas_learn.motion.signals import envelope, runs, smoothed, smoothstep

# The weights of where a segment's long axis points, and of its twist about that axis.
WEIGHTS = {
    "pelvis": (3.0, 3.0),
    "chest": (4.0, 3.0),
    "head": (1.0, 1.0),
    "thigh": (0.3, 1.0),
    "upper_arm": (2.0, 0.6),
    "forearm": (2.0, 0.0),
    "hand": (0.5, 0.5),
}
COM, HIPS, LEANING_HAND = 40.0, 20.0, 30.0  # weights of the position tasks
MAX_REACH = 0.975  # of a planted leg's length; a straight knee would snap


class RetargetingTargets:
    """The targets of each frame: limbs point as the person's do, and paths scale by leg length."""

    def __init__(self, human: HumanMotion, kinematics: KinematicModel, anatomy: Anatomy) -> None:
        self.frames = len(human.frames["chest"])
        self.paths: list[FootPath] = []
        self.scale = 1.0
        self._anatomy, self._floating = anatomy, kinematics.floating
        kinematics.set_qpos(kinematics.home)
        rotations = human.frames
        if kinematics.floating:
            self._plan(on_level_floor(human), kinematics)
        else:  # what is fixed stands in for that part of the person
            fixed = "pelvis" if kinematics.moved_by[anatomy.chest.body].any() else "chest"
            rotations = {name: inverse(rotations[fixed]) @ each for name, each in rotations.items()}
        rows = []
        for name, segment in anatomy.segments().items():
            side, _, part = name.partition("_")
            along, twist = np.outer(WEIGHTS[part or name], np.ones(self.frames))
            if part == "upper_arm":  # a straight arm's twist hardly shows, and is badly captured
                bend = cross(rotations[name][..., 2], rotations[f"{side}_forearm"][..., 2])
                twist *= 0.15 + smoothstep(length(bend) / 0.6)
            rows.append((segment.body, segment.axes[:, 2], rotations[name][..., 2], along))
            rows.append((segment.body, segment.axes[:, 1], rotations[name][..., 1], twist))
        self._bodies, self._axes, self._targets, self._weights = map(
            np.array, zip(*rows, strict=True)
        )
        self.first_rotation = rotations["pelvis"][0] @ anatomy.pelvis.axes.T

    def tasks(self, i: int) -> list[IkTask]:
        """The IK tasks of one frame, for all but the feet."""
        tasks: list[IkTask] = [
            DirectionTask(self._bodies, self._axes, self._targets[:, i], self._weights[:, i])
        ]
        if self._floating:
            tasks.append(ComTask(self.com[i], np.array([COM, COM, 0])))
            pelvis = self._anatomy.pelvis.body
            tasks.append(PositionTask(pelvis, self.hips[i], HIPS * Z, self._between_hips))
            tasks += [
                PositionTask(body, path[i], LEANING_HAND * leaning[i])
                for body, path, leaning in self._hands
                if leaning[i] > 0
            ]
        return tasks

    def _plan(self, human: HumanMotion, kinematics: KinematicModel) -> None:
        feet = self._anatomy.feet
        if len(feet) != len(SIDES):
            raise AtlasError(f"a person's motion needs a robot with two feet, not {len(feet)}")
        can_roll = feet[0].wheel is not None
        human = human if can_roll else without_gliding(human)
        planted = stances(human, can_roll=can_roll)
        self.scale = feet[0].leg.length / human.leg_length
        human = _scaled(human, self.scale, ~np.logical_or(*planted.values()))
        hip_width = length(human.points["left_hip"] - human.points["right_hip"]).mean()
        left, soles = human.frames["pelvis"][..., 1], human.contact_points()[:, :4, 2]
        for side, foot, heights in zip(SIDES, feet, np.split(soles, 2, axis=1), strict=True):
            wider = (foot.out - np.sign(foot.out) * hip_width / 2) * left
            sole = human.on_sole(side, (HEEL + BALL) / 2) + wider
            rotation = human.frames[f"{side}_foot"]
            self.paths.append(FootPath(foot, sole, rotation, heights.min(1), planted[side]))
        # The pendulum model fails while more than the feet bear the weight.
        leaning = 1 - smoothstep(human.contact_points()[:, 4:, 2].min(1) / 0.15)
        self.com = balanced_com(human.com(), feet, self.paths, 1 - leaning)
        roots = np.array([foot.leg.root for foot in feet]) - kinematics.position(kinematics.base)
        self._between_hips = roots.mean(0) @ kinematics.rotation(kinematics.base)
        self.hips = self._reachable(human)
        self._hands = [
            (hand.body, wrist - 0.03 * Z, 1 - smoothstep(wrist[:, 2] / 0.15 - 0.7))
            for side, hand in self._anatomy.hands.items()
            for wrist in [smoothed(human.points[f"{side}_wrist"], 0.05)]
        ]

    def _reachable(self, human: HumanMotion) -> Floats:
        """The hips' path, let down smoothly wherever a planted foot would be out of reach."""
        feet, left = self._anatomy.feet, human.frames["pelvis"][..., 1]
        hips = human.middle("hip") + (self.com - human.com()) * [1, 1, 0]
        hips[:, 2] += feet[0].height - ANKLE_HEIGHT * human.leg_length
        excess = np.zeros(self.frames)
        for foot, path in zip(feet, self.paths, strict=True):
            leg = hips + foot.out * left - path.position
            reach = MAX_REACH * foot.leg.length
            rise = np.sqrt(np.maximum(reach**2 - length(leg[:, :2]) ** 2, 0))
            excess = np.maximum(excess, (leg[:, 2] - rise) * (path.air_time < 1.5 / RATE))
        return hips - envelope(excess, 0.06)[:, None] * Z


def _scaled(human: HumanMotion, scale: float, feet_up: Mask) -> HumanMotion:
    """Gravity does not scale, so a flight of the same duration needs its old arch back."""
    arch = np.zeros(len(feet_up))
    for flight in runs(feet_up & (human.contact_points()[:, 4:, 2].min(1) > 0.15)):
        if 0 < flight.start < flight.stop < len(arch) and flight.stop - flight.start < RATE:
            t = np.arange(1, flight.stop - flight.start + 1) / RATE
            arch[flight] = (1 - scale) * GRAVITY * t * t[::-1] / 2
    return human.moved(lambda points: scale * points + arch[:, None] * Z)
