"""What a robot should aim for in each frame, to move as a person did."""

import numpy as np

from atlas_core.arrays import Floats, Mask
from atlas_core.errors import AtlasError
from atlas_core.robot import GRAVITY
from atlas_learn import RATE
from atlas_learn.motion.anatomy import Anatomy
from atlas_learn.motion.geometry import Z, cross, inverse, length
from atlas_learn.motion.ik.tasks import Centre, Directions, Goal, Point
from atlas_learn.motion.kinematic_model import KinematicModel
from atlas_learn.motion.mocap.balance import balanced
from atlas_learn.motion.mocap.foot_contacts import on_level_floor, stances, without_gliding
from atlas_learn.motion.mocap.foot_path import FootPath
from atlas_learn.motion.mocap.human_motion import ANKLE_HEIGHT, BALL, HEEL, Performance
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
CENTRE, HIPS, LEANING_HAND = 40.0, 20.0, 30.0
MAX_REACH = 0.975  # of a planted leg's length; a straight knee would snap


class Imitation:
    """Limbs point as the person's do. The floor plan is theirs, scaled by leg length."""

    def __init__(self, person: Performance, kinematics: KinematicModel, anatomy: Anatomy) -> None:
        self.frames = len(person.frames["chest"])
        self.paths: list[FootPath] = []
        self.scale = 1.0
        self._anatomy, self._floating = anatomy, kinematics.floating
        kinematics.set_qpos(kinematics.home)
        rotations = person.frames
        if kinematics.floating:
            self._plan(on_level_floor(person), kinematics)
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

    def goals(self, i: int) -> list[Goal]:
        """For all but the feet."""
        goals: list[Goal] = [
            Directions(self._bodies, self._axes, self._targets[:, i], self._weights[:, i])
        ]
        if self._floating:
            goals.append(Centre(self.centre[i], np.array([CENTRE, CENTRE, 0])))
            goals.append(
                Point(self._anatomy.pelvis.body, self._between_hips, self.hips[i], HIPS * Z)
            )
            goals += [
                Point(body, np.zeros(3), path[i], np.full(3, LEANING_HAND * leaning[i]))
                for body, path, leaning in self._hands
                if leaning[i] > 0
            ]
        return goals

    def _plan(self, person: Performance, kinematics: KinematicModel) -> None:
        feet = self._anatomy.feet
        if len(feet) != len(SIDES):
            raise AtlasError(f"a person's motion needs a robot with two feet, not {len(feet)}")
        can_roll = feet[0].wheel is not None
        person = person if can_roll else without_gliding(person)
        planted = stances(person, can_roll=can_roll)
        self.scale = feet[0].leg.length / person.leg_length
        person = _scaled(person, self.scale, ~np.logical_or(*planted.values()))
        hip_width = length(person.points["left_hip"] - person.points["right_hip"]).mean()
        left, soles = person.frames["pelvis"][..., 1], person.undersides()[:, :4, 2]
        for side, foot, heights in zip(SIDES, feet, np.split(soles, 2, axis=1), strict=True):
            wider = (foot.out - np.sign(foot.out) * hip_width / 2) * left
            sole = person.on_sole(side, (HEEL + BALL) / 2) + wider
            rotation = person.frames[f"{side}_foot"]
            self.paths.append(FootPath(foot, sole, rotation, heights.min(1), planted[side]))
        leaning = 1 - smoothstep(
            person.undersides()[:, 4:, 2].min(1) / 0.15
        )  # on more than the feet
        self.centre = balanced(person.centre(), feet, self.paths, 1 - leaning)
        roots = np.array([foot.leg.root for foot in feet]) - kinematics.data.xpos[kinematics.base]
        self._between_hips = roots.mean(0) @ kinematics.rotation(kinematics.base)
        self.hips = self._reachable(person)
        self._hands = [
            (hand.body, wrist - 0.03 * Z, 1 - smoothstep(wrist[:, 2] / 0.15 - 0.7))
            for side, hand in self._anatomy.hands.items()
            for wrist in [smoothed(person.points[f"{side}_wrist"], 0.05)]
        ]

    def _reachable(self, person: Performance) -> Floats:
        """The hips' path, let down smoothly wherever a planted foot would be out of reach."""
        feet, left = self._anatomy.feet, person.frames["pelvis"][..., 1]
        hips = person.middle("hip") + (self.centre - person.centre()) * [1, 1, 0]
        hips[:, 2] += feet[0].height - ANKLE_HEIGHT * person.leg_length
        excess = np.zeros(self.frames)
        for foot, path in zip(feet, self.paths, strict=True):
            leg = hips + foot.out * left - path.position
            rise = np.sqrt(
                np.maximum((MAX_REACH * foot.leg.length) ** 2 - length(leg[:, :2]) ** 2, 0)
            )
            excess = np.maximum(excess, (leg[:, 2] - rise) * (path.aloft < 1.5 / RATE))
        return hips - envelope(excess, 0.06)[:, None] * Z


def _scaled(person: Performance, scale: float, feet_up: Mask) -> Performance:
    """Gravity does not scale, so a flight of the same duration needs its old arch back."""
    arch = np.zeros(len(feet_up))
    for flight in runs(feet_up & (person.undersides()[:, 4:, 2].min(1) > 0.15)):
        if 0 < flight.start < flight.stop < len(arch) and flight.stop - flight.start < RATE:
            t = np.arange(1, flight.stop - flight.start + 1) / RATE
            arch[flight] = (1 - scale) * GRAVITY * t * t[::-1] / 2
    return person.moved(lambda points: scale * points + arch[:, None] * Z)
