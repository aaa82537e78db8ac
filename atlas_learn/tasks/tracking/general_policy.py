"""A general tracker's policy, which observes its reference and so holds none.

    features = (errors from the reference, the last residual, the reference now and ahead)
    action = the reference's next frame as PD targets + residual(features) + reflex(errors)

No feature depends on where the robot is or faces, or on a clock, so motions share what is learned.
"""

import math
from itertools import compress

import array_api_compat.torch as xp
import numpy as np
import torch
from torch import Tensor

from atlas_learn.rl.symmetry import joint_mirror
from atlas_learn.tasks.residual_policy import table
from atlas_learn.tasks.tracking.feed_forward import (
    CORRECTION,
    MAX_OUTPUT,
    SCALES,
    WHEEL_CORRECTION,
    reflex_gains,
)
from atlas_learn.tasks.tracking.prepared_recipe import PreparedRecipe
from atlas_policy.contract import Contract, Observation
from atlas_policy.mirror import SCALAR, SPIN, VECTOR, Mirror
from atlas_policy.observations import ObservationBuilder

HISTORIES = {"angular_velocity": 3, "gravity": 3, "joint_position": 3, "joint_velocity": 2}
AHEAD = [5, 12]  # steps, of the joints: to the next footfall, roughly
BASE_AHEAD = [0, 5, 12, 20]  # steps, of the base, which shows a start or a jump sooner


def observed_joints(prepared: PreparedRecipe) -> tuple[list[str], list[str]]:
    """Return the learned joints that have an angle, and all that bear on the balance."""
    robot, learned = prepared.reference.robot, prepared.learned
    bearing = {*learned, *compress(robot.joints, prepared.heavy)}
    angled = [name for name, kp in zip(robot.joints, robot.kp, strict=True) if kp]
    return [name for name in learned if name in angled], [n for n in angled if n in bearing]


def observations(prepared: PreparedRecipe) -> list[Observation]:
    """Return what the robot senses, the same of the reference, and then the reference's future."""
    robot, (angled, _) = prepared.reference.robot, observed_joints(prepared)
    joints = {"joint_position": angled, "joint_velocity": prepared.learned}
    standing, sensed, expected = prepared.reference.kinematics.home[2], [], []
    for term, history in HISTORIES.items():
        sensed.append(Observation(term=term, joints=joints.get(term), history=history))
        select = robot.indices(joints[term]).tolist() if term in joints else None
        home = robot.home[select].tolist() if term == "joint_position" else 0.0
        expected.append(
            Observation(term=f"reference_{term}", select=select, offset=home, history=history)
        )
    return [
        *sensed,
        *expected,
        Observation(term="last_action"),
        Observation(term="reference_orientation", select=[2, 1]),  # ± the sine of the heading error
        Observation(term="reference_joint_position", steps=[0, 1, *AHEAD]),
        Observation(term="reference_joint_velocity", steps=[0, 1]),
        Observation(term="reference_gravity", steps=[0, AHEAD[-1]], scale=2, offset=[0, 0, -1] * 2),
        Observation(term="reference_angular_velocity", steps=[0, AHEAD[-1]], scale=0.5),
        Observation(term="reference_linear_velocity", steps=BASE_AHEAD, scale=0.8),
        Observation(term="reference_height", steps=BASE_AHEAD, offset=standing, scale=8 / standing),
    ]


