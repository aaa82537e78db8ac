"""Fitting a robot to a performance: follow it frame by frame, smooth that, and settle it again."""

from collections.abc import Callable

import numpy as np

from atlas_core.arrays import Floats
from atlas_core.errors import AtlasError
from atlas_data.motion import Motion
from atlas_learn import RATE
from atlas_learn.motion.anatomy import Anatomy
from atlas_learn.motion.contacts import with_contacts
from atlas_learn.motion.geometry import Z, length, to_quaternions, unit
from atlas_learn.motion.ik.solver import RESTING, Solver
from atlas_learn.motion.ik.tasks import FIRM, Centre, Directions, Goal, Point, Touch, oriented
from atlas_learn.motion.ik.wheels import Roll, spin
from atlas_learn.motion.kinematic_model import KinematicModel
from atlas_learn.motion.mocap.foot_path import FootPath
from atlas_learn.motion.mocap.human_motion import Performance
from atlas_learn.motion.mocap.targets import Imitation
from atlas_learn.motion.signals import smoothed, smoothstep

LEAST_BEND = 0.2  # rad of a knee
END_STOP_MARGIN = 0.02  # rad
SWING, STEERING = 30.0, 3.0  # weights of a foot in the air, and of a wheel's heading
LETTING_GO = 0.06  # s in which a foot's weight falls from FIRM to SWING
INERTIA, HOMING = 0.35, 0.03  # weight of staying as in the last frame; the share pulled to home
STEADY = 40.0  # weight of the centre of mass staying on its smoothed path
SMOOTHING = 0.025  # s
MAX_MISS = 0.005  # m of a planted foot from its place
FORGETTING = 0.85  # of a foot's displacement, left after each frame in the air

Progress = Callable[[str], None]


