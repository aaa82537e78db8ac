"""Solves each key of an animation for a whole-body pose that rests on its contacts."""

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
from atlas_learn.motion.ik.solver import RESTING, IkSolver
from atlas_learn.motion.ik.tasks import (
    HARD,
    ComTask,
    ContactTask,
    DirectionTask,
    IkTask,
    OrientationTask,
    PositionTask,
    pose_tasks,
)
from atlas_learn.motion.keyframes.poses import matching_links, naming_key, written_poses
from atlas_learn.motion.kinematic_model import KinematicModel

STATED, UNSTATED, BALANCED = 200.0, 0.05, 100.0  # weights of the base, and of balance
HOLD = 10.0  # weight of a wheel, or a link that only touches, staying where it was
AS_WRITTEN = 10.0  # weight of a joint that is not between the base and the floor; those have 1
FAR_ABOVE = 10.0  # m; a key in the air is worked out there, until its flight is known


@dataclass
class ResolvedKey:
    """A key with its full configuration, and all that it inherits from earlier keys."""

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
    """Solves an animation's keys in order, so that a planted link stays where it landed."""

    def __init__(self, animation: Animation, kinematics: KinematicModel) -> None:
        self._animation, self.kinematics, robot = animation, kinematics, kinematics.robot
        self.feet = {foot.link: foot for foot in Anatomy(kinematics).feet}
        self.wheels = {link: foot for link, foot in self.feet.items() if foot.wheel is not None}
        spinning = {robot.joints[foot.wheel or 0] for foot in self.wheels.values()}
        self.solver = IkSolver(kinematics, set(robot.joints) - spinning)

    def resolve(self) -> list[ResolvedKey]:
        poses = written_poses(self._animation, self.kinematics.robot)
        home, unstated = self.kinematics.home, np.zeros(6, bool)
        keys = [ResolvedKey(0, home, np.zeros(3), unstated, set(self.feet), set())]
        for key, written in zip(self._animation.keys, poses, strict=True):
            with naming_key(key):
                keys.append(self._key(key, written, keys[-1], is_first=len(keys) == 1))
        return keys[1:]

    def stiffness(self, down: set[str]) -> Floats:
        """The joints that carry the body give way first."""
        kinematics = self.kinematics
        carrying = kinematics.moved_by[[kinematics.body(link) for link in down]].sum(0) > 0
        weights = np.zeros(kinematics.model.nv)
        weights[kinematics.dof_of] = np.where(carrying[kinematics.dof_of], 1.0, AS_WRITTEN)
        return weights

    def _links(self, patterns: list[str] | None, before: set[str]) -> set[str]:
        return before if patterns is None else matching_links(patterns, self.kinematics.solid_links)

    def _key(self, key: Key, joints: Floats, before: ResolvedKey, *, is_first: bool) -> ResolvedKey:
        kinematics, qpos = self.kinematics, before.qpos.copy()
        qpos[kinematics.qpos_of] = joints
        place = self._animation.figures(key.base, np.r_[qpos[:3], before.angles])
        stated = np.array([figure is not None for figure in key.base.stated])
        touching = self._links(key.touching, before.touching - set(key.planted or []))
        planted = self._links(key.planted, before.planted - touching)
        balanced = before.balanced if key.balanced is None else key.balanced
        now = ResolvedKey(key.time, qpos, place[3:], stated, planted, touching - planted, balanced)
        if kinematics.floating:
            qpos[:3] = place[:3]
            if stated[3:].any():
                qpos[3:7] = to_quaternions(from_angles(place[None, 3:]))[0]
            self._stand(now, before, set() if is_first else before.down & now.down)
        elif stated.any() or now.down:
            raise AtlasError("this robot is fixed, so it takes no 'base', 'planted' or 'touching'")
        return now

    def _stand(self, now: ResolvedKey, before: ResolvedKey, staying: set[str]) -> None:
        """Solve for the base, and for as little change to the joints as the floor needs."""
        kinematics, desired = self.kinematics, now.qpos.copy()
        now.anchors = {link: before.anchors[link] for link in now.planted & before.anchors.keys()}
        weights = np.where(now.stated, STATED, UNSTATED)
        weights[3:5] = weights[3:5].max()
        tasks = self._contacts(now, before, staying)
        if not now.stated[2]:
            kinematics.set_qpos(desired)
            heights = [kinematics.height(kinematics.body(link)) for link in now.down]
            desired[2] = desired[2] - min(heights) if heights else FAR_ABOVE
        tasks.append(PositionTask(kinematics.base, desired[:3], weights[:3]))
        tasks.append(OrientationTask(kinematics.base, desired[3:7], weights[3:]))
        rigid = now.planted - self.wheels.keys()
        floor = {kinematics.body(link): RESTING for link in now.planted}
        stiffness = self.stiffness(now.down)

        def solve(*more: IkTask) -> None:
            now.qpos = self.solver.solve(now.qpos, [*tasks, *more], desired, stiffness, floor, 60)

        now.qpos = desired
        landing = sorted(rigid - now.anchors.keys())
        tasks += [self._flat(link) for link in landing if link in self.feet]
        solve()
        tasks += [self._flat(link) for link in landing if link not in self.feet]
        for _ in range(4):  # the middle of the support moves as the pose does
            solve(*([self._balance(now.down)] if now.balanced and now.down else []))
        self._check(now, desired)
        for link in landing:
            body = kinematics.body(link)
            now.anchors[link] = kinematics.position(body), kinematics.rotation(body)

    def _contacts(self, now: ResolvedKey, before: ResolvedKey, staying: set[str]) -> list[IkTask]:
        kinematics, tasks = self.kinematics, list[IkTask]()
        kinematics.set_qpos(before.qpos)
        for link in sorted(now.down):
            body, hold = kinematics.body(link), HOLD * (link in staying)
            if link in now.anchors:
                tasks += pose_tasks(body, *now.anchors[link])
            elif link in self.wheels:
                hold *= not now.stated[[0, 1, 5]].any()
                hub = PositionTask(body, kinematics.position(body), hold * (1 - Z))
                tasks += [hub, ContactTask.from_current(kinematics, body)]
            else:
                tasks.append(ContactTask.from_current(kinematics, body, hold))
        return tasks

    def _flat(self, link: str) -> IkTask:
        """A foot lies on its sole, and any other link on whichever side is now lowest."""
        body, foot = self.kinematics.body(link), self.feet.get(link)
        up = foot.segment.axes[:, 2] if foot else nearest_axis(self.kinematics.rotation(body)[2])
        return DirectionTask(np.array([body]), up[None], Z[None], np.array([HARD / 5]))

    def _balance(self, down: set[str]) -> IkTask:
        return ComTask(self.kinematics.support_centre(down), BALANCED * (1 - Z))

    def _check(self, now: ResolvedKey, desired: Floats) -> None:
        kinematics = self.kinematics
        for link in sorted(now.down):
            body = kinematics.body(link)
            anchor = now.anchors.get(link)
            error = length(kinematics.position(body) - anchor[0]) if anchor else 0
            if (miss := max(error, abs(kinematics.height(body)))) > 0.003:
                raise AtlasError(f"'{link}' misses its place on the floor by {miss:.3f} m")
        up, wanted_up = from_quaternions(np.array([now.qpos[3:7], desired[3:7]]))[:, 2]
        missed = np.r_[np.abs(now.qpos[:3] - desired[:3]), [length(up - wanted_up) / 3] * 2, 0]
        for axis in np.array([*Placement.model_fields])[now.stated & (missed > 0.02)]:
            on = ", ".join(sorted(now.down)) or "nothing"
            raise AtlasError(f"the base cannot get to its '{axis}' with {on} on the floor")
