"""An animation's keys, each worked out into a whole pose that stands on what it says."""

from dataclasses import dataclass, field

import numpy as np

from atlas_core.arrays import Floats, Mask
from atlas_core.errors import AtlasError
from atlas_data.motion.animation import Animation, Key, Placement
from atlas_learn.motion.anatomy import Anatomy
from atlas_learn.motion.geometry import (
    Z,
    from_angles,
    from_quaternions,
    length,
    nearest_axis,
    to_quaternions,
)
from atlas_learn.motion.ik.solver import RESTING, Solver
from atlas_learn.motion.ik.tasks import FIRM, Centre, Directions, Goal, Point, Touch, Turn, placed
from atlas_learn.motion.keyframes.poses import matching_links, naming_key, written_poses
from atlas_learn.motion.kinematic_model import KinematicModel

STATED, UNSTATED, BALANCED = 200.0, 0.05, 100.0  # weights of the base, and of balance
HOLD = 10.0  # weight of a wheel, or a link that only touches, staying where it was
AS_WRITTEN = 10.0  # weight of a joint that is not between the base and the floor; those have 1
FAR_ABOVE = 10.0  # m; a key in the air is worked out there, until its flight is known


@dataclass
class Resolved:
    time: float
    qpos: Floats
    angles: Floats  # roll, pitch and yaw as last stated, which count whole turns
    stated: Mask  # x, y, z, roll, pitch, yaw
    planted: set[str]
    touching: set[str]
    balanced: bool = False
    anchors: dict[str, tuple[Floats, Floats]] = field(default_factory=dict)  # of the rigid links

    @property
    def down(self) -> set[str]:
        return self.planted | self.touching


