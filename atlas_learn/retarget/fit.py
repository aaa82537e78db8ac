"""Fitting a robot to a performance: follow it frame by frame, smooth that, and settle it again."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from atlas_core.arrays import Floats
from atlas_data.motion import Motion
from atlas_learn.retarget.anatomy import Anatomy, Foot
from atlas_learn.retarget.geometry import Z, to_quaternions, unit
from atlas_learn.retarget.goals import FIRM, Centre, Directions, Goal, Point, oriented, placed
from atlas_learn.retarget.imitation import Imitation
from atlas_learn.retarget.performance import Performance
from atlas_learn.retarget.puppet import Puppet
from atlas_learn.retarget.signals import RATE, smoothed
from atlas_learn.retarget.solver import RESTING, Solver
from atlas_learn.retarget.steps import FootPath
from atlas_learn.retarget.wheels import rolling, spin

LEAST_BEND = 0.2  # rad of a knee
END_STOP_MARGIN = 0.02  # rad
SWING, STEERING = 30.0, 10.0  # weights of a foot in the air, and of a wheel's heading
INERTIA, HOMING = 0.35, 0.03  # weight of staying as in the last frame; the share pulled to home
STEADY = 40.0  # weight of the centre of mass staying on its smoothed path
SMOOTHING = 0.025  # s
FORGETTING = 0.85  # of a foot's displacement, left after each frame in the air

Progress = Callable[[str], None]


class Fit:
    def __init__(self, person: Performance, puppet: Puppet, progress: Progress) -> None:
        self._puppet, self._progress = puppet, progress
        anatomy = Anatomy(puppet)
        self._feet, self.aims = anatomy.feet, Imitation(person, puppet, anatomy)
        legs, arms = [foot.leg for foot in self._feet], list(anatomy.arms.values())
        joints = {*anatomy.trunk, *(joint for limb in legs + arms for joint in limb.joints)}
        self.untouched = [name for j, name in enumerate(puppet.robot.joints) if j not in joints]
        joints -= {foot.wheel for foot in self._feet}
        self._solver = solver = Solver(puppet, [puppet.robot.joints[j] for j in joints])
        solver.lower += END_STOP_MARGIN
        solver.upper -= END_STOP_MARGIN
        for limb in legs + arms:  # knees and elbows fold one way only
            bounds = solver.lower if limb.folds > 0 else solver.upper
            least = limb.straight + limb.folds * LEAST_BEND * (
                limb.hinge in [leg.hinge for leg in legs]
            )
            bounds[limb.hinge] = np.clip(least, solver.lower[limb.hinge], solver.upper[limb.hinge])

    def motion(self) -> Motion:
        rough, paths = self._follow()
        settled = self._settle(smoothed(rough, SMOOTHING), paths)
        contacts = {foot.link: path.down for foot, path in zip(self._feet, paths, strict=True)}
        spin(self._puppet, settled, self._feet, contacts)
        return self._puppet.motion(settled, contacts)

    def _follow(self) -> tuple[Floats, list[FootPath]]:
        """A foot that cannot get to its place, with the other in the way, stands where it lands."""
        puppet, aims = self._puppet, self.aims
        paths = [replace(path, position=path.position.copy()) for path in aims.paths]
        shifts = np.zeros((len(paths), 3))
        stiffness = np.zeros(puppet.model.nv)
        stiffness[puppet.dof_of] = INERTIA
        qpos, configurations = self._first_guess(), []
        for i in range(aims.frames):
            self._report("fitting", i)
            goals = aims.goals(i)
            for foot, path, shift in zip(self._feet, paths, shifts, strict=True):
                shift *= 1 if path.down[i] else FORGETTING
                path.position[i] += shift
                goals += self._foot_goals(foot, path, i, SWING, landed=i > 0 and path.down[i - 1])
            for _ in range(1 if i else 20):
                posture = qpos.copy()
                away = qpos[puppet.qpos_of] - puppet.robot.home
                posture[puppet.qpos_of] -= HOMING * np.sin(away)
                qpos = self._solve(qpos, goals, posture, stiffness, i, iterations=4)
            configurations.append(qpos)
            for foot, path, shift in zip(self._feet, paths, shifts, strict=True):
                missed = puppet.data.xpos[foot.segment.body] - path.position[i]
                if path.down[i] and not (i and path.down[i - 1]):
                    shift[:2] += missed[:2]
                if not (i and path.down[i] and path.down[i - 1]):
                    path.position[i, : 3 - path.down[i]] += missed[: 3 - path.down[i]]
        return np.array(configurations), paths

    def _settle(self, smooth: Floats, paths: list[FootPath]) -> Floats:
        """The least change that puts the feet back and parts the links again."""
        puppet = self._puppet
        stiffness = np.ones(puppet.model.nv)
        if puppet.floating:
            smooth[:, 3:7], stiffness[:6] = unit(smooth[:, 3:7]), [5, 5, 5, 8, 8, 8]
        centres = np.empty((len(smooth), 3))
        for qpos, centre in zip(smooth, centres, strict=True):
            puppet.pose(qpos)
            centre[:] = puppet.centre()
        centres = smoothed(centres, SMOOTHING / 2)
        # Away from the floor a foot is left to the smoothing.
        holds = [np.minimum(5 * smoothed(1.0 * path.down, 0.04, slope=False), 1) for path in paths]
        settled = smooth.copy()
        for i, posture in enumerate(smooth):
            self._report("settling", i)
            goals: list[Goal] = [Centre(centres[i], np.full(3, STEADY * puppet.floating))]
            for foot, path, hold in zip(self._feet, paths, holds, strict=True):
                landed = (i > 0 and path.down[i - 1]) or foot.wheel is None
                goals += self._foot_goals(foot, path, i, SWING * hold[i], landed=landed)
            settled[i] = self._solve(posture, goals, posture, stiffness, i, iterations=10)
        return settled

    def _foot_goals(
        self, foot: Foot, path: FootPath, i: int, weight: float, *, landed: bool
    ) -> list[Goal]:
        """The puppet is still in the frame before."""
        body, position = foot.segment.body, path.position[i]
        weights = np.full(3, weight)
        if foot.wheel is not None:
            axle = foot.segment.axes[None, :, 1], path.rotation[None, i, :, 1]
            goals: list[Goal] = [Directions(np.array([body]), *axle, np.array([STEERING / 3]))]
            if path.down[i]:
                touch, weights[2] = rolling(self._puppet, foot), 0
                goals.append(touch if landed else replace(touch, grip=touch.grip[:0]))
            return [*goals, Point(body, np.zeros(3), position, weights)]
        rotation = path.rotation[i] @ foot.segment.axes.T
        if path.down[i] and landed:
            return placed(body, position, rotation)
        turning = oriented(body, rotation, FIRM / 5 if path.down[i] else weight / 10)
        return [Point(body, np.zeros(3), position, weights + path.down[i] * FIRM * Z), turning]

    def _solve(
        self,
        start: Floats,
        goals: list[Goal],
        posture: Floats,
        stiffness: Floats,
        i: int,
        iterations: int,
    ) -> Floats:
        feet = zip(self._feet, self.aims.paths, strict=True)
        lifts = {
            foot.segment.body: RESTING if path.down[i] else path.lift[i] for foot, path in feet
        }
        return self._solver.solve(
            start, goals, posture, stiffness, lifts=lifts, iterations=iterations
        )

    def _first_guess(self) -> Floats:
        qpos = self._puppet.home.copy()
        if self._puppet.floating:
            qpos[:3], qpos[3:7] = (
                self.aims.hips[0],
                to_quaternions(self.aims.first_rotation[None])[0],
            )
        return qpos

    def _report(self, stage: str, i: int) -> None:
        if i and i % round(30 * RATE) == 0:
            self._progress(f"{stage}: {i / RATE:.0f} of {self.aims.frames / RATE:.0f} s")