class GeneralFeedForward(torch.nn.Module):
    """Computes everything around the learned residual, from the observation alone."""

    def __init__(self, prepared: PreparedRecipe, contract: Contract) -> None:
        super().__init__()
        kinematics, learned = prepared.reference.kinematics, prepared.learned
        robot, (angled, bearing) = kinematics.robot, observed_joints(prepared)
        self._model, self._joints = kinematics.model, (angled, learned, bearing)
        builder = ObservationBuilder(contract, robot, robot.joints, xp)
        widths = [
            w * o.history for o, w in zip(contract.observations, builder.term_widths, strict=True)
        ]
        errors = sum(widths[: len(HISTORIES)])
        self._parts = [errors, errors, *widths[-8:-4], sum(widths[-4:])]
        self.feedback_width = errors + len(learned) + 1  # the features that depend on the robot

        gains = reflex_gains(prepared.recipe.reflex, kinematics)
        scales, wrapped, reflex = [], [], []
        for each in contract.observations[: len(HISTORIES)]:
            joints, gain = robot.indices(each.joints or []), gains[each.term]
            gain = gain[joints] if each.joints else robot.imu_rotation @ gain
            is_angle = each.term == "joint_position"
            wrapped += [*(robot.continuous[joints] if is_angle else 0 * gain)] * each.history
            scales += [SCALES[each.term]] * len(gain) * each.history
            reflex += [0.0] * len(gain) * (each.history - 1) + [*gain / SCALES[each.term]]
        reach = np.where(robot.kp > 0, CORRECTION, WHEEL_CORRECTION) * np.isin(
            robot.joints, learned
        )
        self.scales, self.wrapped = table(scales), table(math.tau * np.array(wrapped))
        self.reflex = table(np.outer(reflex, (robot.kp == 0) & (reach > 0)))
        self.spread = table(np.diag(reach)[robot.indices(learned)])
        self.per_output = table(1 / reach[robot.indices(learned)])
        self.home, self.is_angled = table(robot.home), table(robot.kp > 0)
        self.lead = table(np.where(robot.kp > 0, robot.kd / np.maximum(robot.kp, 1.0), 1.0))  # s
        self.angled, self.learned, self.bearing = (
            table(robot.indices(names), int) for names in self._joints
        )

    def targets(self, position: Tensor, velocity: Tensor) -> Tensor:
        """Return the action under which a joint without load has this position and velocity."""
        return (position - self.home) * self.is_angled + self.lead * velocity

    def forward(self, observation: Tensor) -> tuple[Tensor, Tensor]:
        """Return the network's input, and the action to which its output is added."""
        sensed, expected, last, heading, position, velocity, base = observation.split(
            self._parts, 1
        )
        now, following, *ahead = position.chunk(2 + len(AHEAD), dim=1)
        speed, following_speed = velocity.chunk(2, dim=1)
        error = sensed - expected
        error = (error - self.wrapped * (error / math.tau).round()) * self.scales
        parts = [
            error,
            SCALES["last_action"]
            * (last - self.targets(now, speed))[:, self.learned]
            * self.per_output,
            2 * (heading[:, :1] - heading[:, 1:]).clamp(-1, 1),
            1.5 * (now - self.home)[:, self.bearing].sin(),
            0.25 * speed[:, self.bearing],
            *(2 * (later - now)[:, self.angled].tanh() for later in ahead),
            base,
        ]
        features = torch.cat(parts, dim=1).clamp(-10, 10)
        reflex = features[:, : error.shape[1]] @ self.reflex
        return features, self.targets(following, following_speed) + reflex

    def action(self, output: Tensor, feed_forward: Tensor) -> Tensor:
        return feed_forward + output.clamp(-MAX_OUTPUT, MAX_OUTPUT) @ self.spread

    def mirror(self) -> Mirror:
        """Return the features' mirror map."""
        angled, learned, bearing = (joint_mirror(self._model, names) for names in self._joints)
        errors = zip((SPIN, VECTOR, angled, learned), HISTORIES.values(), strict=True)
        parts = [each for mirror, history in errors for each in [mirror] * history]
        parts += learned, Mirror.flipping(-1), bearing, bearing, *[angled] * len(AHEAD)
        parts += VECTOR, VECTOR, SPIN, SPIN, *[VECTOR] * len(BASE_AHEAD)
        return Mirror.joined([*parts, *[SCALAR] * len(BASE_AHEAD)])


class GeneralPolicy(torch.nn.Module):
    """Maps an observation to an action, through the feed-forward and the learned residual."""

    def __init__(self, feed_forward: GeneralFeedForward, network: torch.nn.Module) -> None:
        super().__init__()
        self.feed_forward, self.network = feed_forward, network

    def forward(self, observation: Tensor) -> Tensor:
        features, feed_forward = self.feed_forward(observation)
        return self.feed_forward.action(self.network(features), feed_forward)
