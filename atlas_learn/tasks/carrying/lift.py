"""A recipe fitted to a robot: the lift's reference, and targets that hold each of its poses.

The targets come from statics: each is the pose, plus the holding torque over the joint's kp.
"""

import copy

import mujoco
import numpy as np

from atlas_core.arrays import Floats
from atlas_core.errors import AtlasError, naming
from atlas_core.robot import GRAVITY, Robot
from atlas_learn import RATE
from atlas_learn.motion import load_reference
from atlas_learn.motion.geometry import Z, unit
from atlas_learn.motion.kinematic_model import KinematicModel
from atlas_learn.tasks.carrying.recipe import WALK, CarryingRecipe, Schedule
from atlas_learn.tasks.velocity.gait import Gait
from atlas_learn.tasks.velocity.recipe import BUILT_IN, read_gait_recipe
from atlas_sim.loads import read_load

MISPLACED = 0.01  # m by which the keyframes may start the load away from its file's place
X = np.array([1.0, 0.0, 0.0])


class Lift:
    """The reference and the feed-forward of a lift. Arrays have a row for each policy step."""

    def __init__(self, recipe: CarryingRecipe, robot: Robot) -> None:
        self.recipe, self.load = recipe, read_load(recipe.load)
        self.gait = Gait(read_gait_recipe(BUILT_IN[WALK]), robot)
        self.robot = robot = copy.copy(self.gait.robot)  # with the gains that the walker knows
        robot.kp, robot.kd = robot.posed(recipe.kp, robot.kp), robot.posed(recipe.kd, robot.kd)
        self._kinematics = kinematics = KinematicModel(robot)
        motion = load_reference(recipe.keyframes, robot)
        if motion.object_pose is None:
            raise AtlasError(f"{recipe.keyframes}: no key places the 'object'")
        poses, self.times = kinematics.configurations(motion), np.arange(motion.frames) / RATE
        self.pose = np.hstack([poses[:, :7], motion.joint_position])  # the base's, then the joints
        self.load_pose: Floats = motion.object_pose
        hands = [kinematics.body(link) for link in robot.file.hands]
        self.hands = kinematics.body_poses(poses, hands)[0]  # m
        self.weight = np.sum([self._sampled(hold.weight) for hold in recipe.holds], axis=0)
        self._middle = kinematics.support_centre(robot.file.feet)
        statics = [self._statics(pose, frame) for frame, pose in enumerate(poses)]
        self.torques, self.pressure = map(np.array, zip(*statics, strict=True))
        self.targets = motion.joint_position + self.torques / robot.kp  # rad
        self.standing_targets = robot.home + self._statics(kinematics.home, None)[0] / robot.kp
        with naming(recipe.keyframes):
            self._check()

    @property
    def frames(self) -> int:
        return len(self.pose)

    @property
    def duration(self) -> float:
        return (self.frames - 1) / RATE

    def _sampled(self, schedule: Schedule) -> Floats:
        """A schedule's value at each frame."""
        return np.interp(self.times, *np.transpose(schedule))

    def _statics(self, pose: Floats, frame: int | None) -> tuple[Floats, Floats]:
        """The joint torques and the centre of pressure. Without a frame there is no load."""
        kinematics, model, data = self._kinematics, self._kinematics.model, self._kinematics.data
        kinematics.set_qpos(pose)
        jacobian = np.empty((6, model.nv))
        mujoco.mj_jacSubtreeCom(model, data, jacobian[:3], kinematics.base)
        needed = GRAVITY * model.body_subtreemass[kinematics.base] * jacobian[2]
        if frame is not None:
            needed += self._holding(frame)
        feet = []
        for foot in self.robot.file.feet:
            mujoco.mj_jacBody(model, data, jacobian[:3], jacobian[3:], kinematics.body(foot))
            feet.append(jacobian.copy())
        support = np.vstack(feet).T
        wrenches = np.linalg.lstsq(support[:6], needed[:6], rcond=None)[0]
        force = needed[:3]
        moment = kinematics.rotation(kinematics.base) @ needed[3:6] + np.cross(pose[:3], force)
        pressure = np.array([-moment[1], moment[0]]) / force[2]
        return (needed - support @ wrenches)[kinematics.dof_of], pressure

    def _holding(self, frame: int) -> Floats:
        """The generalized force that the recipe's holds take, with a load of average mass."""
        kinematics, time, centre = self._kinematics, self.times[frame], self.load_pose[frame, :3]
        weight, needed = np.mean(self.load.box.mass) * GRAVITY, np.zeros(kinematics.model.nv)
        for hold in self.recipe.holds:
            share, pull, squeeze = (
                np.interp(time, *np.transpose(each))
                for each in (hold.weight, hold.pull, hold.squeeze)
            )
            links = np.array([kinematics.body(link) for link in hold.points])
            offsets = np.array(list(hold.points.values()))[..., None]
            points = kinematics.data.xpos[links] + (kinematics.rotation(links) @ offsets)[..., 0]
            for link, point, other in zip(links, points, points[::-1], strict=True):
                inwards = unit(other - point) if len(links) == 2 else np.zeros(3)
                beside_centre = centre + inwards * (inwards @ (point - centre))
                each = weight / len(links)
                forces = np.array([squeeze * inwards + pull * each * X, share * each * Z])
                places = np.array([point, beside_centre])
                needed += kinematics.jacobian_along(np.array([link] * 2), places, forces).sum(0)
        return needed

    def _check(self) -> None:
        robot, load = self.robot, self.load
        if self.recipe.phases.stand > self.duration:
            raise AtlasError(f"they end at {self.duration:g} s, before the phase 'stand'")
        place = (*load.position, load.height + load.box.size[2] / 2)
        if np.abs(self.load_pose[0, :3] - place).max() > MISPLACED:
            raise AtlasError("the object must start at x, y, z = {:g}, {:g}, {:g}".format(*place))
        strain = np.abs(self.torques) / robot.peak_torque
        frame, joint = np.unravel_index(strain.argmax(), strain.shape)
        if strain[frame, joint] > 1:
            raise AtlasError(
                f"at {self.times[frame]:.1f} s, {robot.joints[joint]} needs "
                f"{strain[frame, joint]:.0%} of its peak torque for an average load"
            )
        reach = np.abs(robot.urdf.contact_spheres(robot.file.feet[0])[:, 0]).max()
        ahead = self.pressure[:, 0] - self._middle[0]
        if abs(ahead[frame := np.abs(ahead).argmax()]) > reach:
            way = "forwards" if ahead[frame] > 0 else "backwards"
            raise AtlasError(
                f"at {self.times[frame]:.1f} s, the robot would topple {way} with an average load"
            )
