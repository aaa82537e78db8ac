"""The animation of the lift, and the torques that would hold each of its poses."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import mujoco
import numpy as np

from atlas_core.arrays import Floats
from atlas_core.robot import GRAVITY, Robot
from atlas_learn.batch_plant import RATE
from atlas_learn.retarget import load_reference
from atlas_learn.retarget.geometry import Z
from atlas_learn.retarget.puppet import Puppet
from atlas_learn.walk.interface import FOLD, FOLDS_PER_METRE, MAX_CROUCH
from atlas_sim.scenes.fridge import FRIDGE

ANIMATION = Path(__file__).with_name("lift.yaml")
TURNED, DOWN, TOUCHING, GRIPPED, AIRBORNE, RISEN = 2.0, 3.5, 4.0, 4.3, 6.1, 8.7  # s, of its keys
FOREARMS = ("left_forearm", "right_forearm")
SQUEEZE = 380.0  # N from each arm: friction of 0.8 then bears 62 kg
SQUEEZE_POINT = (0.0, 0.0, -0.21)  # m, on a forearm
TWIST = "waist_yaw"
STOOP = 0.025, 0.36  # rad, and rad/m of crouch, by which the walker pitches its base to balance


@dataclass(frozen=True)
class Lift:
    """A row for each step of the policy. Joints are those of the robot."""

    pose: Floats  # the base's position and orientation, then the joints
    fridge: Floats  # position and orientation
    hands: Floats  # m
    squeeze: Floats  # share of its full force
    weight: Floats  # share of the fridge's that the robot bears
    targets: Floats  # rad, which hold the pose, bear the fridge and squeeze it
    # What the walker takes the robot to be doing: a plain crouch, with empty hands.
    crouch: Floats  # m
    crouched: Floats  # rad
    crouched_targets: Floats

    @classmethod
    def of(cls, robot: Robot) -> Self:
        puppet, motion = Puppet(robot), load_reference(ANIMATION, robot)
        assert motion.object_pose is not None
        poses, times = puppet.configurations(motion), np.arange(motion.frames) / RATE
        squeeze = np.interp(times, [TOUCHING - 0.1, GRIPPED], [0, 1])
        weight = np.interp(times, [GRIPPED, GRIPPED + 0.6, AIRBORNE - 0.2], [0, 0.6, 1])
        loads = zip(poses, motion.object_pose[:, :3], weight, squeeze, strict=True)
        torques = np.array([_holding_torques(puppet, *load) for load in loads])

        knees = robot.indices(robot.matching(["*_knee"]))
        folds = (motion.joint_position - robot.home)[:, knees].mean(axis=1) / FOLD["knee"]
        crouch = np.clip(folds / FOLDS_PER_METRE, 0, MAX_CROUCH)
        fold = robot.posed({f"*_{joint}": angle for joint, angle in FOLD.items()})
        crouched = robot.home + FOLDS_PER_METRE * crouch[:, None] * fold
        crouched[:, robot.indices([TWIST])] = motion.joint_position[:, robot.indices([TWIST])]
        stoop = STOOP[0] + STOOP[1] * crouch
        crouched[:, robot.indices(robot.matching(["*_hip_pitch"]))] -= stoop[:, None]
        plain = np.tile(puppet.home, (motion.frames, 1))
        plain[:, 3], plain[:, 5] = np.cos(stoop / 2), np.sin(stoop / 2)
        plain[:, puppet.qpos_of] = crouched
        usual = np.array([_holding_torques(puppet, pose, np.zeros(3), 0, 0) for pose in plain])
        return cls(
            pose=np.hstack([poses[:, :7], motion.joint_position]),
            fridge=motion.object_pose,
            hands=puppet.trace(poses, [puppet.body(link) for link in robot.file.hands])[0],
            squeeze=squeeze,
            weight=weight,
            targets=motion.joint_position + torques / robot.kp,
            crouch=crouch,
            crouched=crouched,
            crouched_targets=crouched + usual / robot.kp,
        )

    @property
    def frames(self) -> int:
        return len(self.pose)

    @property
    def pitch(self) -> Floats:
        """Of the base, which neither rolls nor turns."""
        return 2 * np.arctan2(self.pose[:, 5], self.pose[:, 3])


def _holding_torques(
    puppet: Puppet, pose: Floats, fridge: Floats, weight: float, squeeze: float
) -> Floats:
    """Statics, with a fridge of middling mass at this place, and the feet sharing the load."""
    model, data = puppet.model, puppet.data
    puppet.pose(pose)
    jacobian = np.empty((6, model.nv))
    mujoco.mj_jacSubtreeCom(model, data, jacobian[:3], puppet.base)
    needed = GRAVITY * model.body_subtreemass[puppet.base] * jacobian[2]
    arms = [puppet.body(link) for link in FOREARMS]
    points = data.xpos[arms] + puppet.rotation(np.array(arms)) @ SQUEEZE_POINT
    for arm, point, other in zip(arms, points, points[::-1], strict=True):
        inwards = (other - point) / np.linalg.norm(other - point)
        beside_centre = fridge + inwards * (inwards @ (point - fridge))
        lifting = weight * np.mean(FRIDGE.mass) * GRAVITY / 2 * Z
        forces = np.array([squeeze * SQUEEZE * inwards, lifting])
        needed += puppet.rates(np.array([arm] * 2), np.array([point, beside_centre]), forces).sum(0)
    feet = []
    for foot in puppet.robot.file.feet:
        mujoco.mj_jacBody(model, data, jacobian[:3], jacobian[3:], puppet.body(foot))
        feet.append(jacobian.copy())
    support = np.vstack(feet).T
    wrenches = np.linalg.lstsq(support[:6], needed[:6], rcond=None)[0]
    return (needed - support @ wrenches)[puppet.dof_of]
