"""One robot's messages, as the senses that a contract asks for."""

import math
from collections.abc import Mapping

import numpy as np
from transforms3d.quaternions import quat2mat

from atlas_core.arrays import Floats
from atlas_core.errors import AtlasError, naming
from atlas_core.msgs.types import ImuSample, JointState
from atlas_core.robot import Robot
from atlas_core.robot.imu import Mount, RelativeMotion
from atlas_core.rotations import matrix_yaw
from atlas_perception.ground import HeightMap
from atlas_policy.contract import OF_REFERENCE, Contract
from atlas_policy.height_scanner import HeightScanner
from atlas_policy.reference import REFERENCE_KEY, AlignedReference, ReferenceFrames
from atlas_policy.terms import TERMS, Senses

VECTORS = "angular_velocity", "gravity", "linear_velocity", "acceleration", "start_direction"
ESTIMATED = {"linear_velocity", "reference_offset", "height_scan"}


class Sensing:
    """Fills in `Senses` from a joint state and an IMU sample, as the contract's IMU would read.

    If that IMU is not the robot's own, its readings follow from the joints between the two.
    What no term reads is not computed. A term from another package may read anything.
    """

    def __init__(
        self, contract: Contract, read: set[str], robot: Robot, metadata: Mapping[str, str]
    ) -> None:
        has_foreign = any(observation.term not in TERMS for observation in contract.observations)
        self.needs_estimate = has_foreign or bool(read & ESTIMATED)
        self._is_oriented = has_foreign or bool(read & {"start_direction", "height_scan"})
        self.sees = "height_scan" in read or (has_foreign and contract.height_scan is not None)
        self._scanner = HeightScanner(contract.scan, robot) if self.sees else None
        self.reference = None
        if REFERENCE_KEY in metadata:
            self.reference = AlignedReference(
                ReferenceFrames.from_text(metadata[REFERENCE_KEY]), contract, robot
            )
        elif contract.reference_stream:
            self.reference = AlignedReference(None, contract, robot)
        elif wanting := sorted(sense for sense in read if sense.startswith(OF_REFERENCE)):
            raise AtlasError(f"the term '{wanting[0]}' needs a reference motion, and there is none")

        self._imu_position, self._imu_rotation = robot.imu_position, robot.imu_rotation
        self._mount = Mount(robot, robot.file.imu.frame)
        frame = contract.imu or (contract.base_point and robot.urdf.base)
        with naming("imu"):
            self._trained = Mount(robot, frame) if frame else None
        self._point = np.array(contract.base_point or (0.0, 0.0, 0.0))
        self._offset = None  # from the robot's IMU to the policy's, if it is constant
        if self._trained and not self._trained.moves:
            self._offset = self._offset_to(self._trained.at_zero)
            turn, lever, _, _ = self._offset
            if np.allclose(turn, np.eye(3)) and not (self.needs_estimate and lever.any()):
                self._trained = None  # the two read alike
        self._start_direction_world: Floats = np.zeros(3)

    def __call__(
        self,
        state: JointState,
        imu: ImuSample,
        velocity_imu: Floats,
        command: tuple[Floats, float],
        position_world: Floats,
        ground: HeightMap | None,
        last_action: Floats,
        time: float,
        reset: bool,
    ) -> Senses:
        imu = self._mount.on_base(state, imu)
        w, x, y, z = imu.orientation.tolist()  # plain numbers are ten times as quick as arrays
        down = 2 * (w * y - x * z), -2 * (y * z + w * x), 2 * (x * x + y * y) - 1
        scalars = np.array((*down, command[1], time))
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
        if self._is_oriented or self.reference:
            rotation = quat2mat(imu.orientation)
            self._orient(senses, rotation, position_world, reset)
            if self._scanner:
                base_rotation = rotation @ self._imu_rotation.T
                senses.height_scan = self._scanner(state, base_rotation, position_world, ground)
        if self._trained:
            offset = self._offset or self._offset_to(
                self._trained.motion(state.position, state.velocity)
            )
            self._carry_over(senses, *offset)
        return senses

    def _offset_to(self, frame: RelativeMotion) -> tuple[Floats, Floats, Floats, Floats]:
        """The policy's axes, and its point's place, velocity and spin, in the real IMU's axes."""
        arm, axes = frame.rotation @ self._point, self._imu_rotation
        lever = (frame.position + arm - self._imu_position) @ axes
        velocity = (frame.velocity + np.cross(frame.spin, arm)) @ axes
        return axes.T @ frame.rotation, np.cross(np.eye(3), lever), velocity, frame.spin @ axes

    def _carry_over(
        self, senses: Senses, turn: Floats, lever: Floats, velocity: Floats, spin: Floats
    ) -> None:
        if self.needs_estimate:  # spin @ lever is their cross product
            senses.linear_velocity = (
                senses.linear_velocity + senses.angular_velocity @ lever + velocity
            )
        senses.angular_velocity = senses.angular_velocity + spin
        for name in VECTORS:
            if (vector := getattr(senses, name)) is not None:
                setattr(senses, name, vector @ turn)

    def _orient(self, senses: Senses, rotation: Floats, position: Floats, reset: bool) -> None:
        base_rotation = rotation @ self._imu_rotation.T
        if reset:
            yaw = matrix_yaw(base_rotation)
            self._start_direction_world = np.array([math.cos(yaw), math.sin(yaw), 0.0])
        senses.start_direction = self._start_direction_world @ rotation
        if self.reference:
            self.reference.sense(senses, base_rotation, position, reset=reset)