class Fit:
    def __init__(self, person: Performance, kinematics: KinematicModel, progress: Progress) -> None:
        self._kinematics, self._progress, names = kinematics, progress, kinematics.robot.joints
        anatomy = Anatomy(kinematics)
        self._feet, self.aims = anatomy.feet, Imitation(person, kinematics, anatomy)
        legs, arms = [foot.leg for foot in self._feet], list(anatomy.arms.values())
        joints = {*anatomy.trunk, *(joint for limb in legs + arms for joint in limb.joints)}
        self.untouched = [name for j, name in enumerate(names) if j not in joints]
        joints -= {foot.wheel for foot in self._feet}
        self._solver = solver = Solver(kinematics, [names[j] for j in joints])
        solver.lower += END_STOP_MARGIN
        solver.upper -= END_STOP_MARGIN
        for limbs, bend in ((legs, LEAST_BEND), (arms, 0.0)):
            for limb in limbs:  # knees and elbows fold one way only
                j, bounds = limb.hinge, solver.lower if limb.folds > 0 else solver.upper
                bounds[j] = np.clip(
                    limb.straight + limb.folds * bend, solver.lower[j], solver.upper[j]
                )

    def motion(self) -> Motion:
        rough = self._follow()
        for path in self.aims.paths:
            path.rejoin()
        settled = self._settle(smoothed(rough, SMOOTHING))
        contacts = {path.foot.link: path.down for path in self.aims.paths}
        spin(self._kinematics, settled, self._feet, contacts)
        return with_contacts(self._kinematics.motion(settled, contacts), self._kinematics)

    def _follow(self) -> Floats:
        """A foot that cannot get to its place, with the other in the way, stands where it lands.
        The paths are changed to where the feet went."""
        kinematics, aims = self._kinematics, self.aims
        shifts = np.zeros((len(aims.paths), 3))
        stiffness = np.zeros(kinematics.model.nv)
        stiffness[kinematics.dof_of] = INERTIA
        qpos, configurations = kinematics.home.copy(), []
        if kinematics.floating:
            qpos[:7] = [*aims.hips[0], *to_quaternions(aims.first_rotation[None])[0]]
        for i in range(aims.frames):
            self._report("fitting", i)
            goals = aims.goals(i)
            for path, shift in zip(aims.paths, shifts, strict=True):
                shift *= 1 if path.down[i] else FORGETTING
                path.position[i] += shift
                goals += self._foot_goals(path, i, is_final=False)
            for _ in range(1 if i else 20):
                posture = qpos.copy()
                posture[kinematics.qpos_of] -= HOMING * np.sin(
                    qpos[kinematics.qpos_of] - kinematics.robot.home
                )
                qpos = self._solver.solve(qpos, goals, posture, stiffness, self._lifts(i), 4)
            configurations.append(qpos)
            for path, shift in zip(aims.paths, shifts, strict=True):
                missed = kinematics.data.xpos[path.foot.segment.body] - path.position[i]
                if not _has_landed(path, i):
                    path.position[i] += missed
                    shift += missed * path.down[i] * (1 - Z)
        return np.array(configurations)

    def _settle(self, smooth: Floats) -> Floats:
        """The least change that puts the feet back and parts the links again."""
        kinematics = self._kinematics
        stiffness = np.ones(kinematics.model.nv)
        if kinematics.floating:
            smooth[:, 3:7], stiffness[:6] = unit(smooth[:, 3:7]), [5, 5, 5, 8, 8, 8]
        centres = smoothed(kinematics.com_path(smooth), SMOOTHING / 2)
        settled = smooth.copy()
        for i, posture in enumerate(smooth):
            self._report("settling", i)
            goals: list[Goal] = [Centre(centres[i], np.full(3, STEADY * kinematics.floating))]
            for path in self.aims.paths:
                goals += self._foot_goals(path, i, is_final=True)
            settled[i] = self._solver.solve(posture, goals, posture, stiffness, self._lifts(i), 12)
            self._check_feet(i)
        return settled

    def _check_feet(self, i: int) -> None:
        for path in (path for path in self.aims.paths if path.down[i]):
            body = path.foot.segment.body
            astray = length(self._kinematics.data.xpos[body] - path.position[i])
            miss = max(
                abs(self._kinematics.lowest_point(body)[2]), astray * (path.foot.wheel is None)
            )
            if miss > MAX_MISS:
                raise AtlasError(
                    f"{i / RATE:.2f} s into the motion '{path.foot.link}' cannot stay planted, by "
                    f"{1e3 * miss:.0f} mm: the pose is beyond this robot. Trim that part off"
                )

    def _foot_goals(self, path: FootPath, i: int, *, is_final: bool) -> list[Goal]:
        """The kinematic model is still in the frame before."""
        foot, body = path.foot, path.foot.segment.body
        weights = np.full(3, _firmness(path.aloft[i]))
        if is_final:  # high up, a foot is left to the smoothing
            weights *= np.clip(2 - path.aloft[i] / LETTING_GO, 0, 1)
        elif not _has_landed(path, i):
            weights[:2] = _firmness(path.since[i] or np.inf)
        if foot.wheel is None:
            turning = oriented(body, path.rotation[i] @ foot.segment.axes.T, weights[2] / 10)
            return [Point(body, np.zeros(3), path.position[i], weights), turning]
        axle = foot.segment.axes[None, :, 1], path.rotation[None, i, :, 1]
        near = 1 - smoothstep(path.aloft[i : i + 1] / 0.2)  # high up, it points as the thigh does
        goals: list[Goal] = [Directions(np.array([body]), *axle, STEERING * near)]
        if _has_landed(path, i):
            goals.append(Roll.following(self._kinematics, foot))
        elif path.down[i]:
            goals.append(Touch.following(self._kinematics, body, 0.0))
        weights = np.minimum(weights, SWING) * (1 - path.down[i] * Z)
        return [*goals, Point(body, np.zeros(3), path.position[i], weights)]

    def _lifts(self, i: int) -> dict[int, float]:
        return {
            path.foot.segment.body: RESTING if path.down[i] else path.lift(i)
            for path in self.aims.paths
        }

    def _report(self, stage: str, i: int) -> None:
        if i and i % round(30 * RATE) == 0:
            self._progress(f"{stage}: {i / RATE:.0f} of {self.aims.frames / RATE:.0f} s")


def _has_landed(path: FootPath, i: int) -> bool:
    return bool(i and path.down[i] and path.down[i - 1])


def _firmness(aloft: float) -> float:
    return SWING * (FIRM / SWING) ** max(1 - aloft / LETTING_GO, 0)
