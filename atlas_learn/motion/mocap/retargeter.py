"""Retargets a human motion to a robot by inverse kinematics, frame by frame."""

from collections.abc import Callable

import numpy as np

from atlas_core.arrays import Floats
from atlas_core.errors import AtlasError
from atlas_data.motion import Motion
from atlas_learn import RATE
from atlas_learn.motion.anatomy import Anatomy
from atlas_learn.motion.editing import with_contacts
from atlas_learn.motion.geometry import Z, length, to_quaternions, unit
from atlas_learn.motion.ik.solver import RESTING, IkSolver
from atlas_learn.motion.ik.tasks import (
    HARD,
    ComTask,
    ContactTask,
    DirectionTask,
    IkTask,
    PositionTask,
    aligned_axes,
)
from atlas_learn.motion.ik.wheels import RollingTask, spin_wheels
from atlas_learn.motion.kinematic_model import KinematicModel
from atlas_learn.motion.mocap.foot_path import FootPath, swing_clearance
from atlas_learn.motion.mocap.human_motion import HumanMotion
from atlas_learn.motion.mocap.targets import RetargetingTargets
from atlas_learn.motion.signals import smoothed, smoothstep

MIN_KNEE_BEND = 0.2  # rad
END_STOP_MARGIN = 0.02  # rad
SWING, STEERING = 30.0, 3.0  # weights of a foot in the air, and of a wheel's heading
RELEASE_TIME = 0.06  # s in which a foot's weight falls from HARD to SWING
INERTIA, HOMING = 0.35, 0.03  # weight of staying as in the last frame; the share pulled to home
COM = 40.0  # weight of the centre of mass staying on its smoothed path
SMOOTHING = 0.025  # s
MAX_MISS = 0.005  # m of a planted foot from its place
SHIFT_DECAY = 0.85  # of a foot's displacement, left after each frame in the air

Progress = Callable[[str], None]


