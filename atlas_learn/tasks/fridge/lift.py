"""The animation of the lift, and the torques that would hold each of its poses."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import mujoco
import numpy as np

from atlas_core.arrays import Floats
from atlas_core.robot import GRAVITY, Robot
from atlas_learn import RATE
from atlas_learn.motion import load_reference
from atlas_learn.motion.geometry import Z
from atlas_learn.motion.kinematic_model import KinematicModel
from atlas_learn.tasks.fridge.ranges import FRIDGE

ANIMATION = Path(__file__).with_name("lift.yaml")
TURNED, DOWN, TOUCHING, GRIPPED, AIRBORNE, RISEN = 1.8, 3.3, 3.8, 4.1, 5.8, 8.7  # s, of its keys
FOREARMS = ("left_forearm", "right_forearm")
SQUEEZE = 470.0  # N from each arm: friction of 0.8 then bears 77 kg
SQUEEZE_POINT = (0.0, 0.0, -0.2)  # m, on a forearm
GRIP_HEIGHT = 0.52  # m
# s, and the share of the fridge's weight. Pressing on it while tipping it keeps the toes down,
# and on the way back it presses a fridge flat that has turned in the grip.
BEARING = (
    (TOUCHING, 0.0),
    (GRIPPED, -0.35),
    (GRIPPED + 0.6, -0.35),
    (AIRBORNE - 0.3, 0.2),
    (AIRBORNE + 0.3, 1.0),
)
# On the way down. A heavy fridge has sagged and swung towards the heels, so the arms hold it
# further out. Then they slide along it, and so ease it flat however it has turned in the grip.
HOLDING_OUT = {  # s, and rad
    "*_shoulder_pitch": (
        *((3.0, 0.0), (3.7, -0.12), (4.3, -0.12)),
        *((5.1, -0.04), (6.3, -0.22), (7.2, -0.22), (8.2, 0.0)),
    ),
    "*_elbow": ((3.0, 0.0), (3.7, 0.12), (4.3, 0.12), (5.3, 0.0)),
}
LOOSENING = ((4.2, 0.8), (5.0, 0.55), (5.7, 0.0))  # s, and share of the squeeze


@dataclass(frozen=True)
class Lift:
    """The lift's reference poses and feed-forward targets, with a row for each policy step."""

    pose: Floats  # the base's position and orientation, then the joints
    fridge: Floats  # position and orientation
    hands: Floats  # m
    squeeze: Floats  # share of its full force
    weight: Floats  # share of the fridge's that the robot bears
    targets: Floats  # rad, which hold the pose, bear the fridge and squeeze it
    lowering: Floats  # rad, added to the targets on the way down
    standing_targets: Floats  # rad, one row, which hold the home pose with empty hands

    @classmethod
    def of(cls, robot: Robot) -> Self:
        """Load the animation, and solve the statics of each of its poses."""
        kinematics, motion = KinematicModel(robot), load_reference(ANIMATION, robot)
        assert motion.object_pose is not None
        poses, times = kinematics.configurations(motion), np.arange(motion.frames) / RATE
        squeeze = np.interp(times, [TOUCHING - 0.1, GRIPPED], [0, 1])
        weight = _sampled(BEARING, times)
        tipping = np.interp(times, [GRIPPED, GRIPPED + 0.4], [0, 1]) * (1 - weight)
        overhang = motion.object_pose[0, 0] + FRIDGE.size[0] / 2 - motion.object_pose[:, 0]
        forces = np.column_stack([tipping * overhang / GRIP_HEIGHT, 0 * weight, weight])
        places = motion.object_pose[:, :3]

        def holding(squeezes: Floats) -> Floats:
            loads = zip(poses, places, forces, squeezes, strict=True)
            return np.array([_holding_torques(kinematics, *load) for load in loads])

        torques, looser = holding(squeeze), holding(squeeze * (1 - _sampled(LOOSENING, times)))
        lowering = (looser - torques) / robot.kp
        for joints, keys in HOLDING_OUT.items():
            lowering[:, robot.indices(robot.matching([joints]))] += _sampled(keys, times)[:, None]
        usual = _holding_torques(kinematics, kinematics.home, np.zeros(3), np.zeros(3), 0)
        hands = [kinematics.body(link) for link in robot.file.hands]
        return cls(
            pose=np.hstack([poses[:, :7], motion.joint_position]),
            fridge=motion.object_pose,
            hands=kinematics.body_poses(poses, hands)[0],
            squeeze=squeeze,
            weight=weight.clip(min=0),
            targets=motion.joint_position + torques / robot.kp,
            lowering=lowering,
            standing_targets=robot.home + usual / robot.kp,
        )

    @property
    def frames(self) -> int:
        return len(self.pose)

    @property
    def pitch(self) -> Floats:
        """The base's pitch in rad. The base neither rolls nor yaws."""
        return 2 * np.arctan2(self.pose[:, 5], self.pose[:, 3])


def _sampled(keys: Sequence[tuple[float, float]], times: Floats) -> Floats:
    return np.interp(times, *np.transpose(keys))


def _holding_torques(
    kinematics: KinematicModel, pose: Floats, fridge: Floats, force: Floats, squeeze: float
) -> Floats:
    """Statics, with a fridge of middling mass at this place, and the feet sharing the load.

    The `force` on the fridge is in units of its weight.
    """
    model, data = kinematics.model, kinematics.data
    kinematics.set_qpos(pose)
    jacobian = np.empty((6, model.nv))
    mujoco.mj_jacSubtreeCom(model, data, jacobian[:3], kinematics.base)
    needed = GRAVITY * model.body_subtreemass[kinematics.base] * jacobian[2]
    arms = [kinematics.body(link) for link in FOREARMS]
    points = data.xpos[arms] + kinematics.rotation(np.array(arms)) @ SQUEEZE_POINT
    for arm, point, other in zip(arms, points, points[::-1], strict=True):
        inwards = (other - point) / np.linalg.norm(other - point)
        beside_centre = fridge + inwards * (inwards @ (point - fridge))
        pull, _, lift = force * np.mean(FRIDGE.mass) * GRAVITY / 2
        forces = np.array([squeeze * SQUEEZE * inwards + [pull, 0, 0], lift * Z])
        needed += kinematics.jacobian_along(
            np.array([arm] * 2), np.array([point, beside_centre]), forces
        ).sum(0)
    feet = []
    for foot in kinematics.robot.file.feet:
        mujoco.mj_jacBody(model, data, jacobian[:3], jacobian[3:], kinematics.body(foot))
        feet.append(jacobian.copy())
    support = np.vstack(feet).T
    wrenches = np.linalg.lstsq(support[:6], needed[:6], rcond=None)[0]
    return (needed - support @ wrenches)[kinematics.dof_of]
