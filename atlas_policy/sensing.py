"""One robot's messages, as the senses that a contract asks for."""

import math
from collections.abc import Mapping

import numpy as np
from transforms3d.quaternions import quat2mat

from atlas_core.arrays import Floats
from atlas_core.errors import AtlasError
from atlas_core.msgs.types import ImuSample, JointState
from atlas_core.robot import Robot
from atlas_core.rotations import matrix_yaw
from atlas_policy.contract import Contract
from atlas_policy.reference import REFERENCE_KEY, AlignedReference, EmbeddedReference
from atlas_policy.terms import TERMS, Senses

VECTORS = "angular_velocity", "gravity", "linear_velocity", "acceleration", "start_direction"


class Sensing:
    """Fills in `Senses` from a joint state and an IMU sample, in the contract's axes.

    What no term reads is not computed. A term from another package may read anything.
    """

    def __init__(
        self, contract: Contract, read: set[str], robot: Robot, metadata: Mapping[str, str]
    ) -> None:
        has_foreign = any(observation.term not in TERMS for observation in contract.observations)
        self.needs_estimate = has_foreign or bool(read & {"linear_velocity", "reference_offset"})
        self._is_oriented = has_foreign or "start_direction" in read
        self._reference = None
        if REFERENCE_KEY in metadata:
            self._reference = AlignedReference(
                EmbeddedReference.from_text(metadata[REFERENCE_KEY]), contract, robot
            )
        elif wanting := sorted(sense for sense in read if sense.startswith("reference_")):
            raise AtlasError(f"the term '{wanting[0]}' needs a reference motion, and there is none")

        self._imu_rotation, self._axes, self._lever = robot.imu_rotation, None, None
        if contract.base_point is not None:
            if not np.allclose(robot.imu_rotation, np.eye(3)):
                self._axes = robot.imu_rotation
            lever = np.array(contract.base_point) - robot.imu_position
            if self.needs_estimate and lever.any():
                self._lever = np.cross(np.eye(3), lever)  # spin @ this = spin x lever
        self._started = 0.0
        self._start_direction_world: Floats = np.zeros(3)

    def __call__(
        self,
        state: JointState,
        imu: ImuSample,
        velocity_imu: Floats,
        command: tuple[Floats, float],
        position_world: Floats,
        last_action: Floats,
        reset: bool,
    ) -> Senses:
        if reset:
            self._started = state.stamp
        w, x, y, z = imu.orientation.tolist()  # plain numbers are ten times as quick as arrays
        down = 2 * (w * y - x * z), -2 * (y * z + w * x), 2 * (x * x + y * y) - 1
        scalars = np.array((*down, command[1], state.stamp - self._started))
        senses = Senses(
            state.position,
            state.velocity,
            imu.angular_velocity,
            scalars[:3],
            velocity_imu,
            command[0],
            scalars[3:4],
            last_action,
            scalars[4:],
            state.torque,
            imu.acceleration,
        )
        if self._is_oriented or self._reference:
            self._orient(senses, quat2mat(imu.orientation), position_world, reset)
        if self._axes is not None:
            for name in VECTORS:
                if (vector := getattr(senses, name)) is not None:
                    setattr(senses, name, self._axes @ vector)
        if self._lever is not None:
            senses.linear_velocity = senses.linear_velocity + senses.angular_velocity @ self._lever
        return senses

    def _orient(self, senses: Senses, rotation: Floats, position: Floats, reset: bool) -> None:
        base_rotation = rotation @ self._imu_rotation.T
        if reset:
            yaw = matrix_yaw(base_rotation)
            self._start_direction_world = np.array([math.cos(yaw), math.sin(yaw), 0.0])
        senses.start_direction = self._start_direction_world @ rotation
        if self._reference:
            self._reference.sense(senses, base_rotation, position, reset=reset)
