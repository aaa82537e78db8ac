"""A fixed state-feedback controller that balances, steers and banks on two wheels."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from atlas_core.robot import GRAVITY
from atlas_policy.contract import Contract

WHEEL_RADIUS, TRACK = 0.13, 0.42  # m
CROUCHED = 0.15  # m


class BalanceGains(NamedTuple):
    """The gains of an inverted pendulum on a cart, refined by a search on the training model."""

    # The mass's lean over the axle (rad), for a rad of each pair of joints.
    hip: float = 0.36
    knee: float = 0.21
    waist: float = 0.16
    elbow: float = -0.018
    # A wheel's target over its speed (rad/s).
    lean: float = 33.0  # for a rad
    rate: float = 6.4  # for a rad/s
    excess: float = 2.1  # for a m/s too fast
    lag: float = 1.2  # for a m too far
    hold: float = 1.5  # times as much again for the lag, and half that for the excess, at rest
    drag: float = 0.16  # for a m/s, against friction
    brake: float = 1.2  # for a m/s over the top speed
    max_excess: float = 2.1  # m/s that it leans for
    # Turning.
    steer_error: float = 0.67  # of the turn rate, on top of what the track implies
    max_turn_error: float = 1.5  # rad/s that it steers for
    max_sideways: float = 3.1  # m/s²
    # The left leg's shortening (m).
    bank_ahead: float = 0.19  # of that which the wanted turn needs
    bank_now: float = 0.46  # of that which the present turn needs
    roll: float = -0.12  # for a rad
    roll_rate: float = 0.072  # for a rad/s
    max_bank: float = 0.14
    bow: float = -0.041  # rad of the waist for a m/s too slow
    toe: float = 0.4  # rad of hip roll for a rad of splay, backwards in a crouch
    stance: float = 0.05  # rad of spread that the wheels are steered to
    track: float = 1.5  # rad of hip yaw for a rad of spread that is lacking


class BalanceInputs(NamedTuple):
    """The controller's inputs in SI units. Joints are from home, summed over left and right."""

    pitch: Tensor
    roll: Tensor  # to the left
    roll_rate: Tensor
    pitch_rate: Tensor
    turn_rate: Tensor
    hip: Tensor
    knee: Tensor
    waist: Tensor
    elbow: Tensor
    splay: Tensor  # half of the right hip's yaw less the left's
    spread: Tensor  # half of the left hip's roll less the right's
    excess: Tensor
    lag: Tensor
    wanted_speed: Tensor
    wanted_turn: Tensor
    wanted_height: Tensor  # from standing


def balance(inputs: Tensor, top_speed: float) -> Tensor:
    """Compute the controller's outputs from the columns of `BalanceInputs`.

    They are the wheel speeds (rad/s), the legs' shortening (m), waist pitch, hip roll and hip yaw.
    """
    r, k = BalanceInputs(*inputs.split(1, dim=1)), BalanceGains()
    speed = r.wanted_speed + r.excess
    lean = r.pitch + k.hip * r.hip + k.knee * r.knee + k.waist * r.waist + k.elbow * r.elbow
    rate = r.pitch_rate + r.turn_rate * r.roll  # a banked gyro feels some of the turn as pitch
    excess = _within(r.excess, k.max_excess)
    staying = (1 - 20 * r.wanted_speed.abs()).relu() * (1 - 2 * speed.abs()).relu()
    push = k.lean * lean + k.rate * rate + k.lag * r.lag + k.excess * excess
    push = push + k.hold * staying * (k.lag * r.lag + k.excess * excess / 2)
    push = push + k.drag * speed + k.brake * (speed - _within(speed, top_speed))

    turn = _within(r.wanted_turn, k.max_sideways / (speed.abs() + 0.01))
    error = _within(turn - r.turn_rate, k.max_turn_error)
    turn = r.turn_rate + error
    steer = (turn + k.steer_error * error) * (TRACK / 2 / WHEEL_RADIUS)
    bank = speed * (k.bank_ahead * turn + k.bank_now * r.turn_rate) * (TRACK / GRAVITY)
    bank = _within(bank + k.roll * r.roll + k.roll_rate * r.roll_rate, k.max_bank)

    rolling = speed / WHEEL_RADIUS + push
    legs = bank.relu() - r.wanted_height, (-bank).relu() - r.wanted_height
    # Bent legs trail their wheels like castors, which run apart when they are pushed backwards.
    toe = k.toe * r.splay * (-speed).clamp(0, 1) * (-r.wanted_height / CROUCHED).clamp(0, 1)
    out = _within(k.track * (k.stance - r.spread), 0.1) * _within(2 * speed, 1.0)
    out = out * (1 + r.wanted_height / CROUCHED).relu()
    return torch.cat([rolling - steer, rolling + steer, *legs, -k.bow * excess, toe, out], dim=1)


def input_matrix(contract: Contract, inputs: int) -> np.ndarray:
    """Return the matrix that takes an observation to the columns of `BalanceInputs`."""
    widths = {"rolling_error": 1, "height_command": 1, "last_action": len(contract.joints)}
    widths["joint_velocity"] = len(contract.joints)
    newest, start, joints = [], 0, dict[str, np.ndarray]()
    for term in contract.observations:
        width = widths.get(term.term, len(term.joints or "xyz"))
        start += width * term.history
        newest.append(np.eye(inputs)[start - width : start] / np.reshape(term.scale, (-1, 1)))
        if term.term == "joint_position":
            joints |= dict(zip(term.joints or [], newest[-1], strict=True))
    spin, gravity, *_, excess, lag, command, height = newest
    ends = "hip_pitch", "knee", "waist_pitch", "elbow"
    sums = [sum(row for name, row in joints.items() if name.endswith(end)) for end in ends]
    sums.append((joints["right_hip_yaw"] - joints["left_hip_yaw"]) / 2)
    sums.append((joints["left_hip_roll"] - joints["right_hip_roll"]) / 2)
    return np.column_stack([*gravity[:2], *spin, *sums, *excess, *lag, *command[::2], *height])


def _within(values: Tensor, limit: Tensor | float) -> Tensor:
    return values - (values - limit).relu() + (-limit - values).relu()
