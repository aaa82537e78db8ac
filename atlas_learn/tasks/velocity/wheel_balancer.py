"""A wheeled robot's actor: an MLP that adds a residual to a linear balancer.

The balancer is the state feedback of an inverted pendulum on a cart, which also steers and banks.
So the robot stays up from the first sample on, and all samples go into driving well. The balancer
would cancel most of a residual that is to change the speed, so the MLP also schedules its gains.
"""

from collections.abc import Sequence
from typing import NamedTuple

import mujoco
import numpy as np
import torch
from torch import Tensor

from atlas_core.arrays import Floats
from atlas_core.errors import AtlasError
from atlas_core.robot import GRAVITY
from atlas_learn.tasks.residual_policy import residual_mlp, table
from atlas_learn.tasks.velocity.gait import Gait
from atlas_learn.tasks.velocity.legs import UP
from atlas_policy.mirror import SCALAR, Mirror
from atlas_policy.observations import ObservationBuilder

SCHEDULED = 6  # gains, whose logarithms the first outputs change
CROUCHED = 0.15  # m
MAX_TURN_ERROR, MAX_STEER = 1.5, 0.1  # rad/s that it steers for, and rad of the hips' yaw


class BalanceInputs(NamedTuple):
    """The balancer's inputs in SI units, a column each."""

    lean: Tensor  # of the mass over the axle, less that at home
    roll: Tensor  # to the left
    roll_rate: Tensor
    pitch_rate: Tensor
    turn_rate: Tensor
    spread: Tensor  # half of the left hip's roll less the right's
    splay: Tensor  # half of the right hip's yaw less the left's
    excess: Tensor  # of the wheels' speed over the command
    lag: Tensor  # its sum over time
    wanted_speed: Tensor
    wanted_turn: Tensor
    wanted_height: Tensor  # from standing


class BalancingNetwork(torch.nn.Module):
    """The MLP and the balancer, both inside the exported graph. Untrained, it is the balancer."""

    def __init__(self, inputs: int, gait: Gait, hidden: Sequence[int]) -> None:
        super().__init__()
        body, robot, driven = gait.body, gait.robot, gait.driven
        assert gait.recipe.balancing is not None
        self._gains, self._size, self._pace = gait.recipe.balancing, body.size, body.pace
        self._track = float(np.subtract(*(body.data.body(foot).xpos[1] for foot in body.feet)))
        self._home_lean = _lean(gait, robot.home)
        # The m/s by which the rims' targets must lead, for the drives to give 1 m/s².
        kd = robot.kd[robot.indices(gait.wheels)].sum()
        self._lead = float(body.mass * gait.wheel_radius**2 / kd)
        self.mlp = residual_mlp(inputs, SCHEDULED + len(driven), hidden, gain=0.0)

        wheels = _signed(gait, "y", [[wheel] for wheel in gait.wheels], driven) / gait.wheel_radius
        depth = gait.crouch or CROUCHED
        hips = [np.subtract(*_hips(gait, axis, driven)) for axis in "xz"]
        rows = np.array([*wheels, *gait.legs.moved(depth * UP) / depth, *hips])
        self.to_inputs = table(_input_matrix(gait), persistent=False)
        self.to_action = table(rows / [j.scale for j in gait.contract.joints], persistent=False)

    def forward(self, observation: Tensor) -> Tensor:
        inputs = BalanceInputs(*(observation @ self.to_inputs).split(1, dim=1))
        output: Tensor = self.mlp(observation)
        factors = output[:, :SCHEDULED].tanh().exp()
        return output[:, SCHEDULED:] + self._balance(inputs, factors) @ self.to_action

    @staticmethod
    def output_mirror(action: Mirror) -> Mirror:
        return Mirror.joined([*[SCALAR] * SCHEDULED, action])

    def _balance(self, r: BalanceInputs, factors: Tensor) -> Tensor:
        """Return the rims' speeds, the legs' shortening, and the hips' roll and yaw outwards."""
        k, pace = self._gains, self._pace
        for_lean, for_rate, for_excess, for_lag, for_steer, for_bank = factors.split(1, dim=1)
        speed, excess = (
            r.wanted_speed + r.excess,
            (r.excess / pace).clamp(-k.max_excess, k.max_excess),
        )
        rate = r.pitch_rate + r.turn_rate * r.roll  # a banked gyro feels some of the turn as pitch
        staying = (1 - 20 * r.wanted_speed.abs()).relu() * (1 - 2 * speed.abs()).relu()
        push = for_lean * k.lean * (r.lean + self._home_lean) + k.drag * speed
        push = push + for_rate * k.pitch_rate * pace * rate
        push = push + for_lag * (1 + k.hold * staying) * k.lag * r.lag / self._size
        push = push + for_excess * (1 + k.hold * staying / 2) * k.excess * excess

        error = (r.wanted_turn - r.turn_rate).clamp(-MAX_TURN_ERROR, MAX_TURN_ERROR)
        turn = r.turn_rate + error
        steer = (turn + for_steer * k.steer * error) * (self._track / 2)
        bank = speed * (k.bank_ahead * turn + k.bank_now * r.turn_rate) * (self._track / GRAVITY)
        bank = for_bank * bank + k.roll * r.roll + k.roll_rate * r.roll_rate
        bank = bank.clamp(-k.max_bank, k.max_bank)

        rolling, crouched = speed + self._lead * push, (-r.wanted_height / CROUCHED).clamp(0, 1)
        legs = bank.relu() - r.wanted_height, (-bank).relu() - r.wanted_height
        toe = k.toe * r.splay * (-speed).clamp(0, 1) * crouched
        out = (k.track * (k.spread - r.spread)).clamp(-MAX_STEER, MAX_STEER)
        out = out * (2 * speed).clamp(-1, 1) * (1 - crouched)
        return torch.cat([rolling - steer, rolling + steer, *legs, toe, out], dim=1)


