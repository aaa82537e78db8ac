"""A short tour of what the robot can do, measured against the simulator's truth."""

import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from atlas_captain.client import Client
from atlas_core.errors import AtlasError
from atlas_core.msgs import topics
from atlas_core.msgs.bus import unread

COMMAND_PERIOD = 0.05  # s
STEADY_SHARE = 0.5  # the last part of each leg, over which it is measured
STANDING = 10.0  # m; a height above the policy's range means as tall as it stands


@dataclass(frozen=True)
class Leg:
    name: str
    seconds: float
    velocity: tuple[float, float, float] = (0.0, 0.0, 0.0)
    height: float = STANDING
    service: str | None = None  # called first


WALKING_TOUR = (
    Leg("stand", 2.0, service=topics.start_service("walk")),
    Leg("walk", 5.0, (0.8, 0.0, 0.0)),
    Leg("turn", 4.0, (0.4, 0.0, 0.8)),
    Leg("sidestep", 3.0, (0.0, 0.3, 0.0)),
    Leg("crouch", 3.0, height=0.68),
    Leg("rise", 2.0),
    Leg("stop", 2.0, service=topics.STOP),
)
DRIVING_TOUR = (
    Leg("balance", 2.0, service=topics.start_service("drive")),
    Leg("launch", 5.0, (2.0, 0.0, 0.0)),
    Leg("lean", 4.0, (1.6, 0.0, 1.2)),
    Leg("brake", 4.0),
    Leg("spin", 3.0, (0.0, 0.0, 2.0)),
    Leg("crouch", 4.0, (0.6, 0.0, 0.0), height=0.8),
    Leg("rise", 3.0),
    Leg("stop", 2.0, service=topics.STOP),
)
TOURS = {"walk": WALKING_TOUR, "drive": DRIVING_TOUR}  # by the behavior that each needs


@dataclass(frozen=True)
class Result:
    leg: Leg
    velocity: tuple[float, ...]
    height: float

    @property
    def velocity_error(self) -> float:
        return float(np.linalg.norm(np.subtract(self.velocity, self.leg.velocity)[:2]))


class Visitors:
    """Who is at the console, by its diagnostics."""

    def __init__(self, client: Client) -> None:
        self._reports, self._stack = client.bus.reader(topics.DIAGNOSTICS), client.bus.namespace
        self._values: Mapping[str, str] = {}

    def are_there(self) -> bool:
        return self._newest().get("pages", "0") != "0"

    def have_control(self) -> bool:
        return self._newest().get("operator") == "yes"

    def _newest(self) -> Mapping[str, str]:
        for _, statuses in unread(self._reports):
            for status in statuses:
                if (status.name, status.stack) == ("console", self._stack):
                    self._values = status.values
        return self._values


def tour(client: Client, legs: tuple[Leg, ...], visitors: Visitors) -> Iterator[Result]:
    """It ends early once somebody takes control at the console."""
    truth = client.bus.reader(topics.TRUE_ODOMETRY)
    send_height = client.bus.publisher(topics.HEIGHT_COMMAND)
    for leg in legs:
        if leg.service and not visitors.have_control():
            client.call(leg.service)
        samples = []
        for _ in range(round(leg.seconds / COMMAND_PERIOD)):
            if visitors.have_control():
                send_height(STANDING)
                return
            client.drive(leg.velocity)
            send_height(leg.height)
            time.sleep(COMMAND_PERIOD)
            if now := truth():
                samples.append([*now.linear_velocity[:2], now.angular_velocity[2], now.position[2]])
        if (status := client.behavior_status()).values["state"] == "failed":
            raise AtlasError(f"during '{leg.name}', {status.name} {status.message}")
        if not samples:
            raise AtlasError(f"during '{leg.name}', the simulator published no sim/odom")
        steady = samples[int(len(samples) * (1 - STEADY_SHARE)) :]
        *velocity, height = np.mean(steady, axis=0).tolist()
        yield Result(leg, tuple(velocity), height)