class KeyResolver:
    def __init__(self, animation: Animation, kinematics: KinematicModel) -> None:
        self._animation, self._kinematics, robot = animation, kinematics, kinematics.robot
        self.feet = {foot.link: foot for foot in Anatomy(kinematics).feet}
        self.wheels = {link: foot for link, foot in self.feet.items() if foot.wheel is not None}
        spinning = {robot.joints[foot.wheel or 0] for foot in self.wheels.values()}
        self.solver = Solver(kinematics, set(robot.joints) - spinning)

    def resolve(self) -> list[Resolved]:
        poses = written_poses(self._animation, self._kinematics.robot)
        keys = [
            Resolved(
                0, self._kinematics.home, np.zeros(3), np.zeros(6, bool), set(self.feet), set()
            )
        ]
        for key, written in zip(self._animation.keys, poses, strict=True):
            with naming_key(key):
                keys.append(self._key(key, written, keys[-1], is_first=len(keys) == 1))
        return keys[1:]

    def stiffness(self, down: set[str]) -> Floats:
        """The joints that carry the body give way first."""
        kinematics = self._kinematics
        carrying = kinematics.moved_by[[kinematics.body(link) for link in down]].sum(0) > 0
        weights = np.zeros(kinematics.model.nv)
        weights[kinematics.dof_of] = np.where(carrying[kinematics.dof_of], 1.0, AS_WRITTEN)
        return weights

    def _links(self, patterns: list[str] | None, before: set[str]) -> set[str]:
        return (
            before if patterns is None else matching_links(patterns, self._kinematics.solid_links)
        )

    def _key(self, key: Key, joints: Floats, before: Resolved, *, is_first: bool) -> Resolved:
        kinematics, qpos = self._kinematics, before.qpos.copy()
        qpos[kinematics.qpos_of] = joints
        place = self._animation.figures(key.base, np.r_[qpos[:3], before.angles])
        stated = np.array([figure is not None for figure in key.base.stated])
        touching = self._links(key.touching, before.touching - set(key.planted or []))
        planted = self._links(key.planted, before.planted - touching)
        balanced = before.balanced if key.balanced is None else key.balanced
        now = Resolved(key.time, qpos, place[3:], stated, planted, touching - planted, balanced)
        if kinematics.floating:
            qpos[:3] = place[:3]
            if stated[3:].any():
                qpos[3:7] = to_quaternions(from_angles(place[None, 3:]))[0]
            self._stand(now, before, set() if is_first else before.down & now.down)
        elif stated.any() or now.down:
            raise AtlasError("this robot is fixed, so it takes no 'base', 'planted' or 'touching'")
        return now

    def _stand(self, now: Resolved, before: Resolved, staying: set[str]) -> None:
        """Solve for the base, and for as little change to the joints as the floor needs."""
        kinematics, wish = self._kinematics, now.qpos.copy()
        now.anchors = {link: before.anchors[link] for link in now.planted & before.anchors.keys()}
        weights = np.where(now.stated, STATED, UNSTATED)
        weights[3:5] = weights[3:5].max()
        goals = self._contacts(now, before, staying)
        if not now.stated[2]:
            kinematics.set_qpos(wish)
            heights = [kinematics.lowest_point(kinematics.body(link))[2] for link in now.down]
            wish[2] = wish[2] - min(heights) if heights else FAR_ABOVE
        goals.append(Point(kinematics.base, np.zeros(3), wish[:3], weights[:3]))
        goals.append(Turn(kinematics.base, wish[3:7], weights[3:]))
        rigid = now.planted - self.wheels.keys()
        lifts = {kinematics.body(link): RESTING for link in now.planted}

        def solve(*more: Goal) -> None:
            now.qpos = self.solver.solve(
                now.qpos,
                [*goals, *more],
                wish,
                self.stiffness(now.down),
                lifts=lifts,
                iterations=60,
            )

        now.qpos = wish
        goals += [
            self._flat(link) for link in sorted(rigid - now.anchors.keys()) if link in self.feet
        ]
        solve()
        goals += [
            self._flat(link) for link in sorted(rigid - now.anchors.keys() - self.feet.keys())
        ]
        for _ in range(4):  # the middle of the support moves as the pose does
            solve(*([self._balance(now.down)] if now.balanced and now.down else []))
        self._check(now, wish)
        for link in rigid - now.anchors.keys():
            body = kinematics.body(link)
            now.anchors[link] = kinematics.data.xpos[body].copy(), kinematics.rotation(body)

    def _contacts(self, now: Resolved, before: Resolved, staying: set[str]) -> list[Goal]:
        kinematics, goals = self._kinematics, list[Goal]()
        kinematics.set_qpos(before.qpos)
        for link in sorted(now.down):
            body, hold = kinematics.body(link), HOLD * (link in staying)
            if link in now.anchors:
                goals += placed(body, *now.anchors[link])
            elif link in self.wheels:
                hold *= not now.stated[[0, 1, 5]].any()
                hub = Point(body, np.zeros(3), kinematics.data.xpos[body].copy(), hold * (1 - Z))
                goals += [hub, Touch.following(kinematics, body, 0.0)]
            else:
                goals.append(Touch.following(kinematics, body, hold))
        return goals

    def _flat(self, link: str) -> Goal:
        """A foot lies on its sole, and any other link on whichever side is now lowest."""
        body, foot = self._kinematics.body(link), self.feet.get(link)
        up = foot.segment.axes[:, 2] if foot else nearest_axis(self._kinematics.rotation(body)[2])
        return Directions(np.array([body]), up[None], Z[None], np.array([FIRM / 5]))

    def _balance(self, down: set[str]) -> Goal:
        return Centre(self._kinematics.support_centre(down), BALANCED * (1 - Z))

    def _check(self, now: Resolved, wish: Floats) -> None:
        kinematics = self._kinematics
        for link in sorted(now.down):
            body = kinematics.body(link)
            astray = (
                length(kinematics.data.xpos[body] - now.anchors[link][0])
                if link in now.anchors
                else 0
            )
            if (miss := max(astray, abs(kinematics.lowest_point(body)[2]))) > 0.003:
                raise AtlasError(f"'{link}' misses its place on the floor by {miss:.3f} m")
        up, wanted_up = from_quaternions(np.array([now.qpos[3:7], wish[3:7]]))[:, 2]
        missed = np.r_[np.abs(now.qpos[:3] - wish[:3]), [length(up - wanted_up) / 3] * 2, 0]
        for axis in np.array([*Placement.model_fields])[now.stated & (missed > 0.02)]:
            on = ", ".join(sorted(now.down)) or "nothing"
            raise AtlasError(f"the base cannot get to its '{axis}' with {on} on the floor")