def _lean(gait: Gait, pose: Floats) -> float:
    """Return the angle by which the mass is ahead of the axle, with the base upright."""
    data: mujoco.MjData = gait.body.posed(pose)
    axle = np.mean([data.joint(wheel).xanchor for wheel in gait.wheels], axis=0)
    ahead, _, above = data.body(gait.robot.urdf.base).subtree_com - axle
    return float(np.arctan2(ahead, above))


def _signed(gait: Gait, axis: str, sides: list[list[str]], joints: list[str]) -> Floats:
    """Return a row over `joints` for each side, which turns its joints by 1 about the axis."""
    data, index = gait.body.data, "xyz".index(axis)
    return np.array(
        [[np.sign(data.joint(j).xaxis[index]) * (j in side) for j in joints] for side in sides]
    )


def _hips(gait: Gait, axis: str, joints: list[str]) -> Floats:
    return _signed(gait, axis, [gait.body.about(axis, leg) for leg in gait.body.legs], joints)


def _input_matrix(gait: Gait) -> Floats:
    """Return the matrix that takes an observation to the columns of `BalanceInputs`."""
    robot, observer = gait.robot, ObservationBuilder(gait.contract, gait.robot, gait.robot.joints)
    newest: dict[str, list[Floats]] = {}
    angles = np.zeros((len(robot.joints), observer.width))
    for row, (age, index) in zip(np.eye(observer.width), observer.order(), strict=True):
        column = observer.columns[index]
        if age == 0:
            term = column.observation
            rows = newest.setdefault(term.term + " summed" * bool(term.integral), [])
            rows.append(row / column.scale)
    observed = [o for o in gait.contract.observations if o.term == "joint_position"]
    names = [joint for each in observed for joint in each.joints or gait.driven]
    try:
        angles[robot.indices(names)] = newest["joint_position"]
        (pitch, roll, _), spin = newest["gravity"], newest["angular_velocity"]
        rolling = newest["rolling_error"] + newest["rolling_error summed"]
    except KeyError as error:
        raise AtlasError(f"observations: the balancer needs {error}") from None
    nudges, joints = 1e-3 * np.eye(len(robot.joints)), list(robot.joints)
    leans = [(_lean(gait, robot.home + n) - _lean(gait, robot.home)) / n.sum() for n in nudges]
    spread, splay = (np.subtract(*_hips(gait, axis, joints)) @ angles / 2 for axis in "xz")
    wanted = *newest["velocity_command"][::2], *newest["height_command"]
    return np.column_stack([pitch + leans @ angles, roll, *spin, spread, -splay, *rolling, *wanted])
