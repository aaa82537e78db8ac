"""A walker's actor: an MLP that adds a residual to a stepping pattern."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from atlas_core.arrays import Floats
from atlas_learn.tasks.residual_policy import residual_mlp, table
from atlas_learn.tasks.velocity.gait import HEIGHT_SCALE, SCAN_SCALE, Gait
from atlas_learn.tasks.velocity.legs import UP
from atlas_policy.mirror import SCALAR, Mirror

LIFT_THRESHOLD = 0.2  # a foot is up while the sine of its phase is above this
LEAD = 0.3  # rad of phase by which the pattern runs ahead, since the joints lag their targets
FORWARD = -8  # the column of the first command; after the commands comes only the clock
STRIDE = 0.8  # of the stride that the speed implies; the lean of the body gives the rest
NUDGE = 0.02  # m or rad, by which a foot is moved to find the joints' rates
# Of a pattern that follows the ground. Lengths are in m, for a body of size 1.
SMOOTHING, MAX_GRADIENT = 0.17, 0.8  # the spread of the plane's fit, which evens out a tread
FOOT_REACH, FALL_OFF = 0.15, 2.0  # ground beyond it counts as lower, by so much for each m
HIGHEST_STEP, DEEP_FOLD = 2.5, 3.0  # times the step on a floor: the most lift, and a second IK pose


def lift(sines: Tensor) -> Tensor:
    """Return 0 for a foot that is due on the ground, and 1 at the top of its step."""
    return (sines - LIFT_THRESHOLD).relu() / (1 - LIFT_THRESHOLD)


class SteppingNetwork(torch.nn.Module):
    """Adds a residual to steps that are as long as the command asks for.

        action = residual + gate * (lift + stride) + crouch

    The pattern saves millions of samples. Without a command one output gates it, so the robot
    stands, and learns to step when pushed. Under a command the gate is open: a beginner that may
    shut it learns to avoid falls by hardly stepping, and never gets up to speed. All of this is
    inside the exported graph, so the contract needs no special action.
    """

    def __init__(self, inputs: int, gait: Gait, hidden: Sequence[int], others: int = 0) -> None:
        """`others` outputs come before the gait's, and have no pattern."""
        super().__init__()
        legs = gait.legs
        self.mlp = residual_mlp(inputs, others + len(gait.driven) + 1, hidden)

        def as_actions(angles: Floats) -> Floats:
            return np.pad(angles / gait.recipe.actions.scale, [(0, 0), (others, 0)])

        depth = gait.crouch or gait.step_height
        crouch = legs.moved(depth * UP).sum(axis=0)[None] * gait.body.size / (depth * HEIGHT_SCALE)
        self.folds = table(as_actions(legs.moved(gait.step_height * UP)))
        self.strides = table(as_actions(_strides(gait)))
        self.crouch = table(as_actions(-crouch), persistent=False)
        self.ground = None
        if gait.recipe.stepping and (clearance := gait.recipe.stepping.clearance):
            self.ground = GroundFollower(gait, clearance)
            deep, usual = (legs.moved(n * gait.step_height * UP) for n in (DEEP_FOLD, 1))
            self.deep_folds = table(as_actions((deep - usual) / (DEEP_FOLD - 1)), persistent=False)

    def forward(self, observation: Tensor) -> Tensor:
        velocity, height = observation[:, FORWARD:-5], observation[:, -5:-4]
        cosines, sines = observation[:, -4:-2], observation[:, -2:]
        output = self.mlp(observation)

        commanded = (10 * velocity.abs().sum(1, keepdim=True)).clamp(max=1)
        gate = torch.maximum(commanded, torch.sigmoid(3 * output[:, -1:] - 2.5))
        ahead = sines[:, :1] * math.sin(LEAD) - cosines[:, :1] * math.cos(LEAD)  # of the left foot
        lifts = lift(sines * math.cos(LEAD) + cosines * math.sin(LEAD))
        if self.ground is None:
            steps = lifts @ self.folds
        else:  # a leg that is bent already folds further for less of an angle
            folds = self.ground(observation, velocity, ahead, lifts)
            steps = folds.clamp(max=1) @ self.folds + (folds - 1).relu() @ self.deep_folds
        steps = steps + torch.cat([ahead * velocity, velocity[:, 1:2].abs()], 1) @ self.strides
        action: Tensor = output[:, :-1] + gate * steps + height @ self.crouch
        return action

    @staticmethod
    def output_mirror(action: Mirror) -> Mirror:
        return Mirror.joined([action, SCALAR])


