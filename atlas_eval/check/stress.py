"""What is done to the robot in a trial of `atlas check`."""

import math
from dataclasses import dataclass, replace

import numpy as np
from transforms3d.quaternions import axangle2quat, qmult

from atlas_core.arrays import Floats
from atlas_core.msgs import topics
from atlas_sim.perturbations import Perturbations
from atlas_stack.lockstep import Lockstep


@dataclass(frozen=True)
class Stress:
    delay: float = 0.0  # ms from command to torque, on top of the stack's and the robot file's
    tilt_error: float = 0.0  # rad by which the IMU's orientation is off
    velocity_error: float = 0.0  # m/s by which the estimate is off
    friction: float | None = None  # of the floor, in place of its own
    payload: float = 0.0  # kg
    push: float = 0.0  # N·s; the trial gives it
    direction: float = 0.0  # rad from ahead, of an error or a push
    heading: float = 0.0  # rad

    @property
    def towards(self) -> Floats:
        return np.array([math.cos(self.direction), math.sin(self.direction), 0.0])

    def apply(self, run: Lockstep) -> None:
        perturbations = Perturbations(run.plant)
        perturbations.add_payload(self.payload)
        run.plant.lag(self.delay / 1000)
        if self.friction is not None:
            perturbations.set_friction(self.friction)
        if self.tilt_error or self.heading:
            self._mislead_imu(run)
        run.controller.controller.estimator.reset()  # so that it starts alike at every heading
        if self.velocity_error:
            error = self.velocity_error * self.towards
            run.bus.filters[topics.ODOMETRY.name] = lambda estimate: replace(
                estimate, linear_velocity=estimate.linear_velocity + error
            )

    def _mislead_imu(self, run: Lockstep) -> None:
        """On a level floor, to turn the IMU's north is the same as to turn the robot."""
        axis_imu = np.cross([0, 0, 1], self.towards) @ run.stack.robot.imu_rotation
        north = axangle2quat([0, 0, 1], self.heading)
        askew = axangle2quat(axis_imu, self.tilt_error)
        both = np.array([qmult(qmult(north, unit), askew) for unit in np.eye(4)])
        run.bus.filters[topics.IMU.name] = lambda imu: replace(
            imu, orientation=imu.orientation @ both
        )
