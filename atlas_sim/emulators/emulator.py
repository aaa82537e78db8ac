"""What every emulator has: a plant on a hoist, and the orders of the person beside it."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np

from atlas_core.arrays import Floats
from atlas_core.errors import AtlasError, unknown
from atlas_core.msgs.plant_port import damping
from atlas_core.msgs.types import KD, KP, TORQUE, ImuSample, JointState
from atlas_core.robot import Robot
from atlas_core.timing import Every
from atlas_sim.emulators.defects import Defects
from atlas_sim.emulators.hoist import Hoist
from atlas_sim.plant import Plant

BATTERY_PERIOD = 0.1  # s


class Emulator(ABC):
    """A simulated robot without a watchdog: as a worst case, it obeys its last command forever."""

    def __init__(self, robot: Robot) -> None:
        self.plant = Plant(robot)
        self.hoist = hoist = Hoist(self.plant)
        self._defects = Defects(self.plant)
        self.setpoint: Floats = damping(robot, robot.home)
        self.received = self.refused = 0  # messages of any kind, and those of them not obeyed
        self._battery_due = Every(BATTERY_PERIOD)
        self._orders: dict[str, Callable[[list[str]], None]] = {
            "raise": lambda _: hoist.lift(),
            "lower": lambda _: hoist.lower(),
            "release": lambda _: hoist.release(),
            "status": lambda _: None,
            **self._defects.orders,
        }

    def step(self) -> None:
        plant = self.plant
        self._listen()
        self.hoist.step()
        plant.step(self._defects.applied(self.setpoint))
        state, imu = plant.sense()
        self._report(self._defects.sensed(state), imu)
        if self._battery_due(plant.time):
            plant.drain(BATTERY_PERIOD)
            self._report_charge(plant.charge)

    def obey(self, line: str) -> dict[str, Any]:
        """Carry out an order such as `lower`, and say how things stand."""
        name, *words = line.split() or ["status"]
        if name not in self._orders:
            raise AtlasError(unknown("order", name, self._orders))
        self._orders[name](words)
        plant, hoist = self.plant, "moving" if self.hoist.moving else "holding"
        return {
            "time": plant.time,
            "position": plant.true_odometry().position.tolist(),
            "hoist": hoist if plant.supported else "released",
            "received": self.received,
            "refused": self.refused,
            "max_kp": float(self.setpoint[KP].max()),
            "min_kd": float(self.setpoint[KD].min()),
            "max_feed_forward": float(np.abs(self.setpoint[TORQUE]).max()),
        }

    @abstractmethod
    def _listen(self) -> None:
        """Take what has arrived, and renew `setpoint`."""

    @abstractmethod
    def _report(self, state: JointState, imu: ImuSample) -> None: ...

    @abstractmethod
    def _report_charge(self, charge: float) -> None: ...
