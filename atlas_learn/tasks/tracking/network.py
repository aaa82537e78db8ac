"""The graph of a tracking policy: a small network between two look-ups in the reference.

    features = (observation - what a perfect robot would observe now, cues about what comes next)
    action = playback + correction(features) + reflex(features)

The reference is inside the exported graph, so the runtime needs nothing but the clock.
"""

import math

import array_api_compat.torch as xp
import numpy as np
import torch
from torch import Tensor

from atlas_core.arrays import Floats
from atlas_core.robot import Robot
from atlas_core.rotations import gravity_in_body, world_x_in_body
from atlas_learn import RATE
from atlas_learn.tasks.residual_policy import add_tables
from atlas_learn.tasks.tracking.feed_forward import rolling_wheels
from atlas_learn.tasks.tracking.reference import JOINTS, ORIENTATION, POSITION, TrackingReference
from atlas_policy.contract import Contract
from atlas_policy.observations import ObservationBuilder
from atlas_policy.terms import Senses

SCALES = {  # which bring a usual error to about 1
    "angular_velocity": 1.0,
    "gravity": 8.0,
    "start_direction": 5.0,
    "joint_position": 5.0,
    "joint_velocity": 0.4,
    "last_action": 0.6,  # in units of the correction
    "time": 0.0,
}
CORRECTION, WHEEL_CORRECTION = 0.25, 2.0  # rad and rad/s for an output of 1
MAX_OUTPUT = 6.0
AHEAD = 8  # frames
CYCLES = (0.5, 1, 2, 4, 8, 16)  # of the clock's waves over the reference


class TrackingFeedForward(torch.nn.Module):
    """All of the graph that is not learned."""

    expected: Tensor
    cues: Tensor
    actions: Tensor
    columns: Tensor
    scales: Tensor
    wrapped: Tensor
    spread: Tensor
    reflex: Tensor
    rolling: Tensor

    def __init__(
        self,
        contract: Contract,
        robot: Robot,
        reference: TrackingReference,
        targets: Floats,
        learned: list[str],
        reflex: dict[str, Floats],
    ) -> None:
        super().__init__()
        actions = targets - robot.home * (robot.kp > 0)
        reach = np.where(robot.kp > 0, CORRECTION, WHEEL_CORRECTION) * np.isin(
            robot.joints, learned
        )
        observer = ObservationBuilder(contract, robot, robot.joints, xp)
        scales, wrapped, gains, self.newest = [], [], [], dict[str, slice]()
        for observation, width in zip(contract.observations, observer.term_widths, strict=True):
            scale, turns = np.full(width, SCALES[observation.term]), np.zeros(width)
            if observation.term == "last_action":
                scale = np.divide(scale, reach, out=np.zeros(width), where=reach > 0)
            if observation.term == "joint_position":
                turns = robot.continuous[robot.indices(observation.joints or [])]
            scales += [*scale] * observation.history
            wrapped += [*turns] * observation.history
            gain = reflex.get(observation.term, np.zeros(width))
            gain = gain[robot.indices(observation.joints)] if observation.joints else gain
            gains += [0.0] * width * (observation.history - 1) + [*gain]
            self.newest[observation.term] = slice(len(scales) - width, len(scales))
        columns = np.flatnonzero(scales)
        self.register_buffer("columns", torch.from_numpy(columns))
        tables = {
            "expected": _expected(observer, robot, reference, actions)[:, columns],
            "cues": _cues(robot, reference, learned),
            "actions": actions,
            "scales": np.array(scales)[columns],
            "wrapped": math.tau * np.array(wrapped)[columns],
            "spread": np.diag(reach)[robot.indices(learned)],
            "reflex": np.array(gains)[columns, None] / np.array(scales)[columns, None],
            "rolling": rolling_wheels(robot, reference) * (reach > 0),
        }
        add_tables(self, tables)
        self._last_frame = reference.frames - 1

    def frame(self, observation: Tensor) -> Tensor:
        return (observation[:, -1] * RATE + 0.5).clamp(0, self._last_frame).long()

    def features(self, observation: Tensor, frame: Tensor) -> Tensor:
        error = observation[:, self.columns] - self.expected[frame]
        error = error - self.wrapped * (error / math.tau).round()
        return torch.cat([(error * self.scales).clamp(-10, 10), self.cues[frame]], dim=1)

    def action(self, output: Tensor, features: Tensor, frame: Tensor) -> Tensor:
        reflex = features[:, : self.reflex.shape[0]] @ self.reflex * self.rolling[frame]
        return self.actions[frame] + output.clamp(-MAX_OUTPUT, MAX_OUTPUT) @ self.spread + reflex


class TrackingPolicy(torch.nn.Module):
    def __init__(self, feed_forward: TrackingFeedForward, network: torch.nn.Module) -> None:
        super().__init__()
        self.feed_forward, self.network = feed_forward, network

    def forward(self, observation: Tensor) -> Tensor:
        frame = self.feed_forward.frame(observation)
        features = self.feed_forward.features(observation, frame)
        return self.feed_forward.action(self.network(features), features, frame)


def _expected(
    observer: ObservationBuilder, robot: Robot, reference: TrackingReference, actions: Floats
) -> Floats:
    orientation = reference.pose[:, ORIENTATION]
    senses = {
        "joint_position": reference.pose[:, JOINTS],
        "joint_velocity": reference.velocity[:, 6:],
        "angular_velocity": reference.velocity[:, 3:6] @ robot.imu_rotation,
        "gravity": gravity_in_body(orientation) @ robot.imu_rotation,
        "start_direction": world_x_in_body(orientation) @ robot.imu_rotation,
        "last_action": np.vstack([0 * actions[0], actions[:-1]]),
        "time": np.zeros((reference.frames, 1)),
    }
    unused = dict.fromkeys(["linear_velocity", "velocity_command", "height_command"])
    rows = []
    for frame in range(reference.frames):
        now = {name: torch.tensor(values[frame : frame + 1]) for name, values in senses.items()}
        rows.append(observer.observe(Senses(**now, **unused), torch.tensor([frame == 0])))
    return torch.cat(rows).numpy()


def _cues(robot: Robot, reference: TrackingReference, learned: list[str]) -> Floats:
    def ahead(rows: Floats, frames: int) -> Floats:
        return rows[np.minimum(np.arange(len(rows)) + frames, len(rows) - 1)]

    chosen, orientation = robot.indices(learned), reference.pose[:, ORIENTATION]
    joints = (reference.pose[:, JOINTS] - robot.home)[:, chosen]
    forward, down = world_x_in_body(orientation), gravity_in_body(orientation)
    axes = np.stack([forward, np.cross(forward, down), -down], axis=1)
    feet = np.column_stack([reference.contacts[foot] for foot in robot.file.feet]) - 0.5
    clock = math.tau * np.linspace(0, 1, reference.frames)[:, None] * CYCLES
    parts = [
        1.5 * np.sin(joints),
        2.0 * np.tanh(ahead(joints, AHEAD) - joints),
        np.einsum("ti,tij->tj", reference.velocity[:, POSITION], axes),
        0.4 * reference.velocity[:, 3:6],
        down + np.array([0, 0, 1]),
        *(ahead(feet, frames) for frames in (0, AHEAD // 2, AHEAD)),
        0.5 * np.cos(clock),
        0.5 * np.sin(clock),
    ]
    return np.hstack(parts)