class GroundFollower(torch.nn.Module):
    """Says how far each leg folds, in step heights, for the pattern to follow the height scan.

    The feet keep to a plane that is fitted to the scan, as if stairs were a ramp: a leg that bears
    weight must not jerk when an edge moves by a cell. The base sinks until the lowest foothold is
    in reach. A swinging foot also clears the ground just ahead of it. On a floor nothing changes,
    so a blind walker's weights are a good start.
    """

    def __init__(self, gait: Gait, clearance: float) -> None:
        super().__init__()
        body, points = gait.body, gait.contract.scan.points / gait.body.size
        self._count, self._clearance = len(points), clearance
        self._step_height = gait.step_height / body.size
        weights = np.exp(-np.square(points / SMOOTHING).sum(axis=1, keepdims=True) / 4)
        fit = np.linalg.pinv(weights * np.c_[np.ones(len(points)), points]).T * weights
        left, right = (body.data.body(foot).xpos[:2] / body.size for foot in body.feet)
        swing = gait.period / 4 * body.pace / body.size / np.array(gait.recipe.commands.scale[:2])
        self.points, self.fit, self.swing, self.beside, self.sides = (
            table(values, persistent=False)
            for values in (points, fit, swing, (left - right) / 2, [[1], [-1]])
        )

    def forward(
        self, observation: Tensor, velocity: Tensor, ahead: Tensor, lifts: Tensor
    ) -> Tensor:
        heights = observation[:, : self._count] / -SCAN_SCALE
        plane = heights @ self.fit
        level, gradient = plane[:, :1], plane[:, 1:].clamp(-MAX_GRADIENT, MAX_GRADIENT)
        swing = velocity[:, :2] * self.swing  # from a foot's middle place to where it lands
        along, across = ((gradient * way).sum(1, keepdim=True) for way in (swing, self.beside))
        under = (ahead * along + across) * self.sides.T  # the plane at each foot, over `level`

        feet = (ahead * swing + self.beside)[:, None] * self.sides
        gaps = self.points - (feet + swing[:, None])[:, :, None]
        beyond = ((gaps * gaps).sum(3).sqrt() - FOOT_REACH).relu()
        highest = (heights[:, None] - FALL_OFF * beyond).amax(2)
        step = (highest - level - under + self._clearance) / self._step_height
        stance = (under + along.abs() + across.abs()) / self._step_height
        return stance + lifts * step.clamp(1, HIGHEST_STEP)


def _strides(gait: Gait) -> Floats:
    """Return the angles for each observed unit of the three commands, with the left foot ahead.

    A foot swings by a quarter of a period's travel to each side of its place. A fourth row holds
    the feet apart in a sidestep, where they would otherwise meet.
    """
    scales = np.array(gait.recipe.commands.scale) / [gait.body.pace, gait.body.pace, 1]
    moves = np.eye(6)[[0, 1, 5]] * NUDGE
    rates = [(gait.legs.moved(move) - gait.legs.moved(-move)) / (2 * NUDGE) for move in moves]
    left_less_right = [left - right for left, right in rates]
    rows = STRIDE * gait.period / 4 * np.array(left_less_right) / scales[:, None]
    return np.vstack([rows, 0.7 * rows[1]])