class Retargeter:
    """Tracks the targets with IK, smooths the result, and projects it back onto the contacts."""

    def __init__(self, human: HumanMotion, kinematics: KinematicModel, progress: Progress) -> None:
        self._kinematics, self._progress, names = kinematics, progress, kinematics.robot.joints
        anatomy = Anatomy(kinematics)
        self._feet, self.targets = anatomy.feet, RetargetingTargets(human, kinematics, anatomy)
        legs, arms = [foot.leg for foot in self._feet], list(anatomy.arms.values())
        joints = {*anatomy.trunk, *(joint for limb in legs + arms for joint in limb.joints)}
        self.untouched = [name for j, name in enumerate(names) if j not in joints]
        joints -= {foot.wheel for foot in self._feet}
        self._solver = solver = IkSolver(kinematics, [names[j] for j in joints])
        solver.lower += END_STOP_MARGIN
        solver.upper -= END_STOP_MARGIN
        for limbs, bend in ((legs, MIN_KNEE_BEND), (arms, 0.0)):
            for limb in limbs:  # knees and elbows fold one way only
                j, bounds = limb.hinge, solver.lower if limb.folds > 0 else solver.upper
                straightest = limb.straight + limb.folds * bend
                bounds[j] = np.clip(straightest, solver.lower[j], solver.upper[j])

    def motion(self) -> Motion:
        rough = self._track()
        for path in self.targets.paths:
            path.rejoin()
        projected = self._project(smoothed(rough, SMOOTHING))
        contacts = {path.foot.link: path.down for path in self.targets.paths}
        spin_wheels(self._kinematics, projected, self._feet, contacts)
        kinematics, joints = self._kinematics, self._kinematics.qpos_of
        projected[:, joints] = kinematics.robot.linkage.completed(
            projected[:, joints], self.untouched
        )
        return with_contacts(kinematics.motion(projected, contacts), kinematics)

    def _track(self) -> Floats:
        """A foot that cannot get to its place, with the other in the way, stands where it lands.
        The paths are changed to where the feet went."""
        kinematics, targets = self._kinematics, self.targets
        shifts = np.zeros((len(targets.paths), 3))
        stiffness = np.zeros(kinematics.model.nv)
        stiffness[kinematics.dof_of] = INERTIA
        qpos, configurations = kinematics.home.copy(), []
        if kinematics.floating:
            qpos[:7] = [*targets.hips[0], *to_quaternions(targets.first_rotation[None])[0]]
        for i in range(targets.frames):
            self._report("fitting", i)
            tasks = targets.tasks(i)
            for path, shift in zip(targets.paths, shifts, strict=True):
                shift *= 1 if path.down[i] else SHIFT_DECAY
                path.position[i] += shift
                tasks += self._foot_tasks(path, i, is_final=False)
            for _ in range(1 if i else 20):
                posture, angles = qpos.copy(), qpos[kinematics.qpos_of]
                posture[kinematics.qpos_of] -= HOMING * np.sin(angles - kinematics.robot.home)
                qpos = self._solver.solve(qpos, tasks, posture, stiffness, self._min_heights(i), 4)
            configurations.append(qpos)
            for path, shift in zip(targets.paths, shifts, strict=True):
                missed = kinematics.position(path.foot.segment.body) - path.position[i]
                if not _has_landed(path, i):
                    path.position[i] += missed
                    shift += missed * path.down[i] * (1 - Z)
        return np.array(configurations)

    def _project(self, smooth: Floats) -> Floats:
        """The least change that puts the feet back and parts the links again."""
        kinematics = self._kinematics
        stiffness = np.ones(kinematics.model.nv)
        if kinematics.floating:
            smooth[:, 3:7], stiffness[:6] = unit(smooth[:, 3:7]), [5, 5, 5, 8, 8, 8]
        com_path = smoothed(kinematics.com_path(smooth), SMOOTHING / 2)
        projected = smooth.copy()
        for i, posture in enumerate(smooth):
            self._report("settling", i)
            tasks: list[IkTask] = [ComTask(com_path[i], COM * kinematics.floating)]
            for path in self.targets.paths:
                tasks += self._foot_tasks(path, i, is_final=True)
            floor = self._min_heights(i)
            projected[i] = self._solver.solve(posture, tasks, posture, stiffness, floor, 12)
            self._check_feet(i)
        return projected

    def _check_feet(self, i: int) -> None:
        for path in (path for path in self.targets.paths if path.down[i]):
            body = path.foot.segment.body
            error = float(length(self._kinematics.position(body) - path.position[i]))
            miss = max(abs(self._kinematics.height(body)), error * (path.foot.wheel is None))
            if miss > MAX_MISS:
                raise AtlasError(
                    f"{i / RATE:.2f} s into the motion '{path.foot.link}' cannot stay planted, by "
                    f"{1e3 * miss:.0f} mm: the pose is beyond this robot. Trim that part off"
                )

    def _foot_tasks(self, path: FootPath, i: int, *, is_final: bool) -> list[IkTask]:
        """The kinematic model is still in the frame before."""
        foot, body = path.foot, path.foot.segment.body
        weights = np.full(3, _foot_weight(path.air_time[i]))
        if is_final:  # high up, a foot is left to the smoothing
            weights *= np.clip(2 - path.air_time[i] / RELEASE_TIME, 0, 1)
        elif not _has_landed(path, i):
            weights[:2] = _foot_weight(path.since[i] or np.inf)
        if foot.wheel is None:
            turning = aligned_axes(body, path.rotation[i] @ foot.segment.axes.T, weights[2] / 10)
            return [PositionTask(body, path.position[i], weights), turning]
        axle = foot.segment.axes[None, :, 1], path.rotation[None, i, :, 1]
        # High up, a wheel points as the thigh does.
        near = 1 - smoothstep(path.air_time[i : i + 1] / 0.2)
        tasks: list[IkTask] = [DirectionTask(np.array([body]), *axle, STEERING * near)]
        if _has_landed(path, i):
            tasks.append(RollingTask.from_current(self._kinematics, foot))
        elif path.down[i]:
            tasks.append(ContactTask.from_current(self._kinematics, body))
        weights = np.minimum(weights, SWING) * (1 - path.down[i] * Z)
        return [*tasks, PositionTask(body, path.position[i], weights)]

    def _min_heights(self, i: int) -> dict[int, float]:
        return {
            path.foot.segment.body: RESTING if path.down[i] else swing_clearance(path.air_time[i])
            for path in self.targets.paths
        }

    def _report(self, stage: str, i: int) -> None:
        if i and i % round(30 * RATE) == 0:
            self._progress(f"{stage}: {i / RATE:.0f} of {self.targets.frames / RATE:.0f} s")


def _has_landed(path: FootPath, i: int) -> bool:
    return bool(i and path.down[i] and path.down[i - 1])


def _foot_weight(air_time: float) -> float:
    return SWING * (HARD / SWING) ** max(1 - air_time / RELEASE_TIME, 0)
