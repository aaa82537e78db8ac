"""A short tour of what the robot can do, measured against the ground truth."""

import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from atlas_captain.client import Client
from atlas_core.errors import AtlasError
from atlas_core.msgs import topics
from atlas_core.msgs.bus import unread

COMMAND_PERIOD = 0.05  # s
STEADY_SHARE = 0.5  # the last part of each step, over which it is measured
STANDING = 10.0  # m; a height above the policy's range means as tall as it stands


@dataclass(frozen=True)
class TourStep:
    """One command, and how long it is held."""

    name: str
    seconds: float
    velocity: tuple[float, float, float] = (0.0, 0.0, 0.0)
    height: float = STANDING
    service: str | None = None  # called first


WALKING_TOUR = (
    TourStep("stand", 2.0, service=topics.start_service("walk")),
    TourStep("walk", 5.0, (0.8, 0.0, 0.0)),
    TourStep("turn", 4.0, (0.4, 0.0, 0.8)),
    TourStep("sidestep", 3.0, (0.0, 0.3, 0.0)),
    TourStep("crouch", 3.0, height=0.68),
    TourStep("rise", 2.0),
    TourStep("stop", 2.0, service=topics.STOP),
)
DRIVING_TOUR = (
    TourStep("balance", 2.0, service=topics.start_service("drive")),
    TourStep("launch", 5.0, (2.0, 0.0, 0.0)),
    TourStep("lean", 4.0, (1.6, 0.0, 1.2)),
    TourStep("brake", 4.0),
    TourStep("spin", 3.0, (0.0, 0.0, 2.0)),
    TourStep("crouch", 4.0, (0.6, 0.0, 0.0), height=0.8),
    TourStep("rise", 3.0),
    TourStep("stop", 2.0, service=topics.STOP),
)
TOURS = {"walk": WALKING_TOUR, "drive": DRIVING_TOUR}  # by the behavior that each needs


@dataclass(frozen=True)
class TourResult:
    """The true velocity and height, averaged over the steady part of a step."""

    step: TourStep
    velocity: tuple[float, ...]
    height: float

    @property
    def velocity_error(self) -> float:
        return float(np.linalg.norm(np.subtract(self.velocity, self.step.velocity)[:2]))


class Operators:
    """Whether anybody has the console open or has taken control, read from its diagnostics."""

    def __init__(self, client: Client) -> None:
        self._reports, self._stack = client.bus.reader(topics.DIAGNOSTICS), client.bus.namespace
        self._values: Mapping[str, str] = {}

    def are_connected(self) -> bool:
        return self._newest().get("pages", "0") != "0"

    def have_control(self) -> bool:
        return self._newest().get("operator") == "yes"

    def _newest(self) -> Mapping[str, str]:
        for _, statuses in unread(self._reports):
            for status in statuses:
                if (status.name, status.stack) == ("console", self._stack):
                    self._values = status.values
        return self._values


def tour(client: Client, steps: tuple[TourStep, ...], operators: Operators) -> Iterator[TourResult]:
    """Command each step and measure it. The tour ends early if an operator takes control."""
    truth = client.bus.reader(topics.TRUE_ODOMETRY)
    send_height = client.bus.publisher(topics.HEIGHT_COMMAND)
    for step in steps:
        if step.service and not operators.have_control():
            client.call(step.service)
        samples = []
        for _ in range(round(step.seconds / COMMAND_PERIOD)):
            if operators.have_control():
                send_height(STANDING)
                return
            client.drive(step.velocity)
            send_height(step.height)
            time.sleep(COMMAND_PERIOD)
            if now := truth():
                samples.append([*now.linear_velocity[:2], now.angular_velocity[2], now.position[2]])
        if (status := client.behavior_status()).values["state"] == "failed":
            raise AtlasError(f"during '{step.name}', {status.name} {status.message}")
        if not samples:
            raise AtlasError(f"during '{step.name}', the simulator published no sim/odom")
        steady = samples[int(len(samples) * (1 - STEADY_SHARE)) :]
        *velocity, height = np.mean(steady, axis=0).tolist()
        yield TourResult(step, tuple(velocity), height)
