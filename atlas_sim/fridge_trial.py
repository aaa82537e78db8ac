"""The conditions of a fridge carry, and its judge, which reads the simulator."""

import math
from itertools import product
from typing import Self

import numpy as np
from pydantic import Field, NonNegativeFloat, model_validator

from atlas_core.arrays import Floats
from atlas_core.files import Record
from atlas_core.rotations import heading, wrap
from atlas_sim.ground_truth import GroundTruth
from atlas_sim.props import PROP

CLEAR = 0.10  # m of its lowest corner above the floor, for it to be lifted
DISTANCE = 3.0  # m in a straight line, and
TURN = math.pi / 2  # rad, both while it is lifted
GENTLE = 0.4  # m/s at most, of a corner that comes down: a drop of 8 mm
NEAR = 0.01  # m from the floor, within which that counts
UPRIGHT = math.radians(3)
STANDING_TILT, STANDING_HEIGHT = 0.3, 0.85  # rad at most, and share of its first height at least
STANDING_TIME = 2.0  # s after the set-down
CHEST = "chest_pad"
STRAINED = ("knee", "waist", "shoulder")


class FridgeSettings(Record):
    mass: float | None = Field(default=None, ge=1, le=500)  # kg in all; else as in training
    loose: NonNegativeFloat = 5.0  # kg of a `mass` that is set
    mass_error: float = Field(default=0.1, ge=0, lt=1)  # share at most, of each link
    friction: float = Field(default=0.6, gt=0)  # of the floor, and up to 0.5 more
    shove: NonNegativeFloat = 20.0  # N·s on the torso, and half of that on the fridge
    speed: float = Field(default=0.5, gt=0)  # m/s

    @model_validator(mode="after")
    def _holds_its_contents(self) -> Self:
        if self.mass is not None and self.loose >= self.mass:
            raise ValueError(f"mass must be more than the {self.loose:g} kg that are loose")
        return self


class FridgeJudge:
    def __init__(self, truth: GroundTruth) -> None:
        self._truth, self._fridge, self._chest = truth, truth.geom(PROP), truth.geom(CHEST)
        self._corners = np.array(list(product((-1, 1), repeat=3))) * truth.half_size(PROP)
        self._standing_height = truth.base.position[2]
        self._lifted_at: Floats | None = None
        self._yaw = float(heading(truth.frame_pose(PROP).orientation))
        self._has_landed = False
        self.distance = self.turn = self._landing_speed = 0.0
        self._hugging: list[bool] = []
        self._peaks = np.zeros_like(truth.drives())

    def watch(self, *, carrying: bool) -> str | None:
        """A failure, if there is one. Call it at least every 20 ms.

        While `carrying`, from the end of the lift until the command to set down, the fridge must
        be off the floor.
        """
        truth, (position, orientation) = self._truth, self._truth.frame_pose(PROP)
        self._peaks = np.maximum(self._peaks, np.abs(truth.drives()))
        levers = self._corners @ truth.axes(PROP)
        heights, yaw = position[2] + levers[:, 2], float(heading(orientation))
        if heights.min() > CLEAR and not self._has_landed:
            if self._lifted_at is None:
                self._lifted_at = position[:2]
            self.distance = math.dist(position[:2], self._lifted_at)
            self.turn += wrap(yaw - self._yaw)
        elif self._lifted_at is not None:
            self._has_landed |= truth.touches(self._fridge, truth.floor)
            self._landing_speed = max(self._landing_speed, self._fall_speed(levers, heights))
        self._yaw = yaw
        if truth.is_grounded():
            return "the robot fell"
        if carrying and heights.min() <= CLEAR:
            return "the fridge was not lifted" if self._lifted_at is None else "the fridge slipped"
        if carrying:
            self._hugging.append(truth.touches(self._fridge, self._chest))
        return None

    def verdict(self) -> str | None:
        """At the end."""
        truth = self._truth
        is_low = truth.base.position[2] < STANDING_HEIGHT * self._standing_height
        failures = {
            "the fridge was not lifted": self._lifted_at is None,
            f"the fridge went only {self.distance:.2f} m": self.distance < DISTANCE,
            f"the fridge turned only {abs(self.turn):.2f} rad": abs(self.turn) < TURN,
            "the fridge is not on the floor": not truth.touches(self._fridge, truth.floor),
            "the fridge is not upright": truth.axes(PROP)[2, 2] < math.cos(UPRIGHT),
            f"the fridge landed at {self._landing_speed:.2f} m/s": self._landing_speed > GENTLE,
            "the robot still touches the fridge": truth.touches(self._fridge, truth.robot_geoms),
            "the robot is not standing": is_low or truth.tilt > STANDING_TILT,
        }
        return next((failure for failure, holds in failures.items() if holds), None)

    def metrics(self) -> dict[str, float]:
        robot, (_, torques, temperatures) = self._truth.robot, self._peaks
        found = {"distance": self.distance, "turn": abs(self.turn)}
        if self._has_landed:
            found["landing_speed"] = self._landing_speed
        if self._hugging:
            found["on_chest"] = float(np.mean(self._hugging))
        for part in STRAINED:
            joints = [i for i, name in enumerate(robot.joints) if part in name]
            found[f"{part}_torque"] = float(torques[joints].max())
            found[f"{part}_temperature"] = float(temperatures[joints].max())
        return found

    def _fall_speed(self, levers: Floats, heights: Floats) -> float:
        """Of the corners that are near the floor, or will be by the next look."""
        linear, angular = self._truth.velocity(PROP)
        falling = -(linear[2] + np.cross(angular, levers)[:, 2])
        return float(falling[heights < NEAR + 0.02 * falling].max(initial=0.0))
